"""Datasets built from labelled images by the Noisy MNIST recipe."""

import gzip
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from imvc.datasets.noisy import noisy_views


def _read_idx(path: Path) -> np.ndarray:
    content = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def read_noisy_idx(images: Path, labels: Path) -> tuple[list[np.ndarray], np.ndarray]:
    digits = _read_idx(labels)
    return noisy_views(_read_idx(images) / 255, digits), digits


def read_noisy_digits() -> tuple[list[np.ndarray], np.ndarray]:
    # The file behind load_digits, read directly: importing scikit-learn takes seconds, which
    # would be most of a command that finds all its runs stored.
    package = find_spec("sklearn")
    assert package is not None and package.origin is not None
    table = np.loadtxt(Path(package.origin).parent / "datasets/data/digits.csv.gz", delimiter=",")
    digits = table[:, -1].astype(int)
    return noisy_views(table[:, :-1].reshape(-1, 8, 8) / 16, digits), digits
