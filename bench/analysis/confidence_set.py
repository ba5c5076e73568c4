"""Compute which methods may be the best, and each method's interval of places.

Both tests flip the signs of whole datasets. The set is the model confidence set of Hansen, Lunde
and Nason, on signed ranks. Each public function takes `leads`, of shape datasets × methods ×
methods, with NaN where two methods were not compared.
"""

from functools import cache

import numpy as np
import scipy

from imvc.bench.analysis.significance import LEVEL

# D datasets give 2^(D−1) patterns, and no p is below one of them.
FEWEST_DATASETS = int(np.log2(1 / LEVEL)) + 2
_MAX_PATTERNS = 2**15
_TOLERANCE = 1e-9


def signed_ranks(leads: np.ndarray) -> np.ndarray:
    """Return each pair's signed ranks over the datasets, scaled to a sum of squares of 1."""
    sizes = np.abs(np.nan_to_num(leads))
    zeros = (sizes == 0).sum(axis=0)
    ranks = np.sign(np.nan_to_num(leads)) * (scipy.stats.rankdata(sizes, axis=0) - zeros)
    return np.asarray(ranks / np.linalg.norm(ranks, axis=0).clip(min=1))


def confidence_set_p(leads: np.ndarray) -> np.ndarray:
    """Return the p-value at which each method is eliminated from the confidence set."""
    ranks = signed_ranks(leads)
    z = ranks.sum(axis=0)
    patterns = _sign_patterns(len(leads))
    survives = np.ones(len(z), bool)
    losers = []
    observed = []
    flipped = []
    while (largest := z[survives][:, survives].max()) > _TOLERANCE:
        eliminated = survives & (z[survives].max(axis=0) >= largest - _TOLERANCE)
        if (eliminated == survives).all():  # each loses to another, but one must be the best
            break
        eliminated_pairs = ranks[:, eliminated][:, :, survives].reshape(len(ranks), -1)
        losers.append(eliminated)
        observed.append(largest)
        flipped.append(np.abs(eliminated_pairs.T @ patterns).max(axis=0))
        survives = survives & ~eliminated
    p = np.ones(len(z))
    if losers:
        by_step = _stepdown_p(np.array(observed), np.array(flipped))
        for eliminated, step_p in zip(losers, by_step, strict=True):
            p[eliminated] = step_p
    return p


def place_intervals(leads: np.ndarray) -> list[tuple[int, int]]:
    """Return each method's best and worst place. Each interval holds at 95% on its own."""
    ranks = signed_ranks(leads)
    patterns = _sign_patterns(len(leads))
    count = leads.shape[1]
    intervals = []
    for method in range(count):
        z = ranks[:, method].sum(axis=0)
        rivals = np.argsort(-np.abs(z), kind="stable")
        p = _stepdown_p(np.abs(z[rivals]), np.abs(ranks[:, method, rivals].T @ patterns))
        significant = z[rivals[p < LEVEL]]
        n_better = int((significant < 0).sum())
        n_worse = int((significant > 0).sum())
        intervals.append((1 + n_better, count - n_worse))
    return intervals


@cache
def _sign_patterns(datasets: int) -> np.ndarray:
    """Return sign patterns, datasets × patterns: all that start with +, or a seeded sample."""
    count = 2 ** (datasets - 1)
    if count <= _MAX_PATTERNS:
        flips = (2 * np.arange(count) >> np.arange(datasets)[:, None]) & 1
    else:
        flips = np.random.RandomState(0).randint(2, size=(datasets, _MAX_PATTERNS))
        flips[:, 0] = 0
    return 1.0 - 2 * flips


def _stepdown_p(observed: np.ndarray, flipped: np.ndarray) -> np.ndarray:
    """Return the step-down p-value of each step.

    `observed` has each step's statistic, and `flipped` (steps × patterns) its values under the sign
    flips. A step is compared with the largest flipped statistic of itself and all later steps.
    """
    largest = np.zeros(flipped.shape[1])
    p = np.empty(len(observed))
    for step in reversed(range(len(observed))):
        np.maximum(largest, flipped[step], out=largest)
        p[step] = np.mean(largest >= observed[step] - _TOLERANCE)
    return np.maximum.accumulate(p)
