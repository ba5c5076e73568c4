"""The judge of partitions, and the consensus of its favourites.

Each view alone guesses a sample's cluster, with that sample left out. A boundary through a
continuum, or one that a single view sees, is not guessed alike by the views.
"""

import numpy as np
import scipy
from sklearn.utils.extmath import randomized_svd

from .components import N_COMPONENTS
from .features import unit
from .graphs import view_counts
from .partitions import indicators

_LINEAR_RIDGE = 0.3
_KERNEL_RIDGE = 0.1
_FEWEST_PAIRS = 3
_SHARPNESS = 20
_LEAST_WEIGHT = 0.01


class Ridge:
    """Ridge regression on principal components. `share` is the ridge over their total variance."""

    def __init__(self, components: np.ndarray, share: float) -> None:
        n_rows = len(components)
        variances = components.var(axis=0)
        scaled = components / np.sqrt(n_rows * variances + share * variances.sum() + 1e-12)
        intercept = np.full((n_rows, 1), n_rows**-0.5, np.float32)
        self._basis = np.hstack([scaled, intercept])  # times its transpose, the hat matrix
        self._leverages = np.einsum("ij,ij->i", self._basis, self._basis)[:, None]

    def left_out_guesses(self, targets: np.ndarray) -> np.ndarray:
        """Return each row's targets as predicted by a fit to the other rows."""
        fitted = self._basis @ (self._basis.T @ targets)
        fitted -= self._leverages * targets
        fitted /= np.maximum(1 - self._leverages, 1e-3)
        return np.asarray(fitted)


def table_score(table: np.ndarray) -> float:
    """Return a contingency table's mutual information over the root of its mean entropy.

    The information alone favours even sizes, and its share of the entropy a few isolated samples.
    """
    shares = table / table.sum()
    of_rows = scipy.special.entr(shares.sum(axis=1)).sum()
    of_columns = scipy.special.entr(shares.sum(axis=0)).sum()
    information = of_rows + of_columns - scipy.special.entr(shares).sum()
    return float(max(information, 1e-9) / np.sqrt((of_rows + of_columns) / 2 + 1e-9))


class Judge:
    """Scores partitions, from each view's linear and kernel components."""

    def __init__(
        self,
        linear: list[np.ndarray],
        kernel: list[np.ndarray],
        rows: list[np.ndarray],
        n_samples: int,
    ) -> None:
        self._linear = [Ridge(x, _LINEAR_RIDGE) for x in linear]
        self._kernel = [Ridge(x[:, :N_COMPONENTS], _KERNEL_RIDGE) for x in kernel]
        self._rows = rows
        self._is_paired = view_counts(rows, n_samples) > 1

    def score(self, labels: np.ndarray, n_clusters: int) -> float:
        """Return how much one view's guess of a sample's cluster tells of the others' guess."""
        guesses = []
        summed = np.zeros((len(labels), n_clusters), np.float32)
        for linear, kernel, own in zip(self._linear, self._kernel, self._rows, strict=True):
            members = indicators(labels[own], n_clusters)
            guesses.append(linear.left_out_guesses(members) + kernel.left_out_guesses(members))
            summed[own] += guesses[-1]

        has_pairs = self._is_paired.sum() >= _FEWEST_PAIRS
        table = np.zeros(n_clusters**2)
        for guess, own in zip(guesses, self._rows, strict=True):
            if has_pairs:
                paired = self._is_paired[own]
                guess = guess[paired]
                second_opinion = (summed[own[paired]] - guess).argmax(axis=1)
            else:  # only the partition itself is left to compare with
                second_opinion = labels[own]
            cells = guess.argmax(axis=1) * n_clusters + second_opinion
            table += np.bincount(cells, minlength=len(table))
        return table_score(table.reshape(n_clusters, n_clusters))


def favourites(proposals: list[tuple[float, np.ndarray]]) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the partitions that score close to the best, and their weights, which sum to 1."""
    scores = np.array([score for score, _ in proposals])
    weights = (scores / scores.max()) ** _SHARPNESS
    kept = np.flatnonzero(weights > _LEAST_WEIGHT)
    return [proposals[index][1] for index in kept], weights[kept] / weights[kept].sum()


def consensus_embedding(
    partitions: list[np.ndarray], weights: np.ndarray, n_clusters: int, rng: np.random.RandomState
) -> np.ndarray:
    """Return the spectral embedding of how often two samples share a cluster, with nothing N×N."""
    labels = np.column_stack(partitions)
    columns = (labels + n_clusters * np.arange(len(partitions))).ravel()
    values = np.sqrt(np.repeat(weights, n_clusters) / np.bincount(columns))
    starts = np.arange(0, labels.size + 1, len(partitions))
    members = scipy.sparse.csr_array((values[columns].astype(np.float32), columns, starts))
    vectors, _, _ = randomized_svd(members, n_clusters, n_iter=6, random_state=rng)
    return unit(vectors)
