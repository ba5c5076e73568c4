"""Which of a file's variables are the views, the labels and the masks, and which way they lie."""

import math
import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import scipy

from imvc.datasets.errors import InputError, fold, match_name
from imvc.datasets.options import ReadOptions
from imvc.datasets.readers.arrays import PICKLED
from imvc.datasets.readers.found import Found, is_label_name, natural_order
from imvc.datasets.readers.presence import as_masks, is_binary, marks_zero_rows

_LARGEST_ONE_HOT = 10**7
_MASK_NAMES = r".*masks?|folds?|ind|indicator|presen(t|ce)|observed|available"


def _is_matrix(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray) or scipy.sparse.issparse(value)
    return (
        is_array
        and value.dtype.kind in "biuf"
        and value.ndim > 0
        and max(value.shape) > 1
        and min(value.shape) > 0
    )


def _is_vector(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim > 0 and value.size == max(value.shape)


def _is_index(value: Any) -> bool:
    """Row numbers: whole numbers, none twice."""
    whole = _is_vector(value) and value.dtype.kind in "biuf" and (value == value.round()).all()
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
    if _is_vector(value):
        labels = value.ravel()
        if labels.dtype.kind in "SU":
            labels = np.char.strip(np.char.decode(labels) if labels.dtype.kind == "S" else labels)
        elif not (np.isfinite(labels) & (labels == labels.round())).all():
            return None
        return labels
    if value.ndim != 2 or value.dtype.kind in "SU":
        return None
    rows = value if len(value) > value.shape[1] else value.T
    if (rows == rows[:, :1]).all():
        return as_labels(rows[:, 0])
    return rows.argmax(axis=1) if is_binary(rows) and (rows.sum(axis=1) == 1).all() else None


def _describe(name: str, value: Any) -> str:
    return f"{name} ({'×'.join(map(str, value.shape))})"


def find_layout(variables: dict[str, Any], options: ReadOptions) -> Found:
    if pickled := [name for name, value in variables.items() if value is PICKLED]:
        raise InputError(
            f"{', '.join(pickled)} is stored pickled, and nothing is ever unpickled from a data "
            "file. Save each view as an array of its own, and text as a string array."
        )
    chosen = [match_name(name, variables, "variable") for name in options.variables]
    rest = {name: value for name, value in variables.items() if name not in chosen}
    labels = {name: read for name, value in rest.items() if (read := as_labels(value)) is not None}
    mask_names = [
        name
        for name, value in rest.items()
        if re.fullmatch(_MASK_NAMES, fold(name.rpartition(".")[2])) and is_binary(value)
    ]
    labels = {name: value for name, value in labels.items() if name not in mask_names}
    labels = _likeliest_labels(labels, options)
    rest = {name: value for name, value in rest.items() if name not in [*labels, *mask_names]}
    matrices = _named_views(variables, chosen) if chosen else _view_variables(rest, labels)
    hints = [variables[name] for name in mask_names]
    labels = {name: value for name, value in labels.items() if name not in matrices}
    views = _oriented(matrices, labels, hints, options)
    n = next(iter(views.values())).shape[0]
    found = Found(views, {name: value for name, value in labels.items() if len(value) == n})
    others = {name: value for name, value in variables.items() if name not in [*chosen, *labels]}
    used = _take_presence(found, others, mask_names)
    unused = [name for name in others if name != used and not {name, f"{name}{{1}}"} & set(views)]
    if unused:
        found.notes.append(f"Not used: {', '.join(unused)}.")
    return found


def _likeliest_labels(labels: dict[str, np.ndarray], options: ReadOptions) -> dict[str, np.ndarray]:
    """Variables that are named as labels, or else all in which some value repeats."""
    named = {name: value for name, value in labels.items() if is_label_name(name)}
    asked = {
        name: value for name, value in labels.items() if fold(name) == fold(options.labels or "")
    }
    return (named | asked) or {k: x for k, x in labels.items() if len(np.unique(x)) < len(x)}


def _named_views(variables: dict[str, Any], names: list[str]) -> dict[str, Any]:
    views: dict[str, Any] = {}
    for name in names:
        value = variables[name]
        if isinstance(value, list):
            views |= {
                f"{name}{{{i}}}": x
                for i, x in enumerate(value, start=1)
                if x is None or 0 not in np.shape(x)
            }
        else:
            views[name] = value
    for name, view in views.items():
        if not _is_matrix(view):
            raise InputError(f"{name} is not a matrix of numbers. Name the views with --variables.")
    return views


def _view_variables(variables: dict[str, Any], labels: dict[str, np.ndarray]) -> dict[str, Any]:
    def holds_views(cell: Any) -> bool:
        items = [x for x in cell if isinstance(x, list) or (x is not None and 0 not in x.shape)]
        return bool(items) and all(map(_is_matrix, items)) and not all(map(_is_index, items))

    loose = {name: x for name, x in variables.items() if _is_matrix(x) and not _is_index(x)}
    families = defaultdict(list)
    for name in sorted(loose, key=natural_order):
        families[re.sub(r"\d+", "#", name)].append(name)
    cells = [[name] for name, x in variables.items() if isinstance(x, list) and holds_views(x)]
    readings = cells + [names for names in families.values() if len(names) > 1]
    sizes = {len(value) for value in labels.values()}

    def fits(names: list[str]) -> bool:
        return any(sizes & set(view.shape) for view in _named_views(variables, names).values())

    readings = [names for names in readings if fits(names)] or readings
    if len(readings) > 1:
        choices = " or ".join(f"--variables {','.join(names)}" for names in readings)
        raise InputError(f"More than one set of variables could be the views. Add {choices}.")
    if readings:
        return _named_views(variables, readings[0])
    if not loose:
        raise InputError(
            "It holds no matrix of features. If it holds masks, give it to --mask-file."
        )
    return _sharing_a_size(loose, sizes)


def _sharing_a_size(loose: dict[str, Any], sizes: set[int]) -> dict[str, Any]:
    """All but the plainly unrelated ones. One of a similar size stays, to be refused as unequal."""
    counts = Counter(size for value in loose.values() for size in set(value.shape))
    n = max((sizes & set(counts)) or counts, key=lambda size: (counts[size], size))
    kept = {name: x for name, x in loose.items() if any(n / 2 <= size <= 2 * n for size in x.shape)}
    return kept if len(kept) > 1 else loose


def _oriented(
    matrices: dict[str, Any], labels: dict[str, np.ndarray], masks: list[Any], options: ReadOptions
) -> dict[str, Any]:
    """The views with their samples in rows."""
    sizes = {len(value) for value in labels.values()}
    for name, view in matrices.items():
        if view.ndim > 2 and any(view.shape.count(size) > 1 for size in sizes or {max(view.shape)}):
            raise InputError(
                f"{_describe(name, view)} is a stack of kernels, not features, and the methods "
                "need features. Use the file that the kernels were computed from."
            )
    shared = set.intersection(*({view.shape[0], view.shape[-1]} for view in matrices.values()))
    if options.samples_in:
        axis = 0 if options.samples_in == "rows" else -1
        counts = {view.size if _is_vector(view) else view.shape[axis] for view in matrices.values()}
        shared = counts if len(counts) == 1 else set()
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
    ways = {v.shape[0] == n for k, v in matrices.items() if k not in square and not _is_vector(v)}
    ways = {options.samples_in == "rows"} if options.samples_in else ways
    for name, view in square.items():
        if len(ways) != 1 and (view != view.T).sum():
            raise InputError(
                f"{_describe(name, view)} is square, so its samples could be its rows or its "
                "columns. Add --samples-in rows or --samples-in columns."
            )

    def in_rows(name: str, view: Any) -> Any:
        is_right = ways != {False} if name in square else view.shape[0] == n
        view = view if is_right else view.T
        return view if view.ndim == 2 else view.reshape(n, -1)

    return {name: in_rows(name, view) for name, view in matrices.items()}


def _refuse_unequal(matrices: dict[str, Any], labels: dict[str, np.ndarray]) -> None:
    found = ", ".join(_describe(name, value) for name, value in (matrices | labels).items())
    advice = "Give every view one row per sample, or name the views with --variables."
    if all(view.ndim == 2 and view.shape[1] == 3 and view.min() >= 0 for view in matrices.values()):
        advice = "If these are (row, column, value) lists, convert them with MATLAB's spconvert."
    raise InputError(f"The lengths are unequal, so the samples do not line up: {found}. {advice}")


def _take_presence(found: Found, others: dict[str, Any], mask_names: list[str]) -> str | None:
    """Use the variable that says which views are present, if there is one. Returns its name."""
    n = next(iter(found.views.values())).shape[0]
    for name in sorted(others, key=lambda name: name not in mask_names):
        views = [view for key, view in found.views.items() if key != name]
        masks = as_masks(others[name], n, len(views)) if len(views) > 1 else []
        if len(masks) == 1 and marks_zero_rows(masks[0], views):
            found.views.pop(name, None)
            for key, present in zip(found.views, masks[0].T, strict=True):
                found.absent[key] = ~present
            found.notes.append(f"{name} marks the missing views, which are stored as zeros.")
            return name
        if masks and name in mask_names and not all(mask.all() for mask in masks):
            found.masks = masks
            return name
    return None
