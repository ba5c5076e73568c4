"""Files that keep their train, validation and test samples apart."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
import scipy

from imvc.datasets.errors import InputError
from imvc.datasets.read_options import ReadOptions
from imvc.datasets.readers.found import Found
from imvc.datasets.readers.layout import find_layout
from imvc.datasets.readers.names import PARTS, is_label_name, part_of
from imvc.datasets.readers.variables import as_labels, sizes_of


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
