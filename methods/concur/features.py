"""Each view's scaling, by a fixed rule, and its rows as points on a sphere."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from imvc.datasets import InputError

_DENSEST_COUNTS = 0.1
_ROWS_FOR_SKEW = 1000


def unit(x: np.ndarray) -> np.ndarray:
    """Scale each row to unit length. A row of zeros stays zero."""
    return np.asarray(x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12))


def root_mean_square(x: np.ndarray) -> float:
    """Return the root mean square of all entries."""
    return float(np.sqrt(np.mean(np.square(x), dtype=float)))


def on_sphere(x: np.ndarray, height: float | None = None) -> np.ndarray:
    """Append a constant feature, `height`, and scale each row to unit length.

    By default the constant is the root mean square of all entries. It hardly changes a wide view.
    In a narrow one it keeps the radius, which unit rows would lose.
    """
    constant = np.full((len(x), 1), root_mean_square(x) if height is None else height, x.dtype)
    return unit(np.hstack([x, constant])).astype(np.float32, copy=False)


def _usable_rows(view: np.ndarray, observed: np.ndarray, is_counts: bool) -> np.ndarray:
    """Return the indices of the observed rows, except empty rows of counts.

    An empty document is no evidence.
    """
    return np.flatnonzero(observed & view.any(axis=1) if is_counts else observed)


def _wants_root(values: np.ndarray) -> bool:
    """Return whether the values are non-negative and have no long lower tail.

    A square root evens out a long upper tail. It would deepen a lower one, as of logs with zeros.
    """
    some = values[:: -(-len(values) // _ROWS_FOR_SKEW)]
    return bool(values.min() >= 0 and some.mean() >= 0.9 * np.median(some))


class Scaling:
    """A view's fitted scaling, which also drops constant columns and centres the others.

    Sparse counts get TF-IDF. Other values get a square root where it suits them, and are divided by
    their standard deviation.
    """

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
        """Return the indices of the observed rows, except empty rows of counts."""
        return _usable_rows(view, observed, self.is_counts)

    def _compressed(self, rows: np.ndarray) -> np.ndarray:
        """Return the varying columns, after the logarithm or square root if one applies."""
        values = rows[:, self._columns].astype(float)
        if not self._is_compressed:
            return values
        np.maximum(values, 0, out=values)  # a new sample may fall below zero
        return np.asarray((np.log1p if self.is_counts else np.sqrt)(values, out=values))

    def _weighted(self, values: np.ndarray) -> np.ndarray:
        """Multiply each column by its factor, and scale rows of counts to unit length."""
        return unit(values * self._factors) if self.is_counts else values * self._factors

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """Return the rows scaled and centred, in float32."""
        return np.asarray(self._weighted(self._compressed(rows)) - self._centre, np.float32)


@dataclass(frozen=True, eq=False)
class View:
    """A view that is not constant, restricted to its usable rows."""

    index: int
    rows: np.ndarray
    scaling: Scaling
    features: np.ndarray
    """n×d, scaled and centred."""
    metric: np.ndarray | None = None
    """d×d', the linear map of a learnt metric, which is applied to the features."""

    def _corrected(self, features: np.ndarray) -> np.ndarray:
        """Apply the learnt metric to features, if there is one."""
        return features if self.metric is None else features @ self.metric

    @cached_property
    def _height(self) -> float:
        """The constant feature that `on_sphere` appends, for fitted and new rows alike."""
        return root_mean_square(self._corrected(self.features))

    @cached_property
    def points(self) -> np.ndarray:
        """The fitted rows on the unit sphere, where near means alike."""
        return on_sphere(self._corrected(self.features), self._height)

    def place(self, new_rows: np.ndarray) -> np.ndarray:
        """Return the points on the sphere of rows that the view was not fitted on."""
        return on_sphere(self._corrected(self.scaling(new_rows)), self._height)


def usable_views(views: list[np.ndarray], mask: np.ndarray) -> list[View]:
    """Scale and return the views in which at least two usable rows differ."""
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
