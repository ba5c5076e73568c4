"""Which of a file's variables are the views, the labels and the masks."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from imvc.datasets.errors import InputError, fold, match_name
from imvc.datasets.platforms import shell_quote
from imvc.datasets.read_options import ReadOptions
from imvc.datasets.readers.arrays import PICKLED
from imvc.datasets.readers.content import holds_codes
from imvc.datasets.readers.found import Found
from imvc.datasets.readers.leaks import FEWEST_ROWS
from imvc.datasets.readers.names import is_label_name, is_mask_name, natural_order
from imvc.datasets.readers.orientation import samples_in_rows
from imvc.datasets.readers.presence import as_masks, is_binary, marks_zero_rows, seeds_of
from imvc.datasets.readers.variables import (
    as_labels,
    family,
    has_about,
    is_index,
    is_matrix,
    is_vector,
    sizes_of,
)

_LEAST_DISTINCT = 0.8  # a gene's name may stand twice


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
