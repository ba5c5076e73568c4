"""The choice of the label column, and its conversion to class numbers."""

import re
import unicodedata

import numpy as np

from imvc.datasets.errors import InputError, match_name
from imvc.datasets.platforms import shell_quote
from imvc.datasets.read_options import ReadOptions
from imvc.datasets.readers.leaks import FEWEST_ROWS
from imvc.datasets.readers.names import is_label_name, names_classes, names_nuisance
from imvc.datasets.readers.raw_dataset import RawDataset
from imvc.datasets.readers.variables import holds_codes

UNLABELLED = -1
# Not "none" or "-", which are often classes.
_NO_LABEL = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "?", ".", "[not available]")


def as_classes(labels: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return each sample's class number, or -1 if it has no label, and the class names.

    Parameters
    ----------
    labels
        One text or number per sample. Unicode variants of a text are one class.
    """
    if labels.dtype.kind in "OU":
        first: dict[str, str] = {}
        spellings = {}
        for name in sorted(set(labels)):
            spellings[name] = first.setdefault(unicodedata.normalize("NFKC", name), name)
        labels = np.array([spellings[name] for name in labels], dtype=object)
        known = np.array([name.lower() not in _NO_LABEL for name in labels], dtype=bool)
    else:
        known = ~np.isnan(labels)
    classes = np.full(len(labels), UNLABELLED, np.int64)
    names, classes[known] = np.unique(labels[known], return_inverse=True)
    return classes, list(map(str, names))


def _asked_for(found: RawDataset, asked: str) -> dict[str, np.ndarray]:
    """Return the column that --labels names. Copies of it in several tables must agree."""
    columns = found.describing | found.labels
    spellings = {part for key in columns for part in (*key.split("."), key)}
    if asked not in spellings:  # it may be table.column, or obs.column.codes as in HDF5
        asked = asked.removesuffix(".codes").rpartition(".")[2]
    asked = match_name(asked, sorted(spellings), "labels")
    keys = [asked] if asked in columns else [key for key in columns if asked in key.split(".")]
    keys = [key for key in keys if key in found.labels] or keys
    if len({_partition(as_classes(columns[key])[0]) for key in keys}) > 1:
        choices = " or ".join(f"--labels {shell_quote(key)}" for key in keys[::-1])
        raise InputError(f"Several columns match --labels {asked}. Write {choices}.")
    return {keys[-1]: columns[keys[-1]]}


def _could_be_classes(found: RawDataset) -> dict[str, np.ndarray]:
    """Return the columns of text or whole numbers whose values recur."""
    columns = dict(found.labels)
    for name, column in found.describing.items():
        if column.dtype.kind == "f" and holds_codes(column, any_count=names_classes(name)):
            columns[name] = column
    return {name: column for name, column in columns.items() if _values_recur(column)}


def _values_recur(column: np.ndarray) -> bool:
    """Return whether a column has several values, and few enough to be classes."""
    classes, names = as_classes(column)
    n_labelled = (classes >= 0).sum()
    most_classes = n_labelled / 2 if n_labelled >= FEWEST_ROWS else n_labelled - 1
    return 1 < len(names) <= most_classes


def _question(candidates: dict[str, tuple[np.ndarray, list[str]]]) -> str:
    """Return the message that offers a --labels option for each candidate."""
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


def choose_labels(found: RawDataset, options: ReadOptions) -> tuple[str, np.ndarray | None, str]:
    """Return the labels' name, the class numbers and a message.

    If there are no labels, or the choice is ambiguous, the class numbers are None and the
    message says what to do. Otherwise the message is empty.

    Parameters
    ----------
    found
        What the readers found in the files.
    options
        The options that say how files are read.
    """
    if options.labels:
        named = _asked_for(found, options.labels)
    else:
        named = {name: column for name, column in found.labels.items() if is_label_name(name)}
    columns = named or _could_be_classes(found)
    if not columns:
        return "", None, "No labels were found. Name them with --labels, or use bench cluster."

    candidates = {}
    for name, column in columns.items():
        classes, class_names = as_classes(column)
        if 1 < len(class_names) < (classes >= 0).sum():
            candidates[name] = (classes, class_names)
    if not candidates:
        fault = f"{next(iter(columns))} does not sort the samples into classes."
        return "", None, f"{fault} Name the labels with --labels."

    # A numeric column without a class-like name, such as an age group, yields to a text column.
    finalists = [x for x in candidates if named or x in found.labels or names_classes(x)]
    partitions = {_partition(candidates[name][0]) for name in finalists}
    needs_no_name = found.labels_need_no_name and not any(map(names_nuisance, finalists))
    is_certain = named or needs_no_name or any(map(names_classes, finalists))
    if len(partitions) != 1 or not is_certain:
        return "", None, _question(candidates)

    name = finalists[0]
    classes, class_names = candidates[name]
    spellings: dict[str, str] = {}
    for spelling in class_names:
        first = spellings.setdefault(_normalise_class_name(spelling), spelling)
        if first != spelling and len(spelling) > 1:
            fault = f"{name} has both '{first}' and '{spelling}'. Spell each class one way."
            return "", None, fault
    return name, classes, ""


def _normalise_class_name(name: str) -> str:
    """Normalise a class name: drop case, spaces, invisible marks and a trailing `.` or `.0`."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s\u200b-\u200f\ufeff\xad]|[.,;]$|(?<=\d)\.0+$", "", name)


def _partition(classes: np.ndarray) -> bytes:
    """Return a key that is equal for labellings that group the samples in the same way."""
    _, first, inverse = np.unique(classes, return_index=True, return_inverse=True)
    return bytes(first[inverse].data)
