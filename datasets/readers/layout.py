"""Which of a file's variables are the views, the labels and the masks."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from imvc.datasets.errors import InputError, fold, match_name
from imvc.datasets.read_options import ReadOptions
from imvc.datasets.readers.arrays import PICKLED
from imvc.datasets.readers.content import holds_codes
from imvc.datasets.readers.found import Found
from imvc.datasets.readers.names import is_label_name, is_mask_name, natural_order
from imvc.datasets.readers.orientation import samples_in_rows
from imvc.datasets.readers.presence import as_masks, is_binary, marks_zero_rows, seeds_of
from imvc.datasets.readers.variables import as_labels, family, is_index, is_matrix, is_vector


def find_layout(variables: dict[str, Any], options: ReadOptions) -> Found:
    if pickled := [name for name, value in variables.items() if value is PICKLED]:
        raise InputError(
            f"{', '.join(pickled)} is stored pickled, and nothing is ever unpickled from a data "
            "file. Save each view as an array of its own, and text as a string array."
        )
    chosen = [match_name(name, variables, "variable") for name in options.variables]
    rest = {name: value for name, value in variables.items() if name not in chosen}
    mask_names = [name for name, value in rest.items() if is_mask_name(name) and is_binary(value)]
    rest = {name: value for name, value in rest.items() if name not in mask_names}
    labels = _label_candidates(rest, options)
    # Labels that could not be read, such as fractions, are no view either.
    rest = {
        name: value
        for name, value in rest.items()
        if name not in labels
        and not (is_vector(value) and (is_label_name(name) or _is_codes(value)))
    }
    matrices = _named_views(variables, chosen) if chosen else _view_variables(rest, labels)
    hints = [variables[name] for name in mask_names]
    views, ways = samples_in_rows(matrices, labels, hints, options)
    n = next(iter(views.values())).shape[0]
    found = Found(views, {name: value for name, value in labels.items() if len(value) == n})
    others = {name: value for name, value in variables.items() if name not in [*chosen, *labels]}
    used = _take_presence(found, others, mask_names)
    found.mask_seeds = seeds_of(found.masks, others)
    taken = {used, "seeds" if found.masks else used}
    unused = [
        name for name in others if name not in taken and not {name, f"{name}{{1}}"} & set(views)
    ]
    cells = {name.partition("{")[0] for name in views if "{" in name}
    unused = [name for name in unused if name not in cells] + [
        f"{name}{{{i}}} (empty)"
        for name in sorted(cells & variables.keys())
        for i in range(1, len(variables[name]) + 1)
        if f"{name}{{{i}}}" not in views
    ]
    found.readings = {name: {"samples_in": way} for name, way in ways.items()}
    if unused:
        found.notes.append(f"Not used: {', '.join(unused)}.")
    return found


def _is_codes(vector: np.ndarray) -> bool:
    return vector.dtype.kind in "biuf" and holds_codes(vector.ravel().astype(float), any_count=True)


def _numbered_views(variables: dict[str, Any]) -> set[str]:
    """The families that have a matrix. Their members of one column are views too, or codes."""
    wide = [name for name, x in variables.items() if is_matrix(x) and as_labels(x) is None]
    return {family(name) for name in wide if not is_vector(variables[name])}


def _label_candidates(variables: dict[str, Any], options: ReadOptions) -> dict[str, np.ndarray]:
    """Variables that are named as labels; or else all that could be, if a value repeats."""
    readable = {name: read for name, x in variables.items() if (read := as_labels(x)) is not None}
    asked, views = fold(options.labels or ""), _numbered_views(variables)
    named = {name: x for name, x in readable.items() if is_label_name(name) or fold(name) == asked}
    return named or {
        name: labels
        for name, labels in readable.items()
        if (family(name) not in views or _is_codes(labels)) and len(np.unique(labels)) < len(labels)
    }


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
        if not is_matrix(view):
            raise InputError(f"{name} is not a matrix of numbers. Name the views with --variables.")
    return views


def _view_variables(variables: dict[str, Any], labels: dict[str, np.ndarray]) -> dict[str, Any]:
    def holds_views(cell: Any) -> bool:
        items = [x for x in cell if isinstance(x, list) or (x is not None and 0 not in x.shape)]
        return bool(items) and all(map(is_matrix, items)) and not all(map(is_index, items))

    numbered = _numbered_views(variables)
    loose = {
        name: x
        for name, x in variables.items()
        if is_matrix(x) and (family(name) in numbered or not is_index(x))
    }
    families = defaultdict(list)
    for name in sorted(loose, key=natural_order):
        families[family(name)].append(name)
    cells = [[name] for name, x in variables.items() if isinstance(x, list) and holds_views(x)]
    readings = cells + [names for names in families.values() if len(names) > 1]
    sizes = {len(value) for value in labels.values()}

    def fits(names: list[str]) -> bool:
        return any(sizes & set(view.shape) for view in _named_views(variables, names).values())

    readings = [names for names in readings if fits(names)] or readings
    if len(readings) == 1 and readings[0] not in cells:
        # Beside hog1 and hog2, is gist a view? A graph or a presence matrix is not.
        (names,) = readings
        axes = sizes or set.intersection(*(set(loose[name].shape) for name in names))
        more = [
            name
            for name, x in loose.items()
            if name not in names
            and axes & set(x.shape)
            and len({*x.shape, 1}) > 2
            and not (is_binary(x) and len(names) in x.shape)
        ]
        readings += [names + more] if more else []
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
