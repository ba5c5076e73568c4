"""Text summaries of how a dataset was read."""

import logging
from collections import Counter, defaultdict

import numpy as np

from imvc.datasets.dataset import Dataset
from imvc.datasets.readers.names import is_label_name, list_briefly
from imvc.datasets.sparse import value_range

log = logging.getLogger("imvc")
_PICTURE_WIDTH = 48
_SHADES = "·░▒▓█"


def pattern_picture(mask: np.ndarray) -> list[str]:
    """Draw a text bar per view, darker where more samples have it.

    Parameters
    ----------
    mask
        N×V, true where a sample has a view. The samples are sorted by their pattern.
    """
    ordered = mask[np.lexsort(~mask.T[::-1])]
    bins = np.array_split(ordered, min(len(mask), _PICTURE_WIDTH))
    shares = np.array([rows.mean(axis=0) for rows in bins])
    # The lightest and the darkest shade mean exactly none and all.
    levels = np.where(np.isin(shares, (0, 1)), 4 * shares, 1 + np.floor(3 * shares)).astype(int)
    return ["".join(_SHADES[level] for level in view) for view in levels.T]


def _overlap_lines(dataset: Dataset) -> list[str]:
    """Say how many samples each view has, and shares with each other view."""
    mask = dataset.given_masks[0].astype(int)
    if mask.all():
        return []
    names = view_names(dataset)
    shared = mask.T @ mask
    lines = []
    for index, name in enumerate(names):
        overlaps = [f"{n} with {other}" for n, other in zip(shared[index], names, strict=True)]
        del overlaps[index]
        lines.append(f"  {name} has {shared[index, index]}, and shares {', '.join(overlaps)}.")
    return lines


def _summary_lines(dataset: Dataset) -> list[str]:
    """Return a line on the samples, and a line on each view."""
    names = view_names(dataset)
    complete = dataset.given_masks[0].all(axis=1).sum()
    ids = f" Their ids are {list_briefly(dataset.ids, 2)}." if dataset.ids else ""
    lines = [f"{dataset.name}: {dataset.n_samples} samples, {complete} of them complete.{ids}"]
    views = zip(dataset.view_indices, names, dataset.matrices, dataset.view_recipes, strict=True)
    for index, name, view, recipe in views:
        reading = dataset.readings.get(name, {})
        low, high = value_range(view)
        parts = [f"{view.shape[1]} features", f"values from {low:.4g} to {high:.4g}"]
        if "samples_in" in reading:
            parts.append(f"samples in {reading['samples_in']}")
        if "id_column" in reading:
            parts.append(f"ids in '{reading['id_column']}'")
        if recipe.kind != "none":
            parts.append(f"prepared by {recipe.kind}")
        lines.append(f"  {index}  {name:{max(map(len, names))}}  {', '.join(parts)}")
    return lines


def _notes(dataset: Dataset) -> list[str]:
    """List the tables that are not used as views, and then the readers' notes."""
    by_role = defaultdict[str, list[str]](list)
    for name, reading in dataset.readings.items():
        if name not in dataset.view_names and not is_label_name(name):
            by_role[reading.get("role", "view")].append(name)
    headings = {
        "describes": "Treated as sample metadata, not as views (--variables changes that)",
        "view": "Views that are not chosen",
    }
    lines = []
    for role, heading in headings.items():
        if by_role[role]:
            lines.append(f"{heading}: {', '.join(by_role[role])}.")
    return [*lines, *dataset.notes]


def account(dataset: Dataset) -> list[str]:
    """Return lines on what was read from a user's files, or none for a catalogue dataset.

    Parameters
    ----------
    dataset
        A loaded dataset.
    """
    if "datasets" not in dataset.origin:
        return []
    return [
        *_summary_lines(dataset),
        *_overlap_lines(dataset),
        *(f"  {x}" for x in _notes(dataset)),
    ]


def log_account(dataset: Dataset) -> list[str]:
    """Log the lines of `account`, and return them.

    Parameters
    ----------
    dataset
        A loaded dataset.
    """
    lines = account(dataset)
    for line in lines:
        log.info(line)
    return lines


def view_names(dataset: Dataset) -> list[str]:
    """Return the views' names, or "view 0", "view 1" and so on if they have none.

    Parameters
    ----------
    dataset
        A loaded dataset.
    """
    return list(dataset.view_names) or [f"view {index}" for index in dataset.view_indices]


def describe(dataset: Dataset) -> list[str]:
    """Return the lines that `bench data info` prints.

    Parameters
    ----------
    dataset
        A loaded dataset.
    """
    lines = _summary_lines(dataset)
    if dataset.labels is None:
        lines += ["", dataset.label_question]
    else:
        sizes = Counter(dataset.labels[dataset.labels >= 0].tolist()).values()
        lines += ["", f"{len(sizes)} classes, of {min(sizes)} to {max(sizes)} samples."]

    mask = dataset.given_masks[0]
    if mask.all():
        lines.append("No view is missing.")
    else:
        which = f" in the first of {len(dataset.masks)} masks" if len(dataset.masks) > 1 else ""
        lines += ["", f"{(~mask).mean():.1%} of the views are missing{which}."]
        lines += [*_overlap_lines(dataset), ""]
        names = view_names(dataset)
        width = max(map(len, names))
        for name, bar in zip(names, pattern_picture(mask), strict=True):
            lines.append(f"  {name:{width}}  {bar}")
        lines.append(f"  {'':{width}}  █ present  · missing; samples are sorted by pattern")
    if notes := _notes(dataset):
        lines += ["", *notes]
    return lines
