"""Made-up data of a catalogue dataset's shape, for measuring time and memory."""

from itertools import cycle, islice

import numpy as np

from imvc.datasets.catalogue import CATALOGUE
from imvc.datasets.dataset import Dataset
from imvc.datasets.preparation import component_count


def shaped_like(name: str, n_samples: int | None = None, n_views: int | None = None) -> Dataset:
    """Noisy classes in [0, 1). It has the dataset's name, so methods take their presets for it.

    The widths are those after preparation. Further views repeat those of the usual ones.
    """
    entry, rng = CATALOGUE[name], np.random.default_rng(0)
    labels = np.arange(n_samples or entry.n_samples) % entry.n_classes
    views = []
    for index in islice(cycle(entry.views), n_views or len(entry.views)):
        width = component_count(entry.n_classes) if entry.prepare == "lsi" else entry.widths[index]
        view = rng.random((len(labels), width), dtype=np.float32)
        view += rng.random((entry.n_classes, width), dtype=np.float32)[labels]
        view /= 2
        views.append(view)
    return Dataset.from_arrays(name, views, labels)
