"""Export of views to files that MATLAB, Octave or NumPy opens."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy


def write_views(path: Path, suffix: str, views: Sequence[np.ndarray], **more: Any) -> None:
    """Write views as a cell `X` in a .mat file, or as `view_0`, `view_1` … in an .npz file.

    Parameters
    ----------
    path
        The file to write.
    suffix
        ".mat" or ".npz".
    views
        One N×d array for each view, with a row of NaN where it is missing.
    **more
        Further variables to write.
    """
    with path.open("wb") as file:
        if suffix == ".npz":
            named: dict[str, Any] = {f"view_{index}": view for index, view in enumerate(views)}
            np.savez(file, **named, **more)
            return
        # MATLAB code expects doubles: its arithmetic rounds and saturates on integer types.
        cell = np.empty((1, len(views)), dtype=object)
        for index, view in enumerate(views):
            cell[0, index] = view.astype(float)
        variables = {"X": cell}
        for name, value in more.items():
            array = np.asarray(value)
            variables[name] = array.astype(object if array.dtype.kind == "U" else float)
        scipy.io.savemat(file, variables, oned_as="column")
