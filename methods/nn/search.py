"""Neighbour search. Nothing N×N is stored."""

import torch
from torch import Tensor

_DISTANCES_AT_ONCE = 2**24


def nearest(queries: Tensor, donors: Tensor, k: int) -> Tensor:
    """Return the n×k rows of `donors` that are nearest to each query.

    Args:
        queries: n×D.
        donors: m×D.
        k: How many; with fewer donors, all of them.
    """
    # Centring keeps float32's digits where the features lie far from the origin.
    centre = donors.mean(dim=0)
    donors = donors - centre
    norms, k = donors.square().sum(dim=1), min(k, len(donors))
    found = [
        torch.addmm(norms, chunk - centre, donors.T, alpha=-2).topk(k, largest=False).indices
        for chunk in queries.split(max(1, _DISTANCES_AT_ONCE // len(donors)))
    ]
    return torch.cat(found)
