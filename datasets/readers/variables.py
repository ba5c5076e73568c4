"""What one variable of a file could be."""

import math
import re
from typing import Any

import numpy as np
import scipy

from imvc.datasets.readers.presence import is_binary

_LARGEST_ONE_HOT = 10**7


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
