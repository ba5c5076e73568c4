"""Clustering scores, as fractions."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix


def accuracy(labels: np.ndarray, clusters: np.ndarray) -> float:
    """The share of samples that are right under the best one-to-one map of clusters to classes."""
    counts = contingency_matrix(labels, clusters)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(labels))


def measure(labels: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    """Over the samples that have a label."""
    labels, clusters = labels[labels >= 0], np.asarray(clusters)[labels >= 0]
    return {
        "acc": accuracy(labels, clusters),
        "nmi": float(normalized_mutual_info_score(labels, clusters, average_method="arithmetic")),
        "ari": float(adjusted_rand_score(labels, clusters)),
    }
