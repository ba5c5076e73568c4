"""Nearest-neighbour search on tensors, in chunks, so that no N×N matrix is stored."""

import torch
from torch import Tensor

_DISTANCES_AT_ONCE = 2**24


def nearest(queries: Tensor, donors: Tensor, k: int) -> Tensor:
    """Return the n×k indices of the donors nearest to each query, by Euclidean distance.

    Parameters
    ----------
    queries
        The n×D rows whose neighbours are wanted.
    donors
        The m×D rows to search among.
    k
        The number of neighbours. With fewer donors, all of them are returned.
    """
    # Centring keeps float32's digits where the features lie far from the origin.
    centre = donors.mean(dim=0)
    donors = donors - centre
    norms = donors.square().sum(dim=1)
    k = min(k, len(donors))
    found = []
    for chunk in queries.split(max(1, _DISTANCES_AT_ONCE // len(donors))):
        # The squared distances, less each query's own norm, which does not change the ranking.
        distances = torch.addmm(norms, chunk - centre, donors.T, alpha=-2)
        found.append(distances.topk(k, largest=False).indices)
    return torch.cat(found)
