"""Principal components, of a view and of its kernel features."""

import numpy as np
import scipy
from sklearn.utils.extmath import randomized_svd

N_COMPONENTS = 100
"""The principal components kept of a view, and the directions of the shared space."""
_LARGEST_DECOMPOSED_EXACTLY = 500
_LEAST_SHARE_OF_VARIANCE = 1e-6


def eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a symmetric matrix's eigenvalues, clipped at 0, and its vectors, the largest first."""
    values, vectors = scipy.linalg.eigh(matrix, driver="evd", check_finite=False)
    return np.maximum(values[::-1], 0), np.ascontiguousarray(vectors[:, ::-1])


def principal_axes(centred: np.ndarray, count: int, rng: np.random.RandomState) -> np.ndarray:
    """Return up to `count` leading axes as columns, without those whose variance is rounding."""
    n_rows, width = centred.shape
    if min(n_rows, width) > _LARGEST_DECOMPOSED_EXACTLY:
        _, singular_values, rows = randomized_svd(centred, count, n_iter=3, random_state=rng)
        variances = singular_values**2
        axes = rows.T
    elif width <= n_rows:
        variances, axes = eigenpairs(centred.T @ centred)
    else:  # the products between rows are the smaller matrix
        variances, vectors = eigenpairs(centred @ centred.T)
        axes = centred.T @ vectors[:, :count] / np.sqrt(variances[:count] + 1e-30)
    n_kept = np.count_nonzero(variances[:count] > _LEAST_SHARE_OF_VARIANCE * variances[0])
    return np.asarray(axes[:, : max(n_kept, 1)])


def principal_components(x: np.ndarray, count: int, rng: np.random.RandomState) -> np.ndarray:
    """Return up to `count` leading principal components. `x` is centred in place."""
    x -= x.mean(axis=0)
    return np.asarray(x @ principal_axes(x, count, rng))


def kernel_features(
    points: np.ndarray, n_landmarks: int, rank: int, rng: np.random.RandomState
) -> np.ndarray:
    """Return `rank` principal components of the Nyström features of exp(cosine − 1)."""
    landmarks = points[rng.permutation(len(points))[:n_landmarks]]
    among_landmarks = np.exp(landmarks @ landmarks.T - 1, dtype=float)
    among_landmarks += 1e-3 * np.eye(len(landmarks))  # landmarks may be equal
    root = scipy.linalg.cholesky(among_landmarks, lower=True, check_finite=False)
    kernel = points @ landmarks.T
    kernel -= 1
    np.exp(kernel, out=kernel)
    features = scipy.linalg.solve_triangular(
        root.astype(np.float32), kernel.T, lower=True, overwrite_b=True, check_finite=False
    )
    return principal_components(features.T, rank, rng)
