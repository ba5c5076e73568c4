"""What the views share, by ridge kernel CCA over any number of them.

What one view predicts of another is mostly class, and what it cannot predict is mostly its own
nuisance. No sample needs every view.
"""

import numpy as np
from sklearn.decomposition import KernelPCA

from .features import View, unit
from .weighing import SOUND

_FEWEST_PAIRS = 3
_ROWS_AT_ONCE = 8192


def kernel_features(
    points: np.ndarray, n_landmarks: int, rank: int, rng: np.random.RandomState
) -> np.ndarray:
    """Nyström features of the kernel exp(cosine − 1), from the landmarks' leading eigenpairs."""
    landmarks = points[rng.permutation(len(points))[:n_landmarks]]

    def kernel(rows: np.ndarray) -> np.ndarray:
        # Less 1, which centring removes anyway, so that float32 keeps the small differences.
        return np.asarray(np.expm1(rows @ landmarks.T - 1))

    model = KernelPCA(
        min(rank, len(landmarks)),
        kernel="precomputed",
        eigen_solver="randomized",
        iterated_power=1,  # two would take the small eigenvalues below float32's digits
        random_state=rng,
        copy_X=False,
    )
    try:
        model.fit(kernel(landmarks))
    except ValueError:  # the landmarks are all but equal, and rounding rules their eigenvalues
        return np.zeros((len(points), 0))
    # Smaller eigenvalues are rounding, which dividing by their roots would blow up.
    is_kept = model.eigenvalues_ > 1e-6 * max(model.eigenvalues_[0], 1)
    starts = range(0, len(points), _ROWS_AT_ONCE)
    parts = (model.transform(kernel(points[start : start + _ROWS_AT_ONCE])) for start in starts)
    return np.vstack([part[:, is_kept] for part in parts])


def _covariance(x: np.ndarray) -> np.ndarray:
    return np.atleast_2d(np.cov(x, rowvar=False))


def whitened(features: np.ndarray, is_paired: np.ndarray) -> np.ndarray:
    """Whiten over the paired rows, with a ridge that gives fewer pairs a simpler map."""
    n_pairs = is_paired.sum()
    spectrum = np.linalg.eigvalsh(_covariance(features))[::-1]
    place = min(int(2.5 * np.sqrt(n_pairs)), len(spectrum) - 1)
    ridge = max(spectrum[place], 1e-6 * spectrum[0])
    paired = features[is_paired]
    variances, axes = np.linalg.eigh(_covariance(paired))
    whitening = axes / np.sqrt((variances + ridge) * n_pairs)
    return np.asarray((features - paired.mean(axis=0)) @ whitening.astype(features.dtype))


def shared_codes(
    views: list[View],
    weights: np.ndarray,
    n_samples: int,
    n_landmarks: int,
    rank: int,
    rng: np.random.RandomState,
) -> np.ndarray:
    """N×R: each sample in the shared space. A row is zeros where no view can place the sample.

    Only sound views take part: CCA rescales every view, so a small weight would silence none.
    """
    sound = [(view, w) for view, w in zip(views, weights, strict=True) if w >= SOUND]
    view_counts = np.bincount(np.concatenate([view.rows for view, _ in sound]), minlength=n_samples)
    is_paired = view_counts > 1
    parts = []
    for view, weight in sound:
        if is_paired[view.rows].sum() >= _FEWEST_PAIRS:
            features = kernel_features(view.points, n_landmarks, rank, rng)
            if features.size:
                parts.append((view.rows, weight, whitened(features, is_paired[view.rows])))
    if len(parts) < 2:
        return np.zeros((n_samples, 1), np.float32)

    owner = np.repeat(range(len(parts)), [features.shape[1] for _, _, features in parts])
    place = np.cumsum(is_paired) - 1
    side_by_side = np.zeros((is_paired.sum(), len(owner)), np.float32)
    for index, (rows, _, features) in enumerate(parts):
        own = is_paired[rows]
        side_by_side[np.ix_(place[rows[own]], owner == index)] = features[own]
    between_views = (side_by_side.T @ side_by_side) * (owner[:, None] != owner)
    correlations, directions = np.linalg.eigh(between_views.astype(float))
    directions = (directions * np.maximum(correlations, 0) ** 2)[:, -rank:].astype(np.float32)

    codes = np.zeros((n_samples, directions.shape[1]), np.float32)
    for index, (rows, weight, features) in enumerate(parts):
        # Unit lengths remove the shrinkage that would sort the samples by their missing views.
        codes[rows] += np.float32(weight) * unit(features @ directions[owner == index])
    return unit(codes)
