"""Samples that attend to K learned prototypes. Equation numbers are those of ProImp's paper."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import scipy
import torch
from torch import Tensor

from imvc.methods.nn.losses import imbalance
from imvc.methods.nn.networks import mlp, unit


class Attended(NamedTuple):
    """One view's batch, after it has attended to that view's K prototypes."""

    code: Tensor  # H, B×D
    attention: Tensor  # A, B×K
    values: Tensor  # W, K×D
    normalised: Tensor  # H̄, B×D


def attention_regulariser(attention: Tensor, sharpness: float) -> Tensor:
    """Eq 7: the batch uses all prototypes evenly, and each sample few of them.

    Args:
        attention: B×K.
        sharpness: The weight of the samples' own entropy.
    """
    if not len(attention):
        return attention.sum()
    entropy = -(attention * (attention + 1e-8).log()).sum(dim=1).mean()
    return imbalance(attention) + sharpness * entropy


def match_prototypes(first: Tensor, second: Tensor) -> Tensor:
    """Return σ: prototype j of view 1 goes with prototype σ(j) of view 0.

    Args:
        first: The n×K attention of view 0, on the complete samples.
        second: That of view 1.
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
    """Eq 9: return the N×2D embedding. A missing view takes the other's attention.

    Args:
        seen: Each of the two views' observed rows, with their attention.
        mask: N×2, true where a sample has a view.
        sigma: What `match_prototypes` gave.
        represent: Turns a view's rows and some prototype values into n×D.
    """
    # Each view's prototype values, in the order of the other view's prototypes.
    lent = (seen[0].values[sigma], seen[1].values[sigma.argsort()])
    slots = lent[0].new_zeros(2, len(mask), lent[0].shape[1])
    for view, other in ((0, 1), (1, 0)):  # the other view fills, and observed rows replace it
        slots[view, mask[:, other]] = represent(seen[other], lent[view])
        slots[view, mask[:, view]] = represent(seen[view], seen[view].values)
    return torch.cat(list(unit(slots)), dim=1)


class PrototypeAttention(torch.nn.Module):
    """One view's K prototypes, and the attention between them and a batch of codes."""

    def __init__(self, width: int, n_clusters: int) -> None:
        super().__init__()
        self.prototypes = torch.nn.Linear(width, n_clusters, bias=False)
        self.sample_norm, self.prototype_norm = torch.nn.LayerNorm(width), torch.nn.LayerNorm(width)
        self.query, self.key = mlp((width, width)), mlp((width, width))
        self.prototype_value, self.sample_value = mlp((width, width)), mlp((width, width))

    def forward(self, code: Tensor) -> Attended:
        """Eq 1."""
        samples = self.sample_norm(code)
        prototypes = self.prototype_norm(unit(self.prototypes.weight))
        scores = self.query(samples) @ self.key(prototypes).T / code.shape[1] ** 0.5
        return Attended(code, scores.softmax(dim=1), self.prototype_value(prototypes), samples)

    def represent(self, seen: Attended) -> Tensor:
        """Eq 3, K×D: the samples that attend to each prototype, plus the prototype itself."""
        attending = seen.attention.T @ self.sample_value(seen.normalised)
        return unit(attending) + unit(self.prototypes.weight)
