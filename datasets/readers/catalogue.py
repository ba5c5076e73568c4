"""Readers of the catalogue's files, by its `reader`. Each gives the N×d views and the labels."""

import gzip
from pathlib import Path

import numpy as np
import scipy

from imvc.datasets.assembly import assemble
from imvc.datasets.read_options import Reading
from imvc.datasets.readers.array_layout import find_layout
from imvc.datasets.readers.arrays import read_variables
from imvc.datasets.synthetic import noisy_views


def read_any(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """Copies of a dataset differ in their layout, so this is the reader of users' files."""
    options = Reading(prepare="none")
    found = find_layout(read_variables(path, options.max_gb), options)
    dataset = assemble(path.name, found, options)
    return list(map(np.asarray, dataset.matrices)), dataset.classes


def read_file_each(*paths: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """A .npy or text file of bare numbers for each view, and then one for the labels."""
    *views, labels = (np.load(x) if x.suffix == ".npy" else np.loadtxt(x) for x in paths)
    return views, labels


def read_tune_and_test(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """Noisy MNIST's tune rows, then its test rows. The training rows are never read."""
    parts = (("XV1", "XTe1"), ("XV2", "XTe2"), ("tuneLabel", "testLabel"))
    names = [name for pair in parts for name in pair]
    variables = scipy.io.loadmat(path, variable_names=names, spmatrix=False)
    *views, labels = (np.vstack([variables[name] for name in pair]) for pair in parts)
    return views, labels[:, 0]


def _read_idx(path: Path) -> np.ndarray:
    content = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def read_noisy_idx(images: Path, labels: Path) -> tuple[list[np.ndarray], np.ndarray]:
    digits = _read_idx(labels)
    return noisy_views(_read_idx(images) / 255, digits), digits


def read_noisy_digits() -> tuple[list[np.ndarray], np.ndarray]:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return noisy_views(digits.images / 16, digits.target), digits.target
