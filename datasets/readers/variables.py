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


def is_matrix(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray) or scipy.sparse.issparse(value)
    return (
        is_array
        and value.dtype.kind in "biuf"
        and value.ndim > 0
        and max(value.shape) > 1
        and min(value.shape) > 0
    )


def is_vector(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0 and value.size == max(value.shape)


def is_index(value: Any) -> bool:
    """Row numbers: whole numbers, none twice."""
    whole = is_vector(value) and value.dtype.kind in "biuf" and (value == value.round()).all()
    return bool(whole and len(np.unique(value)) == value.size)


def as_labels(value: Any) -> np.ndarray | None:
    """One class per sample: from numbers, strings, one-hot rows, or a copy per view."""
    if isinstance(value, list):
        if value and all(np.size(item) == 1 and isinstance(item, np.ndarray) for item in value):
            return as_labels(np.array([item.item() for item in value]))
        copies = [as_labels(item) for item in value]
        same = copies and all(
            c is not None and np.array_equal(c, np.asarray(copies[0])) for c in copies
        )
        return copies[0] if same else None
    if scipy.sparse.issparse(value) and math.prod(value.shape) <= _LARGEST_ONE_HOT:
        value = value.toarray()
    if not isinstance(value, np.ndarray) or value.size < 2 or value.dtype.kind not in "biufSU":
        return None
    if is_vector(value):
        labels = value.ravel()
        if labels.dtype.kind in "SU":
            labels = np.char.strip(np.char.decode(labels) if labels.dtype.kind == "S" else labels)
        elif np.isinf(labels).any() or not np.array_equal(labels, labels.round(), equal_nan=True):
            return None
        return labels
    if value.ndim != 2 or value.dtype.kind in "SU":
        return None
    rows = value if len(value) > value.shape[1] else value.T
    if (rows == rows[:, :1]).all():
        return as_labels(rows[:, 0])
    return rows.argmax(axis=1) if is_binary(rows) and (rows.sum(axis=1) == 1).all() else None
