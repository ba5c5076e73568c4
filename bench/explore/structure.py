"""Is there anything to find? Concur's clusters of the data, of its shuffles, and of each view."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy
from sklearn.metrics import adjusted_mutual_info_score, pairwise_distances, silhouette_score

from imvc.datasets.errors import InputError
from imvc.datasets.streams import Stream, random_stream
from imvc.methods.concur import Concur
from imvc.methods.concur.cutting import cut
from imvc.methods.concur.features import View, unit, usable_views
from imvc.methods.concur.linking import link
from imvc.methods.concur.weighing import SOUND, view_weights
from imvc.methods.core.heartbeat import Heartbeat

SHUFFLES, LEVEL, MOST_SAMPLES = 10, 0.01, 1000
_FEWEST_OF_WIDE_VIEW = 20
_CUTS = 3  # fewer than Concur's own, since there are so many clusterings to make


class Sample:
    """Some of the samples, in the views that Concur finds sound. It judges them for any method."""

    def __init__(self, views: list[np.ndarray], mask: np.ndarray, most_clusters: int) -> None:
        self._rng = random_stream(0, Stream.DATA)
        self._say = Heartbeat("The test for structure")
        size = max(MOST_SAMPLES, 5 * most_clusters)
        self.rows = np.sort(self._rng.permutation(len(mask))[:size])
        self._most_clusters = most_clusters
        self._n_views = len(views)
        try:
            self.views = usable_views([view[self.rows] for view in views], mask[self.rows])
        except InputError:
            self.views = []
        weights = view_weights(self.views, len(self.rows), 0) if self.views else np.zeros(0)
        self._sound = [x for x, weight in zip(self.views, weights, strict=True) if weight >= SOUND]
        self._weights = weights[weights >= SOUND]

    def joined_features(self) -> np.ndarray:
        """The scaled views side by side, with zeros where one is missing."""
        joined = [np.zeros((len(self.rows), 1))]
        for view in self.views:
            joined.append(np.zeros((len(self.rows), view.features.shape[1])))
            joined[-1][view.rows] = view.features
        return np.hstack(joined)

    def _clusterings(
        self, views: list[View], weights: np.ndarray, counts: list[int]
    ) -> list[np.ndarray]:
        """The counts share one graph. A sample with none of the views joins any cluster."""
        model = Concur(self._most_clusters)
        links = link(
            views,
            weights,
            len(self.rows),
            n_neighbors=model.neighbour_count(len(self.rows)),
            n_landmarks=model.n_landmarks // 4,
            rank=model.rank,
            correct_metric=model.correct_metric,
            rng=self._rng,
            say=self._say,
        )
        return [cut(links, count, _CUTS, self._rng, self._say)[0] for count in counts]

    def _silhouettes(self, views: list[View], clusterings: list[np.ndarray]) -> np.ndarray:
        scores = []
        for view in views:
            distances = pairwise_distances(_judged(view))
            scores.append([_silhouette(distances, each[view.rows]) for each in clusterings])
        return np.asarray(np.average(scores, axis=0, weights=self._weights))

    def silhouettes(self, clusterings: list[np.ndarray]) -> np.ndarray:
        """Of clusterings of all samples, in the views: an embedding flatters its own."""
        if not self._sound:
            return np.full(len(clusterings), np.nan)
        return self._silhouettes(self._sound, [clusters[self.rows] for clusters in clusterings])

    def against_shuffles(self, counts: list[int]) -> pd.DataFrame:
        """By count. A shuffle keeps each feature's values and the missing views, and no more."""
        tested = [count for count in counts if 2 * count <= len(self.rows)]
        columns = ["Concur", "Shuffled", "Structure"]
        if not tested or not self._sound:
            return pd.DataFrame(columns=columns, index=counts, dtype=float)

        def silhouettes(views: list[View]) -> np.ndarray:
            return self._silhouettes(views, self._clusterings(views, self._weights, tested))

        generator = np.random.default_rng(self._rng.randint(2**31 - 1))

        real = silhouettes(self._sound)
        null = [
            silhouettes([_shuffled(x, generator) for x in self._sound]) for _ in range(SHUFFLES)
        ]
        # The upper bound of one more shuffle, at a level that the counts share.
        quantile = scipy.stats.t.isf(LEVEL / len(tested), SHUFFLES - 1) * np.sqrt(1 + 1 / SHUFFLES)
        mean = np.mean(null, axis=0)
        values = real, mean, real > mean + quantile * np.std(null, axis=0, ddof=1) + 1e-9
        return pd.DataFrame(dict(zip(columns, values, strict=True)), tested).reindex(counts)

    def agreement_of_views(self, clusters: np.ndarray) -> np.ndarray:
        """The adjusted mutual information of each view's own clusters with these."""
        found = np.full(self._n_views, np.nan)
        count = len(set(clusters))
        for view in self.views:
            if count >= 2 and len(view.rows) >= 2 * count:
                (own,) = self._clusterings([view], np.ones(1), [count])
                ours = clusters[self.rows][view.rows]
                found[view.index] = adjusted_mutual_info_score(own[view.rows], ours)
        return found


def _judged(view: View) -> np.ndarray:
    """In a wide view only a row's direction counts.

    Its length says how noisy the sample is, and the noisier samples would pass for a cluster.
    """
    is_wide = view.features.shape[1] >= _FEWEST_OF_WIDE_VIEW
    return unit(view.features) if is_wide else view.features


def _shuffled(view: View, generator: np.random.Generator) -> View:
    return replace(view, features=generator.permuted(_judged(view), axis=0))


def _silhouette(distances: np.ndarray, clusters: np.ndarray) -> float:
    is_defined = 1 < len(set(clusters)) < len(clusters)
    return float(silhouette_score(distances, clusters, metric="precomputed")) if is_defined else 0
