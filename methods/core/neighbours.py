"""Each row's nearest rows: exactly on small data, and by faiss's inverted lists on large."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

_ROWS_PER_CELL = 250
_CELLS_SEARCHED = 12
_QUERIES_AT_ONCE = 10_000


def nearest_rows(
    points: np.ndarray,
    k: int,
    *,
    exact_up_to: int = 20_000,
    say: Callable[[str], None] = lambda doing: None,
) -> np.ndarray:
    """Return the `k` other rows nearest to each of the N×d `points`, the nearest first.

    With more than `exact_up_to` rows the search is approximate, and its time is about linear in N.
    `say` is told how far it is.
    """
    if len(points) <= exact_up_to:
        search = NearestNeighbors(n_neighbors=k).fit(points)
        return np.asarray(search.kneighbors(return_distance=False))
    found = _approximate(np.ascontiguousarray(points, np.float32), k + 1, say)
    is_other = found != np.arange(len(points))[:, None]
    is_other[is_other.all(axis=1), -1] = False  # a row with many copies may not find itself
    return found[is_other].reshape(len(points), k)


def _approximate(points: np.ndarray, k: int, say: Callable[[str], None]) -> np.ndarray:
    """The rows fall into the cells of a k-means, and each is sought in its nearest cells."""
    import faiss

    n_rows, width = points.shape
    index: Any = faiss.index_factory(width, f"IVF{max(1, n_rows // _ROWS_PER_CELL)},Flat")
    index.cp.max_points_per_centroid = 40
    index.train(points)
    index.add(points)
    index.nprobe = max(_CELLS_SEARCHED, 4 * k // _ROWS_PER_CELL)
    # Rows of one cell search the same cells, which then stay in the processor's cache.
    by_cell = np.argsort(index.quantizer.assign(points, 1).ravel(), kind="stable")
    found = np.empty((n_rows, k), np.int64)
    for start in range(0, n_rows, _QUERIES_AT_ONCE):
        say(f"finding neighbours, at row {start:,} of {n_rows:,}")
        rows = by_cell[start : start + _QUERIES_AT_ONCE]
        found[rows] = index.search(points[rows], k)[1]
    if len(short := np.flatnonzero((found < 0).any(axis=1))):  # their cells held too few rows
        found[short] = faiss.knn(points[short], points, k)[1]
    return found
