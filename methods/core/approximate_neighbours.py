"""Approximate nearest-neighbour search with faiss's inverted file index.

This module must import no other library that uses OpenMP.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

_ROWS_PER_CELL = 250
_CELLS_SEARCHED = 12
_QUERY_CHUNK_ROWS = 10_000


def approximate_neighbours(points: np.ndarray, k: int, say: Callable[[str], None]) -> np.ndarray:
    """Return the approximate `k` nearest rows of each N×d float32 point, itself included."""
    if sys.platform != "darwin":
        return _search(points, k, say)
    # On macOS, faiss, torch and scikit-learn each bring an OpenMP runtime, and faiss crashes beside
    # another. loky's processes, unlike multiprocessing's, do not import the user's script.
    from joblib.externals.loky import ProcessPoolExecutor

    say(f"finding the neighbours of {len(points):,} rows")
    with ProcessPoolExecutor(1) as process:
        return np.asarray(process.submit(_search, points, k, lambda doing: None).result())


def _search(points: np.ndarray, k: int, say: Callable[[str], None]) -> np.ndarray:
    """Split the rows into k-means cells, and search each row's nearest cells for its neighbours."""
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
    for start in range(0, n_rows, _QUERY_CHUNK_ROWS):
        say(f"finding neighbours, at row {start:,} of {n_rows:,}")
        rows = by_cell[start : start + _QUERY_CHUNK_ROWS]
        found[rows] = index.search(points[rows], k)[1]
    short = np.flatnonzero((found < 0).any(axis=1))  # their cells held too few rows
    if len(short):
        found[short] = faiss.knn(points[short], points, k)[1]
    return found
