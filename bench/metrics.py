"""The clustering metrics: their names, their headings and how each is computed.

`bench --help` and reports need only the names, so the libraries are imported where they are used.
"""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from numpy import ndarray


class Clustering:
    """The classes and the clusters of the samples that have a label.

    Args:
        labels: The class of each sample, or -1 for one without a label.
        clusters: The cluster of each sample.
        is_complete: Whether each sample has all views. By default, all do.
    """

    def __init__(self, labels: "ndarray", clusters: Any, is_complete: Any = True) -> None:
        import numpy as np

        known = labels >= 0
        self.labels = labels[known]
        self.clusters = np.asarray(clusters)[known]
        self.is_complete = np.broadcast_to(is_complete, known.shape)[known]

    @cached_property
    def counts(self) -> "ndarray":
        """Return the number of samples of each class (row) in each cluster (column)."""
        from sklearn.metrics.cluster import contingency_matrix

        counts: ndarray = contingency_matrix(self.labels, self.clusters)
        return counts

    @cached_property
    def is_right(self) -> "ndarray":
        """Return which samples are right under the best one-to-one map of clusters to classes."""
        import numpy as np
        from scipy.optimize import linear_sum_assignment

        matched = np.zeros(self.counts.shape, bool)
        matched[linear_sum_assignment(self.counts, maximize=True)] = True
        rows = np.unique(self.labels, return_inverse=True)[1]
        columns = np.unique(self.clusters, return_inverse=True)[1]
        return np.asarray(matched[rows, columns])


def _mean(values: "ndarray") -> float | None:
    """Return the mean, or None if there are no values."""
    return float(values.mean()) if len(values) else None


def _nmi(found: Clustering) -> float:
    """Return the mutual information, divided by the arithmetic mean of the two entropies."""
    from sklearn.metrics import normalized_mutual_info_score

    labels, clusters = found.labels, found.clusters
    return float(normalized_mutual_info_score(labels, clusters, average_method="arithmetic"))


def _ari(found: Clustering) -> float:
    """Return the adjusted Rand index."""
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(found.labels, found.clusters))


def _purity(found: Clustering) -> float:
    """Return the share of the samples that are of their cluster's largest class."""
    return float(found.counts.max(axis=0).sum() / len(found.labels))


def _f_score(found: Clustering) -> float:
    """Return the harmonic mean of precision and recall, over the pairs that are together."""

    def pairs(sizes: "ndarray") -> int:
        return int((sizes * (sizes - 1) // 2).sum())

    together = pairs(found.counts.sum(axis=0)) + pairs(found.counts.sum(axis=1))
    return 2 * pairs(found.counts) / together if together else 1.0


class Metric(NamedTuple):
    """One metric. Its score is a fraction, higher is better, and None means undefined."""

    heading: str
    score: Callable[[Clustering], float | None]


DEFINITIONS = {
    "acc": Metric("ACC", lambda found: _mean(found.is_right)),
    "nmi": Metric("NMI", _nmi),
    "ari": Metric("ARI", _ari),
    "purity": Metric("Purity", _purity),
    "f_score": Metric("F-score", _f_score),
    # Both under the one matching of all samples.
    "acc_complete": Metric("ACC complete", lambda x: _mean(x.is_right[x.is_complete])),
    "acc_incomplete": Metric("ACC incomplete", lambda x: _mean(x.is_right[~x.is_complete])),
}
"""By the name that options and the store's columns use."""
METRICS = ("acc", "nmi", "ari")
"""Those that every run has, with curves. Tables show the others on request."""
ALL_METRICS = tuple(DEFINITIONS)
METRIC_NAMES = {name: metric.heading for name, metric in DEFINITIONS.items()}


def measure(labels: "ndarray", clusters: Any, is_complete: Any = True) -> dict[str, Any]:
    """Return each metric's score by its name, over the samples that have a label.

    Args:
        labels: The class of each sample, or -1 for one without a label.
        clusters: The cluster of each sample.
        is_complete: Whether each sample has all views. By default, all do.
    """
    found = Clustering(labels, clusters, is_complete)
    return {name: metric.score(found) for name, metric in DEFINITIONS.items()}


def accuracy(labels: "ndarray", clusters: Any) -> float:
    """Return ACC alone. The arguments are those of `measure`."""
    return float(Clustering(labels, clusters).is_right.mean())
