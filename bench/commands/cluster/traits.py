"""What sets the clusters apart: features, views, and the columns that describe the samples."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy

from imvc.bench.analysis.significance import holm
from imvc.datasets.dataset import Dataset
from imvc.datasets.info import view_names
from imvc.datasets.labels import as_classes
from imvc.datasets.sparse import Matrix, SparseView, as_csr, present_rows

_MOST_TIES_TO_NAME = 3
_MOST_CATEGORIES = 12
_LEAST_COMMON_SHIFT = 0.25  # of the variance between the clusters
# Shares of a column's variance that lie between the clusters.
DECIDES = 0.8
_ALSO_COUNTS = 0.4


def _standardised_means(view: Any, members: np.ndarray) -> np.ndarray:
    """Return each cluster's mean, in standard deviations from the mean of all rows.

    `members` is clusters × rows, and the result is clusters × features.
    """
    if not view.shape[0]:
        return np.zeros((len(members), view.shape[1]))
    mean = view.mean(axis=0, dtype=float)
    if scipy.sparse.issparse(view):
        spread = np.sqrt((view.power(2).mean(axis=0, dtype=float) - mean**2).clip(0))
    else:
        spread = view.std(axis=0, dtype=float)
    means = members @ view / members.sum(axis=1, keepdims=True).clip(1)
    return np.asarray((means - mean) / np.where(spread > 1e-7 * np.abs(mean), spread, np.inf))


def _named_features(
    dataset: Dataset, prepared: list[np.ndarray], mask: np.ndarray
) -> Iterator[Any]:
    """Yield the features of each view's observed rows.

    Components of LSI have no names, so the log counts stand in for them.
    """
    parts = zip(dataset.matrices, prepared, dataset.view_recipes, mask.T, strict=True)
    for matrix, view, recipe, rows in parts:
        if recipe.kind == "lsi":
            counts = as_csr(matrix)[rows]
            counts.data = np.log1p(np.nan_to_num(counts.data))
            yield counts
        else:
            yield view[rows]


class Features:
    """Each feature's means by cluster, and the share of its variance that those explain."""

    def __init__(
        self, dataset: Dataset, prepared: list[np.ndarray], mask: np.ndarray, clusters: np.ndarray
    ) -> None:
        """Measure the prepared views, of which `mask` shows some rows, against the clusters."""
        parts = []
        lifts = []
        self.shifted_means: dict[str, np.ndarray] = {}
        """The samples' means, of each view in which the clusters move all features one way."""
        views = _named_features(dataset, prepared, mask)
        for name, view, rows in zip(view_names(dataset), views, mask.T, strict=True):
            n_rows, width = view.shape
            members = (clusters[rows] == np.arange(clusters.max() + 1)[:, None]).astype(np.float32)
            sizes = members.sum(axis=1)[:, None]
            means = _standardised_means(view, members)
            names = dataset.features.get(name) or [f"column {i + 1}" for i in range(width)]
            explained = (sizes * means**2).sum(axis=0) / max(n_rows, 1)
            parts.append(pd.DataFrame({"View": name, "Feature": names, "explained": explained}))
            shift = (sizes * means.mean(axis=1, keepdims=True) ** 2).sum() / max(n_rows, 1)
            # By chance a common shift holds 1 / width of the differences between the clusters.
            if shift > max(_LEAST_COMMON_SHIFT, 5 / width) * explained.mean():
                self.shifted_means[f"mean of {name}"] = np.full(len(mask), np.nan)
                self.shifted_means[f"mean of {name}"][rows] = view.mean(axis=1, dtype=float)
            lift = means * n_rows / (n_rows - sizes).clip(1)  # against the other samples
            lifts.append(np.where(sizes > 2, lift, 0))
        self.table = pd.concat(parts, ignore_index=True)
        self._lifts = np.hstack(lifts)

    def markers(self, per_view: int) -> pd.DataFrame:
        """Return each cluster's `per_view` strongest markers in every view, the strongest first."""
        rows = []
        for cluster, lifts in enumerate(self._lifts):
            features = self.table.assign(Cluster=cluster, Difference=lifts)[lifts != 0]
            features = features.sort_values("Difference", key=abs, ascending=False, kind="stable")
            rows.append(features.groupby("View", sort=False).head(per_view))
        return pd.concat(rows, ignore_index=True)[["Cluster", "Feature", "View", "Difference"]]

    def explained(self) -> pd.Series:
        """Return each view's mean share of variance that the clusters explain."""
        return self.table.groupby("View", sort=False)["explained"].mean()

    def deciding(self) -> list[str]:
        """Return a warning if one feature follows the clusters, and no other comes near."""
        first, *others = self.table.nlargest(2, "explained").to_dict("records")
        if first["explained"] < DECIDES or not others or others[0]["explained"] > _ALSO_COUNTS:
            return []
        return [
            f"one column decides the clusters: '{first['Feature']}' of {first['View']} "
            f"({first['explained']:.0%} of its variance lies between them, and at most "
            f"{others[0]['explained']:.0%} of any other's). If it should not, name it in a "
            "card's `leave_out`."
        ]


def deciding_view(agreement: pd.Series) -> list[str]:
    """Return a warning if one view's `agreement` with the clusters is far above the others'."""
    if agreement.count() < 2:
        return []
    first, *others = agreement.dropna().sort_values(ascending=False).items()
    if first[1] < 0.4 or others[0][1] > first[1] / 4:
        return []
    return [
        f"one view decides the clusters: {first[0]} alone agrees with them by {first[1]:.2f}, and "
        f"no other by more than {max(others[0][1], 0):.2f}."
    ]


def _commonest(counts: pd.Series, names: list[str]) -> str:
    """Return the commonest value with its share, or all that tie for it. `counts` are by code."""
    leaders = [names[code] for code in counts.index[counts == counts.max()]]
    share = f"{counts.max() / counts.sum():.0%}"
    if len(leaders) == 1:
        return f"{leaders[0]} ({share})"
    tied = ", ".join(leaders) if len(leaders) <= _MOST_TIES_TO_NAME else f"{len(leaders)} values"
    return f"tie: {tied} ({share} each)"


def _association(column: np.ndarray, clusters: np.ndarray) -> dict[str, Any] | None:
    """Return how far a column follows the clusters; None if it is constant or names each sample."""
    classes, names = as_classes(column)
    known = classes >= 0
    numbers = pd.to_numeric(pd.Series(column[known]), errors="coerce")
    is_numbers = numbers.notna().all() and len(names) > _MOST_CATEGORIES
    if (
        len(names) < 2
        or len(set(clusters[known])) < 2
        or (not is_numbers and 2 * len(names) > known.sum())
    ):
        return None
    if is_numbers:
        groups = numbers.groupby(clusters[known])
        test = scipy.stats.kruskal(*(group for _, group in groups))
        strength = np.sqrt(test.statistic / (known.sum() - 1))
        typical = groups.median().map("{:.3g}".format)
    else:
        counts = pd.crosstab(clusters[known], classes[known])
        test = scipy.stats.chi2_contingency(counts, correction=False)
        strength = scipy.stats.contingency.association(counts.to_numpy())
        names = [name.removesuffix(".0") for name in names]
        typical = counts.apply(_commonest, axis=1, names=names)
    by_cluster = {f"Cluster {k}": typical.get(k) for k in range(clusters.max() + 1)}
    p = max(test.pvalue, np.finfo(float).tiny)  # it can underflow, but is never 0
    return {"Strength": strength, "p (Holm)": p} | by_cluster


def _row_means(view: Matrix) -> np.ndarray:
    """Return the mean of each row, ignoring NaN in a dense view."""
    if isinstance(view, SparseView):
        return np.asarray(view.values.mean(axis=1, dtype=float))
    return np.asarray(np.nansum(view, axis=1, dtype=float) / (~np.isnan(view)).sum(axis=1).clip(1))


def row_totals(view: Matrix) -> np.ndarray:
    """Return the total of each row of `view`, in which a missing value counts as the row's mean."""
    return np.asarray(_row_means(view) * view.shape[1])


def totals_of_counts(dataset: Dataset) -> dict[str, np.ndarray]:
    """Return the samples' totals in each view of counts of `dataset`, as named columns."""
    views = zip(view_names(dataset), dataset.matrices, dataset.view_recipes, strict=True)
    return {
        f"total of {name}": np.where(present_rows(view), row_totals(view), np.nan)
        for name, view, recipe in views
        if recipe.kind != "none"
    }


def descriptions(columns: Mapping[str, np.ndarray], clusters: np.ndarray) -> pd.DataFrame:
    """Return how far each column follows the clusters, the strongest first.

    Parameters
    ----------
    columns
        By name: text, or numbers with NaN.
    clusters
        Of the same samples.
    """
    found = pd.DataFrame(
        {"Column": name} | association
        for name, column in columns.items()
        if (association := _association(column, clusters))
    )
    if found.empty:
        return found
    found["p (Holm)"] = holm(found["p (Holm)"])
    return found.sort_values("Strength", ascending=False, kind="stable")
