"""The Noisy MNIST recipe: two corrupted views of a set of labelled images."""

import numpy as np
from scipy import ndimage

from imvc.datasets.streams import Stream, random_stream


def noisy_views(images: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """From N×H×W pixels in [0, 1]: each image rotated, and a noisy image of the same class."""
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
