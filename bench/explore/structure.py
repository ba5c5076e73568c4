"""Is there anything to find? Quick clusterings of the data, of its shuffles, and of each view."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy
from sklearn.metrics import adjusted_mutual_info_score, pairwise_distances, silhouette_score

from imvc.datasets.scaling import Scaler
from imvc.datasets.streams import Stream, random_stream
from imvc.methods.core.base import fit_kmeans
from imvc.methods.graph import spectral_embedding, summed_graph

SHUFFLES, LEVEL, MOST_SAMPLES = 10, 0.01, 1000
_NEIGHBOURS = 10


class Sample:
    """The standardised views of some of the samples. Graph clusters them, whatever the method."""

    def __init__(self, views: Sequence[np.ndarray], mask: np.ndarray, most_clusters: int) -> None:
        self._rng = random_stream(0, Stream.DATA)
        self.rows = np.sort(
            self._rng.permutation(len(mask))[: max(MOST_SAMPLES, 5 * most_clusters)]
        )
        self.mask = mask[self.rows]
        hidden = [
            np.where(x[:, None], view[self.rows], np.nan)
            for view, x in zip(views, self.mask.T, strict=True)
        ]
        self.views = [np.nan_to_num(Scaler.fit(x, "standard").transform(x)) for x in hidden]
        self._neighbours = min(_NEIGHBOURS, max(2, len(self.rows) // most_clusters - 1))

    def _clusters(
        self, views: list[np.ndarray], mask: np.ndarray, counts: list[int]
    ) -> list[np.ndarray]:
        graph = summed_graph(views, mask, self._neighbours)
        with warnings.catch_warnings(action="ignore"):
            return [fit_kmeans(spectral_embedding(graph, k, 0), k, 0).labels_ for k in counts]

    def _silhouettes(self, views: list[np.ndarray], counts: list[int]) -> np.ndarray:
        found, scores = self._clusters(views, self.mask, counts), []
        for view, rows in zip(views, self.mask.T, strict=True):
            if rows.any():
                distances = pairwise_distances(view[rows])
                scores.append([_silhouette(distances, clusters[rows]) for clusters in found])
        return np.mean(scores, axis=0)

    def against_shuffles(self, counts: list[int]) -> pd.DataFrame:
        """By count. A shuffle keeps each feature's values and the gaps, and nothing else."""
        tested = [count for count in counts if 2 * count <= len(self.rows)]
        columns = ["Graph", "Shuffled", "Structure"]
        if not tested:
            return pd.DataFrame(columns=columns, index=counts, dtype=float)
        real, shuffled, null = (
            self._silhouettes(self.views, tested),
            [x.copy() for x in self.views],
            [],
        )
        generator = np.random.default_rng(self._rng.randint(2**31 - 1))
        for _ in range(SHUFFLES):
            for view, rows in zip(shuffled, self.mask.T, strict=True):
                view[rows] = generator.permuted(view[rows], axis=0)
            null.append(self._silhouettes(shuffled, tested))
        # The upper bound of one more shuffle, at a level that the counts share.
        quantile = scipy.stats.t.isf(LEVEL / len(tested), SHUFFLES - 1) * np.sqrt(1 + 1 / SHUFFLES)
        mean = np.mean(null, axis=0)
        values = real, mean, real > mean + quantile * np.std(null, axis=0, ddof=1) + 1e-9
        return pd.DataFrame(dict(zip(columns, values, strict=True)), tested).reindex(counts)

    def agreement_of_views(self, clusters: np.ndarray) -> list[float]:
        """The adjusted mutual information of each view's own clusters with these."""
        found, count = [], len(set(clusters))
        for view, rows in zip(self.views, self.mask.T, strict=True):
            if rows.sum() < 2 * count or count < 2:
                found.append(np.nan)
                continue
            (own,) = self._clusters([view[rows]], np.ones((rows.sum(), 1), bool), [count])
            found.append(adjusted_mutual_info_score(own, clusters[self.rows][rows]))
        return found


def _silhouette(distances: np.ndarray, clusters: np.ndarray) -> float:
    is_defined = 1 < len(set(clusters)) < len(clusters)
    return float(silhouette_score(distances, clusters, metric="precomputed")) if is_defined else 0
