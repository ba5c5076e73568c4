"""What the steps need to know of a partition: its indicators, sizes, means and scatter."""

from typing import Any

import numpy as np
import scipy


def indicators(labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the N×K matrix with a 1 at each row's cluster."""
    members = np.zeros((len(labels), n_clusters), np.float32)
    members[np.arange(len(labels)), labels] = 1
    return members


def members_by_cluster(labels: np.ndarray, n_clusters: int) -> Any:
    """Return the indicators as a sparse K×N matrix, which sums rows by cluster."""
    n = len(labels)
    entries = np.ones(n, np.float32), labels, np.arange(n + 1, dtype=labels.dtype)
    return scipy.sparse.csc_array(entries, (n_clusters, n))


def renumbered(labels: np.ndarray) -> np.ndarray:
    """Renumber the clusters by their first rows, so that equal partitions have equal labels."""
    first_rows = np.full(labels.max() + 1, len(labels))
    np.minimum.at(first_rows, labels, np.arange(len(labels)))
    return np.asarray(first_rows.argsort().argsort()[labels], np.int32)


def with_every_cluster(new: np.ndarray, old: np.ndarray, n_clusters: int) -> np.ndarray:
    """Give each cluster that `new` has emptied its old members back, in place."""
    while (is_lost := np.bincount(new, minlength=n_clusters)[old] == 0).any():
        new[is_lost] = old[is_lost]
    return new


class Components:
    """A view's principal components, with their total scatter, which every partition shares."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        # The scatter within tight clusters is a small difference, which float32 would lose.
        self._exact = values.astype(float)
        self.total_scatter = self._exact.T @ self._exact

    def summarise(
        self, labels: np.ndarray, n_clusters: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the clusters' sizes and means, and the scatter within them."""
        sizes = np.bincount(labels, minlength=n_clusters)
        sums = members_by_cluster(labels, n_clusters) @ self._exact
        means = sums / np.maximum(sizes, 1)[:, None]
        return sizes, means, self.total_scatter - sums.T @ means
