"""Are there groups at all? The data's clusters, against those of copies that have none.

A shuffled copy keeps each feature's values, and no correlation. A rotated copy keeps every
correlation, and no clump. The data has groups only if it clusters better than both. Each count
takes 21 clusterings, so all are made by k-means on principal components, whatever the method.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
import scipy
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_mutual_info_score, pairwise_distances, silhouette_score
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from imvc.bench.commands.cluster.traits import row_totals
from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError
from imvc.datasets.masks import hide
from imvc.datasets.preparation import component_count, lsi
from imvc.datasets.sparse import as_csr
from imvc.datasets.streams import Stream, random_stream
from imvc.methods import Concur

COPIES = 10
LEVEL = 0.01
MOST_SAMPLES = 1000
OVER_SHUFFLED = "Over shuffled"
OVER_ROTATED = "Over rotated"
_FEWEST_OF_WIDE_VIEW = 20
_FEWEST_TO_ROTATE = 10
_LEAST_SHARE_ROTATED = 0.8
_SIGNAL_COMPONENTS = 10
_KMEANS_STARTS = 4
_STRAY_SHARE = 0.02
_LEAST_WEIGHT = 0.5
_OUTLYING = 3  # median distances from the centre


class Answer(StrEnum):
    """What the test finds at one number of clusters, from the most to the least."""

    GROUPS = "groups"
    CLOUD = "one cloud"
    NOTHING = "nothing"


@dataclass(frozen=True, eq=False)
class _View:
    """One view, on the rows of the sample that have it."""

    index: int
    rows: np.ndarray
    features: np.ndarray
    """Scaled and centred."""
    depths: np.ndarray | None = None
    """If it holds counts: columns that say how deeply each row was measured."""
    counts: Any = None
    """The sparse counts, if the features are their LSI."""


class Sample:
    """About a thousand of the samples, on which clusters are judged in one way for any method.

    Parameters
    ----------
    dataset
        The data as it was read.
    prepared
        Its views, prepared for `most_clusters`.
    mask
        N×V: the views that each sample has.
    most_clusters
        The highest number of clusters that will be judged.
    weights
        Concur's weights of the views, if a fit has given them already.
    """

    def __init__(
        self,
        dataset: Dataset,
        prepared: Sequence[np.ndarray],
        mask: np.ndarray,
        most_clusters: int,
        weights: np.ndarray | None = None,
    ) -> None:
        """Draw the samples, and scale each view in which they differ."""
        stream = random_stream(0, Stream.DATA)
        size = max(MOST_SAMPLES, 5 * most_clusters)
        self.rows = np.sort(stream.permutation(len(mask))[:size])
        self._rng = np.random.default_rng(stream.randint(2**31 - 1))
        self._components = component_count(most_clusters)
        self._n_views = len(prepared)
        self._views: list[_View] = []
        for index, recipe in enumerate(dataset.view_recipes):
            rows = np.flatnonzero(mask[self.rows, index])
            if len(rows) < 2:
                continue
            values = prepared[index][self.rows[rows]]
            depths = None
            counts = None
            if recipe.kind != "none":
                read = dataset.matrices[index][self.rows[rows]]
                totals = np.log1p(row_totals(read).clip(0))
                depths = np.vander(totals - totals.mean(), 3)
                if recipe.kind == "lsi":  # again, since its shuffles have only these rows
                    counts = as_csr(read)
                    counts.data = np.nan_to_num(counts.data).clip(0)
                    values = lsi(counts, self._components)
                else:  # one large feature can make up the total, and shift all other logs alike
                    values = values - np.median(values - values.mean(axis=0), axis=1, keepdims=True)
            if (features := _scaled(values, depths)).any():
                self._views.append(_View(index, rows, features, depths, counts))
        if weights is None:
            weights = _view_weights([view[self.rows] for view in prepared], mask[self.rows])
        self._weights = weights
        # A narrow view of noise would capture the leading components.
        self._sound = [view for view in self._views if weights[view.index] >= _LEAST_WEIGHT]

    def joined_features(self) -> np.ndarray:
        """Return the scaled views side by side, with zeros where one is missing."""
        return _joined(self._views, len(self.rows))

    def against_copies(self, counts: Sequence[int]) -> pd.DataFrame:
        """Test for groups at each number of clusters.

        Parameters
        ----------
        counts
            The numbers of clusters.

        Returns
        -------
        DataFrame
            By count: the data's lead over each kind of copy, in the copies' standard deviations,
            the lead that is `Needed`, and the `Answer` under `Structure`. A count for which the
            samples are too few has NaN.
        """
        views = _rotatable(self._sound, len(self.rows))
        n_rows = len(_rows_of(views))
        tested = [count for count in counts if 2 * count <= n_rows]
        if not tested:
            columns = [OVER_SHUFFLED, OVER_ROTATED, "Needed", "Structure"]
            return pd.DataFrame(columns=columns, index=counts, dtype=float)
        real = self._scores(views, tested)
        shuffled = []
        for _ in range(COPIES):
            shuffled.append(self._scores([self._shuffled(view) for view in views], tested))
        rotated = [self._scores(copy, tested) for copy in self._rotated_copies(views)]
        table = pd.DataFrame(index=tested)
        table[OVER_SHUFFLED] = _lead(real, shuffled)[:, 0]
        table[OVER_ROTATED] = _lead(real, rotated)[:, 1]
        # The upper bound of one more copy, at a level that the counts share.
        needed = scipy.stats.t.isf(LEVEL / len(tested), COPIES - 1) * np.sqrt(1 + 1 / COPIES)
        table["Needed"] = needed
        table["Structure"] = Answer.GROUPS
        table.loc[table[OVER_ROTATED] <= needed, "Structure"] = Answer.CLOUD
        table.loc[table[OVER_SHUFFLED] <= needed, "Structure"] = Answer.NOTHING
        return table.reindex(counts)

    def _scores(self, views: list[_View], counts: list[int]) -> np.ndarray:
        """Return two logs for each count: the variance between the clusters, and their tightness.

        Correlation raises the first, which the shuffles test. Only clumps raise the second, the
        total variance over that within the clusters, which the rotations test.
        """
        components = _components(views, max(counts), self._rng)
        scores = []
        for count in counts:
            leading = _leading(components, count)
            points = _without_outliers(leading)
            kmeans = self._kmeans(points, count)
            members = np.eye(count)[kmeans.labels_]
            # Here only stray samples are drawn in, so that a small and distant group still counts.
            sums = members.T @ _without_outliers(leading, _STRAY_SHARE)
            between = np.square(sums).sum(axis=1) / members.sum(axis=0).clip(1)
            total = np.square(points).sum() + 1e-12
            scores.append([between.sum() + 1e-12, total / max(kmeans.inertia_, 1e-6 * total)])
        return np.asarray(np.log(scores))

    def _kmeans(self, points: np.ndarray, count: int) -> KMeans:
        """Return k-means fitted to the points, of which fewer than `count` may differ."""
        seed = self._rng.integers(2**31 - 1)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return KMeans(count, n_init=_KMEANS_STARTS, random_state=seed).fit(points)

    def _shuffled(self, view: _View) -> _View:
        """Return a copy of the view in which each feature's values go to other samples."""
        if view.counts is None:
            # Evened again, since that step itself adds a little to the leading components.
            return replace(view, features=_evened(self._rng.permuted(view.features, axis=0)))
        # LSI makes clumps of the samples that share one rare feature, so it follows the shuffle.
        entries = view.counts.tocoo()
        places = self._rng.permutation(entries.row), entries.col
        counts = scipy.sparse.csr_array((entries.data, places), entries.shape)
        return replace(view, features=_scaled(lsi(counts, self._components), view.depths))

    def _rotated_copies(self, views: list[_View]) -> Iterator[list[_View]]:
        """Yield copies in which the samples with the same views are mixed by a random rotation."""
        joined = _joined(views, len(self.rows))
        edges = np.cumsum([view.features.shape[1] for view in views])
        patterns = _patterns(views, len(self.rows))
        blocks = []
        for pattern in np.unique(patterns):
            rows = np.flatnonzero(patterns == pattern)
            mean = joined[rows].mean(axis=0)
            # Rotating QR only draws a new Q, which has no more columns than there are features.
            blocks.append((rows, mean, np.linalg.qr(joined[rows] - mean, mode="r")))
        for _ in range(COPIES):
            for rows, mean, factor in blocks:
                normal = self._rng.standard_normal((len(rows), len(factor)), np.float32)
                frame, triangle = np.linalg.qr(normal)
                mixed = (frame * np.sign(triangle.diagonal())) @ factor
                joined[rows] = mixed - mixed.mean(axis=0) + mean
            parts = zip(views, np.split(joined, edges[:-1], axis=1), strict=True)
            yield [replace(view, features=part[view.rows]) for view, part in parts]

    def silhouettes(self, clusterings: list[np.ndarray]) -> np.ndarray:
        """Return each clustering's silhouette in the views, since an embedding flatters its own.

        Parameters
        ----------
        clusterings
            Each holds the clusters of all samples.
        """
        if not self._sound:
            return np.full(len(clusterings), np.nan)
        scores = []
        for view in self._sound:
            is_wide = view.features.shape[1] >= _FEWEST_OF_WIDE_VIEW
            distances = pairwise_distances(normalize(view.features) if is_wide else view.features)
            rows = self.rows[view.rows]
            scores.append([_silhouette(distances, clusters[rows]) for clusters in clusterings])
        shares = [self._weights[view.index] for view in self._sound]
        return np.asarray(np.average(scores, axis=0, weights=shares))

    def agreement_of_views(self, clusters: np.ndarray) -> np.ndarray:
        """Return the adjusted mutual information of each view's own clusters with the given ones.

        Parameters
        ----------
        clusters
            Those of all samples.
        """
        found = np.full(self._n_views, np.nan)
        count = len(set(clusters))
        for view in self._views:
            if count >= 2 and len(view.rows) >= 2 * count:
                components = _components([view], count, self._rng)
                points = _without_outliers(_leading(components, count))
                own = self._kmeans(points, count).labels_
                found[view.index] = adjusted_mutual_info_score(own, clusters[self.rows[view.rows]])
        return found


def _view_weights(views: list[np.ndarray], mask: np.ndarray) -> np.ndarray:
    """Return Concur's weights of the views, or zeros if it finds nothing to cluster."""
    try:
        return np.asarray(Concur(2).fit(hide(views, mask)).view_weights_)
    except InputError:
        return np.zeros(len(views))


def _scaled(values: np.ndarray, depths: np.ndarray | None) -> np.ndarray:
    """Return centred features without the skew, depth and uneven noise that pass for clusters."""
    values = values[:, np.ptp(values, axis=0) > 0].astype(float)
    if not values.size:
        return values
    values = _least_skewed(values)
    spreads = values.std(axis=0)
    # The floor keeps nearly constant features from being blown up.
    values = (values - values.mean(axis=0)) / np.maximum(spreads, np.median(spreads))
    if depths is not None and len(depths) >= _FEWEST_TO_ROTATE:
        values -= depths @ np.linalg.lstsq(depths, values, rcond=1e-6)[0]
    return _evened(values.astype(np.float32))


def _evened(values: np.ndarray) -> np.ndarray:
    """Return centred rows that are equally noisy if the view is wide, with outliers drawn in."""
    if values.shape[1] >= _FEWEST_OF_WIDE_VIEW:
        values = values / _noise_levels(values)[:, None]
    # A rotation would spread an outlier's variance over all samples, and loosen the copies.
    return _drawn_in(values, _OUTLYING * np.median(np.linalg.norm(values, axis=1)))


def _drawn_in(points: np.ndarray, radius: float) -> np.ndarray:
    """Return the centred points, after moving those beyond the radius onto it."""
    radii = np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12)
    points = points * np.minimum(1, max(radius, 1e-12) / radii)
    return np.asarray(points - points.mean(axis=0))


def _least_skewed(values: np.ndarray) -> np.ndarray:
    """Return the values, their roots or their logs: whichever leaves the features most even."""
    if values.min() < 0:
        return values
    small = np.percentile(values[values > 0], 1)
    forms = [values, np.sqrt(values), np.log(values + small)]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # nearly constant ones
        return min(forms, key=lambda form: abs(np.nanmedian(scipy.stats.skew(form))))


def _noise_levels(features: np.ndarray) -> np.ndarray:
    """Return each row's length outside the leading components.

    Dividing by the whole length would instead split one long cloud into its two ends.
    """
    size = max(1, min(_SIGNAL_COMPONENTS, min(features.shape) // 4))
    axes = randomized_svd(normalize(features), size, n_iter=3, random_state=0)[2]
    levels = np.linalg.norm(features - features @ axes.T @ axes, axis=1)
    # Where those components hold nearly all of a view, the rest is no measure of noise.
    floor = max(np.median(levels) / 4, 0.05 * np.linalg.norm(features, axis=1).mean(), 1e-12)
    return np.asarray(np.maximum(levels, floor))


def _joined(views: list[_View], n_rows: int) -> np.ndarray:
    """Return the views' features side by side, with zeros where one is missing."""
    blocks = [np.zeros((n_rows, 0 if views else 1), np.float32)]
    for view in views:
        blocks.append(np.zeros((n_rows, view.features.shape[1]), np.float32))
        blocks[-1][view.rows] = view.features
    return np.hstack(blocks)


def _rows_of(views: list[_View]) -> np.ndarray:
    """Return the rows that have any of the views."""
    return np.unique(np.concatenate([np.zeros(0, int), *(view.rows for view in views)]))


def _patterns(views: list[_View], n_rows: int) -> np.ndarray:
    """Return a number for each row, which the rows that have the same views share."""
    present = np.column_stack([np.isin(np.arange(n_rows), view.rows) for view in views])
    return np.asarray(np.unique(present, axis=0, return_inverse=True)[1].ravel())


def _rotatable(views: list[_View], n_rows: int) -> list[_View]:
    """Return as many of the fullest views as leave most samples a pattern that others share.

    A sample that alone has its views is mixed with no other, so a copy would keep its group.
    """
    kept = sorted(views, key=lambda view: -len(view.rows))
    while len(kept) > 2:
        patterns = _patterns(kept, n_rows)[_rows_of(kept)]
        if np.mean(np.bincount(patterns)[patterns] >= _FEWEST_TO_ROTATE) >= _LEAST_SHARE_ROTATED:
            break
        kept.pop()
    return kept


def _components(views: list[_View], size: int, rng: np.random.Generator) -> np.ndarray:
    """Return the leading principal components of the rows that have any of the views."""
    rows = _rows_of(views)
    products = np.zeros((len(rows), len(rows)), np.float32)
    n_present = np.zeros(len(rows), np.float32)
    for view in views:
        own = np.searchsorted(rows, view.rows)
        # With this weight, noise moves the products equally in a wide and in a narrow view.
        weight = len(own) * view.features.shape[1] ** 0.5 / (np.square(view.features).sum() + 1e-12)
        padded = np.zeros((len(rows), view.features.shape[1]), np.float32)
        padded[own] = view.features * np.sqrt(weight)
        products += padded @ padded.T
        n_present[own] += 1
    products /= np.outer(n_present, n_present)
    # A row's product with itself is mostly noise, and tells which views it has.
    np.fill_diagonal(products, 1e-6)
    start = rng.random(len(rows), np.float32)
    values, vectors = scipy.sparse.linalg.eigsh(products, size, which="LA", v0=start, tol=1e-3)
    return np.asarray(vectors * np.sqrt(values.clip(0)), float)[:, ::-1]


def _leading(components: np.ndarray, count: int) -> np.ndarray:
    """Return the centred components that so many clusters span."""
    points = components[:, : max(2, count - 1)]
    return np.asarray(points - points.mean(axis=0))


def _without_outliers(points: np.ndarray, share: float = 0.1) -> np.ndarray:
    """Return the points with the farthest share drawn in, lest a few pass for a tight cluster."""
    return _drawn_in(points, np.quantile(np.linalg.norm(points, axis=1), 1 - share))


def _lead(real: np.ndarray, copies: list[np.ndarray]) -> np.ndarray:
    """Return how many of the copies' standard deviations the data's scores lie above their mean."""
    spread = np.maximum(np.std(copies, axis=0, ddof=1), 1e-3)  # equal copies differ by rounding
    return np.asarray((real - np.mean(copies, axis=0)) / spread)


def _silhouette(distances: np.ndarray, clusters: np.ndarray) -> float:
    """Return the mean silhouette, or 0 where it is not defined."""
    is_defined = 1 < len(set(clusters)) < len(clusters)
    return float(silhouette_score(distances, clusters, metric="precomputed")) if is_defined else 0
