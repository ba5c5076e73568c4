"""The three metrics. Each is a matrix that shrinks a view's directions of large scatter.

No one metric suits all data, so partitions are proposed in each.
"""

from collections.abc import Callable

import numpy as np

from .components import eigenpairs
from .features import on_sphere
from .graphs import Sparse
from .partitions import Components


def _shrinking(scatter: np.ndarray, floor: Callable[[np.ndarray], float]) -> np.ndarray:
    """Return Q (e + floor(e))^-½ for the scatter Q diag(e) Q', whose largest e comes first."""
    values, axes = eigenpairs(scatter.astype(float))
    if values.sum() < 1e-9:
        return np.eye(len(scatter), dtype=np.float32)
    least = max(floor(values), 1e-9 * values[0])
    return np.asarray(axes / np.sqrt(values + least), np.float32)


def shared_metric(components: np.ndarray, links: Sparse) -> np.ndarray:
    """Shrink what differs along the shared space's links, which is the view's own nuisance."""
    points = on_sphere(components)[:, :-1]
    scatter = points.T @ (links.sum(axis=1)[:, None] * points - links @ points)
    return _shrinking(scatter, lambda values: 0.3 * (values @ values) / values.sum())


def white_metric(components: np.ndarray, n_clusters: int) -> np.ndarray:
    """Shrink whatever is large, since the views may share a nuisance too, such as lighting."""
    place = min(n_clusters, components.shape[1] - 1)
    return _shrinking(components.T @ components, lambda values: values[place])


def learnt_metric(
    components: Components, partitions: list[np.ndarray], weights: np.ndarray, n_clusters: int
) -> np.ndarray:
    """Shrink what differs within the partitions' clusters: LDA, without trusting one of them."""
    scatter = np.zeros_like(components.total_scatter)
    for labels, weight in zip(partitions, weights, strict=True):
        _, _, within = components.summarise(labels, n_clusters)
        scatter += weight * within
    return _shrinking(scatter, lambda values: 0.1 * values.mean())
