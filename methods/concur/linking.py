"""The graphs: one for each view, and one of the space that the views share."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy
from sklearn.utils.extmath import randomized_svd

from imvc.methods import Heartbeat, nearest_rows

from .features import View, unit
from .shared_space import shared_codes

_MOST_ROWS_SEARCHED_EXACTLY = 6000
_WIDEST_VIEW = 150
_COMPONENTS_OF_WIDER = 100


class Links(NamedTuple):
    views: list[View]
    weights: np.ndarray
    own: list[Any]
    """Each view's graph, over its own rows."""
    summed: Any
    """N×N: the shared graph, and the weighted mean of the views' own."""


def rank_weights(k: int) -> np.ndarray:
    """The r-th neighbour weighs 1 / (r + 1)."""
    return 1 / np.arange(2, k + 2)


def neighbour_graph(points: np.ndarray, k: int, rng: np.random.RandomState, say: Heartbeat) -> Any:
    """Symmetric links between unit rows and their nearest."""
    n = len(points)
    k = min(k, n - 1)
    order = rng.permutation(n)  # files are often sorted by class, and ties go by the order
    near = nearest_rows(points[order], k, exact_up_to=_MOST_ROWS_SEARCHED_EXACTLY, say=say)
    entries = np.tile(rank_weights(k), n), (np.repeat(order, k), order[near.ravel()])
    graph = scipy.sparse.csr_array(entries, shape=(n, n))
    return graph + graph.T


def among_all(graph: Any, rows: np.ndarray, n_samples: int) -> Any:
    """A graph over some rows as one over all samples."""
    links = graph.tocoo()
    entries = links.data, (rows[links.row], rows[links.col])
    return scipy.sparse.csr_array(entries, shape=(n_samples, n_samples))


def with_corrected_metric(view: View, shared: Any, rng: np.random.RandomState) -> View:
    """Shrink the directions in which linked rows differ, since those are nuisance.

    This is the within-class whitening of discriminant analysis, with links for classes.
    """
    n_rows, width = view.features.shape
    axes = np.eye(min(width, _WIDEST_VIEW), dtype=np.float32)
    if width > _WIDEST_VIEW:
        count = min(_COMPONENTS_OF_WIDER, n_rows)
        axes = randomized_svd(unit(view.features), count, n_iter=2, random_state=rng)[2].T
    points = replace(view, metric=axes).points[:, :-1].astype(float)
    links = shared[view.rows][:, view.rows]
    scatter = points.T @ (links.sum(axis=1)[:, None] * points - links @ points)
    variances, directions = np.linalg.eigh(scatter)
    if variances.sum() < 1e-9:
        return replace(view, metric=axes)
    floor = 0.3 * np.square(variances).sum() / variances.sum()
    return replace(view, metric=(axes @ directions / np.sqrt(variances + floor)).astype(np.float32))


def link(
    views: list[View],
    weights: np.ndarray,
    n_samples: int,
    *,
    n_neighbors: int,
    n_landmarks: int,
    rank: int,
    correct_metric: bool,
    rng: np.random.RandomState,
    say: Heartbeat,
) -> Links:
    def shared_graph(views: list[View]) -> Any:
        say("learning what the views share")
        codes = shared_codes(views, weights, n_samples, n_landmarks, rank, rng)
        placed = np.flatnonzero(codes.any(axis=1))
        if len(placed) < 3:
            return scipy.sparse.csr_array((n_samples, n_samples))
        return among_all(neighbour_graph(codes[placed], n_neighbors, rng, say), placed, n_samples)

    shared = shared_graph(views)
    if correct_metric and shared.nnz and not all(view.scaling.is_counts for view in views):
        views = [x if x.scaling.is_counts else with_corrected_metric(x, shared, rng) for x in views]
        shared = shared_graph(views)
    # The views' own graphs keep the classes that only one view can tell apart.
    own = [neighbour_graph(view.points, n_neighbors, rng, say) for view in views]
    summed = shared
    for view, graph, weight in zip(views, own, weights, strict=True):
        summed = summed + weight / weights.sum() * among_all(graph, view.rows, n_samples)
    return Links(views, weights, own, summed)
