"""The layout of an array file: its views, labels, masks and names, and its orientation."""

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
from imvc.datasets.readers.leaks import FEWEST_ROWS
from imvc.datasets.readers.names import (
    PARTS,
    is_label_name,
    is_mask_name,
    natural_order,
    split_part_name,
)
from imvc.datasets.readers.raw_dataset import RawDataset
from imvc.datasets.readers.variables import (
    as_labels,
    as_masks,
    family,
    has_axis_near,
    holds_codes,
    is_binary,
    is_index,
    is_matrix,
    is_vector,
    marks_zero_rows,
    mask_seeds_of,
    sizes_of,
)

_LEAST_DISTINCT = 0.8  # a gene's name may stand twice


def _split_parts(variables: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Group the variables into train, validation and test parts, if there are several."""
    parts: dict[Any, dict[str, Any]] = defaultdict(dict)
    for name, value in variables.items():
        part, base_name = split_part_name(name)
        if part is None or not re.search(r"(?i)idx|ind(ex|ices)|mask", base_name):
            parts[part][base_name] = value
    unsplit = parts.pop(None, {})
    if any(is_label_name(name) and as_labels(x) is not None for name, x in unsplit.items()):
        return {}  # the whole dataset is there too
    # In Noisy MNIST only a part's labels carry its name, so match its views by their length.
    for members in parts.values():
        if all(map(is_label_name, members)):
            length = max(sizes_of([*members.values()]), default=0)
            members |= {name: x for name, x in unsplit.items() if length in sizes_of(x)}
    if len(parts) < 2:
        return {}
    return {part: parts[part] for part in PARTS if part in parts}


def find_joined_layout(variables: dict[str, Any], options: ReadOptions) -> RawDataset:
    """Find a file's layout, joining its train, validation and test parts if it has them.

    Parameters
    ----------
    variables
        The file's variables, by name.
    options
        The options that say how files are read.
    """
    split = {} if options.variables else _split_parts(variables)
    if not split:
        return find_layout(variables, options)
    by_name = {name: find_layout(members, options) for name, members in split.items()}
    widths = {}
    for name, part in by_name.items():
        widths[name] = [view.shape[1] for view in part.views.values()]
    if len(set(map(tuple, widths.values()))) > 1:
        raise InputError(
            f"The parts have views of different widths: {widths}. Name the views with "
            "--variables, or give their orientation with --samples-in."
        )

    parts = list(by_name.values())
    first = parts[0]
    whole = RawDataset({}, {}, notes=[f"Joined the parts: {', '.join(by_name)}."])
    whole.notes += dict.fromkeys(note for part in parts for note in part.notes)
    whole.readings = first.readings
    whole.listed_features = first.listed_features
    ids = [sample for part in parts for sample in part.ids or ()]
    if all(part.ids for part in parts) and len(set(ids)) == len(ids):
        whole.ids = ids
    elif options.id_column and ids:
        raise InputError(f"The parts repeat ids in {options.id_column}. Leave out --id-column.")
    for index, name in enumerate(first.views):
        whole.views[name], whole.absent[name] = _stack_view(parts, index)
    for index, name in enumerate(first.labels):
        if all(len(part.labels) > index for part in parts):
            labels = [list(part.labels.values())[index] for part in parts]
            whole.labels[name] = np.concatenate(labels)
    if all(len(part.masks) == len(first.masks) for part in parts):
        for index in range(len(first.masks)):
            whole.masks.append(np.vstack([part.masks[index] for part in parts]))
    return whole


def _stack_view(parts: list[RawDataset], index: int) -> tuple[Any, np.ndarray]:
    """Concatenate one view across the parts. Return it, and which of its rows are absent."""
    views = []
    absent = []
    for part in parts:
        name, view = list(part.views.items())[index]
        views.append(view)
        absent.append(part.absent.get(name, np.zeros(view.shape[0], dtype=bool)))
    stack = scipy.sparse.vstack if any(map(scipy.sparse.issparse, views)) else np.vstack
    return stack(views), np.concatenate(absent)


def find_layout(variables: dict[str, Any], options: ReadOptions) -> RawDataset:
    """Pick the views, labels, masks, ids and feature names from a file's variables.

    Parameters
    ----------
    variables
        The file's variables, by name.
    options
        The options that say how files are read.
    """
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
    pieces = _expand_cells(variables, chosen)
    empty = [name for name, piece in pieces.items() if 0 in getattr(piece, "shape", ())]
    matrices = _without(pieces, empty) or pieces
    for name, matrix in matrices.items():
        if not is_matrix(matrix):
            raise InputError(f"{name} is not a matrix of numbers. Name the views with --variables.")

    views, orientations = samples_in_rows(matrices, labels, list(masks.values()), options)
    n = next(iter(views.values())).shape[0]
    found = RawDataset(views, {name: value for name, value in labels.items() if len(value) == n})
    found.readings = {
        name: {"samples_in": orientation} for name, orientation in orientations.items()
    }
    others = masks | _without(rest, labels)
    used = [_take_presence(found, others, masks), *chosen]
    name_lists = _name_lists(rest)
    used += _take_feature_names(found, name_lists)
    if id_name:
        found.ids = _checked_ids(id_name, variables[id_name], n)
    elif not options.id_column:
        used += _take_ids(found, _without(name_lists, found.labels))
    if found.masks:
        found.mask_seeds = mask_seeds_of(found.masks, others)
        used.append("seeds")
    if unused := [*_without(others, used), *(f"{name} (empty)" for name in empty)]:
        found.notes.append(f"Not used: {', '.join(unused)}.")
    return found


def _without(variables: dict[str, Any], names: Collection[str | None]) -> dict[str, Any]:
    """Return the variables other than the named ones."""
    return {name: value for name, value in variables.items() if name not in names}


def _is_codes(vector: np.ndarray) -> bool:
    """Return whether a vector holds whole numbers that recur, as classes do."""
    return vector.dtype.kind in "biuf" and holds_codes(vector.ravel().astype(float), any_count=True)


def _numbered_views(variables: dict[str, Any]) -> set[str]:
    """Return the name patterns, such as X#, under which there is a matrix of features."""
    wide = [name for name, x in variables.items() if is_matrix(x) and as_labels(x) is None]
    return {family(name) for name in wide if not is_vector(variables[name])}


def _label_candidates(variables: dict[str, Any], options: ReadOptions) -> dict[str, np.ndarray]:
    """Return the variables named as labels, or else all that could be labels."""
    asked = fold(options.labels or "")
    view_families = _numbered_views(variables)
    named = {}
    plausible = {}
    for name, value in variables.items():
        labels = as_labels(value)
        if labels is None:
            continue
        is_view = family(name) in view_families and not _is_codes(labels)
        if is_label_name(name) or fold(name) == asked:
            named[name] = labels
        elif not is_view and len(np.unique(labels)) < len(labels) and not _is_name_list(labels):
            plausible[name] = labels
    return named or plausible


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


def _take_feature_names(found: RawDataset, name_lists: dict[str, list[str]]) -> list[str]:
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


def _take_ids(found: RawDataset, name_lists: dict[str, list[str]]) -> list[str]:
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


def _expand_cells(variables: dict[str, Any], names: list[str]) -> dict[str, Any]:
    """Return the named variables, with each cell replaced by its items."""
    pieces: dict[str, Any] = {}
    for name in names:
        if isinstance(value := variables[name], list):
            pieces |= {f"{name}{{{i}}}": item for i, item in enumerate(value, start=1)}
        else:
            pieces[name] = value
    return pieces


def _holds_views(cell: Any) -> bool:
    """Return whether a cell holds numeric matrices that are not all row numbers."""
    items = [item for item in cell if sizes_of(item) and 0 not in sizes_of(item)]
    return all(map(is_matrix, items)) and not all(map(is_index, items))


def _standalone_matrices(variables: dict[str, Any]) -> dict[str, Any]:
    """Return the matrices outside cells, except vectors of labels, codes or row numbers."""
    view_families = _numbered_views(variables)
    matrices = {}
    for name, value in variables.items():
        if not is_matrix(value):
            continue
        if is_vector(value) and (is_label_name(name) or _is_codes(value)):
            continue
        if family(name) in view_families or not is_index(value):
            matrices[name] = value
    return matrices


def _view_names(variables: dict[str, Any], lengths: set[int]) -> list[str]:
    """Choose the views: a cell, a numbered family, or else all matrices that share a size.

    `lengths` are those of the label candidates. Several possible choices raise an InputError.
    """
    matrices = _standalone_matrices(variables)
    families = defaultdict(list)
    for name in sorted(matrices, key=natural_order):
        families[family(name)].append(name)
    readings = [[name] for name, x in variables.items() if isinstance(x, list) and _holds_views(x)]
    readings += [names for names in families.values() if len(names) > 1]
    fitting = [names for names in readings if lengths & sizes_of([variables[x] for x in names])]
    readings = fitting or readings
    if not readings:
        return _sharing_a_size(matrices, lengths)
    names = readings[0]
    is_one_family = len(readings) == 1 and names[0] in matrices
    if is_one_family and (further := _further_views(matrices, names, lengths)):
        readings.append(names + further)
    if len(readings) > 1:
        choices = " or ".join(f"--variables {shell_quote(','.join(x))}" for x in readings)
        raise InputError(f"More than one set of variables could be the views. Add {choices}.")
    return names


def _further_views(matrices: dict[str, Any], names: list[str], lengths: set[int]) -> list[str]:
    """Return the matrices that could be views beside a numbered family.

    Beside hog1 and hog2, gist could be one. A graph or a presence matrix could not.
    """
    sample_counts = lengths or set.intersection(*(sizes_of(matrices[name]) for name in names))
    further = []
    for name, matrix in _without(matrices, names).items():
        sizes = sizes_of(matrix)
        is_square_or_vector = len(sizes - {1}) <= 1
        if not sample_counts & sizes or is_square_or_vector:
            continue
        is_presence_matrix = is_binary(matrix) and len(names) in matrix.shape
        if not is_presence_matrix:
            further.append(name)
    return further


def _sharing_a_size(loose: dict[str, Any], lengths: set[int]) -> list[str]:
    """Return the matrices with an axis near the most common size.

    One of a similar but unequal size is kept, so that it is refused and not dropped silently.
    """
    if not loose:
        raise InputError(
            "It holds no matrix of features. If it holds masks, give it to --mask-file."
        )
    counts = Counter(size for value in loose.values() for size in sizes_of(value))
    n = max((lengths & set(counts)) or counts, key=lambda size: (counts[size], size))
    kept = [name for name, value in loose.items() if has_axis_near(value, n)]
    return kept if len(kept) > 1 else list(loose)


def _take_presence(
    found: RawDataset, others: dict[str, Any], mask_names: Collection[str]
) -> str | None:
    """Use the variable that says which views are present, if any, and return its name."""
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
    """Return a variable's name with its shape, for a message."""
    return f"{name} ({'×'.join(map(str, value.shape))})"


def _sample_counts(orientation: str | None, view: Any) -> set[int]:
    """Return the numbers of samples that a matrix could have under --samples-in."""
    by_way = {"rows": view.shape[0], "columns": view.shape[-1]}
    return {by_way[orientation]} if orientation and not is_vector(view) else set(by_way.values())


def samples_in_rows(
    matrices: dict[str, Any], labels: dict[str, np.ndarray], masks: list[Any], options: ReadOptions
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return the views with samples in rows, and each one's orientation in the file.

    Parameters
    ----------
    matrices
        The views as stored, by name.
    labels
        The label candidates, whose length helps to find the sample axis.
    masks
        The variables that may be presence matrices, which help likewise.
    options
        The options that say how files are read.
    """
    n = _count_samples(matrices, labels, masks, options)
    square = {name: view for name, view in matrices.items() if view.shape == (n, n)}
    # A square view follows --samples-in, or else the other views if they agree.
    in_rows = set()
    if options.samples_in:
        in_rows.add(options.samples_in == "rows")
    else:
        for view in _without(matrices, square).values():
            if not is_vector(view):
                in_rows.add(view.shape[0] == n)
    for name, view in square.items():
        if len(in_rows) != 1 and (view != view.T).sum():
            raise InputError(
                f"{_describe(name, view)} is square, so its samples could be its rows or its "
                "columns. Add --samples-in rows or --samples-in columns."
            )

    views = {}
    orientations = {}
    for name, matrix in matrices.items():
        is_in_rows = in_rows != {False} if name in square else matrix.shape[0] == n
        orientations[name] = "rows" if is_in_rows else "columns"
        view = matrix if is_in_rows else matrix.T
        views[name] = view if view.ndim == 2 else view.reshape(n, -1)
    return views, orientations


def _count_samples(
    matrices: dict[str, Any], labels: dict[str, np.ndarray], masks: list[Any], options: ReadOptions
) -> int:
    """Return the one size that can be the number of samples, or raise an InputError."""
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
    fitting_a_mask = {n for n in shared if any(as_masks(x, n, len(matrices)) for x in masks)}
    shared = fitting_a_mask or shared
    if len(shared) > 1:
        rows, *_, columns = next(iter(matrices.values())).shape
        raise InputError(
            f"The samples could be the {rows} rows or the {columns} columns. "
            "Add --samples-in rows or --samples-in columns."
        )
    (n_samples,) = shared
    return n_samples


def _refuse_unequal(matrices: dict[str, Any], labels: dict[str, np.ndarray]) -> None:
    """Raise the InputError for views and labels that have no size in common."""
    found = ", ".join(_describe(name, value) for name, value in (matrices | labels).items())
    advice = "Give every view one row per sample, or name the views with --variables."
    if all(view.ndim == 2 and view.shape[1] == 3 and view.min() >= 0 for view in matrices.values()):
        advice = "If these are (row, column, value) lists, convert them with MATLAB's spconvert."
    raise InputError(f"The lengths are unequal, so the samples do not line up: {found}. {advice}")
