"""The deep methods at their released settings, and the gaps that the benchmarks give them."""

import numpy as np

from imvc.bench.plan.settings import resolve
from imvc.bench.plugins.registry import BUILT_IN, find_method
from imvc.datasets import Dataset, hide, make_mask
from imvc.methods import DeepMethod

DEEP = [name for name in BUILT_IN if issubclass(find_method(name).contract.factory, DeepMethod)]


def released(method: str, data: Dataset, device: str, **changes: object) -> DeepMethod:
    """The method at its settings for the dataset."""
    found = find_method(method)
    return found.contract.create(resolve(found, data, changes).params, data.n_classes, 0, device)


def half_incomplete(data: Dataset) -> list[np.ndarray]:
    return hide(data.views, make_mask(data.n_samples, len(data.views), rate=0.5))
