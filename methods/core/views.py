"""The input of every method: a list of N×d arrays, in which a missing view is a row of NaN."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imvc.datasets.errors import InputError


def check_views(views: Sequence[Any]) -> tuple[list[np.ndarray], np.ndarray]:
    """Validate the views. Return them as float32 arrays, and the N×V mask of those observed."""
    if not isinstance(views, list | tuple) or not views:
        raise InputError("Pass a list of views, each with one row per sample: [x1, x2].")
    indexes = [view.index for view in views if hasattr(view, "iloc")]
    if any(not index.equals(indexes[0]) for index in indexes):
        raise InputError(
            "The DataFrames have different indexes, so their rows are not the same samples. Align "
            "them, as in [x.reindex(all_ids) for x in views], which makes absent rows NaN."
        )
    arrays = [_as_matrix(view, index) for index, view in enumerate(views)]
    if len({len(array) for array in arrays}) > 1:
        raise InputError(
            f"The views have {', '.join(str(len(array)) for array in arrays)} rows. Give every "
            "view one row per sample, with a row of NaN where the sample lacks that view."
        )
    mask = np.stack([_observed_rows(array, index) for index, array in enumerate(arrays)], axis=1)
    if not mask.any(axis=1).all():
        row = int(np.argmin(mask.any(axis=1)))
        raise InputError(f"Row {row} is missing from every view. Remove that sample.")
    return arrays, mask


def _as_matrix(view: Any, index: int) -> np.ndarray:
    """Convert one view to a non-empty, two-dimensional float32 array, or raise InputError."""
    try:
        if hasattr(view, "iloc"):  # pandas's NA does not convert to a float by itself
            view = view.to_numpy(dtype=np.float32, na_value=np.nan)
        array = np.asarray(view.toarray() if hasattr(view, "toarray") else view, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"View {index} is not all numbers ({error}). Drop its text.") from None
    if array.ndim != 2 or array.size == 0:
        raise InputError(f"View {index} has shape {array.shape}; it should be samples × features.")
    return array


def _observed_rows(view: np.ndarray, index: int) -> np.ndarray:
    """Return which rows are not all NaN. Raise InputError if one of those is not all finite."""
    observed = ~np.isnan(view).all(axis=1)
    faults = ~np.isfinite(view) & observed[:, None]
    if faults.any():
        row, column = np.argwhere(faults)[0]
        raise InputError(
            f"View {index} holds {view[row, column]} at row {row}, column {column}. Fill that "
            "value, or make the whole row NaN to mark the view as missing."
        )
    return observed


def feature_names(views: Sequence[Any]) -> list[list[Any] | None]:
    """Return each view's column names, or None for a view that has none."""
    return [list(view.columns) if hasattr(view, "columns") else None for view in views]


def with_features(views: Sequence[Any], fitted: Sequence[list[Any] | None]) -> Sequence[Any]:
    """Reorder the columns of DataFrames to match those that a method was fitted on."""
    if not isinstance(views, list | tuple) or len(views) != len(fitted):
        return views
    ordered = list(views)
    for index, (own, names) in enumerate(zip(feature_names(views), fitted, strict=True)):
        if own is None or names is None or own == names:
            continue
        if set(own) == set(names) and len(own) == len(set(own)):
            ordered[index] = views[index][names]
        elif all(isinstance(name, str) for name in own + names):
            raise InputError(
                f"View {index} has other columns than the method was fitted on, such as "
                f"{min(set(own) ^ set(names), default=own[0])!r}. Name them alike, or pass an "
                "array to go by position."
            )
    return ordered
