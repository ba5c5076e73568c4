"""Neighbour graphs of the views, summed, then spectral clustering. Nothing N×N is stored.

A baseline that needs no training, in the family of NEMO (Rappoport and Shamir, 2019).
"""

import warnings

import numpy as np
import scipy

from imvc.methods import (
    Callback,
    Count,
    Heartbeat,
    Method,
    MethodNote,
    Snapshot,
    fit_kmeans,
    nearest_rows,
)


def _unit_rows(matrix: np.ndarray) -> np.ndarray:
    """Scale each row to unit length. A row of zeros stays as it is."""
    norms = np.linalg.norm(matrix, axis=1, keepdims=True)
    return matrix / np.where(norms > 0, norms, 1)


def summed_graph(
    views: list[np.ndarray], mask: np.ndarray, n_neighbors: int, say: Heartbeat
) -> scipy.sparse.csr_array:
    """Return the sum of the views' cosine nearest-neighbour graphs. Mutual neighbours weigh 2."""
    graph = scipy.sparse.csr_array((len(mask), len(mask)))
    for view, observed in zip(views, mask.T, strict=True):
        rows = np.flatnonzero(observed)
        count = min(n_neighbors, len(rows) - 1)
        if count < 1:
            continue
        # Between unit rows, Euclidean distance ranks as the cosine does, and has a faster search.
        nearest = rows[nearest_rows(_unit_rows(view[rows]), count, say=say)].ravel()
        links = (np.ones(len(nearest)), (np.repeat(rows, count), nearest))
        graph = graph + scipy.sparse.csr_array(links, shape=graph.shape)
    return graph + graph.T


def spectral_embedding(
    graph: scipy.sparse.csr_array, size: int, seed: int, say: Heartbeat
) -> np.ndarray:
    """Return the `size` leading eigenvectors of D^-½ A D^-½, with rows scaled to unit length."""
    root_degree = np.sqrt(np.maximum(graph.sum(axis=1), 1))
    n_pieces, piece = scipy.sparse.csgraph.connected_components(graph, directed=False)
    if n_pieces > size:
        note = "the graph has more pieces than clusters, so the smallest pieces join arbitrarily"
        warnings.warn(note, MethodNote, stacklevel=1)
    # Each piece has eigenvalue 1 and a known vector. Lanczos can miss copies of a repeated
    # eigenvalue, so these are written down, and shifted out of the search for the rest.
    largest = np.argsort(-np.bincount(piece), kind="stable")[:size]
    known = _unit_rows((piece == largest[:, None]) * root_degree).T
    if n_pieces >= size:
        return _unit_rows(known)

    def multiply(vector: np.ndarray) -> np.ndarray:
        """Multiply by the normalised adjacency matrix, with the known eigenvectors deflated."""
        say("finding the eigenvectors")
        return graph @ (vector / root_degree) / root_degree - 3 * known @ (known.T @ vector)

    operator = scipy.sparse.linalg.LinearOperator(graph.shape, multiply, dtype=float)
    start = np.random.RandomState(seed).uniform(-1, 1, len(piece))
    _, rest = scipy.sparse.linalg.eigsh(operator, size - n_pieces, which="LA", v0=start)
    return _unit_rows(np.hstack([known, rest]))


class Graph(Method):
    """The graph baseline: spectral clustering of the views' summed nearest-neighbour graphs.

    It needs no training. The other parameters are those of `Method`.

    Parameters
    ----------
    n_neighbors
        The number of neighbours that a sample links to in each view, by cosine. On tiny data it is
        capped by the mean cluster size.
    """

    n_neighbors: Count = 10

    title = "Graph"
    search_space = {
        "n_neighbors": [3, 5, 7, 10, 15, 20, 30, 50],
        "scaling": ["standard", "minmax", "none", "unit"],
    }

    def cluster(
        self, views: list[np.ndarray], mask: np.ndarray, callback: Callback | None
    ) -> Snapshot:
        """Build the summed graph, and run k-means on its spectral embedding."""
        # More neighbours than an average cluster has members would link the clusters together.
        count = min(self.n_neighbors, max(2, len(mask) // self.n_clusters - 1))
        say = Heartbeat(self.title)
        graph = summed_graph(views, mask, count, say)
        embedding = spectral_embedding(graph, self.n_clusters, self.random_state, say)
        labels = fit_kmeans(embedding, self.n_clusters, self.random_state).labels_
        return Snapshot(labels, embedding)
