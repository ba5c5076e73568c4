"""Views as a file that MATLAB, Octave or NumPy opens."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy


def write_views(path: Path, suffix: str, views: Sequence[np.ndarray], **more: Any) -> None:
    """A cell `X` of N×d views in .mat; `view_0`, `view_1` … in .npz. A missing view is NaN."""
    with path.open("wb") as file:
        if suffix == ".npz":
            named: dict[str, Any] = {f"view_{index}": view for index, view in enumerate(views)}
            np.savez(file, **named, **more)
            return
        cell = np.empty((1, len(views)), dtype=object)
        for index, view in enumerate(views):
            cell[0, index] = view.astype(float)
        # MATLAB code expects doubles: its arithmetic rounds and saturates on integer types.
        arrays = {name: np.asarray(value) for name, value in more.items()}
        typed = {k: x.astype(object if x.dtype.kind == "U" else float) for k, x in arrays.items()}
        scipy.io.savemat(file, {"X": cell} | typed, oned_as="column")
