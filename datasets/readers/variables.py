"""Tests of what a variable or column holds: a matrix, labels, codes or a presence matrix."""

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
    """Return a name with its numbers replaced by #, so that X1 and X10 are equal.

    Parameters
    ----------
    name
        The variable's name.
    """
    return re.sub(r"\d+", "#", name)


def sizes_of(value: Any) -> set[int]:
    """Return the lengths of a variable's axes, or of those of a cell's items.

    Parameters
    ----------
    value
        A variable of an array file.
    """
    if isinstance(value, list):
        return set().union(*map(sizes_of, value))
    return set(getattr(value, "shape", ()))


def has_axis_near(value: Any, n: int) -> bool:
    """Return whether a variable has an axis within a factor of two of `n`.

    Parameters
    ----------
    value
        A variable of an array file.
    n
        The number of samples.
    """
    return any(n / 2 <= size <= 2 * n for size in sizes_of(value))


def is_matrix(value: Any) -> bool:
    """Return whether a variable is a dense or sparse numeric array of several values.

    Parameters
    ----------
    value
        A variable of an array file.
    """
    is_array = isinstance(value, np.ndarray) or scipy.sparse.issparse(value)
    return is_array and value.dtype.kind in "biuf" and math.prod(value.shape) > 1


def is_vector(value: Any) -> bool:
    """Return whether a variable is a dense array with at most one axis longer than 1.

    Parameters
    ----------
    value
        A variable of an array file.
    """
    return isinstance(value, np.ndarray) and value.size in value.shape


def is_index(value: Any) -> bool:
    """Return whether a variable is a vector of distinct whole numbers, as row numbers are.

    Parameters
    ----------
    value
        A variable of an array file.
    """
    whole = is_vector(value) and value.dtype.kind in "biuf" and (value == value.round()).all()
    return bool(whole and len(np.unique(value)) == value.size)


def _from_cell(cell: list[Any]) -> Any:
    """Return the labels in a cell of one value per sample or one copy per view, or None."""
    if all(isinstance(item, np.ndarray) and item.size == 1 for item in cell):
        return np.array([item.item() for item in cell])
    copies: list[Any] = list(map(as_labels, cell))
    return copies[0] if all(np.array_equal(copies[0], copy) for copy in copies) else None


def _from_matrix(matrix: np.ndarray) -> np.ndarray | None:
    """Return the labels in a one-hot matrix or in one of identical columns, or None."""
    rows = matrix if len(matrix) > matrix.shape[1] else matrix.T
    if (rows == rows[:, :1]).all():
        return as_labels(rows[:, 0])
    return rows.argmax(axis=1) if is_binary(rows) and (rows.sum(axis=1) == 1).all() else None


def as_labels(value: Any) -> np.ndarray | None:
    """Return a variable as one label per sample, or None if it cannot be labels.

    Parameters
    ----------
    value
        Whole numbers, strings, one-hot rows, or a copy of the labels per view.
    """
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
    """Return whether an array, or every item of a cell, holds only 0 and 1.

    Parameters
    ----------
    value
        A variable of an array file.
    """
    if isinstance(value, list):
        return bool(value) and all(map(is_binary, value))
    is_numbers = isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 0
    return bool(is_numbers and ((value == 0) | (value == 1)).all())


def as_masks(value: Any, n_samples: int, n_views: int) -> list[np.ndarray]:
    """Return the N×V masks in a matrix, a stack or a cell, or an empty list if it has none.

    Either 1 or 0 may mean present. The reading that leaves every sample a view is taken.

    Parameters
    ----------
    value
        A variable of an array file.
    n_samples
        The number of samples, N.
    n_views
        The number of views, V.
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
    """Return, for each row of a dense or sparse matrix, whether it is all zeros.

    Parameters
    ----------
    view
        An N×d view.
    """
    return np.asarray((view != 0).sum(axis=1)).ravel() == 0


def marks_zero_rows(mask: np.ndarray, views: list[Any]) -> bool:
    """Return whether a mask hides some rows, and only rows of zeros.

    Parameters
    ----------
    mask
        N×V, true where a sample has a view.
    views
        One N×d matrix for each view.
    """
    hidden = [zero_rows(view)[~present] for view, present in zip(views, mask.T, strict=True)]
    return not mask.all() and bool(np.concatenate(hidden).all())


def mask_seeds_of(masks: Sequence[np.ndarray], variables: Mapping[str, Any]) -> tuple[int, ...]:
    """Return each mask's seed from a `seeds` variable, unless that is the default order.

    Parameters
    ----------
    masks
        The file's masks. By default, seed s takes mask s modulo their number.
    variables
        The file's variables, by name.
    """
    stored = variables.get("seeds")
    seeds = np.ravel(stored if isinstance(stored, np.ndarray) else ())
    if seeds.dtype.kind not in "iuf" or len(seeds) != len(masks):
        return ()
    is_default_order = all(seed % len(masks) == place for place, seed in enumerate(seeds))
    if is_default_order or not np.isfinite(seeds).all():
        return ()
    return tuple(map(int, seeds))


def holds_codes(column: np.ndarray, any_count: bool = False) -> bool:
    """Return whether a column holds codes: a few whole numbers that recur.

    Parameters
    ----------
    column
        The column's numbers, with NaN for blanks.
    any_count
        Whether to allow any number of codes, as classes need.
    """
    known = column[~np.isnan(column)]
    if len(known) < FEWEST_ROWS or (known != known.round()).any():
        return False
    return len(np.unique(known)) <= min(np.inf if any_count else _MOST_CODES, len(known) / 3)
