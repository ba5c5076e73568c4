"""The views' vote on each sample: mean-field naive Bayes, with missing views left out.

A sum of graphs accepts a cluster that any view supports. This product asks that all of them do.
"""

from typing import Any

import numpy as np
import scipy

from .linking import Links


def log_evidence(walk: Any, beliefs: np.ndarray) -> np.ndarray:
    """Rows × K: how much commoner each cluster is among a row's neighbours than in the view."""
    ratio = walk @ beliefs / (beliefs.mean(axis=0) + 1e-6)
    return np.asarray(2 * np.log(ratio + 0.1))


def with_every_cluster(voted: np.ndarray, before: np.ndarray, n_clusters: int) -> np.ndarray:
    """An emptied cluster takes its members back, and one that never had any takes one sample."""
    while (is_lost := ~np.isin(before, voted)).any():
        voted[is_lost] = before[is_lost]
    for unused in np.setdiff1d(np.arange(n_clusters), voted):
        largest = np.bincount(voted).argmax()
        voted[np.argmax(voted == largest)] = unused
    return voted


class Voters:
    def __init__(self, links: Links) -> None:
        self.trust = np.full(links.summed.shape[0], links.weights.min())
        """Each sample's largest weight among its views."""
        for view, weight in zip(links.views, links.weights, strict=True):
            self.trust[view.rows] = np.maximum(self.trust[view.rows], weight)
        self._voters = []
        for view, graph, weight in zip(links.views, links.own, links.weights, strict=True):
            walk = scipy.sparse.csr_array(graph / graph.sum(axis=1)[:, None], dtype=np.float32)
            # A sample's best view has a full vote, so even a weak one places it if it is alone.
            power = (weight / self.trust[view.rows, None]).astype(np.float32)
            self._voters.append((view.rows, walk, power))

    def vote(self, labels: np.ndarray, n_clusters: int, rounds: int) -> np.ndarray:
        beliefs = np.eye(n_clusters, dtype=np.float32)[labels]
        for _ in range(rounds):
            scores = np.tile(np.log(beliefs.mean(axis=0) + 1e-6), (len(beliefs), 1))
            for rows, walk, power in self._voters:
                scores[rows] += power * log_evidence(walk, beliefs[rows])
            beliefs = scipy.special.softmax(scores, axis=1)
        return with_every_cluster(beliefs.argmax(axis=1), labels, n_clusters)
