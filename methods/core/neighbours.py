"""Nearest-neighbour search: exact on small data, and approximate on large."""

from collections.abc import Callable

import numpy as np
from sklearn.neighbors import NearestNeighbors

from imvc.methods.core.approximate_neighbours import approximate_neighbours


def nearest_rows(
    points: np.ndarray,
    k: int,
    *,
    exact_up_to: int = 20_000,
    say: Callable[[str], None] = lambda doing: None,
) -> np.ndarray:
    """Return the N×k indices of each row's nearest other rows, the nearest first.

    Parameters
    ----------
    points
        The N×d rows, which are compared by Euclidean distance.
    k
        The number of neighbours.
    exact_up_to
        With more rows than this, the search is approximate, and its time is about linear in N.
    say
        A function that receives the approximate search's progress messages, such as a `Heartbeat`.
    """
    if len(points) <= exact_up_to:
        search = NearestNeighbors(n_neighbors=k).fit(points)
        return np.asarray(search.kneighbors(return_distance=False))
    found = approximate_neighbours(np.ascontiguousarray(points, np.float32), k + 1, say)
    is_other = found != np.arange(len(points))[:, None]
    is_other[is_other.all(axis=1), -1] = False  # a row with many copies may not find itself
    return found[is_other].reshape(len(points), k)
