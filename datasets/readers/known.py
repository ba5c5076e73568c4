"""Readers of the catalogue's files. Each gives the views, samples in rows, and the labels."""

from collections.abc import Callable

import numpy as np

from imvc.datasets.readers import images, matlab

READERS: dict[str, Callable[..., tuple[list[np.ndarray], np.ndarray]]] = {
    "any": matlab.read_any,
    "tune_and_test": matlab.read_tune_and_test,
    "noisy_idx": images.read_noisy_idx,
    "noisy_digits": images.read_noisy_digits,
}
