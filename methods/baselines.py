"""The two floors: k-means on the raw features, and chance."""

import numpy as np

from imvc.methods.base import Callback, Method, Snapshot, fit_kmeans


class ConcatKMeans(Method):
    """k-means on the scaled, mean-filled, concatenated views."""

    title = "k-means"
    revision = 1

    def cluster(
        self, views: list[np.ndarray], mask: np.ndarray, callback: Callback | None
    ) -> Snapshot:
        for view, observed in zip(views, mask.T, strict=True):
            if observed.any():
                view[~observed] = view[observed].mean(axis=0)
        features = np.hstack(views)
        return Snapshot(fit_kmeans(features, self.n_clusters, self.random_state).labels_, features)


class RandomLabels(Method):
    """Clusters of equal size, drawn at random."""

    scaling = "none"

    title = "Random"
    revision = 1

    def cluster(
        self, views: list[np.ndarray], mask: np.ndarray, callback: Callback | None
    ) -> Snapshot:
        order = np.random.RandomState(self.random_state).permutation(len(mask))
        return Snapshot(order % self.n_clusters)
