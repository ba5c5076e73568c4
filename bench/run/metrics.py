"""Clustering scores, as fractions."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix


def are_right(labels: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Which samples are right under the best one-to-one map of clusters to classes."""
    counts = contingency_matrix(labels, clusters)
    matched = np.zeros(counts.shape, bool)
    matched[linear_sum_assignment(counts, maximize=True)] = True
    rows, columns = (np.unique(x, return_inverse=True)[1] for x in (labels, clusters))
    return np.asarray(matched[rows, columns])


def accuracy(labels: np.ndarray, clusters: np.ndarray) -> float:
    return float(are_right(labels, clusters).mean())


def pairwise_f_score(counts: np.ndarray) -> float:
    """The harmonic mean of precision and recall, over the pairs of samples that are together."""

    def pairs(sizes: np.ndarray) -> int:
        return int((sizes * (sizes - 1) // 2).sum())

    together = pairs(counts.sum(axis=0)) + pairs(counts.sum(axis=1))
    return 2 * pairs(counts) / together if together else 1.0


def measure(labels: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    """ACC, NMI and ARI, over the samples that have a label."""
    labels, clusters = labels[labels >= 0], np.asarray(clusters)[labels >= 0]
    return {
        "acc": accuracy(labels, clusters),
        "nmi": float(normalized_mutual_info_score(labels, clusters, average_method="arithmetic")),
        "ari": float(adjusted_rand_score(labels, clusters)),
    }


def measure_further(
    labels: np.ndarray, clusters: np.ndarray, is_complete: np.ndarray
) -> dict[str, float | None]:
    """Purity, the F-score, and ACC on each kind of sample under the one matching of them all."""
    known = labels >= 0
    counts = contingency_matrix(labels[known], clusters[known])
    right = are_right(labels[known], clusters[known])
    kinds = {"acc_complete": is_complete[known], "acc_incomplete": ~is_complete[known]}
    return {
        "purity": float(counts.max(axis=0).sum() / known.sum()),
        "f_score": pairwise_f_score(counts),
        **{name: float(right[rows].mean()) if rows.any() else None for name, rows in kinds.items()},
    }
