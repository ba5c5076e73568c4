"""Paired tests over shared masks, intervals over seeds, and ranks across datasets.

The tests are t-tests: with five seeds, Wilcoxon's smallest two-sided p-value is 0.0625.
"""

from typing import Any

import numpy as np
import pandas as pd
import scipy

from imvc.bench.analysis.summary import summarise
from imvc.bench.store.schema import METRICS

FEWEST_SEEDS = 3
LEVEL = 0.05


def t_statistics(values: np.ndarray) -> dict[str, Any]:
    """The mean of one value per seed; with enough seeds, its 95% interval and p against zero."""
    n = len(values)
    mean = float(values.mean()) if n else np.nan
    result = {"seeds": n, "mean": mean, "low": np.nan, "high": np.nan, "p": np.nan}
    if n < FEWEST_SEEDS:
        return result
    error = values.std(ddof=1) / np.sqrt(n)
    if error < 1e-12:  # the same on every seed
        return result | {"low": mean, "high": mean, "p": float(abs(mean) < 1e-12)}
    # scipy.special holds the t distribution, and imports in a fraction of scipy.stats's time.
    margin = scipy.special.stdtrit(n - 1, 1 - LEVEL / 2) * error
    p = 2 * scipy.special.stdtr(n - 1, -abs(mean) / error)
    return result | {"low": mean - margin, "high": mean + margin, "p": p}


def holm(p_values: pd.Series) -> pd.Series:
    """Holm's step-down adjustment. A missing value is no test, and stays missing."""
    rising = p_values.dropna().sort_values()
    adjusted = (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1)
    return adjusted.reindex(p_values.index)


def against_best(runs: pd.DataFrame) -> pd.DataFrame:
    """Each row's distance below the best mean of its rate, dataset and metric, paired by mask.

    The comparisons with one best form a family for Holm's correction.
    """
    tests = []
    successes = runs[runs["status"] == "ok"]
    for (block, column), rivals in successes.groupby(["block", "column"], observed=True):
        by_mask = rivals.pivot(index=["seed", "mask_hash"], columns="row", values=list(METRICS))
        for metric in METRICS:
            scores = by_mask[metric].sort_index(axis=1)
            best = scores.mean().idxmax()
            place = {"block": block, "column": column, "metric": metric}
            gaps = scores[best].to_numpy()[:, None] - scores.to_numpy()
            tests += [
                place | {"row": row, "best": best} | t_statistics(gap[~np.isnan(gap)])
                for row, gap in zip(scores.columns, gaps.T, strict=True)
                if row != best
            ]
    table = pd.DataFrame(tests)
    if tests:
        table["p_holm"] = table.groupby(["block", "column", "metric"])["p"].transform(holm)
    return table


def mean_ranks(runs: pd.DataFrame) -> pd.DataFrame:
    """Per rate, each row's mean rank across datasets, among the rows that have them all."""
    summary = summarise(runs).dropna(subset=list(METRICS))[list(METRICS)].reset_index()
    blocks = summary.groupby("block", observed=True)
    n_datasets = blocks["column"].transform("nunique")
    has_all = summary.groupby(["block", "row"], observed=True)["column"].transform("size")
    whole = summary[(has_all == n_datasets) & (n_datasets > 1)]
    whole = whole[whole.groupby("block", observed=True)["row"].transform("nunique") > 1]
    ranks = whole.groupby(["block", "column"], observed=True)[list(METRICS)].rank(ascending=False)
    rows = ranks.groupby([whole["block"], whole["row"]], observed=True)
    return rows.mean().assign(datasets=rows.size()).reset_index()


def term_effects(runs: pd.DataFrame) -> pd.DataFrame:
    """What adding each loss term gains, averaged over the subsets of the others.

    Subsets are no independent samples, so each seed gives one average and the interval is over
    seeds. A seed counts only if all the runs of its average succeeded.
    """
    terms = list(runs["terms"].iloc[0])
    subsets = runs["terms"].map(lambda kept: sum(kept[t] << i for i, t in enumerate(terms)))
    every = np.arange(1, 2 ** len(terms))
    effects = []
    for (block, column), own in runs.assign(subset=subsets).groupby(
        ["block", "column"], observed=True
    ):
        for index, term in enumerate(terms if len(terms) > 1 else []):
            without = every[every & (1 << index) == 0]
            for metric in METRICS:
                scores = own.pivot(index="seed", columns="subset", values=metric)
                scores = scores.reindex(columns=every)
                gains = (scores[without + (1 << index)].to_numpy() - scores[without]).to_numpy()
                means = gains.mean(axis=1)
                place = {"block": block, "column": column, "term": term, "metric": metric}
                effects.append(place | t_statistics(means[~np.isnan(means)]))
    return pd.DataFrame(effects)
