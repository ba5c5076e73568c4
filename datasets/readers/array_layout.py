"""Which of a file's variables are the views, the labels and the masks, and how they lie."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import scipy

from imvc.datasets.errors import InputError, fold, match_name
from imvc.datasets.platforms import shell_quote
from imvc.datasets.read_options import ReadOptions
from imvc.datasets.readers.arrays import PICKLED
from imvc.datasets.readers.found import Found
from imvc.datasets.readers.leaks import FEWEST_ROWS
from imvc.datasets.readers.names import PARTS, is_label_name, is_mask_name, natural_order, part_of
from imvc.datasets.readers.variables import (
    as_labels,
    as_masks,
    family,
    has_about,
    holds_codes,
    is_binary,
    is_index,
    is_matrix,
    is_vector,
    marks_zero_rows,
    seeds_of,
    sizes_of,
)

_LEAST_DISTINCT = 0.8  # a gene's name may stand twice


def _split(variables: dict[str, Any]) -> dict[str, dict[str, Any]]:
    parts: dict[Any, dict[str, Any]] = defaultdict(dict)
    for name, value in variables.items():
        part, bare = part_of(name)
        if not re.search(r"(?i)idx|ind(ex|ices)|mask", bare) or part is None:
            parts[part][bare] = value
    unnamed = parts.pop(None, {})
    if any(is_label_name(name) and as_labels(x) is not None for name, x in unnamed.items()):
        return {}  # the whole dataset is there too
    # As in Noisy MNIST, a part may be named by its labels alone: its views go by their length.
    for own in [own for own in parts.values() if all(map(is_label_name, own))]:
        length = max(sizes_of([*own.values()]), default=0)
        own |= {name: x for name, x in unnamed.items() if length in sizes_of(x)}
    return {part: parts[part] for part in PARTS if part in parts} if len(parts) > 1 else {}


def find_joined_layout(variables: dict[str, Any], options: ReadOptions) -> Found:
    parts = {} if options.variables else _split(variables)
    if not parts:
        return find_layout(variables, options)
    found = {part: find_layout(own, options) for part, own in parts.items()}
    widths = {part: [view.shape[1] for view in each.views.values()] for part, each in found.items()}
    if len({tuple(each) for each in widths.values()}) > 1:
        raise InputError(
            f"The parts have views of different widths: {widths}. Name the views with "
            "--variables, or say how they lie with --samples-in."
        )
    first, *_ = pieces = list(found.values())
    joined = Found({}, {}, notes=[f"Joined the parts: {', '.join(found)}."])
    joined.notes += dict.fromkeys(note for each in pieces for note in each.notes)
    joined.readings = first.readings
    joined.listed_features = first.listed_features
    ids = [sample for each in pieces for sample in each.ids or ()]
    if all(each.ids for each in pieces) and len(set(ids)) == len(ids):
        joined.ids = ids
    elif options.id_column and ids:
        raise InputError(f"The parts repeat ids in {options.id_column}. Leave out --id-column.")
    for index, name in enumerate(first.views):
        keys = [list(each.views)[index] for each in pieces]
        views = [each.views[key] for each, key in zip(pieces, keys, strict=True)]
        stack = scipy.sparse.vstack if any(map(scipy.sparse.issparse, views)) else np.vstack
        joined.views[name] = stack(views)
        joined.absent[name] = np.concatenate(
            [
                each.absent.get(key, np.zeros(view.shape[0], dtype=bool))
                for each, key, view in zip(pieces, keys, views, strict=True)
            ]
        )
    for index, name in enumerate(first.labels):
        if all(len(each.labels) > index for each in pieces):
            joined.labels[name] = np.concatenate([list(e.labels.values())[index] for e in pieces])
    if all(len(each.masks) == len(first.masks) for each in pieces):
        joined.masks = [np.vstack(masks) for masks in zip(*(e.masks for e in pieces), strict=True)]
    return joined


def find_layout(variables: dict[str, Any], options: ReadOptions) -> Found:
    """Pick the views, labels, masks, ids and feature names from a file's variables."""
    pickled = [name for name, value in variables.items() if value is PICKLED]
    if options.variables:
        named = set(map(fold, [*options.variables, options.labels or "", options.id_column or ""]))
        pickled = [x for x in pickled if fold(x) in named or is_label_name(x) or is_mask_name(x)]
    if pickled:
        raise InputError(
            f"{', '.join(pickled)} is stored pickled, and nothing is ever unpickled from a data "
            "file. Save each view as an array of its own, and text as a string array."
        )
    chosen = [match_name(name, variables, "variable") for name in options.variables]
    id_name = None
    if options.id_column and fold(options.id_column) != "none":
        id_name = match_name(options.id_column, variables, "variable of ids")
    rest = _without(variables, [*chosen, id_name])
    masks = {name: x for name, x in rest.items() if is_mask_name(name) and is_binary(x)}
    rest = _without(rest, masks)
    labels = _label_candidates(rest, options)
    chosen = chosen or _view_names(_without(rest, labels), set(map(len, labels.values())))
    pieces = _pieces(variables, chosen)
    empty = [name for name, piece in pieces.items() if 0 in getattr(piece, "shape", ())]
    matrices = _without(pieces, empty) or pieces
    for name, matrix in matrices.items():
        if not is_matrix(matrix):
            raise InputError(f"{name} is not a matrix of numbers. Name the views with --variables.")

    views, ways = samples_in_rows(matrices, labels, list(masks.values()), options)
    n = next(iter(views.values())).shape[0]
    found = Found(views, {name: value for name, value in labels.items() if len(value) == n})
    found.readings = {name: {"samples_in": way} for name, way in ways.items()}
    others = masks | _without(rest, labels)
    used = [_take_presence(found, others, masks), *chosen]
    name_lists = _name_lists(rest)
    used += _take_feature_names(found, name_lists)
    if id_name:
        found.ids = _checked_ids(id_name, variables[id_name], n)
    elif not options.id_column:
        used += _take_ids(found, _without(name_lists, found.labels))
    if found.masks:
        found.mask_seeds = seeds_of(found.masks, others)
        used.append("seeds")
    if unused := [*_without(others, used), *(f"{name} (empty)" for name in empty)]:
        found.notes.append(f"Not used: {', '.join(unused)}.")
    return found


def _without(variables: dict[str, Any], names: Collection[str | None]) -> dict[str, Any]:
    return {name: value for name, value in variables.items() if name not in names}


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
        if (family(name) not in views or _is_codes(labels))
        and len(np.unique(labels)) < len(labels)
        and not _is_name_list(labels)
    }


def _is_name_list(vector: np.ndarray) -> bool:
    """Return whether a vector holds text that is mostly distinct, as ids and gene names are."""
    if vector.dtype.kind != "U":
        return False
    n_distinct = len(np.unique(vector))
    is_mostly_distinct = len(vector) >= FEWEST_ROWS and n_distinct > _LEAST_DISTINCT * len(vector)
    return n_distinct == len(vector) or is_mostly_distinct


def _name_lists(variables: dict[str, Any]) -> dict[str, list[str]]:
    """Return the variables that could name the samples or a view's features."""
    name_lists = {}
    for name, value in variables.items():
        vector = as_labels(value)
        if vector is not None and _is_name_list(vector):
            name_lists[name] = vector.tolist()
    return name_lists


def _take_feature_names(found: Found, name_lists: dict[str, list[str]]) -> list[str]:
    """Name a view's features by the only list of its width. Return the variables used."""
    widths = [view.shape[1] for view in found.views.values()]
    used = []
    for view_name, view in found.views.items():
        n_samples, width = view.shape
        fitting = [name for name, values in name_lists.items() if len(values) == width]
        if len(fitting) == 1 and widths.count(width) == 1 and width != n_samples:
            found.listed_features[view_name] = name_lists[fitting[0]]
            found.notes.append(f"{fitting[0]} names the features of {view_name}.")
            used += fitting
    return used


def _take_ids(found: Found, name_lists: dict[str, list[str]]) -> list[str]:
    """Take the ids from the only list that names each sample once. Return the variables used."""
    n_samples = next(iter(found.views.values())).shape[0]
    fitting = {}
    for name, values in name_lists.items():
        if len(values) == len(set(values)) == n_samples:
            fitting[name] = values
    if not fitting:
        return []
    may_name_features = any(view.shape[1] == n_samples for view in found.views.values())
    if may_name_features or len(set(map(tuple, fitting.values()))) > 1:
        choices = " or ".join(f"--id-column {shell_quote(name)}" for name in fitting)
        found.notes.append(f"The samples are numbered. To name them, add {choices}.")
        return []
    found.ids = next(iter(fitting.values()))
    found.notes.append(f"The ids are in {', '.join(fitting)}.")
    return list(fitting)


def _checked_ids(name: str, value: Any, n_samples: int) -> list[str]:
    """Return the variable that --id-column names as text, if it names each sample once."""
    vector = as_labels(value)
    ids = []
    if vector is not None:
        ids = [f"{x:.0f}" if isinstance(x, float) else str(x) for x in vector.tolist()]
    if not len(ids) == len(set(ids)) == n_samples:
        raise InputError(
            f"{name} does not hold a different id for each of the {n_samples} samples. Correct "
            "--id-column, or leave it out."
        )
    return ids


def _pieces(variables: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """Those variables, with each cell as its items."""
    pieces: dict[str, Any] = {}
    for name in names:
        if isinstance(value := variables[name], list):
            pieces |= {f"{name}{{{i}}}": item for i, item in enumerate(value, start=1)}
        else:
            pieces[name] = value
    return pieces


def _holds_views(cell: Any) -> bool:
    items = [item for item in cell if sizes_of(item) and 0 not in sizes_of(item)]
    return all(map(is_matrix, items)) and not all(map(is_index, items))


def _loose_matrices(variables: dict[str, Any]) -> dict[str, Any]:
    """Not labels that could not be read, such as fractions; nor codes or row numbers."""
    numbered = _numbered_views(variables)
    return {
        name: x
        for name, x in variables.items()
        if is_matrix(x)
        and not (is_vector(x) and (is_label_name(name) or _is_codes(x)))
        and (family(name) in numbered or not is_index(x))
    }


def _view_names(variables: dict[str, Any], lengths: set[int]) -> list[str]:
    """A cell, a numbered family, or else all that share a size. `lengths` are the labels'."""
    loose = _loose_matrices(variables)
    families = defaultdict(list)
    for name in sorted(loose, key=natural_order):
        families[family(name)].append(name)
    readings = [[name] for name, x in variables.items() if isinstance(x, list) and _holds_views(x)]
    readings += [names for names in families.values() if len(names) > 1]
    fitting = [names for names in readings if lengths & sizes_of([variables[x] for x in names])]
    readings = fitting or readings
    if not readings:
        return _sharing_a_size(loose, lengths)
    if len(readings) == 1 and (names := readings[0])[0] in loose:
        # Beside hog1 and hog2, is gist a view? A graph or a presence matrix is not.
        axes = lengths or set.intersection(*(sizes_of(loose[name]) for name in names))
        more = [
            name
            for name, x in _without(loose, names).items()
            if axes & sizes_of(x)
            and len(sizes_of(x) - {1}) > 1
            and not (is_binary(x) and len(names) in x.shape)
        ]
        readings += [names + more] if more else []
    if len(readings) > 1:
        choices = " or ".join(f"--variables {shell_quote(','.join(names))}" for names in readings)
        raise InputError(f"More than one set of variables could be the views. Add {choices}.")
    return readings[0]


def _sharing_a_size(loose: dict[str, Any], lengths: set[int]) -> list[str]:
    """All but the plainly unrelated ones. One of a similar size stays, to be refused as unequal."""
    if not loose:
        raise InputError(
            "It holds no matrix of features. If it holds masks, give it to --mask-file."
        )
    counts = Counter(size for value in loose.values() for size in sizes_of(value))
    n = max((lengths & set(counts)) or counts, key=lambda size: (counts[size], size))
    kept = [name for name, value in loose.items() if has_about(value, n)]
    return kept if len(kept) > 1 else list(loose)


def _take_presence(found: Found, others: dict[str, Any], mask_names: Collection[str]) -> str | None:
    """Use the variable that says which views are present, if there is one. Returns its name."""
    n = next(iter(found.views.values())).shape[0]
    for name, value in others.items():
        views = list(_without(found.views, [name]).values())
        masks = as_masks(value, n, len(views)) if len(views) > 1 else []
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
