"""The search for a partition: propose some in each metric, judge them, and take the consensus."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imvc.methods import Heartbeat

from .components import N_COMPONENTS, kernel_features, principal_axes, principal_components
from .cutting import cuts, kmeans
from .features import View, on_sphere
from .graphs import Sparse, among_all, joint_graph, neighbour_graph, random_walk
from .judging import Judge, consensus_embedding, favourites
from .metrics import learnt_metric, shared_metric, white_metric
from .partitions import Components, renumbered
from .polishing import polish
from .shared_space import shared_graph
from .voting import vote

_LEARNT_METRICS = 2
_FINAL_STARTS = 3
# Each stage draws from its own stream, so a stage that is reused changes no later draw.
_COMPONENTS_STREAM, _SHARED_STREAM, _PROPOSALS_STREAM = range(3)


class Graphs(NamedTuple):
    """The graphs of one metric."""

    walks: list[Sparse]
    """N×N: each view's own, as a random walk."""
    summed: Sparse
    """N×N: the mean of the views' own graphs, plus a graph across the views."""


class Consensus(NamedTuple):
    """The consensus partition, its embedding, and the views that place new samples."""

    labels: np.ndarray
    embedding: np.ndarray
    views: list[View]
    """With the metric that was learnt last, in which new samples are placed."""


class PartitionFinder:
    """Finds the consensus partition of some views, for any number of clusters.

    It holds all the work that does not depend on that number. `samples` are the rows that take
    part, in rising order. Results have one row for each.
    """

    def __init__(
        self,
        views: list[View],
        samples: np.ndarray,
        *,
        n_landmarks: int,
        rank: int,
        seed: int,
        say: Heartbeat,
    ) -> None:
        self._views = views
        self._rows = [np.searchsorted(samples, view.rows) for view in views]
        self._n_samples = len(samples)
        self._n_landmarks = n_landmarks
        self._rank = rank
        self._seed = seed
        self._say = say
        self._shared_by_k: dict[int, Graphs] = {}

        rng = self._stream(_COMPONENTS_STREAM)
        self._axes = []
        self._components = []
        self._angles = []
        for view in views:
            say("finding the principal components")
            self._axes.append(principal_axes(view.features, N_COMPONENTS, rng))
            self._components.append(Components(view.features @ self._axes[-1]))
            self._angles.append(principal_components(on_sphere(view.features), N_COMPONENTS, rng))
        self._kernel = self._kernel_features([on_sphere(x.values) for x in self._components], rng)
        self._judge = Judge(self._angles, self._kernel, self._rows, self._n_samples)

    def run(self, n_clusters: int, k: int) -> Consensus:
        """Return the consensus of the best partitions into `n_clusters`, with `k` neighbours."""
        rng = self._stream(_PROPOSALS_STREAM)
        pool = _Pool(self._components, self._rows, self._judge, n_clusters, self._say)
        pool.propose(self._shared_graphs(k), rng)

        points = [on_sphere(x @ white_metric(x, n_clusters)) for x in self._angles]
        pool.propose(self._joint_graphs(points, k, rng), rng)

        for _ in range(_LEARNT_METRICS):
            metrics = pool.learnt_metrics()
            pool.propose(self._joint_graphs(self._points(metrics), k, rng), rng)

        embedding = consensus_embedding(*favourites(pool.proposals), n_clusters, rng)
        labels = kmeans(embedding, n_clusters, _FINAL_STARTS, rng)
        parts = zip(self._views, self._axes, metrics, strict=True)
        views = [replace(view, metric=axes @ metric) for view, axes, metric in parts]
        return Consensus(labels, embedding, views)

    def _stream(self, stage: int) -> np.random.RandomState:
        """Return a stage's random numbers, from their start."""
        return np.random.RandomState([self._seed, stage])

    def _points(self, metrics: list[np.ndarray]) -> list[np.ndarray]:
        """Return each view's points on the sphere, in its metric."""
        pairs = zip(self._components, metrics, strict=True)
        return [on_sphere(components.values @ metric) for components, metric in pairs]

    def _kernel_features(
        self, points: list[np.ndarray], rng: np.random.RandomState
    ) -> list[np.ndarray]:
        """Return the kernel features of each view's points."""
        return [kernel_features(x, self._n_landmarks, self._rank, rng) for x in points]

    def _shared_graphs(self, k: int) -> Graphs:
        """Return the graphs of the shared metric, which are built once for each `k`."""
        if k not in self._shared_by_k:
            rng = self._stream(_SHARED_STREAM)
            links = shared_graph(self._kernel, self._rows, self._n_samples, k, rng, self._say)
            pairs = zip(self._components, self._rows, strict=True)
            points = self._points([shared_metric(x.values, links[own][:, own]) for x, own in pairs])
            kernel = self._kernel_features(points, rng)
            links = shared_graph(kernel, self._rows, self._n_samples, k, rng, self._say)
            self._shared_by_k[k] = self._graphs(points, links, k, rng)
        return self._shared_by_k[k]

    def _joint_graphs(self, points: list[np.ndarray], k: int, rng: np.random.RandomState) -> Graphs:
        """Return the graphs of these points, with the joint graph across the views."""
        across = joint_graph(points, self._rows, self._n_samples, k, rng, self._say)
        return self._graphs(points, across, k, rng)

    def _graphs(
        self, points: list[np.ndarray], across: Sparse, k: int, rng: np.random.RandomState
    ) -> Graphs:
        """Return the views' own graphs, which keep the classes that one view alone tells apart."""
        walks = []
        summed = across
        for x, own in zip(points, self._rows, strict=True):
            graph = among_all(neighbour_graph(x, k, rng, self._say), own, self._n_samples)
            walks.append(random_walk(graph))
            summed = summed + graph * np.float32(1 / len(points))
        return Graphs(walks, summed)


class _Pool:
    """The partitions proposed for one number of clusters, each with the judge's score."""

    def __init__(
        self,
        components: list[Components],
        rows: list[np.ndarray],
        judge: Judge,
        n_clusters: int,
        say: Heartbeat,
    ) -> None:
        self.proposals: list[tuple[float, np.ndarray]] = []
        self._components = components
        self._rows = rows
        self._judge = judge
        self._n_clusters = n_clusters
        self._say = say
        # Different cuts often end in one partition, which is polished and judged once.
        self._polished: dict[bytes, np.ndarray] = {}
        self._scores: dict[bytes, float] = {}

    def propose(self, graphs: Graphs, rng: np.random.RandomState) -> None:
        """Add each cut of the graph after a vote, polished if the judge prefers that."""
        voted: dict[bytes, np.ndarray] = {}
        for cut in map(renumbered, cuts(graphs.summed, self._n_clusters, rng, self._say)):
            self._say("voting on a partition, and judging it")
            key = cut.tobytes()
            if key not in voted:
                voted[key] = renumbered(vote(cut, graphs.walks, self._n_clusters))
            better = max(self._polish(voted[key]), voted[key], key=self._score)
            self.proposals.append((self._score(better), better))

    def learnt_metrics(self) -> list[np.ndarray]:
        """Return each view's metric, learnt from the favourites so far."""
        partitions, weights = favourites(self.proposals)
        metrics = []
        for components, own in zip(self._components, self._rows, strict=True):
            in_view = [labels[own] for labels in partitions]
            metrics.append(learnt_metric(components, in_view, weights, self._n_clusters))
        return metrics

    def _polish(self, labels: np.ndarray) -> np.ndarray:
        """Return the polished partition."""
        key = labels.tobytes()
        if key not in self._polished:
            polished = polish(labels, self._components, self._rows, self._n_clusters)
            self._polished[key] = renumbered(polished)
        return self._polished[key]

    def _score(self, labels: np.ndarray) -> float:
        """Return the judge's score."""
        key = labels.tobytes()
        if key not in self._scores:
            self._scores[key] = self._judge.score(labels, self._n_clusters)
        return self._scores[key]
