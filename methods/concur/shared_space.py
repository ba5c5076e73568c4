"""What the views share, by ridge kernel CCA over any number of them.

What one view predicts of another is mostly class, and what it cannot predict is mostly its own
nuisance. No sample needs every view.
"""

import numpy as np
import scipy

from imvc.methods import Heartbeat

from .components import N_COMPONENTS, eigenpairs
from .features import unit
from .graphs import Sparse, among_all, neighbour_graph, no_links, view_counts

_FEWEST_PAIRS = 3
_WIDEST_DECOMPOSED_WHOLE = 1000


def whitening(features: np.ndarray, paired: np.ndarray) -> np.ndarray:
    """Return the map that whitens a view's centred `paired` rows. Fewer pairs get more ridge."""
    place = min(int(2.5 * np.sqrt(len(paired))), features.shape[1] - 1)
    ridge = features[:, place].var() * len(paired)
    # In float32 the axes of small scatter, which whitening blows up, would not be orthogonal.
    scatters, axes = eigenpairs((paired.T @ paired).astype(float))
    return np.asarray(axes / np.sqrt(scatters + ridge + 1e-12), np.float32)


def canonical_directions(whitened: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
    """Return the directions in which the views correlate, each times its eigenvalue squared.

    `whitened` holds the views side by side. A view's own columns are orthogonal, so the products
    between different views are all the products less their diagonal.
    """
    width = whitened.shape[1]
    if width <= _WIDEST_DECOMPOSED_WHOLE:
        between_views = whitened.T @ whitened
        np.fill_diagonal(between_views, 0)
        values, directions = eigenpairs(between_views)
        return np.asarray(directions[:, :N_COMPONENTS] * values[:N_COMPONENTS] ** 2)

    # Decomposing the whole matrix would take a time cubic in the number of views.
    diagonal = np.einsum("ij,ij->j", whitened, whitened)

    def multiply(vector: np.ndarray) -> np.ndarray:
        """Multiply by the products between views, shifted by 1 so that none is near 0."""
        return np.asarray(whitened @ vector @ whitened + (1 - diagonal) * vector)

    operator = scipy.sparse.linalg.LinearOperator((width, width), multiply, dtype=np.float32)
    shifted, directions = scipy.sparse.linalg.eigsh(
        operator, N_COMPONENTS, which="LA", tol=1e-3, v0=rng.rand(width)
    )
    return np.asarray(directions * np.maximum(shifted - 1, 0) ** 2)


def shared_codes(
    features: list[np.ndarray], rows: list[np.ndarray], n_samples: int, rng: np.random.RandomState
) -> np.ndarray:
    """Return each sample's place in the shared space, or zeros where no view can place it."""
    is_paired = view_counts(rows, n_samples) > 1
    usable = [v for v, own in enumerate(rows) if is_paired[own].sum() >= _FEWEST_PAIRS]
    if len(usable) < 2:
        return np.zeros((n_samples, 1), np.float32)

    place_among_paired = np.cumsum(is_paired) - 1
    width = sum(features[v].shape[1] for v in usable)
    whitened = np.zeros((is_paired.sum(), width), np.float32)
    maps = []
    end = 0
    for v in usable:
        columns = slice(end, end + features[v].shape[1])
        end = columns.stop
        own_pairs = is_paired[rows[v]]
        paired = features[v][own_pairs]
        centre = paired.mean(axis=0)
        paired -= centre
        whiten = whitening(features[v], paired)
        whitened[place_among_paired[rows[v][own_pairs]], columns] = paired @ whiten
        maps.append((centre, whiten, columns))
    directions = canonical_directions(whitened, rng)

    codes = np.zeros((n_samples, directions.shape[1]), np.float32)
    for v, (centre, whiten, columns) in zip(usable, maps, strict=True):
        # Unit lengths remove the shrinkage that would sort the samples by their missing views.
        codes[rows[v]] += unit((features[v] - centre) @ (whiten @ directions[columns]))
    return unit(codes)


def shared_graph(
    features: list[np.ndarray],
    rows: list[np.ndarray],
    n_samples: int,
    k: int,
    rng: np.random.RandomState,
    say: Heartbeat,
) -> Sparse:
    """Link the samples to their `k` nearest in the space that the views' kernel features share."""
    say("learning what the views share")
    codes = shared_codes(features, rows, n_samples, rng)
    placed = np.flatnonzero(codes.any(axis=1))
    if len(placed) < _FEWEST_PAIRS:
        return no_links(n_samples)
    return among_all(neighbour_graph(codes[placed], k, rng, say), placed, n_samples)
