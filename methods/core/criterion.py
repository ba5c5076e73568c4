"""Agreement: a label-free measure of a clustering's quality."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import entr
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from imvc.datasets.errors import InputError
from imvc.datasets.scaling import Scaler
from imvc.datasets.streams import Stream, random_stream
from imvc.methods.core.views import check_views

_MOST_STARTS = 2048


def _neighbour_links(view: np.ndarray, observed: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return a view's nearest-neighbour links by cosine, as 2×L start rows and end rows."""
    # Shuffled, since files are often sorted by class, and a tie goes to the earlier row.
    rows = random_stream(0, Stream.LINKS).permutation(np.flatnonzero(observed))
    k = min(10, max(3, len(rows) // (2 * n_clusters)), len(rows) - 1)
    points = view[rows]
    # Between unit rows, Euclidean distance ranks as the cosine does, and needs no N×N block.
    points = normalize(Scaler.fit(points, "standard").transform(points, out=points), copy=False)
    with threadpool_limits(1):  # the order of ties depends on the threads
        search = NearestNeighbors(n_neighbors=k + 1, algorithm="brute").fit(points)
        near = search.kneighbors(points[:_MOST_STARTS], return_distance=False)
    others = near != np.arange(len(near))[:, None]
    others[others.all(axis=1), -1] = False  # a row with many copies may not find itself
    return np.stack([np.repeat(rows[: len(near)], k), rows[near[others]]])


def _mutual_information(first: np.ndarray, second: np.ndarray) -> float:
    """Return the mutual information of two labellings, in nats.

    scikit-learn's function spends most of its time on checking the input.
    """

    def entropy(codes: np.ndarray) -> float:
        """Return the entropy of a labelling, in nats."""
        return float(entr(np.unique(codes, return_counts=True)[1] / len(codes)).sum())

    return max(0, entropy(first) + entropy(second) - entropy(first * (second.max() + 1) + second))


class Neighbours:
    """Each view's nearest-neighbour links, found once and used to score many clusterings."""

    def __init__(self, views: Sequence[np.ndarray], mask: np.ndarray, n_clusters: int) -> None:
        self._n_clusters = n_clusters
        self._links = [
            _neighbour_links(view, observed, n_clusters)
            for view, observed in zip(views, mask.T, strict=True)
            if observed.sum() > 1
        ]

    def agreement(self, clusters: np.ndarray) -> float:
        """Return the mutual information of linked samples' clusters over ln K, averaged over views.

        With more than K clusters the result is negative.
        """
        found, codes = np.unique(clusters, return_inverse=True)
        # More than K clusters can carry more information than any K, so they are penalised.
        if len(found) > self._n_clusters:
            return float(self._n_clusters / len(found) - 1)
        if self._n_clusters < 2 or not self._links:
            return 0.0
        nats = np.array([_mutual_information(*codes[links]) for links in self._links])
        # Rounded, so that the same clusters tie however they are numbered.
        return round(float(np.minimum(nats / np.log(self._n_clusters), 1).mean()), 12)


def agreement(views: Sequence[Any], labels: Any, n_clusters: int) -> float:
    """Return, from 0 to 1, how far samples share their neighbours' cluster in every view.

    With more than `n_clusters` clusters it is negative, so that such a clustering always loses. It
    favours graph methods: use it to choose within one method, and never to rank methods.

    Parameters
    ----------
    views
        One N×d array per view. A missing view is a row of NaN.
    labels
        The cluster of each sample.
    n_clusters
        The number of clusters that was asked for.
    """
    arrays, mask = check_views(views)
    if np.shape(labels) != (len(mask),):
        raise InputError(
            f"The labels have shape {np.shape(labels)}. Give one for each of {len(mask)} samples."
        )
    if not isinstance(n_clusters, int | np.integer) or n_clusters < 1:
        raise InputError(f"n_clusters cannot be {n_clusters!r}. Give a whole number from 1.")
    return Neighbours(arrays, mask, n_clusters).agreement(np.asarray(labels))
