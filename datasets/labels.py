"""Which of the candidates are the labels, and those as class numbers."""

import re
import unicodedata

import numpy as np

from imvc.datasets.errors import match_name
from imvc.datasets.read_options import ReadOptions
from imvc.datasets.readers.found import Found
from imvc.datasets.readers.names import is_label_name

UNLABELLED = -1
# Not "none" or "-", which are often classes.
_NO_LABEL = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", ".", "[not available]")


def as_classes(labels: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each sample's class, and the classes' names. Unicode's forms of one name are one class."""
    if labels.dtype.kind in "OU":
        first: dict[str, str] = {}
        spellings = {
            name: first.setdefault(unicodedata.normalize("NFKC", name), name)
            for name in sorted(set(labels))
        }
        labels = np.array([spellings[name] for name in labels], dtype=object)
        known = np.array([name.lower() not in _NO_LABEL for name in labels], dtype=bool)
    else:
        known = ~np.isnan(labels)
    classes = np.full(len(labels), UNLABELLED, np.int64)
    names, classes[known] = np.unique(labels[known], return_inverse=True)
    return classes, list(map(str, names))


def choose_labels(found: Found, options: ReadOptions) -> tuple[str, np.ndarray | None, str]:
    """The labels' name and classes; or else what to tell a user who needs them."""
    offered = found.labels
    if options.labels:
        offered = found.describing | offered
        spellings = {part: key for key in offered for part in (*key.split("."), key)}
        asked = options.labels
        if asked not in spellings:  # as HDF5 spells a column of obs
            asked = re.sub(r"^(.*\.)?obs\.|\.codes$", "", asked)
        key = spellings[match_name(asked, spellings, "labels")]
        offered = {key: offered[key]}
    named = {name: column for name, column in offered.items() if is_label_name(name)}
    candidates = {name: as_classes(column) for name, column in (named or offered).items()}
    if not candidates:
        return "", None, "No labels were found. Name them with --labels, or use bench cluster."
    sorting = {k: x for k, x in candidates.items() if 1 < len(x[1]) < (x[0] >= 0).sum()}
    if not sorting:
        return (
            "",
            None,
            (
                f"{next(iter(candidates))} does not sort the samples into classes. Name the labels "
                "with --labels."
            ),
        )
    if len({_partition(classes) for classes, _ in sorting.values()}) > 1:
        choices = [f"--labels {name} ({len(x[1])} classes)" for name, x in sorting.items()]
        return "", None, f"Which are the labels? Add {' or '.join(choices)}."
    name, (classes, names) = next(iter(sorting.items()))
    seen: dict[str, str] = {}
    for each in names:
        if (first := seen.setdefault(_plainly(each), each)) != each and len(each) > 1:
            return "", None, f"{name} has both '{first}' and '{each}'. Spell each class one way."
    return name, classes, ""


def _plainly(name: str) -> str:
    """Without what a slip or a spreadsheet adds: case, spaces, unseen marks, a last . or .0"""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s\u200b-\u200f\ufeff\xad]|[.,;]$|(?<=\d)\.0+$", "", name)


def _partition(classes: np.ndarray) -> bytes:
    """The same for two labellings that differ in their names alone."""
    _, first, inverse = np.unique(classes, return_index=True, return_inverse=True)
    return bytes(first[inverse].data)
