"""From a graph to partitions: cut it too finely, and merge back to K clusters.

A fine cut seldom mixes classes, where a cut into K often splits a large class and joins two
small ones.
"""

from collections.abc import Iterator

import numpy as np
import scipy
from sklearn.cluster import KMeans

from imvc.methods import Heartbeat

from .features import unit
from .graphs import Sparse
from .partitions import members_by_cluster

_FINENESS = (1, 2, 3, 5)
_MOST_CLUSTERS_ADDED_PER_STEP = 30
_VOLUME_POWERS = (1.0, 0.5)  # 1 favours even sizes; 0.5 lets a large class be put together again


def leading_eigenvectors(
    graph: Sparse, count: int, rng: np.random.RandomState, say: Heartbeat
) -> np.ndarray:
    """Return the `count` leading eigenvectors of the normalised graph.

    A faint link between all rows keeps small disconnected pieces from taking the eigenvectors.
    """
    say("finding the eigenvectors")
    n = graph.shape[0]
    degrees = graph.sum(axis=1)
    faint = 0.02 * degrees.mean()
    scale = 1 / np.sqrt(degrees + faint)
    if n <= max(5 * count, 200):  # too small for Lanczos to gain
        normalised = scale[:, None] * (graph.toarray() + faint / n) * scale
        _, vectors = scipy.linalg.eigh(normalised, driver="evd", check_finite=False)
        return np.asarray(vectors[:, ::-1][:, :count])

    def multiply(vector: np.ndarray) -> np.ndarray:
        """Multiply by the normalised graph, without forming the faint links."""
        say("finding the eigenvectors")
        return np.asarray(scale * (graph @ (scale * vector) + faint / n * (scale @ vector)))

    operator = scipy.sparse.linalg.LinearOperator((n, n), multiply, dtype=np.float32)
    _, vectors = scipy.sparse.linalg.eigsh(operator, count, which="LA", tol=1e-3, v0=rng.rand(n))
    return np.asarray(vectors[:, ::-1])


def _spread_centres(points: np.ndarray, count: int, rng: np.random.RandomState) -> np.ndarray:
    """Return starting centres among unit rows, by greedy k-means++.

    scikit-learn's own converts all rows to float64 for each centre, and took a third of a fit.
    """
    columns = np.ascontiguousarray(points.T)
    chosen = [rng.randint(len(points))]
    distances = 1 - points[chosen[0]] @ columns  # half the squared distance to the nearest centre
    for draws in rng.rand(count - 1, 2 + int(np.log(count))):
        cumulative = np.maximum(distances, 0).cumsum(dtype=float)
        candidates = cumulative.searchsorted(draws * cumulative[-1])
        outcomes = np.minimum(distances, 1 - points[candidates] @ columns)
        best = outcomes.sum(axis=1).argmin()
        chosen.append(candidates[best])
        distances = outcomes[best]
    return points[chosen]


def kmeans(points: np.ndarray, count: int, starts: int, rng: np.random.RandomState) -> np.ndarray:
    """Return exactly `count` clusters of unit rows, even if fewer of those differ."""
    fits = []
    for _ in range(starts):
        centres = _spread_centres(points, count, rng)
        fits.append(KMeans(count, init=centres, n_init=1, max_iter=30).fit(points))
    labels = min(fits, key=lambda fit: fit.inertia_).labels_
    for unused in np.flatnonzero(np.bincount(labels, minlength=count) == 0):
        largest = np.bincount(labels).argmax()
        labels[np.argmax(labels == largest)] = unused
    return np.asarray(labels)


def links_between(labels: np.ndarray, graph: Sparse) -> np.ndarray:
    """Return the summed weight of the links between each pair of clusters."""
    members = members_by_cluster(labels, labels.max() + 1)
    return np.asarray((members.tocsr() @ graph @ members.T).toarray(), float)


def merged(links: np.ndarray, n_clusters: int, power: float) -> np.ndarray:
    """Return each fine cluster's number once only `n_clusters` remain.

    Each step joins the pair with the largest links(A, B) / (vol A · vol B) ** power.
    """
    links = links.copy()
    volumes = links.sum(axis=1) + 1e-9
    scores = links / np.outer(volumes**power, volumes**power)
    np.fill_diagonal(scores, -1)
    owners = np.arange(len(links))
    is_gone = np.zeros(len(links), bool)
    for _ in range(len(links) - n_clusters):
        kept, gone = divmod(scores.argmax(), len(links))
        owners[owners == gone] = kept
        is_gone[gone] = True
        volumes[kept] += volumes[gone]
        links[kept] += links[gone]
        links[:, kept] = links[kept]
        joined = links[kept] / (volumes[kept] * volumes) ** power
        joined[is_gone] = joined[kept] = -1
        scores[kept] = scores[:, kept] = joined
        scores[gone] = scores[:, gone] = -1
    return np.unique(owners, return_inverse=True)[1]


def fine_counts(n_clusters: int, n_samples: int) -> list[int]:
    """Return the numbers of clusters to cut into. The first is `n_clusters` itself."""
    step = min(n_clusters, _MOST_CLUSTERS_ADDED_PER_STEP)
    most = max(n_samples // 3, n_clusters)
    return [min(n_clusters + (fineness - 1) * step, most) for fineness in _FINENESS]


def cuts(
    graph: Sparse, n_clusters: int, rng: np.random.RandomState, say: Heartbeat
) -> Iterator[np.ndarray]:
    """Yield up to seven partitions of the graph, each into exactly `n_clusters`."""
    counts = fine_counts(n_clusters, graph.shape[0])
    vectors = leading_eigenvectors(graph, max(counts), rng, say)
    for count in counts:
        say("cutting the graph")
        fine = kmeans(unit(vectors[:, :count]), count, 1, rng)
        if count == n_clusters:
            yield fine
            continue
        links = links_between(fine, graph)
        for power in _VOLUME_POWERS:
            yield merged(links, n_clusters, power)[fine]
