"""The floor of chance."""

import numpy as np

from imvc.methods import Callback, Method, Snapshot


class RandomLabels(Method):
    """Clusters of equal size, drawn at random."""

    scaling = "none"

    title = "Random"

    def cluster(
        self, views: list[np.ndarray], mask: np.ndarray, callback: Callback | None
    ) -> Snapshot:
        order = np.random.RandomState(self.random_state).permutation(len(mask))
        return Snapshot(order % self.n_clusters)
