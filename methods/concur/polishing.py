"""Hard steps of linear discriminant analysis, which suit classes that are about Gaussian."""

import numpy as np
import scipy

from .partitions import Components, with_every_cluster

_STEPS = 3


def _squared_distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the squared distance from each point to each centre."""
    distances = points @ (-2 * centres.T)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    distances += np.einsum("ij,ij->i", centres, centres)
    return np.asarray(distances)


def _whitening(within: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Return the map that whitens the scatter `within` the clusters, after a ridge."""
    # The second term outweighs the rounding, where the clusters are single points.
    ridge = 0.1 * within.diagonal().mean() + 1e-7 * total.trace()
    root = scipy.linalg.cholesky(within + ridge * np.eye(len(within)), check_finite=False)
    inverse, _ = scipy.linalg.lapack.dtrtri(root)
    return np.asarray(inverse, np.float32)


def log_likelihoods(components: Components, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the N×K leave-one-out log-likelihoods, under Gaussians of one covariance."""
    sizes, means, within = components.summarise(labels, n_clusters)
    whiten = _whitening(within, components.total_scatter)
    centres = means.astype(np.float32) @ whiten
    distances = _squared_distances(components.values @ whiten, centres)
    own = np.arange(len(labels)), labels
    to_own = distances[own]
    sizes = sizes.astype(np.float32)
    others = np.maximum(sizes - 1, 0.5)

    # Leaving a row out takes its residual from the scatter (Sherman and Morrison). The residual's
    # product with the row's offset from each centre follows from the law of cosines.
    inflation = (sizes / others)[labels]
    gain = inflation / np.maximum(1 - inflation * to_own, 0.1)
    products = (distances + to_own[:, None] - _squared_distances(centres, centres)[labels]) / 2
    distances += gain[:, None] * products**2

    # It also moves the row's own centre away. The centre of a small cluster is uncertain.
    to_own = distances[own] * (1 + 1 / others)[labels]
    distances /= 1 + 1 / np.maximum(sizes, 0.5)
    distances[own] = to_own
    return np.asarray(-len(labels) / 2 * distances)


def polish(
    labels: np.ndarray, views: list[Components], rows: list[np.ndarray], n_clusters: int
) -> np.ndarray:
    """Move each sample to its likeliest cluster, with free sizes and the views multiplied."""
    for _ in range(_STEPS):
        log_sizes = np.log(np.bincount(labels, minlength=n_clusters), dtype=np.float32)
        scores = np.tile(log_sizes, (len(labels), 1))
        for components, own in zip(views, rows, strict=True):
            scores[own] += log_likelihoods(components, labels[own], n_clusters)
        moved = with_every_cluster(scores.argmax(axis=1), labels, n_clusters)
        if np.array_equal(moved, labels):
            break
        labels = moved
    return labels
