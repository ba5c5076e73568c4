"""What was understood of a dataset."""

from collections import Counter

import numpy as np

from imvc.datasets.dataset import Dataset

_PICTURE_WIDTH, _SHADES = 48, "·░▒▓█"


def pattern_picture(mask: np.ndarray) -> list[str]:
    """A bar per view, over the samples sorted by their pattern. The darker, the more present."""
    ordered = mask[np.lexsort(~mask.T[::-1])]
    shares = np.array(
        [x.mean(axis=0) for x in np.array_split(ordered, min(len(mask), _PICTURE_WIDTH))]
    )
    levels = np.where(np.isin(shares, (0, 1)), 4 * shares, 1 + np.floor(3 * shares)).astype(int)
    return ["".join(_SHADES[level] for level in view) for view in levels.T]


def overlap_lines(dataset: Dataset) -> list[str]:
    """How many samples each view has, and each pair of views shares."""
    mask, names = dataset.given_masks[0].astype(int), view_names(dataset)
    shared, complete = mask.T @ mask, mask.all(axis=1).sum()
    lines = [f"{dataset.name}: {dataset.n_samples} samples, {complete} of them complete."]
    for index, name in enumerate(names if complete < len(mask) else []):
        others = ", ".join(
            f"{shared[index, i]} with {n}" for i, n in enumerate(names) if i != index
        )
        lines.append(f"  {name} has {shared[index, index]}, and shares {others}.")
    return lines


def view_names(dataset: Dataset) -> list[str]:
    return list(dataset.view_names) or [f"view {index}" for index in dataset.view_indices]


def describe(dataset: Dataset) -> list[str]:
    mask, names = dataset.given_masks[0], view_names(dataset)
    width = max(map(len, names))
    first, *overlap = overlap_lines(dataset)
    lines = [first, "", "Views:"]
    for index, name, view in zip(dataset.view_indices, names, dataset.views, strict=True):
        values = f"values from {np.nanmin(view):.4g} to {np.nanmax(view):.4g}"
        lines.append(f"  {index}  {name:{width}}  {view.shape[1]} features, {values}")
    if dataset.labels is None:
        lines += ["", dataset.label_question]
    else:
        sizes = Counter(dataset.labels.tolist()).values()
        lines += ["", f"{len(sizes)} classes, of {min(sizes)} to {max(sizes)} samples."]
    if mask.all():
        lines.append("No gaps.")
    else:
        which = f" in the first of {len(dataset.masks)} masks" * (len(dataset.masks) > 1)
        lines += ["", f"Gaps{which}: {(~mask).mean():.1%} of the views are missing.", *overlap, ""]
        lines += [
            f"  {n:{width}}  {bar}" for n, bar in zip(names, pattern_picture(mask), strict=True)
        ]
        lines.append(f"  {'':{width}}  █ present  · missing; samples are sorted by pattern")
    return [*lines, *([""] if dataset.notes else []), *dataset.notes]
