"""Scaling of one view, fitted on its observed rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from imvc.datasets.errors import InputError, match_name

Scaling = Literal["none", "standard", "standard_view", "minmax", "minmax_view", "log1p", "unit"]
SCALINGS = get_args(Scaling)

# Each gives the offset and the spread of the observed rows.
_STATISTICS: dict[str, Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]] = {
    "none": lambda x: (np.zeros(1), np.ones(1)),
    "standard": lambda x: (x.mean(axis=0, dtype=float), x.std(axis=0, dtype=float)),
    "standard_view": lambda x: (
        x.mean(keepdims=True, dtype=float),
        x.std(keepdims=True, dtype=float),
    ),
    "minmax": lambda x: (x.min(axis=0), np.ptp(x, axis=0)),
    "minmax_view": lambda x: (x.min(keepdims=True), np.ptp(x, keepdims=True)),
}
FITTED = tuple(name for name in _STATISTICS if name != "none")
"""The scalings in which one row depends on the others."""


def scaling_name(name: str) -> str:
    """Return the scaling that a name spells, or raise an InputError.

    Parameters
    ----------
    name
        The name, as the user typed it.
    """
    if name in ("log_cpm", "lsi"):
        raise InputError(f"{name} is no scaling, but a preparation. Use --prepare {name}.")
    return match_name(name, SCALINGS, "scaling")


@dataclass(frozen=True, eq=False)
class Scaler:
    """A fitted scaling: an offset and a spread, a signed log, or rows of unit length."""

    offset: np.ndarray
    spread: np.ndarray
    log: bool
    unit: bool = False

    @classmethod
    def fit(cls, view: np.ndarray, scaling: str) -> "Scaler":
        """Fit a scaling on a view's observed rows.

        Parameters
        ----------
        view
            N×d, with a row of NaN where the view is missing.
        scaling
            One of `SCALINGS`.
        """
        observed = view[~np.isnan(view[:, 0])]
        is_fitted = len(observed) and scaling in _STATISTICS
        offset, spread = _STATISTICS[scaling if is_fitted else "none"](observed)
        spread = np.where(spread > 0, spread, 1)
        offset = offset.astype(view.dtype)
        spread = spread.astype(view.dtype)
        return cls(offset, spread, log=scaling == "log1p", unit=scaling == "unit")

    def transform(self, view: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Return the scaled view. Missing rows stay NaN.

        Parameters
        ----------
        view
            An N×d view.
        out
            The array to write into. By default a new one is made.
        """
        if self.log:  # mirrored below zero, so that any data can take it
            return np.copysign(np.log1p(np.abs(view)), view, out=out)
        if self.unit:
            lengths = np.sqrt(np.nansum(np.square(view, dtype=float), axis=1, keepdims=True))
            return np.divide(view, np.where(lengths > 0, lengths, 1).astype(view.dtype), out=out)
        scaled = np.subtract(view, self.offset, out=out)
        scaled /= self.spread
        return scaled
