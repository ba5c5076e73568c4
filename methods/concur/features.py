"""Each view's scaling, by a fixed rule, and its rows as points on a sphere."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from imvc.datasets import InputError

_DENSEST_COUNTS = 0.1
_ROWS_FOR_SKEW = 1000


def unit(x: np.ndarray) -> np.ndarray:
    """Rows of unit length. A row of zeros stays."""
    return np.asarray(x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12))


def root_mean_square(x: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(x), dtype=float)))


def on_sphere(x: np.ndarray, height: float | None = None) -> np.ndarray:
    """Unit rows, after adding a constant feature, by default the root mean square of all entries.

    It hardly changes a wide view. In a narrow one it keeps the radius, which unit rows would lose.
    """
    constant = np.full((len(x), 1), root_mean_square(x) if height is None else height, x.dtype)
    return unit(np.hstack([x, constant])).astype(np.float32, copy=False)


def _usable_rows(view: np.ndarray, observed: np.ndarray, is_counts: bool) -> np.ndarray:
    """An empty document is no evidence."""
    return np.flatnonzero(observed & view.any(axis=1) if is_counts else observed)


def _wants_root(values: np.ndarray) -> bool:
    """A root evens out a long upper tail. It would deepen a lower one, as of logs with zeros."""
    some = values[:: -(-len(values) // _ROWS_FOR_SKEW)]
    return bool(values.min() >= 0 and some.mean() >= 0.9 * np.median(some))


class Scaling:
    """TF-IDF for sparse counts. Otherwise the root of values that allow it, over their spread."""

    def __init__(self, rows: np.ndarray, is_counts: bool) -> None:
        self.is_counts = is_counts
        self._columns = np.ptp(rows, axis=0) > 0
        self._is_compressed = is_counts or _wants_root(rows[:, self._columns])
        values = self._compressed(rows)
        if is_counts:
            self._factors = np.log((1 + len(values)) / np.count_nonzero(values, axis=0))
        else:
            spreads = values.std(axis=0)
            # The floor keeps nearly constant columns from being blown up.
            self._factors = 1 / np.maximum(spreads, max(np.median(spreads), 1e-300))
        self._centre = self._weighted(values).mean(axis=0)

    def usable_rows(self, view: np.ndarray, observed: np.ndarray) -> np.ndarray:
        return _usable_rows(view, observed, self.is_counts)

    def _compressed(self, rows: np.ndarray) -> np.ndarray:
        values = rows[:, self._columns].astype(float)
        if not self._is_compressed:
            return values
        np.maximum(values, 0, out=values)  # a new sample may fall below zero
        return np.asarray((np.log1p if self.is_counts else np.sqrt)(values, out=values))

    def _weighted(self, values: np.ndarray) -> np.ndarray:
        return unit(values * self._factors) if self.is_counts else values * self._factors

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._weighted(self._compressed(rows)) - self._centre, np.float32)


@dataclass(frozen=True, eq=False)
class View:
    """A view that has something to say, on the rows that it can say it of."""

    index: int
    rows: np.ndarray
    scaling: Scaling
    features: np.ndarray
    """n×d, scaled and centred."""
    metric: np.ndarray | None = None
    """d×d', through which the features pass in a learnt metric."""

    def _corrected(self, features: np.ndarray) -> np.ndarray:
        return features if self.metric is None else features @ self.metric

    @cached_property
    def _height(self) -> float:
        return root_mean_square(self._corrected(self.features))

    @cached_property
    def points(self) -> np.ndarray:
        """Its rows on the sphere, where near means alike."""
        return on_sphere(self._corrected(self.features), self._height)

    def place(self, new_rows: np.ndarray) -> np.ndarray:
        """The points of rows that it was not fitted on."""
        return on_sphere(self._corrected(self.scaling(new_rows)), self._height)


def usable_views(views: list[np.ndarray], mask: np.ndarray) -> list[View]:
    """All but those in which no two usable rows differ."""
    usable = []
    for index, (view, observed) in enumerate(zip(views, mask.T, strict=True)):
        values = view[observed]
        is_counts = bool(
            values.size and values.min() >= 0 and np.mean(values > 0) < _DENSEST_COUNTS
        )
        rows = _usable_rows(view, observed, is_counts)
        values = view[rows]
        if len(rows) < 2 or not np.ptp(values, axis=0).any():
            continue
        scaling = Scaling(values, is_counts)
        if np.ptp(features := scaling(values), axis=0).any():
            usable.append(View(index, rows, scaling, features))
    if not usable:
        raise InputError("No view has two observed rows that differ, so nothing can be clustered.")
    return usable
