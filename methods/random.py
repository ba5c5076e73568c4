"""The random baseline, which shows the scores of chance."""

import numpy as np

from imvc.methods import Callback, Method, Snapshot


class RandomLabels(Method):
    """The chance baseline: clusters of equal size, drawn at random.

    The parameters are those of `Method`.
    """

    scaling = "none"

    title = "Random"

    def cluster(
        self, views: list[np.ndarray], mask: np.ndarray, callback: Callback | None
    ) -> Snapshot:
        """Deal the samples into the clusters in a random order."""
        order = np.random.RandomState(self.random_state).permutation(len(mask))
        return Snapshot(order % self.n_clusters)
