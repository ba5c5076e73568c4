"""Compute intervals over seeds, and paired tests of cells on the masks that they share.

Tests over seeds are t-tests: with five seeds, Wilcoxon's smallest two-sided p-value is 0.0625.

docs/statistics.md gives the method, and benchmarks/marks.py its error rate and power.
"""

from collections.abc import Mapping, Sequence
from math import isnan, nan
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from imvc.bench.analysis.cells import Cell, Cells, Mask, TableRow

FEWEST_SEEDS = 3
LEVEL = 0.05

# The degrees of freedom that a pair may borrow from other rows. With more, the error rate exceeds
# the level when variances are as unequal as those of the reference runs.
_MAX_BORROWED = 6
_SHARE_BORROWED = 0.5
# The share of the level kept for the plain t-test, which detects a small, steady gap when the
# other rows are noisy.
_PLAIN_SHARE = 0.1
EXACT = 9  # the decimals to round to before comparing, so that rounding error breaks no tie


class Estimate(NamedTuple):
    """A mean over seeds, its 95% interval and its p-value against 0; NaN where unknown."""

    seeds: int
    mean: float
    low: float = nan
    high: float = nan
    p: float = nan


class PairTests(NamedTuple):
    """The tests of all pairs. Each field is rows × rows, for the first row minus the second."""

    seeds: np.ndarray
    mean: np.ndarray
    margin: np.ndarray
    """Half the width of the uncorrected 95% interval."""
    p: np.ndarray
    p_holm: np.ndarray


class Comparison(NamedTuple):
    """How far a cell is below its rival, on the masks that they share."""

    cell: Cell
    rival: TableRow
    metric: str
    seeds: int = 0
    below: float = nan
    margin: float = nan
    p: float = nan
    p_holm: float = nan

    @property
    def is_tested(self) -> bool:
        """Return whether there were enough shared seeds for a test."""
        return not isnan(self.p_holm)

    @property
    def differs(self) -> bool:
        """Return whether the difference is significant after Holm's correction."""
        return self.p_holm < LEVEL


def t_estimate(values: Sequence[float]) -> Estimate:
    """Return the mean over seeds; with enough of them, its 95% interval and its p against 0."""
    mean = float(np.mean(values)) if len(values) else nan
    if len(values) < FEWEST_SEEDS:
        return Estimate(len(values), mean)
    if np.ptp(values) < 1e-12:  # a t-test would divide by zero
        return Estimate(len(values), mean, mean, mean, float(abs(mean) < 1e-12))
    test = scipy.stats.ttest_1samp(values, 0)
    low, high = test.confidence_interval(1 - LEVEL)
    return Estimate(len(values), mean, low, high, test.pvalue)


def mean_interval(cells: Sequence[Sequence[float]]) -> tuple[float, float]:
    """Return Welch's 95% interval of the mean over datasets, given the seeds' scores on each."""
    if not cells or min(map(len, cells)) < FEWEST_SEEDS:
        return nan, nan
    sizes = np.array([len(scores) for scores in cells])
    errors = np.array([np.var(scores, ddof=1) for scores in cells]) / sizes + 1e-30
    freedom = errors.sum() ** 2 / (errors**2 / (sizes - 1)).sum()
    margin = scipy.special.stdtrit(freedom, 1 - LEVEL / 2) * np.sqrt(errors.sum()) / len(cells)
    mean = np.mean([np.mean(scores) for scores in cells])
    return float(mean - margin), float(mean + margin)


def holm(p_values: ArrayLike) -> np.ndarray:
    """Return the p-values with Holm's step-down correction. NaN is not a test, and stays NaN."""
    p = np.asarray(p_values, float)
    ascending = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full_like(p, nan)
    scaled = p[ascending] * np.arange(len(ascending), 0, -1)
    adjusted[ascending] = np.maximum.accumulate(scaled).clip(max=1)
    return adjusted


def by_mask(scores: Sequence[Mapping[Mask, float]]) -> np.ndarray:
    """Return the rows' scores as an array, masks × rows, with NaN where a row lacks the mask."""
    masks = sorted({mask for row in scores for mask in row})
    table = [[row.get(mask, nan) for row in scores] for mask in masks]
    return np.array(table, float).reshape(len(masks), len(scores))


def compare(
    rivals: Cells, metric: str, named: TableRow | None = None, was_chosen: bool = False
) -> list[Comparison]:
    """Test the cells of one block and dataset against the `named` row, or else the highest mean.

    If the named row `was_chosen` by its scores, correct for all pairs, as for the highest mean.
    """
    scored = [cell for cell in rivals if cell.scores(metric)]
    rows = [cell.row for cell in scored]
    if not scored or (named and named not in rows):
        return [Comparison(cell, named, metric) for cell in scored if named]
    scores = by_mask([cell.scores(metric) for cell in scored])
    best = rows.index(named) if named else int(np.nanmean(scores, axis=0).round(EXACT).argmax())
    tests = pair_tests(scores, best if named and not was_chosen else None)
    comparisons = []
    for index, cell in enumerate(scored):
        if index != best:
            statistics = [field[best, index].item() for field in tests]
            comparisons.append(Comparison(cell, rows[best], metric, *statistics))
    return comparisons


def pair_tests(scores: np.ndarray, against: int | None = None) -> PairTests:
    """Run a paired t-test on each pair of rows, borrowing some variance from the other pairs.

    `scores` is masks × rows. Holm's correction covers all pairs, since any row may turn out best.
    If the index `against` is given, it covers only the pairs with that row.
    """
    gaps = np.ma.masked_invalid(scores[:, :, None] - scores[:, None, :])
    seeds = gaps.count(axis=0)
    mean = gaps.mean(axis=0).filled(nan)
    squares = np.square(gaps - mean).sum(axis=0).filled(0)
    freedom = (seeds - 1).clip(0)
    pairs = np.triu(np.ones_like(seeds, bool), 1)

    of_rows = freedom.diagonal()
    of_other_rows = of_rows.sum() - of_rows - of_rows[:, None]
    borrowed = (_SHARE_BORROWED * of_other_rows).clip(0, _MAX_BORROWED)
    pooled = squares[pairs].sum() / max(freedom[pairs].sum(), 1)
    plain = squares / freedom.clip(1)
    moderated = np.maximum((squares + borrowed * pooled) / (freedom + borrowed).clip(1), plain)
    plain_share = np.where(borrowed > 0, _PLAIN_SHARE, 1)
    moderated_share = np.where(borrowed > 0, 1 - _PLAIN_SHARE, 1)
    p, margin = np.minimum(
        _t_test(mean, plain, seeds, freedom, plain_share),
        _t_test(mean, moderated, seeds, freedom + borrowed, moderated_share),
    )

    if against is not None:
        is_named = np.arange(len(of_rows)) == against
        pairs &= np.logical_or.outer(is_named, is_named)
    adjusted = np.full_like(p, nan)
    adjusted[pairs] = holm(p[pairs])
    return PairTests(seeds, mean, margin, p, np.fmin(adjusted, adjusted.T))


def _t_test(
    mean: np.ndarray,
    variance: np.ndarray,
    seeds: np.ndarray,
    freedom: np.ndarray,
    share: np.ndarray,
) -> np.ndarray:
    """Return the p-values and interval half-widths of t-tests that use a `share` of the level."""
    freedom = np.where(seeds >= FEWEST_SEEDS, freedom, nan)
    error = np.sqrt(variance / seeds.clip(1))
    p = 2 * scipy.special.stdtr(freedom, -np.abs(mean.round(EXACT)) / error.clip(1e-15))
    margin = error * scipy.special.stdtrit(freedom, 1 - share * LEVEL / 2)
    return np.array([(p / share).clip(max=1), margin])


def places(rivals: Cells, metric: str, decimals: int) -> dict[Cell, int]:
    """Return each cell's place, from 1, by its mean as it is printed. A lone cell has none."""
    means = {cell: mean for cell in rivals if (mean := cell.mean(metric)) is not None}
    printed = {cell: round(mean, decimals) for cell, mean in means.items()}
    descending = sorted(set(printed.values()), reverse=True)
    return {cell: descending.index(mean) + 1 for cell, mean in printed.items() if len(means) > 1}
