"""The MATLAB layouts of the catalogue."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat


def _variable(variables: dict[str, np.ndarray], *names: str) -> np.ndarray:
    for name in names:
        if name in variables:
            return variables[name]
    raise ValueError(f"it has no variable named {' or '.join(names)}")


def read_cell(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """A cell of views, samples in rows or columns, and labels given once or per view."""
    variables = loadmat(path)
    labels = _variable(variables, "Y", "y", "gt", "truelabel")
    labels = (labels.flat[0] if labels.dtype == object else labels).ravel()
    cell = _variable(variables, "X", "data")
    if cell.dtype != object:
        raise ValueError("its views are not in a cell array")
    return [view if len(view) == len(labels) else view.T for view in cell.flat], labels


def read_tune_and_test(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """Noisy MNIST's tune rows, then its test rows. The training rows are never read."""
    parts = (("XV1", "XTe1"), ("XV2", "XTe2"), ("tuneLabel", "testLabel"))
    variables = loadmat(path, variable_names=[name for pair in parts for name in pair])
    *views, labels = (np.vstack([_variable(variables, name) for name in pair]) for pair in parts)
    return views, labels[:, 0]
