"""Concur: propose many partitions, and let the views judge each other. The benchmark's own method.

It has no training loop and stores nothing N×N. Its parts are known ones: kernel CCA, whitening,
spectral and agglomerative clustering, LDA and consensus. search.py holds the steps in order, and
docs/methods/concur.md has its limits, and how it was designed.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn import clone, config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from imvc.methods import Callback, Count, Heartbeat, Method, Snapshot

from .features import View, on_sphere, unit, usable_views
from .graphs import FEWEST_NEIGHBOURS, Sparse, among_all, links_to, neighbour_graph, no_links
from .partitions import indicators
from .search import PartitionFinder
from .voting import log_evidence
from .weighing import view_weights

_LEAST_WEIGHT_IN_USE = 0.25
_VOTE_OF_VIEW_SET_ASIDE = 1e-6  # it decides only for a new sample that has no other view


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """Run many small steps without threads, and without scikit-learn's checks of each.

    Threads cost such steps more than they gain, and change the order of k-means' sums.
    """
    with (
        threadpool_limits(1),
        config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)  # an empty cluster is filled later
        yield


@dataclass
class _Work:
    """What fits to the same views share, whatever their number of clusters."""

    views: list[View] = field(default_factory=list)
    weights: np.ndarray = field(default_factory=lambda: np.zeros(0))
    finders: dict[tuple[int, int], PartitionFinder] = field(default_factory=dict)
    """By the numbers of views and of samples that take part."""


class Concur(Method):
    """Concur: the consensus of the spectral partitions on which the views agree most.

    Fitting sets `labels_`, `embedding_` and `view_weights_`. `predict` and `transform` place new
    samples.
    """

    scaling = "none"  # it has a rule of its own, in features.py
    n_neighbors: Count = 20
    """The most links that start at a sample. Small clusters get fewer."""
    n_landmarks: Count = 300
    """The samples that stand for a view in its kernel features."""
    rank: Count = 150
    """The kernel features kept of each view."""

    title = "Concur"
    caveat = "Concur is the benchmark's own method."

    def fit_each(
        self, views: Sequence[Any], counts: Iterable[int], **options: Any
    ) -> dict[int, Self]:
        """Fit a copy for each number of clusters, as `Method.fit_each` does.

        The copies share the scaling, the view weights, the components, the kernel features, the
        judge's regressions and the graphs of the shared metric.
        """
        options.pop("overwrite", None)  # the next copy needs the same views
        work = _Work()
        fitted = {}
        for count in dict.fromkeys(counts):
            model = clone(self).set_params(n_clusters=count)
            model._work = work
            model.fit(views, **options)
            fitted[model.n_clusters] = model
        return fitted

    def cluster(
        self, views: list[np.ndarray], mask: np.ndarray, callback: Callback | None
    ) -> Snapshot:
        """Weigh the views, and cluster by those that weigh enough."""
        work = self.__dict__.pop("_work", None) or _Work()
        say = Heartbeat(self.title)
        with _on_one_thread():
            if not work.views:
                work.views = usable_views(views, mask)
                work.weights = view_weights(work.views, len(mask), self.random_state)
            self.view_weights_ = np.zeros(len(views))
            self.view_weights_[[view.index for view in work.views]] = work.weights
            return self._cluster_by_strong_views(work, len(mask), say)

    def _cluster_by_strong_views(self, work: _Work, n_samples: int, say: Heartbeat) -> Snapshot:
        """Set the weak views aside, since a narrow view of noise would capture the eigenvectors."""
        is_used = self.view_weights_ >= _LEAST_WEIGHT_IN_USE
        used = [view for view in work.views if is_used[view.index]]
        samples = np.unique(np.concatenate([view.rows for view in used]))
        if len(samples) <= self.n_clusters:  # too few to choose among the views
            is_used[:] = True
            used = work.views
            samples = np.arange(n_samples)
        weak = [view for view in work.views if not is_used[view.index]]

        key = len(used), len(samples)
        if key not in work.finders:
            work.finders[key] = PartitionFinder(
                used,
                samples,
                n_landmarks=self.n_landmarks,
                rank=self.rank,
                seed=self.random_state,
                say=say,
            )
        # Far more neighbours than a cluster has members would link the clusters together.
        twice_mean_size = 2 * len(samples) // self.n_clusters
        self.n_neighbors_ = min(self.n_neighbors, max(FEWEST_NEIGHBOURS, twice_mean_size))
        found = work.finders[key].run(self.n_clusters, self.n_neighbors_)
        self.views_: list[View] = found.views + weak
        self._vote_weights = np.where(is_used, 1, _VOTE_OF_VIEW_SET_ASIDE)
        if len(samples) == n_samples:
            return Snapshot(found.labels, found.embedding)

        # A sample with no view in use follows its neighbours in the views that it has.
        links = self._weak_links(weak, n_samples, say)[:, samples]
        members = indicators(found.labels, self.n_clusters)
        labels = (links @ members + 1e-6 * members.mean(axis=0)).argmax(axis=1)
        embedding = unit(links @ found.embedding)
        labels[samples] = found.labels
        embedding[samples] = found.embedding
        return Snapshot(labels, embedding)

    def _weak_links(self, weak: list[View], n_samples: int, say: Heartbeat) -> Sparse:
        """Return the summed neighbour graphs of the views that were set aside."""
        rng = np.random.RandomState(self.random_state)
        links = no_links(n_samples)
        for view in weak:
            graph = neighbour_graph(on_sphere(view.features), self.n_neighbors, rng, say)
            links = links + among_all(graph, view.rows, n_samples)
        return links

    def transform(self, views: Sequence[Any]) -> np.ndarray:
        """Embed new samples, each at the mean of its fitted neighbours in the views that it has."""
        arrays, mask = self.new_samples(views)
        fitted = np.asarray(self.embedding_)
        embedding = np.zeros((len(mask), fitted.shape[1]))
        for view, rows, walk in self._walks(arrays, mask):
            embedding[rows] += self._vote_weights[view.index] * (walk @ fitted[view.rows])
        return unit(embedding)

    def predict(self, views: Sequence[Any]) -> np.ndarray:
        """Give each new sample the fitted cluster that its views vote for."""
        arrays, mask = self.new_samples(views)
        members = np.eye(self.n_clusters)[self.labels_]
        votes = np.zeros((len(mask), self.n_clusters))
        trust = np.full(len(mask), np.finfo(float).tiny)
        for view, rows, walk in self._walks(arrays, mask):
            weight = self._vote_weights[view.index]
            fitted = members[view.rows]
            votes[rows] += weight * log_evidence(walk @ fitted, fitted.mean(axis=0))
            trust[rows] = np.maximum(trust[rows], weight)
        return np.asarray((np.log(members.mean(axis=0)) + votes / trust[:, None]).argmax(axis=1))

    def _walks(
        self, arrays: list[np.ndarray], mask: np.ndarray
    ) -> Iterator[tuple[View, np.ndarray, Sparse]]:
        """Yield each view, the new rows that it can place, and their links to its fitted rows."""
        for view in self.views_:
            rows = view.scaling.usable_rows(arrays[view.index], mask[:, view.index])
            if not len(rows):
                continue
            k = min(self.n_neighbors_, len(view.rows))
            search = NearestNeighbors(n_neighbors=k).fit(view.points)
            near = search.kneighbors(view.place(arrays[view.index][rows]), return_distance=False)
            by_rank = np.broadcast_to(1 / np.arange(2, k + 2), near.shape)
            yield view, rows, links_to(near, by_rank, len(view.rows))
