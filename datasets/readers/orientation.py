"""Which axis of each view holds the samples."""

from functools import partial
from typing import Any

import numpy as np

from imvc.datasets.errors import InputError
from imvc.datasets.read_options import ReadOptions
from imvc.datasets.readers.presence import as_masks
from imvc.datasets.readers.variables import is_vector


def _describe(name: str, value: Any) -> str:
    return f"{name} ({'×'.join(map(str, value.shape))})"


def _sample_counts(way: str | None, view: Any) -> set[int]:
    """How many samples it could have."""
    by_way = {"rows": view.shape[0], "columns": view.shape[-1]}
    return {by_way[way]} if way and not is_vector(view) else set(by_way.values())


def samples_in_rows(
    matrices: dict[str, Any], labels: dict[str, np.ndarray], masks: list[Any], options: ReadOptions
) -> tuple[dict[str, Any], dict[str, str]]:
    """The views with their samples in rows, and how each lay."""
    sizes = {len(value) for value in labels.values()}
    for name, view in matrices.items():
        if view.ndim > 2 and any(view.shape.count(size) > 1 for size in sizes or {max(view.shape)}):
            raise InputError(
                f"{_describe(name, view)} is a stack of kernels, not features, and the methods "
                "need features. Use the file that the kernels were computed from."
            )
    shared = set.intersection(*map(partial(_sample_counts, options.samples_in), matrices.values()))
    if not shared or (sizes and not shared & sizes):
        _refuse_unequal(matrices, labels)
    shared = (shared & sizes) or (shared - {1})
    shared = {n for n in shared if any(as_masks(x, n, len(matrices)) for x in masks)} or shared
    if len(shared) > 1:
        rows, *_, columns = next(iter(matrices.values())).shape
        raise InputError(
            f"The samples could be the {rows} rows or the {columns} columns. "
            "Add --samples-in rows or --samples-in columns."
        )
    (n,) = shared
    square = {name: view for name, view in matrices.items() if view.shape == (n, n)}
    ways = {v.shape[0] == n for k, v in matrices.items() if k not in square and not is_vector(v)}
    ways = {options.samples_in == "rows"} if options.samples_in else ways
    for name, view in square.items():
        if len(ways) != 1 and (view != view.T).sum():
            raise InputError(
                f"{_describe(name, view)} is square, so its samples could be its rows or its "
                "columns. Add --samples-in rows or --samples-in columns."
            )

    views, found = {}, {}
    for name, view in matrices.items():
        is_right = ways != {False} if name in square else view.shape[0] == n
        view, found[name] = (view, "rows") if is_right else (view.T, "columns")
        views[name] = view if view.ndim == 2 else view.reshape(n, -1)
    return views, found


def _refuse_unequal(matrices: dict[str, Any], labels: dict[str, np.ndarray]) -> None:
    found = ", ".join(_describe(name, value) for name, value in (matrices | labels).items())
    advice = "Give every view one row per sample, or name the views with --variables."
    if all(view.ndim == 2 and view.shape[1] == 3 and view.min() >= 0 for view in matrices.values()):
        advice = "If these are (row, column, value) lists, convert them with MATLAB's spconvert."
    raise InputError(f"The lengths are unequal, so the samples do not line up: {found}. {advice}")
