"""A weight for each view, from its own structure and from the other views' support.

Without it, a narrow view of noise would win: its graph is so smooth that it captures both the
leading eigenvectors and the shared space. Evidence is counted in nats.
"""

from itertools import combinations

import numpy as np

from .features import View, on_sphere, unit

_SOUND_WEIGHT = 0.5
"""The least weight with which a view can demote those that disagree with it."""
_ROWS_TO_JUDGE_BY = 500
_ENOUGH_NATS = 2.0


def _neighbour_distances(x: np.ndarray) -> np.ndarray:
    """Return each row's mean cosine distance to its nearest rows."""
    points = on_sphere(x)
    count = min(10, len(x) // 4 + 1)
    nearest = np.sort(1 - points @ points.T, axis=1)[:, 1 : count + 1]
    return np.asarray(nearest.mean(axis=1) + 1e-3)


def closeness(x: np.ndarray, copy: np.ndarray) -> float:
    """Return how much nearer the rows lie to their neighbours than in a shuffled copy.

    The result is in nats: the mean gain less 1.5 standard errors, and at least 0.
    """
    gains = x.shape[1] / 2 * np.log(_neighbour_distances(copy) / _neighbour_distances(x))
    return max(float(gains.mean() - 1.5 * gains.std() / np.sqrt(len(x))), 0)


def dense_structure(x: np.ndarray, rng: np.random.Generator) -> float:
    """Return the nats of structure that shuffling each column destroys.

    Clumps count for more than mere correlation.
    """
    nats = closeness(x, rng.permuted(x, axis=0))
    if 0 < nats < _ENOUGH_NATS:
        # Shuffling along the principal axes keeps the correlations, and destroys only clumps.
        rotated = x @ np.linalg.svd(x, full_matrices=False)[2].T
        nats += 8 * min(nats, closeness(rotated, rng.permuted(rotated, axis=0)))
    return nats


def count_structure(x: np.ndarray, rng: np.random.Generator) -> float:
    """Return the nats of structure in a view of counts.

    As in `dense_structure`, it is compared with a shuffled copy. Here documents keep about their
    lengths in the copy.
    """
    x = x - x.min(axis=0)
    rows, columns = np.nonzero(x)
    copy = np.zeros_like(x)
    copy[rng.permutation(rows), columns] = x[rows, columns]
    x = unit(x)
    copy = unit(copy)
    return closeness(x - x.mean(axis=0), copy - copy.mean(axis=0))


def _cosine_pattern(points: np.ndarray) -> np.ndarray:
    """Return the cosines between different rows, doubly centred, as one unit vector."""
    n = len(points)
    cosines = points @ points.T
    np.fill_diagonal(cosines, 0)
    level = (cosines.sum(axis=0) - cosines.sum() / (2 * n - 2)) / (n - 2)
    cosines -= level + level[:, None]
    np.fill_diagonal(cosines, 0)
    return unit(cosines.reshape(1, -1)).ravel()


def agreement_bounds(
    features: list[np.ndarray], rows: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return V×V lower and upper bounds on the agreement of each pair of views.

    Agreement here is the correlation of two views' cosines, on the rows that they share.
    """
    points = [on_sphere(x) for x in features]
    low, high = np.zeros((2, len(rows), len(rows)))
    for u, v in combinations(range(len(rows)), 2):
        shared, in_u, in_v = np.intersect1d(rows[u], rows[v], return_indices=True)
        correlation = 0.0
        if len(shared) > 3:
            correlation = float(_cosine_pattern(points[u][in_u]) @ _cosine_pattern(points[v][in_v]))
        error = 1.5 / max(len(shared), 1)  # of a correlation by chance
        low[u, v] = low[v, u] = correlation - 3 * error
        high[u, v] = high[v, u] = correlation + 2 * error
    return low, high


def view_weights(views: list[View], n_samples: int, seed: int) -> np.ndarray:
    """Return each view's weight in (0, 1], with 1 for the best view.

    When no view shows any structure or support, all weigh alike.
    """
    rng = np.random.default_rng(seed)
    turn = rng.permutation(n_samples)  # one order for all, so that the views' samples overlap
    chosen = [np.argsort(turn[view.rows])[:_ROWS_TO_JUDGE_BY] for view in views]
    features = [view.features[own] for view, own in zip(views, chosen, strict=True)]
    rows = [view.rows[own] for view, own in zip(views, chosen, strict=True)]
    widths = np.array([x.shape[1] for x in features])

    low, high = agreement_bounds(features, rows)
    support = (low * np.minimum.outer(widths, widths)).max(axis=1) / 2
    structure = [
        count_structure(x, rng) if view.scaling.is_counts else dense_structure(x, rng)
        for view, x in zip(views, features, strict=True)
    ]
    evidence = support + structure
    evidence += 0.02 + 2 / widths[evidence.argmax()] ** 2  # a narrow view's lead may be luck
    weights = np.minimum(evidence / min(0.8 * evidence.max(), _ENOUGH_NATS), 1)

    # A structured view is demoted if it is unrelated to views that agree with each other.
    is_sound = weights >= _SOUND_WEIGHT
    if (agreed := low[np.ix_(is_sound, is_sound)].max()) > 0:
        weights *= np.clip(high.max(axis=1) / min(agreed / 2, 0.1), 0.2, 1) ** 2
    return np.asarray(weights / weights.max())
