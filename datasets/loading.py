"""A dataset's name to its arrays."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from imvc.datasets.catalogue import Entry, find_entry
from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError
from imvc.datasets.locating import Locator


def dataset_name(reference: str) -> str:
    return find_entry(reference).name


def load_dataset(
    name: str,
    *,
    views: Sequence[int] | Literal["all"] | None = None,
    data_dir: str | Path | None = None,
    offline: bool = False,
) -> Dataset:
    """A catalogue dataset with its usual views, or with `views` (indices from 0)."""
    entry = find_entry(name)
    dataset = read_entry(entry, Locator.create(data_dir, offline))
    if isinstance(views, str):
        return dataset
    return dataset.select(entry.views if views is None else views)


def read_entry(entry: Entry, locator: Locator) -> Dataset:
    """Every view of a catalogue dataset, checked against the catalogue."""
    from imvc.datasets.readers import READERS

    paths = locator.obtain(entry)
    try:
        dataset = Dataset.from_arrays(entry.name, *READERS[entry.reader](*paths))
        _check(dataset, entry)
    except Exception as error:  # scipy and gzip raise a dozen types on a damaged file
        raise InputError(
            f"{' with '.join(map(str, paths))} is not the catalogue's {entry.name}: "
            f"{str(error).rstrip('.')}. Move it away, and run: bench data fetch {entry.name}"
        ) from error
    return dataset


def _check(dataset: Dataset, entry: Entry) -> None:
    def describe(shapes: Sequence[tuple[int, ...]], n_labels: int, n_classes: int) -> str:
        sizes = ", ".join("×".join(map(str, shape)) for shape in shapes)
        return f"views of {sizes} and {n_labels} labels in {n_classes} classes"

    found = describe([view.shape for view in dataset.views], len(dataset.labels), dataset.n_classes)
    shapes = [(entry.n_samples, width) for width in entry.widths]
    expected = describe(shapes, entry.n_samples, entry.n_classes)
    if found != expected:
        raise ValueError(f"it holds {found}, and should hold {expected}")
    if not all(np.isfinite(view).all() for view in dataset.views):
        raise ValueError("it holds NaN or infinite values")
