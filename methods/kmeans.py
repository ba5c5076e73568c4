"""The k-means baseline, which shows the scores of the raw features."""

import numpy as np

from imvc.methods import (
    Callback,
    Method,
    Snapshot,
    fit_kmeans,
)


class ConcatKMeans(Method):
    """The k-means baseline, on the scaled, mean-filled, concatenated views.

    The parameters are those of `Method`.
    """

    title = "k-means"

    def cluster(
        self, views: list[np.ndarray], mask: np.ndarray, callback: Callback | None
    ) -> Snapshot:
        """Fill each view's missing rows with its mean, and run k-means on the joined views."""
        for view, observed in zip(views, mask.T, strict=True):
            if observed.any():
                view[~observed] = view[observed].mean(axis=0)
        features = np.hstack(views)
        return Snapshot(fit_kmeans(features, self.n_clusters, self.random_state).labels_, features)
