"""Intervals over seeds, and Holm's correction.

Tests over seeds are t-tests: with five seeds, Wilcoxon's smallest two-sided p-value is 0.0625.
"""

from collections.abc import Sequence
from math import nan
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

FEWEST_SEEDS = 3
LEVEL = 0.05


class Estimate(NamedTuple):
    seeds: int
    mean: float
    low: float = nan
    high: float = nan
    p: float = nan


def t_estimate(values: Sequence[float]) -> Estimate:
    """Return the mean over seeds; with enough of them, its 95% interval and its p against 0."""
    mean = float(np.mean(values)) if len(values) else nan
    if len(values) < FEWEST_SEEDS:
        return Estimate(len(values), mean)
    if np.ptp(values) < 1e-12:  # which leaves a t-test nothing to divide by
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
    """Return Holm's step-down adjustment. NaN is no test, and stays NaN."""
    p = np.asarray(p_values, float)
    rising = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full_like(p, nan)
    adjusted[rising] = np.maximum.accumulate(p[rising] * np.arange(len(rising), 0, -1)).clip(max=1)
    return adjusted
