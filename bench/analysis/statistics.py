"""Intervals over seeds, and Holm's correction.

The tests are t-tests: with five seeds, Wilcoxon's smallest two-sided p-value is 0.0625.
"""

import numpy as np
import pandas as pd
import scipy

from imvc.bench.plan.selection import METRICS

FEWEST_SEEDS = 3
LEVEL = 0.05


def t_statistics(values: pd.DataFrame) -> pd.DataFrame:
    """Each column's mean over its seeds; with enough of them, its 95% interval and p against 0."""
    seeds, mean = values.count(), values.mean()
    enough, varies = seeds >= FEWEST_SEEDS, values.sem() >= 1e-12
    same = mean.where(enough & ~varies)  # on every seed, which leaves a t-test nothing to divide by
    p = (same.abs() < 1e-12).astype(float).where(same.notna())
    found = pd.DataFrame({"seeds": seeds, "mean": mean, "low": same, "high": same, "p": p})
    if (tested := enough & varies).any():
        test = scipy.stats.ttest_1samp(values.loc[:, tested], 0, nan_policy="omit")
        results = [*test.confidence_interval(1 - LEVEL), test.pvalue]
        found.loc[tested, ["low", "high", "p"]] = np.column_stack(results)
    return found


def holm(p_values: pd.Series) -> pd.Series:
    """Holm's step-down adjustment. A missing value is no test, and stays missing."""
    rising = p_values.dropna().sort_values()
    adjusted = (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1)
    return adjusted.reindex(p_values.index)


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
                (effect,) = t_statistics(pd.DataFrame(gains.mean(axis=1))).to_dict("records")
                place = {"block": block, "column": column, "term": term, "metric": metric}
                effects.append(place | effect)
    return pd.DataFrame(effects)
