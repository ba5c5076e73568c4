"""The nearest unit rows by cosine: exactly on small data, and within k-means cells on large."""

from collections.abc import Iterator

import numpy as np
from sklearn.cluster import KMeans

from imvc.methods import Heartbeat

_ROWS_PER_CELL = 500
_CELLS_PER_ROW = 5
_ROWS_TO_PLACE_A_CELL = 100
_COSINES_AT_ONCE = 2**18  # these stay in the processor's cache


def _nearest_cells(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return each row's nearest centres, the nearest first."""
    offsets = np.square(centres).sum(axis=1) / 2
    cells = np.empty((len(points), _CELLS_PER_ROW), np.int32)
    step = _COSINES_AT_ONCE // len(centres) + 1
    for start in range(0, len(points), step):
        block = slice(start, start + step)
        cells[block], _ = _smallest(offsets - points[block] @ centres.T, _CELLS_PER_ROW)
    return cells


def _searches(
    points: np.ndarray, candidates: np.ndarray, k: int, rng: np.random.RandomState
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield groups of rows, each with the candidates among which its neighbours are sought.

    On large data a group is the rows of one cell, and a candidate serves its five nearest cells.
    """
    n_cells = len(candidates) // _ROWS_PER_CELL
    if n_cells <= _CELLS_PER_ROW:
        yield np.arange(len(points)), candidates
        return
    kmeans = KMeans(n_cells, init="random", n_init=1, max_iter=5, random_state=rng)
    kmeans.fit(points[candidates[: _ROWS_TO_PLACE_A_CELL * n_cells]])
    cells = _nearest_cells(points, kmeans.cluster_centers_)
    own_cell = cells[:, 0].copy()
    served = cells[candidates].ravel()
    for cell in np.unique(own_cell):
        pool = candidates[np.flatnonzero(served == cell) // _CELLS_PER_ROW]
        yield np.flatnonzero(own_cell == cell), pool if len(pool) > k else candidates


def _smallest(values: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns of each row's `k` smallest values, and those values, in rising order."""
    n_rows, width = values.shape
    # Finding the k-th value, and comparing with it, takes half the time of an argpartition.
    bounds = np.partition(values, k - 1, axis=1)[:, k - 1, None]
    found = np.flatnonzero(values <= bounds)
    if len(found) > n_rows * k:  # some rows have ties for the k-th place, and the first ones win
        rows = found // width
        by_row = np.argsort(2 * rows + (values.take(found) == bounds.take(rows)), kind="stable")
        starts = rows.searchsorted(np.arange(n_rows))
        found = found[by_row[starts[:, None] + np.arange(k)]]
    places = found.reshape(n_rows, k)
    rising = np.take_along_axis(places, values.take(places).argsort(axis=1), axis=1)
    return rising % width, values.take(rising)


def nearest_by_cosine(
    points: np.ndarray, candidates: np.ndarray, k: int, rng: np.random.RandomState, say: Heartbeat
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's `k` nearest other rows among the candidates, and 1 − their cosines."""
    # Files are often sorted by class, and ties go by the order.
    candidates = rng.permutation(candidates)
    nearest = np.empty((len(points), k), np.int32)
    distances = np.empty((len(points), k), np.float32)
    for rows, pool in _searches(points, candidates, k, rng):
        say("finding neighbours")
        negated = np.ascontiguousarray(-points[pool].T)
        _, in_rows, in_pool = np.intersect1d(rows, pool, assume_unique=True, return_indices=True)
        own_column = np.full(len(rows), -1)
        own_column[in_rows] = in_pool
        step = max(_COSINES_AT_ONCE // len(pool), 64)
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            own = own_column[start : start + step]
            values = points[block] @ negated
            values[own >= 0, own[own >= 0]] = np.inf
            columns, distances[block] = _smallest(values, k)
            nearest[block] = pool[columns]
    return nearest, np.maximum(1 + distances, 0)
