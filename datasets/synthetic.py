"""Synthetic views: the Noisy MNIST recipe, and data of a catalogue dataset's shape."""

from itertools import cycle, islice

import numpy as np
from scipy import ndimage

from imvc.datasets.catalogue import CATALOGUE
from imvc.datasets.dataset import Dataset
from imvc.datasets.preparation import component_count
from imvc.datasets.streams import Stream, random_stream


def noisy_views(images: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """Return two views: each image rotated, and a noisy image of the same class.

    Parameters
    ----------
    images
        N×H×W pixels in [0, 1].
    labels
        The class of each image.
    """
    rng = random_stream(0, Stream.DATA)
    partners = np.empty(len(labels), dtype=int)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        partners[members] = rng.permutation(members)
    angles = rng.uniform(-45, 45, len(images))
    rotated = np.stack(
        [
            ndimage.rotate(image, angle, reshape=False, order=1, mode="grid-constant")
            for image, angle in zip(images, angles, strict=True)
        ]
    )
    noisy = images[partners] + rng.uniform(0, 1, images.shape)
    return [view.clip(0, 1).reshape(len(images), -1) for view in (rotated, noisy)]


def shaped_like(name: str, n_samples: int | None = None, n_views: int | None = None) -> Dataset:
    """Generate noisy classes in [0, 1), in a catalogue dataset's shape after preparation.

    Parameters
    ----------
    name
        The dataset's name. The result has it too, so that methods use their presets for it.
    n_samples
        The number of samples. By default it is the dataset's.
    n_views
        The number of views. Further views repeat the widths of the usual ones.
    """
    entry = CATALOGUE[name]
    rng = np.random.default_rng(0)
    labels = np.arange(n_samples or entry.n_samples) % entry.n_classes
    views = []
    for index in islice(cycle(entry.views), n_views or len(entry.views)):
        width = component_count(entry.n_classes) if entry.prepare == "lsi" else entry.widths[index]
        view = rng.random((len(labels), width), dtype=np.float32)
        view += rng.random((entry.n_classes, width), dtype=np.float32)[labels]
        view /= 2
        views.append(view)
    return Dataset.from_arrays(name, views, labels)
