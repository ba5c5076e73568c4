"""Which methods may be the best, and which places each may have, by sign flips of whole datasets.

The set is the model confidence set of Hansen, Lunde and Nason, on signed ranks. Every function
takes `leads`, datasets × methods × methods, with NaN where two methods were not compared.
"""

from functools import cache

import numpy as np
import scipy

from imvc.bench.analysis.significance import LEVEL

# D datasets give 2^(D−1) patterns, and no p is below one of them.
FEWEST_DATASETS = int(np.log2(1 / LEVEL)) + 2
_MOST_PATTERNS = 2**15
_ROUNDING = 1e-9


def signed_ranks(leads: np.ndarray) -> np.ndarray:
    """Return each pair's signed ranks over the datasets, scaled to a sum of squares of 1."""
    sizes = np.abs(np.nan_to_num(leads))
    zeros = (sizes == 0).sum(axis=0)
    ranks = np.sign(np.nan_to_num(leads)) * (scipy.stats.rankdata(sizes, axis=0) - zeros)
    return np.asarray(ranks / np.linalg.norm(ranks, axis=0).clip(min=1))


@cache
def _sign_patterns(datasets: int) -> np.ndarray:
    """Return datasets × patterns: all whose first sign is +, or a seeded sample of them."""
    count = 2 ** (datasets - 1)
    if count <= _MOST_PATTERNS:
        flips = (2 * np.arange(count) >> np.arange(datasets)[:, None]) & 1
    else:
        flips = np.random.RandomState(0).randint(2, size=(datasets, _MOST_PATTERNS))
        flips[:, 0] = 0
    return 1.0 - 2 * flips


def _stepdown_p(observed: np.ndarray, flipped: np.ndarray) -> np.ndarray:
    """Return the p of each step, given its statistic and, steps × patterns, its flipped ones.

    A step is judged by the largest flipped statistic of itself and of all later steps.
    """
    largest = np.zeros(flipped.shape[1])
    p = np.empty(len(observed))
    for step in reversed(range(len(observed))):
        np.maximum(largest, flipped[step], out=largest)
        p[step] = np.mean(largest >= observed[step] - _ROUNDING)
    return np.maximum.accumulate(p)


def confidence_set_p(leads: np.ndarray) -> np.ndarray:
    """Return the p at which each method leaves the set of those that may be the best."""
    ranks = signed_ranks(leads)
    z = ranks.sum(axis=0)
    patterns = _sign_patterns(len(leads))
    survives = np.ones(len(z), bool)
    losers = []
    observed = []
    flipped = []
    while (largest := z[survives][:, survives].max()) > _ROUNDING:
        leaves = survives & (z[survives].max(axis=0) >= largest - _ROUNDING)
        if (leaves == survives).all():  # each has lost to another, and yet one must be the best
            break
        leaving_pairs = ranks[:, leaves][:, :, survives].reshape(len(ranks), -1)
        losers.append(leaves)
        observed.append(largest)
        flipped.append(np.abs(leaving_pairs.T @ patterns).max(axis=0))
        survives = survives & ~leaves
    p = np.ones(len(z))
    if losers:
        by_step = _stepdown_p(np.array(observed), np.array(flipped))
        for leaves, step_p in zip(losers, by_step, strict=True):
            p[leaves] = step_p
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
        told_apart = z[rivals[p < LEVEL]]
        intervals.append((1 + int((told_apart < 0).sum()), count - int((told_apart > 0).sum())))
    return intervals
