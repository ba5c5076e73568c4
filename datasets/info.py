"""What was understood of a dataset."""

import logging
from collections import Counter, defaultdict

import numpy as np

from imvc.datasets.dataset import Dataset
from imvc.datasets.readers.names import is_label_name, some
from imvc.datasets.sparse import value_range

log = logging.getLogger("imvc")
_PICTURE_WIDTH, _SHADES = 48, "·░▒▓█"


def pattern_picture(mask: np.ndarray) -> list[str]:
    """A bar per view, over the samples sorted by their pattern. The darker, the more present."""
    ordered = mask[np.lexsort(~mask.T[::-1])]
    shares = np.array(
        [x.mean(axis=0) for x in np.array_split(ordered, min(len(mask), _PICTURE_WIDTH))]
    )
    levels = np.where(np.isin(shares, (0, 1)), 4 * shares, 1 + np.floor(3 * shares)).astype(int)
    return ["".join(_SHADES[level] for level in view) for view in levels.T]


def _overlap_lines(dataset: Dataset) -> list[str]:
    """How many samples each view has, and each pair of views shares."""
    mask, names = dataset.given_masks[0].astype(int), view_names(dataset)
    shared, lines = mask.T @ mask, []
    for index, name in enumerate(names if not mask.all() else []):
        others = ", ".join(
            f"{shared[index, i]} with {n}" for i, n in enumerate(names) if i != index
        )
        lines.append(f"  {name} has {shared[index, index]}, and shares {others}.")
    return lines


def _opening(dataset: Dataset) -> list[str]:
    names, complete = view_names(dataset), dataset.given_masks[0].all(axis=1).sum()
    ids = f" Their ids are {some(dataset.ids, 2)}." if dataset.ids else ""
    lines = [f"{dataset.name}: {dataset.n_samples} samples, {complete} of them complete.{ids}"]
    views = zip(dataset.view_indices, names, dataset.matrices, dataset.view_recipes, strict=True)
    for index, name, view, recipe in views:
        own = dataset.readings.get(name, {})
        low, high = value_range(view)
        parts = [f"{view.shape[1]} features", f"values from {low:.4g} to {high:.4g}"]
        parts += [f"samples in {own['samples_in']}"] if "samples_in" in own else []
        parts += [f"ids in '{own['id_column']}'"] if "id_column" in own else []
        parts += [f"prepared by {recipe.kind}"] if recipe.kind != "none" else []
        lines.append(f"  {index}  {name:{max(map(len, names))}}  {', '.join(parts)}")
    return lines


def _notes(dataset: Dataset) -> list[str]:
    by_role = defaultdict[str, list[str]](list)
    for name, own in dataset.readings.items():
        by_role[own.get("role", "view")] += [name] * (
            name not in dataset.view_names and not is_label_name(name)
        )
    headings = {
        "describes": "No views, but descriptions of the samples (--variables changes that)",
        "view": "Views that are not chosen",
    }
    lines = [
        f"{text}: {', '.join(by_role[role])}." for role, text in headings.items() if by_role[role]
    ]
    return [*lines, *dataset.notes]


def account(dataset: Dataset) -> list[str]:
    """What was taken from a user's files, and what was left out."""
    if "datasets" not in dataset.origin:
        return []
    return [*_opening(dataset), *_overlap_lines(dataset), *(f"  {x}" for x in _notes(dataset))]


def log_account(dataset: Dataset) -> list[str]:
    for line in (lines := account(dataset)):
        log.info(line)
    return lines


def view_names(dataset: Dataset) -> list[str]:
    return list(dataset.view_names) or [f"view {index}" for index in dataset.view_indices]


def describe(dataset: Dataset) -> list[str]:
    mask, names = dataset.given_masks[0], view_names(dataset)
    width = max(map(len, names))
    lines, overlap, notes = _opening(dataset), _overlap_lines(dataset), _notes(dataset)
    if dataset.labels is None:
        lines += ["", dataset.label_question]
    else:
        sizes = Counter(dataset.labels[dataset.labels >= 0].tolist()).values()
        lines += ["", f"{len(sizes)} classes, of {min(sizes)} to {max(sizes)} samples."]
    if mask.all():
        lines.append("No view is missing.")
    else:
        which = f" in the first of {len(dataset.masks)} masks" * (len(dataset.masks) > 1)
        lines += ["", f"{(~mask).mean():.1%} of the views are missing{which}.", *overlap, ""]
        lines += [
            f"  {n:{width}}  {bar}" for n, bar in zip(names, pattern_picture(mask), strict=True)
        ]
        lines.append(f"  {'':{width}}  █ present  · missing; samples are sorted by pattern")
    return [*lines, *([""] if notes else []), *notes]
