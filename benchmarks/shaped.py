"""Made-up data of a real dataset's shape, so that the benchmarks need no download."""

import numpy as np

from imvc.bench.plan.registry import BUILT_IN, find_method
from imvc.bench.plan.settings import resolve
from imvc.datasets import Dataset, hide, make_mask
from imvc.datasets.catalogue import CATALOGUE
from imvc.methods import DeepMethod

DEEP = [name for name in BUILT_IN if issubclass(find_method(name).contract.factory, DeepMethod)]


def shaped_like(name: str, n_samples: int | None = None) -> Dataset:
    """Noisy classes in [0, 1). It has the dataset's name, so methods take their presets for it."""
    entry, rng = CATALOGUE[name], np.random.default_rng(0)
    labels = np.arange(n_samples or entry.n_samples) % entry.n_classes
    views = []
    for width in (entry.widths[view] for view in entry.views):
        view = rng.random((len(labels), width), dtype=np.float32)
        view += rng.random((entry.n_classes, width), dtype=np.float32)[labels]
        view /= 2
        views.append(view)
    return Dataset.from_arrays(name, views, labels)


def released(method: str, data: Dataset, device: str, **changes: object) -> DeepMethod:
    """The method at its settings for the dataset."""
    found = find_method(method)
    return found.contract.create(resolve(found, data, changes).params, data.n_classes, 0, device)


def half_incomplete(data: Dataset) -> list[np.ndarray]:
    return hide(data.views, make_mask(data.n_samples, len(data.views), rate=0.5))
