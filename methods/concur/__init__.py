"""Concur: learn what the views share, then let them vote. The benchmark's own method.

It has no training loop and stores nothing N×N. Its parts are known ones: kernel CCA, spectral
clustering and consensus. docs/methods/concur.md has its limits, and how it was designed.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import scipy
from sklearn.neighbors import NearestNeighbors

from imvc.methods import Callback, Count, Heartbeat, Method, Snapshot

from .cutting import cut
from .features import View, unit, usable_views
from .linking import link, rank_weights
from .voting import log_evidence
from .weighing import view_weights


class Concur(Method):
    """Sets `labels_`, `embedding_` and `view_weights_`, and places new samples."""

    scaling = "none"  # it has a rule of its own, in features.py
    n_neighbors: Count = 20
    """The most links that start at a sample. Small clusters get fewer."""
    n_landmarks: Count = 1000
    """The samples that stand for a view in its kernel features."""
    rank: Count = 150
    """The kernel features of each view, and the directions of the shared space."""
    correct_metric: bool = True
    """Shrink the directions of a dense view in which neighbours in the shared space differ."""
    n_cuts: Count = 10
    """The clusterings whose consensus is taken."""

    title = "Concur"
    caveat = "Concur is the benchmark's own method."
    search_space = {"n_neighbors": [10, 20, 40], "correct_metric": [True, False]}

    def neighbour_count(self, n_samples: int) -> int:
        """Far more neighbours than a cluster has members would link the clusters together."""
        return min(self.n_neighbors, max(4, 2 * n_samples // self.n_clusters))

    def cluster(
        self, views: list[np.ndarray], mask: np.ndarray, callback: Callback | None
    ) -> Snapshot:
        say = Heartbeat(self.title)
        rng = np.random.RandomState(self.random_state)
        n_samples = len(mask)
        usable = usable_views(views, mask)
        weights = view_weights(usable, n_samples, self.random_state)
        self.view_weights_ = np.zeros(len(views))
        self.view_weights_[[view.index for view in usable]] = weights
        self.n_neighbors_ = self.neighbour_count(n_samples)
        links = link(
            usable,
            weights,
            n_samples,
            n_neighbors=self.n_neighbors_,
            n_landmarks=self.n_landmarks,
            rank=self.rank,
            correct_metric=self.correct_metric,
            rng=rng,
            say=say,
        )
        self.views_: list[View] = links.views
        return Snapshot(*cut(links, self.n_clusters, self.n_cuts, rng, say))

    def transform(self, views: Sequence[Any]) -> np.ndarray:
        """Embed new samples, each at the mean of its fitted neighbours in the views that it has."""
        arrays, mask = self.new_samples(views)
        fitted = np.asarray(self.embedding_)
        embedding = np.zeros((len(mask), fitted.shape[1]))
        for view, rows, walk in self._walks(arrays, mask):
            embedding[rows] += self.view_weights_[view.index] * (walk @ fitted[view.rows])
        return unit(embedding)

    def predict(self, views: Sequence[Any]) -> np.ndarray:
        """Give each new sample the fitted cluster that its views vote for."""
        arrays, mask = self.new_samples(views)
        members = np.eye(self.n_clusters)[self.labels_]
        votes = np.zeros((len(mask), self.n_clusters))
        trust = np.full(len(mask), np.finfo(float).tiny)
        for view, rows, walk in self._walks(arrays, mask):
            weight = self.view_weights_[view.index]
            votes[rows] += weight * log_evidence(walk, members[view.rows])
            trust[rows] = np.maximum(trust[rows], weight)
        return np.asarray((np.log(members.mean(axis=0)) + votes / trust[:, None]).argmax(axis=1))

    def _walks(
        self, arrays: list[np.ndarray], mask: np.ndarray
    ) -> Iterator[tuple[View, np.ndarray, Any]]:
        """Per view: the new rows that it can place, and the weights of their fitted neighbours."""
        for view in self.views_:
            rows = view.scaling.usable_rows(arrays[view.index], mask[:, view.index])
            if not len(rows):
                continue
            k = min(self.n_neighbors_, len(view.rows))
            search = NearestNeighbors(n_neighbors=k).fit(view.points)
            near = search.kneighbors(view.place(arrays[view.index][rows]), return_distance=False)
            weights = np.tile(rank_weights(k) / rank_weights(k).sum(), len(rows))
            entries = weights, near.ravel(), k * np.arange(len(rows) + 1)
            yield view, rows, scipy.sparse.csr_array(entries, (len(rows), len(view.rows)))
