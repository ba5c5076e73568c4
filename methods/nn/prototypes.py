"""Attention between samples and K learned prototypes. Equation numbers are from ProImp's paper."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import scipy
import torch
from torch import Tensor

from imvc.methods.nn.losses import imbalance
from imvc.methods.nn.networks import mlp, unit


class Attended(NamedTuple):
    """One view's batch, with its attention to that view's K prototypes.

    Parameters
    ----------
    code
        H, B×D: the samples' codes.
    attention
        A, B×K: each sample's attention to the prototypes, which sums to 1.
    values
        W, K×D: the prototypes' value vectors.
    normalised
        H̄, B×D: the codes after layer normalisation.
    """

    code: Tensor
    attention: Tensor
    values: Tensor
    normalised: Tensor


def attention_regulariser(attention: Tensor, sharpness: float) -> Tensor:
    """Return the loss that makes a batch use all prototypes evenly, and each sample few (Eq 7).

    Parameters
    ----------
    attention
        B×K: each sample's attention to the prototypes.
    sharpness
        The weight of the samples' own entropy.
    """
    if not len(attention):
        return attention.sum()
    entropy = -(attention * (attention + 1e-8).log()).sum(dim=1).mean()
    return imbalance(attention) + sharpness * entropy


def match_prototypes(first: Tensor, second: Tensor) -> Tensor:
    """Match two views' prototypes one to one, by the Hungarian algorithm.

    It returns a permutation σ: prototype j of view 1 goes with prototype σ(j) of view 0.

    Parameters
    ----------
    first
        The n×K attention of view 0, on the complete samples.
    second
        That of view 1.
    """
    size = first.shape[1]
    counts = torch.bincount(second.argmax(dim=1) * size + first.argmax(dim=1), minlength=size**2)
    _, sigma = scipy.optimize.linear_sum_assignment(counts.view(size, size).cpu(), maximize=True)
    return torch.as_tensor(sigma, device=first.device)


def embed_by_prototypes(
    seen: Sequence[Attended],
    mask: Tensor,
    sigma: Tensor,
    represent: Callable[[Attended, Tensor], Tensor],
) -> Tensor:
    """Return the N×2D embedding, imputing a missing view with the other view's attention (Eq 9).

    Parameters
    ----------
    seen
        Each of the two views' observed rows, with their attention.
    mask
        N×2, true where a sample has a view.
    sigma
        The permutation from `match_prototypes`.
    represent
        A function from a view's rows and K×D prototype values to an n×D representation.
    """
    # Each view's prototype values, in the order of the other view's prototypes.
    matched_values = (seen[0].values[sigma], seen[1].values[sigma.argsort()])
    slots = matched_values[0].new_zeros(2, len(mask), matched_values[0].shape[1])
    for view, other in ((0, 1), (1, 0)):  # impute first, then overwrite the observed rows
        slots[view, mask[:, other]] = represent(seen[other], matched_values[view])
        slots[view, mask[:, view]] = represent(seen[view], seen[view].values)
    return torch.cat(list(unit(slots)), dim=1)


class PrototypeAttention(torch.nn.Module):
    """One view's K prototypes, and the attention between them and a batch of codes.

    Parameters
    ----------
    width
        The width D of the codes and the prototypes.
    n_clusters
        The number of prototypes, K.
    """

    def __init__(self, width: int, n_clusters: int) -> None:
        super().__init__()
        self.prototypes = torch.nn.Linear(width, n_clusters, bias=False)
        self.sample_norm = torch.nn.LayerNorm(width)
        self.prototype_norm = torch.nn.LayerNorm(width)
        self.query = mlp((width, width))
        self.key = mlp((width, width))
        self.prototype_value = mlp((width, width))
        self.sample_value = mlp((width, width))

    def forward(self, code: Tensor) -> Attended:
        """Compute each sample's attention to the prototypes (Eq 1), and return an `Attended`.

        Parameters
        ----------
        code
            The samples' B×D codes.
        """
        samples = self.sample_norm(code)
        prototypes = self.prototype_norm(unit(self.prototypes.weight))
        scores = self.query(samples) @ self.key(prototypes).T / code.shape[1] ** 0.5
        return Attended(code, scores.softmax(dim=1), self.prototype_value(prototypes), samples)

    def represent(self, seen: Attended) -> Tensor:
        """Return each prototype plus the samples that attend to it, as K×D (Eq 3).

        Parameters
        ----------
        seen
            The output of `forward`.
        """
        attending = seen.attention.T @ self.sample_value(seen.normalised)
        return unit(attending) + unit(self.prototypes.weight)
