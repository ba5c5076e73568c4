"""Neighbour graphs: within one view, and across the views."""

from typing import Any, TypeAlias

import numpy as np
import scipy

from imvc.methods import Heartbeat

from .features import unit
from .neighbours import nearest_by_cosine

Sparse: TypeAlias = Any
"""A `scipy.sparse.csr_array` of float32."""
FEWEST_NEIGHBOURS = 4


def no_links(n_samples: int) -> Sparse:
    """Return a graph without links."""
    return scipy.sparse.csr_array((n_samples, n_samples), dtype=np.float32)


def links_to(nearest: np.ndarray, weights: np.ndarray, n_columns: int) -> Sparse:
    """Return the links from each row to its `nearest`, with their weights scaled to sum to 1."""
    n_rows, k = nearest.shape
    shares = weights / weights.sum(axis=1, keepdims=True)
    starts = np.arange(0, nearest.size + 1, k, dtype=nearest.dtype)
    return scipy.sparse.csr_array((shares.ravel(), nearest.ravel(), starts), (n_rows, n_columns))


def neighbour_graph(
    points: np.ndarray,
    k: int,
    rng: np.random.RandomState,
    say: Heartbeat,
    candidates: np.ndarray | None = None,
) -> Sparse:
    """Return symmetric links from each unit row to its `k` nearest candidates, by default any row.

    A link weighs less as it grows longer than the row's third. Distances grow fast on a manifold,
    so its links stay local, and slowly in noise, so those average.
    """
    if candidates is None:
        candidates = np.arange(len(points))
    k = min(k, len(candidates) - 1)
    nearest, distances = nearest_by_cosine(points, candidates, k, rng, say)
    distances += 1e-4
    third = distances[:, min(2, k - 1), None]
    ranks = np.arange(1, k + 1, dtype=np.float32)
    weights = np.minimum(third / distances, 1) ** 4 / np.sqrt(ranks + 1)
    links = links_to(nearest, weights, len(points))
    return links + links.T


def among_all(graph: Sparse, rows: np.ndarray, n_samples: int) -> Sparse:
    """Return a graph over some rows, given in rising order, as one over all samples."""
    starts = np.zeros(n_samples + 1, graph.indptr.dtype)
    starts[rows + 1] = np.diff(graph.indptr)
    np.cumsum(starts, out=starts)
    columns = rows.astype(graph.indices.dtype)[graph.indices]
    return scipy.sparse.csr_array((graph.data, columns, starts), (n_samples, n_samples))


def random_walk(graph: Sparse) -> Sparse:
    """Return the graph with each row scaled to sum to 1."""
    walk = graph.copy()
    walk.data /= np.repeat(graph.sum(axis=1), np.diff(graph.indptr))
    return walk


def view_counts(rows: list[np.ndarray], n_samples: int) -> np.ndarray:
    """Return how many views each sample has, from each view's rows."""
    return np.bincount(np.concatenate(rows), minlength=n_samples)


def joint_graph(
    points: list[np.ndarray],
    rows: list[np.ndarray],
    n_samples: int,
    k: int,
    rng: np.random.RandomState,
    say: Heartbeat,
) -> Sparse:
    """Link each sample to the complete samples that are nearest in all the views that it has."""
    complete = np.flatnonzero(view_counts(rows, n_samples) == len(rows))
    if len(rows) < 2 or len(complete) <= k:
        return no_links(n_samples)
    ends = np.cumsum([x.shape[1] for x in points])
    joined = np.zeros((n_samples, ends[-1]), np.float32)
    for x, own, end in zip(points, rows, ends, strict=True):
        joined[own, end - x.shape[1] : end] = x
    return neighbour_graph(unit(joined), max(FEWEST_NEIGHBOURS, k // 2), rng, say, complete)
