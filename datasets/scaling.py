"""Scaling of one view, fitted on its observed rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

Scaling = Literal["none", "standard", "minmax", "minmax_view"]

# Each gives the offset and the spread of the observed rows.
_STATISTICS: dict[str, Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]] = {
    "none": lambda x: (np.zeros(1), np.ones(1)),
    "standard": lambda x: (x.mean(axis=0, dtype=float), x.std(axis=0, dtype=float)),
    "minmax": lambda x: (x.min(axis=0), np.ptp(x, axis=0)),
    "minmax_view": lambda x: (x.min(keepdims=True), np.ptp(x, keepdims=True)),
}


@dataclass(frozen=True, eq=False)
class Scaler:
    offset: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, view: np.ndarray, scaling: str) -> "Scaler":
        observed = view[~np.isnan(view[:, 0])]
        offset, spread = _STATISTICS[scaling if len(observed) else "none"](observed)
        return cls(offset.astype(view.dtype), np.where(spread > 0, spread, 1).astype(view.dtype))

    def transform(self, view: np.ndarray) -> np.ndarray:
        """A scaled copy; missing rows stay NaN."""
        scaled = view - self.offset
        scaled /= self.spread
        return scaled
