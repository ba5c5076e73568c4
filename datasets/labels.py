"""Which of the candidates are the labels, and those as class numbers."""

import re
import unicodedata

import numpy as np

from imvc.datasets.errors import InputError, match_name
from imvc.datasets.platforms import shell_quote
from imvc.datasets.read_options import ReadOptions
from imvc.datasets.readers.found import Found
from imvc.datasets.readers.leaks import FEWEST_ROWS
from imvc.datasets.readers.names import is_label_name, names_classes, names_nuisance
from imvc.datasets.readers.variables import holds_codes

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


def _asked_for(found: Found, asked: str) -> dict[str, np.ndarray]:
    """Return the column that --labels names. Copies of it in several tables must agree."""
    columns = found.describing | found.labels
    spellings = {part for key in columns for part in (*key.split("."), key)}
    if asked not in spellings:  # behind its table's name, or as HDF5 spells a column of obs
        asked = asked.removesuffix(".codes").rpartition(".")[2]
    asked = match_name(asked, sorted(spellings), "labels")
    keys = [asked] if asked in columns else [key for key in columns if asked in key.split(".")]
    keys = [key for key in keys if key in found.labels] or keys
    if len({_partition(as_classes(columns[key])[0]) for key in keys}) > 1:
        choices = " or ".join(f"--labels {shell_quote(key)}" for key in keys[::-1])
        raise InputError(f"Several columns answer to --labels {asked}. Write {choices}.")
    return {keys[-1]: columns[keys[-1]]}


def _could_be_classes(found: Found) -> dict[str, np.ndarray]:
    """Return the columns in which values recur: text, or whole numbers."""

    def recurs(column: np.ndarray) -> bool:
        classes, names = as_classes(column)
        labelled = (classes >= 0).sum()
        return 1 < len(names) <= (labelled / 2 if labelled >= FEWEST_ROWS else labelled - 1)

    numbers = {k: x for k, x in found.describing.items() if x.dtype.kind == "f"}
    codes = {k: x for k, x in numbers.items() if holds_codes(x, any_count=names_classes(k))}
    return {name: column for name, column in (found.labels | codes).items() if recurs(column)}


def _question(candidates: dict[str, tuple[np.ndarray, list[str]]]) -> str:
    likeliest = sorted(candidates, key=lambda name: not names_classes(name))
    choices = " or ".join(
        f"--labels {shell_quote(name)} ({len(candidates[name][1])} classes)" for name in likeliest
    )
    if any(map(names_classes, candidates)):
        return f"Which are the labels? Add {choices}."
    return (
        "No column is called labels. If you have none, use bench cluster. If one of these holds "
        f"the true classes, and no batch or site, add {choices}."
    )


def choose_labels(found: Found, options: ReadOptions) -> tuple[str, np.ndarray | None, str]:
    """The labels' name and classes; or else what to tell a user who needs them."""
    named = {name: column for name, column in found.labels.items() if is_label_name(name)}
    offered = _asked_for(found, options.labels) if options.labels else named
    candidates = {k: as_classes(x) for k, x in (offered or _could_be_classes(found)).items()}
    if not candidates:
        return "", None, "No labels were found. Name them with --labels, or use bench cluster."
    sorting = {k: x for k, x in candidates.items() if 1 < len(x[1]) < (x[0] >= 0).sum()}
    if not sorting:
        fault = f"{next(iter(candidates))} does not sort the samples into classes."
        return "", None, f"{fault} Name the labels with --labels."
    # Among unnamed columns of numbers, an age group or a grade is no rival to a column of text.
    rivals = {k: x for k, x in sorting.items() if offered or k in found.labels or names_classes(k)}
    is_one = len({_partition(classes) for classes, _ in rivals.values()}) == 1
    is_plain = found.labels_need_no_name and not any(map(names_nuisance, rivals))
    if not is_one or not (offered or is_plain or any(map(names_classes, rivals))):
        return "", None, _question(sorting)
    name, (classes, names) = next(iter(rivals.items()))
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
