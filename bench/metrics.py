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

    Parameters
    ----------
    labels
        The class of each sample, or -1 for one without a label.
    clusters
        The cluster of each sample.
    is_complete
        Whether each sample has all views. By default, all do.
    """

    def __init__(self, labels: "ndarray", clusters: Any, is_complete: Any = True) -> None:
        """Keep only the samples that have a label."""
        import numpy as np

        is_labelled = labels >= 0
        self.labels = labels[is_labelled]
        self.clusters = np.asarray(clusters)[is_labelled]
        self.is_complete = np.broadcast_to(is_complete, is_labelled.shape)[is_labelled]

    @cached_property
    def counts(self) -> "ndarray":
        """Return the number of samples of each class (row) in each cluster (column)."""
        from sklearn.metrics.cluster import contingency_matrix

        counts: ndarray = contingency_matrix(self.labels, self.clusters)
        return counts

    @cached_property
    def is_correct(self) -> "ndarray":
        """Return which samples are correct when clusters are best matched 1:1 to classes."""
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


def _nmi(clustering: Clustering) -> float:
    """Return the mutual information, divided by the arithmetic mean of the two entropies."""
    from sklearn.metrics import normalized_mutual_info_score

    score = normalized_mutual_info_score(
        clustering.labels, clustering.clusters, average_method="arithmetic"
    )
    return float(score)


def _ari(clustering: Clustering) -> float:
    """Return the adjusted Rand index."""
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(clustering.labels, clustering.clusters))


def _purity(clustering: Clustering) -> float:
    """Return the share of the samples that belong to their cluster's largest class."""
    return float(clustering.counts.max(axis=0).sum() / len(clustering.labels))


def _f_score(clustering: Clustering) -> float:
    """Return the pairwise F-score: the harmonic mean of precision and recall over pairs."""

    def count_pairs(sizes: "ndarray") -> int:
        """Return the total number of pairs within groups of these sizes."""
        return int((sizes * (sizes - 1) // 2).sum())

    together = count_pairs(clustering.counts.sum(axis=0)) + count_pairs(
        clustering.counts.sum(axis=1)
    )
    return 2 * count_pairs(clustering.counts) / together if together else 1.0


class Metric(NamedTuple):
    """One metric. Its score is a fraction, higher is better, and None means undefined."""

    heading: str
    score: Callable[[Clustering], float | None]


DEFINITIONS = {
    "acc": Metric("ACC", lambda clustering: _mean(clustering.is_correct)),
    "nmi": Metric("NMI", _nmi),
    "ari": Metric("ARI", _ari),
    "purity": Metric("Purity", _purity),
    "f_score": Metric("F-score", _f_score),
    # Both use the matching of clusters to classes that is best for all samples.
    "acc_complete": Metric("ACC complete", lambda x: _mean(x.is_correct[x.is_complete])),
    "acc_incomplete": Metric("ACC incomplete", lambda x: _mean(x.is_correct[~x.is_complete])),
}
"""The metrics, by the name that options and the store's columns use."""
METRICS = ("acc", "nmi", "ari")
"""The metrics that every run has, with curves. Tables show the others on request."""
ALL_METRICS = tuple(DEFINITIONS)
METRIC_NAMES = {name: metric.heading for name, metric in DEFINITIONS.items()}


def measure(labels: "ndarray", clusters: Any, is_complete: Any = True) -> dict[str, Any]:
    """Return each metric's score by its name, over the samples that have a label.

    Parameters
    ----------
    labels
        The class of each sample, or -1 for one without a label.
    clusters
        The cluster of each sample.
    is_complete
        Whether each sample has all views. By default, all do.
    """
    clustering = Clustering(labels, clusters, is_complete)
    return {name: metric.score(clustering) for name, metric in DEFINITIONS.items()}


def accuracy(labels: "ndarray", clusters: Any) -> float:
    """Return ACC alone. The arguments are those of `measure`."""
    return float(Clustering(labels, clusters).is_correct.mean())
