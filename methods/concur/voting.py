"""The views' vote on each sample: mean-field naive Bayes, with missing views left out.

A sum of graphs accepts a cluster that any view supports. This product asks that all of them do.
"""

import numpy as np

from .graphs import Sparse
from .partitions import indicators, with_every_cluster

_ROUNDS = 5


def log_evidence(among_neighbours: np.ndarray, in_view: np.ndarray) -> np.ndarray:
    """Return how much commoner each cluster is among a row's neighbours than in the whole view."""
    evidence: np.ndarray = among_neighbours * (1 / (in_view + 1e-6))
    evidence += 0.1
    np.log(evidence, out=evidence)
    evidence *= 2
    return evidence


def _softmax(scores: np.ndarray) -> np.ndarray:
    """Return each row's softmax, in place. numpy's own max and sum are slow along short rows."""
    scores -= scores[np.arange(len(scores)), scores.argmax(axis=1), None]
    np.exp(scores, out=scores)
    scores /= (scores @ np.ones(scores.shape[1], scores.dtype))[:, None]
    return scores


def vote(labels: np.ndarray, walks: list[Sparse], n_clusters: int) -> np.ndarray:
    """Return the labels after each sample's neighbours, in the views that it has, vote on it.

    Each view's walk is N×N. A sample that lacks the view has no links, and so the same evidence
    for every cluster.
    """
    is_present = [np.diff(walk.indptr) > 0 for walk in walks]
    averaging = np.array([*is_present, np.ones(len(labels))], np.float32)
    averaging /= averaging.sum(axis=1, keepdims=True)
    beliefs = indicators(labels, n_clusters)
    for _ in range(_ROUNDS):
        *in_views, overall = averaging @ beliefs
        scores = np.log(overall + 1e-6)
        for walk, in_view in zip(walks, in_views, strict=True):
            scores = scores + log_evidence(walk @ beliefs, in_view)
        beliefs = _softmax(scores)
    return with_every_cluster(beliefs.argmax(axis=1), labels, n_clusters)
