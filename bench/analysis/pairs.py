"""The rows of one rate and dataset, two at a time, on the masks that both have met.

docs/statistics.md gives the method, and benchmarks/marks.py its error rate and power.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from imvc.bench.analysis.statistics import FEWEST_SEEDS, LEVEL, holm
from imvc.bench.plan.selection import METRICS

# Borrowing more than this passes the level, where spreads are as unequal as the reference runs'.
_MOST_BORROWED, _SHARE_BORROWED = 6, 0.5
# Of the level, kept for the plain test, which sees a small and steady gap among noisy rows.
_PLAIN_SHARE = 0.1
EXACT = 9  # decimals


class Rivals(NamedTuple):
    block: str
    column: str
    metric: str
    rows: list[str]
    scores: np.ndarray
    """Masks × rows, with NaN where a row has no success."""


def rivals_of(runs: pd.DataFrame, metrics: Sequence[str] = METRICS) -> Iterator[Rivals]:
    successes = runs[runs["status"] == "ok"]
    for (block, column), own in successes.groupby(["block", "column"], observed=True):
        by_mask = own.pivot(index=["seed", "mask_hash"], columns="row", values=list(metrics))
        for metric in metrics:
            scores = by_mask[metric].sort_index(axis=1)
            yield Rivals(block, column, metric, list(scores.columns), scores.to_numpy(float))


def leads(scores: np.ndarray, decimals: int = EXACT) -> np.ndarray:
    """Row less row, by rounded means over their shared masks; with none shared, over all."""
    met = (~np.isnan(scores)).astype(float)
    shared, means = met.T @ met, np.nanmean(scores, axis=0)[:, None]
    means = np.where(shared, np.nan_to_num(scores).T @ met / shared.clip(1), means).round(decimals)
    return means - means.T


def standings(scores: np.ndarray, decimals: int = EXACT) -> np.ndarray:
    """The rows that each is ahead of, less those that it is behind."""
    return np.sign(leads(scores, decimals)).sum(axis=1)


def _places(scores: np.ndarray, decimals: int = EXACT) -> np.ndarray:
    """From 1. The mean orders equal standings, as when unequal seeds make the leads a circle."""
    keys = np.column_stack([standings(scores, decimals), np.nanmean(scores, 0).round(decimals)])
    return np.unique(-keys, axis=0, return_inverse=True)[1].ravel() + 1


def _t_test(
    mean: np.ndarray,
    variance: np.ndarray,
    seeds: np.ndarray,
    freedom: np.ndarray,
    share: np.ndarray,
) -> np.ndarray:
    """The p and the interval's half-width of a test that may spend a share of the level."""
    freedom = np.where(seeds >= FEWEST_SEEDS, freedom, np.nan)
    error = np.sqrt(variance / seeds.clip(1))
    p = 2 * scipy.stats.t.sf(np.abs(mean.round(EXACT)) / error.clip(1e-15), freedom)
    return np.array(
        [(p / share).clip(max=1), error * scipy.stats.t.isf(share * LEVEL / 2, freedom)]
    )


def pair_tests(scores: np.ndarray, against: int | None = None) -> dict[str, np.ndarray]:
    """Row less row: paired t-tests that borrow some of their error from the other pairs.

    Holm's correction covers all pairs, since any may prove to hold the best; or else the pairs
    that hold the row `against`.
    """
    gaps = np.ma.masked_invalid(scores[:, :, None] - scores[:, None, :])
    seeds, mean = gaps.count(axis=0), gaps.mean(axis=0).filled(np.nan)
    squares, own = np.square(gaps - mean).sum(axis=0).filled(0), (seeds - 1).clip(0)
    pairs, each = np.triu(np.ones_like(seeds, bool), 1), own.diagonal()
    pooled = squares[pairs].sum() / max(own[pairs].sum(), 1)
    borrowed = (_SHARE_BORROWED * (each.sum() - each - each[:, None])).clip(0, _MOST_BORROWED)
    plain = squares / own.clip(1)
    moderated = np.maximum((squares + borrowed * pooled) / (own + borrowed).clip(1), plain)
    share = np.where(borrowed > 0, _PLAIN_SHARE, 1)
    tests = [
        _t_test(mean, plain, seeds, own, share),
        _t_test(mean, moderated, seeds, own + borrowed, np.where(borrowed > 0, 1 - share, 1)),
    ]
    p, margin = np.minimum(*tests)
    if against is not None:
        pairs &= np.logical_or.outer(*[np.arange(len(each)) == against] * 2)
    adjusted = np.full_like(p, np.nan)
    adjusted[pairs] = holm(pd.Series(p[pairs]))
    found = {"seeds": seeds, "mean": mean, "low": mean - margin, "high": mean + margin}
    return found | {"p": p, "p_holm": np.fmin(adjusted, adjusted.T)}


def against_best(runs: pd.DataFrame, metrics: Sequence[str], named: str | None) -> pd.DataFrame:
    """Each row's distance below the best, or the `named` row, of its rate, dataset and metric."""
    tests = []
    for block, column, metric, rows, scores in rivals_of(runs, metrics):
        if named and named not in rows:  # it shares no mask with any
            rows, scores = [*rows, named], np.column_stack([scores, scores[:, 0] * np.nan])
        best = rows.index(named) if named else int(_places(scores).argmin())
        found = pair_tests(scores, best if named else None)
        place = {"block": block, "column": column, "metric": metric, "best": rows[best]}
        tests += [
            place | {"row": row} | {name: x[best, index] for name, x in found.items()}
            for index, row in enumerate(rows)
            if index != best
        ]
    return pd.DataFrame(tests)


def ranks(runs: pd.DataFrame, decimals: int) -> dict[tuple[str, ...], int]:
    """By block, row, column and metric. Rows that look tied rank alike."""
    return {
        (block, row, column, metric): int(rank)
        for block, column, metric, rows, scores in rivals_of(runs)
        if len(rows) > 1
        for row, rank in zip(rows, _places(scores, decimals), strict=True)
    }
