"""What one variable or column could be: a matrix, labels, codes or a presence matrix."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy

from imvc.datasets.readers.leaks import FEWEST_ROWS

_LARGEST_ONE_HOT = 10**7
_MOST_CODES = 12


def family(name: str) -> str:
    """What X1, X2 and X10 have in common."""
    return re.sub(r"\d+", "#", name)


def sizes_of(value: Any) -> set[int]:
    """The lengths of its axes, or of a cell's items' axes."""
    if isinstance(value, list):
        return set().union(*map(sizes_of, value))
    return set(getattr(value, "shape", ()))


def has_about(value: Any, n: int) -> bool:
    """Whether an axis is near enough to n to be meant as the samples."""
    return any(n / 2 <= size <= 2 * n for size in sizes_of(value))


def is_matrix(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray) or scipy.sparse.issparse(value)
    return is_array and value.dtype.kind in "biuf" and math.prod(value.shape) > 1


def is_vector(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size in value.shape


def is_index(value: Any) -> bool:
    """Row numbers: whole numbers, none twice."""
    whole = is_vector(value) and value.dtype.kind in "biuf" and (value == value.round()).all()
    return bool(whole and len(np.unique(value)) == value.size)


def _from_cell(cell: list[Any]) -> Any:
    """A value per sample, or a copy of all per view."""
    if all(isinstance(item, np.ndarray) and item.size == 1 for item in cell):
        return np.array([item.item() for item in cell])
    copies: list[Any] = list(map(as_labels, cell))
    return copies[0] if all(np.array_equal(copies[0], copy) for copy in copies) else None


def _from_matrix(matrix: np.ndarray) -> np.ndarray | None:
    """One-hot rows, or a copy per view."""
    rows = matrix if len(matrix) > matrix.shape[1] else matrix.T
    if (rows == rows[:, :1]).all():
        return as_labels(rows[:, 0])
    return rows.argmax(axis=1) if is_binary(rows) and (rows.sum(axis=1) == 1).all() else None


def as_labels(value: Any) -> np.ndarray | None:
    """One class per sample: from numbers, strings, one-hot rows, or a copy per view."""
    if isinstance(value, list):
        value = _from_cell(value)
    if scipy.sparse.issparse(value) and math.prod(value.shape) <= _LARGEST_ONE_HOT:
        value = value.toarray()
    if not isinstance(value, np.ndarray) or value.size < 2 or value.dtype.kind not in "biufSU":
        return None
    if not is_vector(value):
        return _from_matrix(value) if value.ndim == 2 else None
    labels = value.ravel()
    if labels.dtype.kind in "SU":
        return np.char.strip(np.char.decode(labels) if labels.dtype.kind == "S" else labels)
    is_whole = np.array_equal(labels, labels.round(), equal_nan=True)
    return labels if is_whole and not np.isinf(labels).any() else None


def is_binary(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(map(is_binary, value))
    is_numbers = isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 0
    return bool(is_numbers and ((value == 0) | (value == 1)).all())


def as_masks(value: Any, n_samples: int, n_views: int) -> list[np.ndarray]:
    """The N×V masks in a matrix, a stack or a cell of them; none if it is something else.

    Either 1 or 0 may mean present: the reading in which some sample has no view is the wrong one.
    """
    shape = (n_samples, n_views)
    if isinstance(value, np.ndarray) and value.ndim == 3:
        value = list(value if value.shape[1:] in (shape, shape[::-1]) else np.moveaxis(value, 2, 0))
    masks = []
    for matrix in value if isinstance(value, list) else [value]:
        if getattr(matrix, "shape", None) not in (shape, shape[::-1]) or not is_binary(matrix):
            return []
        mask = (matrix if matrix.shape == shape else matrix.T).astype(bool)
        is_inverse = not mask.any(axis=1).all() and (~mask).any(axis=1).all()
        masks.append(~mask if is_inverse else mask)
    return masks


def zero_rows(view: Any) -> np.ndarray:
    return np.asarray((view != 0).sum(axis=1)).ravel() == 0


def marks_zero_rows(mask: np.ndarray, views: list[Any]) -> bool:
    """Whether the mask hides something, and only rows of zeros."""
    hidden = [zero_rows(view)[~present] for view, present in zip(views, mask.T, strict=True)]
    return not mask.all() and bool(np.concatenate(hidden).all())


def seeds_of(masks: Sequence[np.ndarray], variables: Mapping[str, Any]) -> tuple[int, ...]:
    """The seed of each mask, where a file lists `seeds` that would not get them by turns."""
    seeds = np.ravel(x if isinstance(x := variables.get("seeds"), np.ndarray) else ())
    if seeds.dtype.kind not in "iuf" or len(seeds) != len(masks):
        return ()
    in_turn = all(seed % len(masks) == place for place, seed in enumerate(seeds))
    return () if in_turn or not np.isfinite(seeds).all() else tuple(map(int, seeds))


def holds_codes(column: np.ndarray, any_count: bool = False) -> bool:
    """Whether it holds a few whole numbers; or with `any_count`, ones that recur, as classes do."""
    known = column[~np.isnan(column)]
    if len(known) < FEWEST_ROWS or (known != known.round()).any():
        return False
    return len(np.unique(known)) <= min(np.inf if any_count else _MOST_CODES, len(known) / 3)
