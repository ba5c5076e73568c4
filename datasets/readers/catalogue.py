"""Readers of the catalogue's files, named by an entry's `reader`. Each returns views and labels."""

import gzip
from pathlib import Path

import numpy as np
import scipy

from imvc.datasets.assembly import assemble
from imvc.datasets.read_options import DatasetReadOptions
from imvc.datasets.readers.array_layout import find_layout
from imvc.datasets.readers.arrays import read_variables
from imvc.datasets.synthetic import noisy_views


def read_any(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """Read an array file as a user's file is read, since copies differ in their layout.

    Parameters
    ----------
    path
        The file.
    """
    options = DatasetReadOptions(prepare="none")
    found = find_layout(read_variables(path, options.max_gb), options)
    dataset = assemble(path.name, found, options)
    return list(map(np.asarray, dataset.matrices)), dataset.classes


def read_file_each(*paths: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """Read each view, and the labels, from a file of its own.

    Parameters
    ----------
    *paths
        An .npy or text file of bare numbers for each view, and then one for the labels.
    """
    *views, labels = (np.load(x) if x.suffix == ".npy" else np.loadtxt(x) for x in paths)
    return views, labels


def read_tune_and_test(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """Read Noisy MNIST's tune rows and then its test rows, without the training rows.

    Parameters
    ----------
    path
        The file.
    """
    parts = (("XV1", "XTe1"), ("XV2", "XTe2"), ("tuneLabel", "testLabel"))
    names = [name for pair in parts for name in pair]
    variables = scipy.io.loadmat(path, variable_names=names, spmatrix=False)
    *views, labels = (np.vstack([variables[name] for name in pair]) for pair in parts)
    return views, labels[:, 0]


def _read_idx(path: Path) -> np.ndarray:
    """Read a gzipped IDX file of bytes, the format of MNIST."""
    content = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def read_noisy_idx(images: Path, labels: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """Build the Noisy MNIST views from MNIST's own files.

    Parameters
    ----------
    images
        The gzipped IDX file of the images.
    labels
        The gzipped IDX file of the labels.
    """
    digits = _read_idx(labels)
    return noisy_views(_read_idx(images) / 255, digits), digits


def read_noisy_digits() -> tuple[list[np.ndarray], np.ndarray]:
    """Build the Noisy MNIST views from scikit-learn's 8×8 digits."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    return noisy_views(digits.images / 16, digits.target), digits.target
