"""From the graphs to clusters: spectral cuts of several widths, and their consensus.

The first K eigenvectors often split one class and merge two others. Such errors differ from cut
to cut, so the consensus mends them.
"""

import warnings
from typing import Any

import numpy as np
import scipy
from sklearn import config_context
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from imvc.methods import Heartbeat

from .features import unit
from .linking import Links
from .voting import Voters

_ROUNDS_PER_CUT = 6
_FINAL_ROUNDS = 10
_FINAL_STARTS = 3


def leading_eigenvectors(
    graph: Any, count: int, rng: np.random.RandomState, say: Heartbeat
) -> np.ndarray:
    """Of the normalised graph, with a faint link between all rows that tames stray pieces."""
    n = graph.shape[0]
    degrees = graph.sum(axis=1)
    faint = 0.02 * degrees.mean()
    scale = 1 / np.sqrt(degrees + faint)
    if n <= 4 * count:  # too small for Lanczos
        normalised = scale[:, None] * (graph.toarray() + faint / n) * scale
        return np.linalg.eigh(normalised)[1][:, ::-1][:, :count]

    def multiply(vector: np.ndarray) -> np.ndarray:
        say("finding the eigenvectors")
        return np.asarray(scale * (graph @ (scale * vector) + faint / n * (scale @ vector)))

    operator = scipy.sparse.linalg.LinearOperator((n, n), multiply, dtype=float)
    _, vectors = scipy.sparse.linalg.eigsh(operator, count, which="LA", tol=1e-5, v0=rng.rand(n))
    return np.asarray(vectors[:, ::-1])


def consensus_embedding(cuts: list[np.ndarray], trust: np.ndarray, n_clusters: int) -> np.ndarray:
    """The spectral embedding of how often two samples share a cluster, without that N×N matrix."""
    one_hot = scipy.sparse.eye_array(n_clusters, format="csr")
    members = scipy.sparse.hstack([one_hot[labels] for labels in cuts], format="csr")
    sizes = np.maximum(trust @ members, 1)
    members = scipy.sparse.csr_array(members * np.sqrt(trust)[:, None] / np.sqrt(sizes))
    leading = [members.shape[1] - n_clusters, members.shape[1] - 1]
    _, axes = scipy.linalg.eigh((members.T @ members).toarray(), subset_by_index=leading)
    return unit(members @ axes)


def cut(
    links: Links, n_clusters: int, n_cuts: int, rng: np.random.RandomState, say: Heartbeat
) -> tuple[np.ndarray, np.ndarray]:
    """Return exactly `n_clusters` clusters, and the spectral embedding."""
    voters = Voters(links)
    count = min(2 * n_clusters, len(voters.trust) - 1)
    vectors = leading_eigenvectors(links.summed, count, rng, say)

    def voted(points: np.ndarray, starts: int, rounds: int) -> np.ndarray:
        say("cutting the graph, and voting")
        kmeans = KMeans(n_clusters, n_init=starts, random_state=rng)
        # Samples that have only weak views join clusters, and hardly shape them.
        labels = kmeans.fit_predict(points, sample_weight=voters.trust)
        return voters.vote(labels, n_clusters, rounds)

    # With several threads, the order of k-means' sums varies from run to run.
    with (
        threadpool_limits(1, "openmp"),
        config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)  # the vote fills an empty cluster
        widths = np.linspace(n_clusters, 2 * n_clusters, n_cuts).astype(int)
        cuts = [voted(unit(vectors[:, :width]), 1, _ROUNDS_PER_CUT) for width in widths]
        agreed = consensus_embedding(cuts, voters.trust, n_clusters)
        return voted(agreed, _FINAL_STARTS, _FINAL_ROUNDS), unit(vectors)
