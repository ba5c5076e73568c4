"""Views as a file that MATLAB, Octave or NumPy opens."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np


def write_views(path: Path, views: Sequence[np.ndarray], **more: Any) -> None:
    """A cell `X` of N×d views in .mat; `view_0`, `view_1` … in .npz. Both hold `mask`, N×V.

    A missing view is a row of NaN, and 0 in the mask.
    """
    mask = np.stack([~np.isnan(view[:, 0]) for view in views], axis=1)
    variables = {"mask": mask.astype(np.uint8)} | more
    if path.suffix == ".npz":
        np.savez(path, **{f"view_{index}": view for index, view in enumerate(views)} | variables)
        return
    from scipy.io import savemat

    cell = np.empty((1, len(views)), dtype=object)
    for index, view in enumerate(views):
        cell[0, index] = view.astype(float)
    # MATLAB code expects doubles: its arithmetic rounds and saturates on integer types.
    savemat(path, {"X": cell} | {name: np.asarray(x, float) for name, x in variables.items()})
