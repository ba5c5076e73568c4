"""What sets the clusters apart: features, views, and the columns that describe the samples."""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from imvc.bench.analysis.statistics import holm
from imvc.datasets.dataset import Dataset
from imvc.datasets.info import view_names
from imvc.datasets.labels import as_classes

_MARKERS, _MOST_CATEGORIES, _FEWEST_FOR_TOTAL = 5, 12, 100
_DECIDES, _ALSO_COUNTS = 0.8, 0.4  # shares of a column's variance that lie between the clusters


class Features:
    """Each feature's means by cluster, and the share of its variance that those explain."""

    def __init__(self, dataset: Dataset, mask: np.ndarray, clusters: np.ndarray) -> None:
        self.table, lifts = pd.DataFrame(), []
        for name, view, rows in zip(view_names(dataset), dataset.views, mask.T, strict=True):
            members = (clusters[rows] == np.arange(clusters.max() + 1)[:, None]).astype(float)
            own = view[rows] - view[rows].mean(axis=0)
            sizes, spread = members.sum(axis=1)[:, None], own.std(axis=0, dtype=float)
            means = members @ own / sizes.clip(1) / np.where(spread > 0, spread, np.inf)
            names = dataset.features.get(name) or [f"column {i + 1}" for i in range(own.shape[1])]
            explained = (sizes * means**2).sum(axis=0) / max(len(own), 1)
            part = pd.DataFrame({"View": name, "Feature": names, "explained": explained})
            self.table = pd.concat([self.table, part], ignore_index=True)
            lift = means * len(own) / (len(own) - sizes).clip(1)  # against the other samples
            lifts.append(np.where(sizes > 2, lift, 0))
        self._lifts = np.hstack(lifts)

    def markers(self) -> pd.DataFrame:
        chosen = np.argsort(-np.abs(self._lifts), axis=1, kind="stable")[:, :_MARKERS]
        return pd.DataFrame(
            [
                (cluster, *self.table.loc[place, ["Feature", "View"]], self._lifts[cluster, place])
                for cluster, places in enumerate(chosen)
                for place in places
                if self._lifts[cluster, place]
            ],
            columns=["Cluster", "Feature", "View", "Difference"],
        )

    def explained(self) -> pd.Series:
        return self.table.groupby("View", sort=False)["explained"].mean()

    def deciding(self) -> list[str]:
        """The warning, if one feature follows the clusters and no other comes near."""
        first, *others = self.table.nlargest(2, "explained").to_dict("records")
        if first["explained"] < _DECIDES or not others or others[0]["explained"] > _ALSO_COUNTS:
            return []
        return [
            f"one column decides the clusters: '{first['Feature']}' of {first['View']} "
            f"({first['explained']:.0%} of its variance lies between them, and at most "
            f"{others[0]['explained']:.0%} of any other's). If it should not, name it in a "
            "card's `leave_out`."
        ]


def deciding_view(agreement: pd.Series) -> list[str]:
    if agreement.count() < 2:
        return []
    first, *others = agreement.dropna().sort_values(ascending=False).items()
    if first[1] < 0.4 or others[0][1] > first[1] / 4:
        return []
    return [
        f"one view decides the clusters: {first[0]} alone agrees with them by {first[1]:.2f}, and "
        f"no other by more than {max(others[0][1], 0):.2f}. Try the others with --views."
    ]


def _association(column: np.ndarray, clusters: np.ndarray) -> dict[str, Any] | None:
    """None for a column that is constant, or names each sample."""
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
        test = scipy.stats.kruskal(*(own for _, own in groups))
        strength = np.sqrt(test.statistic / (known.sum() - 1))
        typical = groups.median().map("{:.3g}".format)
    else:
        counts = pd.crosstab(clusters[known], classes[known])
        test = scipy.stats.chi2_contingency(counts, correction=False)
        strength = scipy.stats.contingency.association(counts.to_numpy())
        names = [name.removesuffix(".0") for name in names]
        typical = counts.apply(lambda x: f"{names[x.idxmax()]} ({x.max() / x.sum():.0%})", axis=1)
    by_cluster = {f"Cluster {k}": typical.get(k) for k in range(clusters.max() + 1)}
    return {"Strength": strength, "p (Holm)": test.pvalue} | by_cluster


def descriptions(dataset: Dataset, mask: np.ndarray, clusters: np.ndarray) -> pd.DataFrame:
    """The strongest first. A wide view's mean per sample shows a batch or a library's size."""
    means = {
        f"mean of {name}": np.where(rows, view.mean(axis=1, dtype=float), np.nan)
        for name, view, rows in zip(view_names(dataset), dataset.views, mask.T, strict=True)
        if view.shape[1] >= _FEWEST_FOR_TOTAL
    }
    found = pd.DataFrame(
        {"Column": name} | own
        for name, column in {**dataset.describing, **means}.items()
        if (own := _association(column, clusters))
    )
    if found.empty:
        return found
    found["p (Holm)"] = holm(found["p (Holm)"])
    return found.sort_values("Strength", ascending=False, kind="stable")


def deciding_descriptions(found: pd.DataFrame) -> list[str]:
    strong = (
        found[(found["Strength"] ** 2 >= _DECIDES) & (found["p (Holm)"] < 0.01)]
        if len(found)
        else found
    )
    return [
        f"The clusters closely follow '{x.Column}' (strength {x.Strength:.2f}). That is a finding "
        "if it is what you study, and a confounder if it says how the data was made."
        for x in strong.itertuples()
    ]
