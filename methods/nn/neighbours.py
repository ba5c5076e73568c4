"""Neighbour search, and sums over the neighbours in a graph. Nothing N×N is stored."""

from typing import Any

import torch
from torch import Tensor

_DISTANCES_AT_ONCE = 2**24


def nearest(queries: Tensor, donors: Tensor, k: int) -> Tensor:
    """n×k: the rows of `donors` nearest to each query. With fewer than k donors, all of them."""
    # Centring keeps float32's digits where the features lie far from the origin.
    centre = donors.mean(dim=0)
    donors = donors - centre
    norms, k = donors.square().sum(dim=1), min(k, len(donors))
    found = [
        torch.addmm(norms, chunk - centre, donors.T, alpha=-2).topk(k, largest=False).indices
        for chunk in queries.split(max(1, _DISTANCES_AT_ONCE // len(donors)))
    ]
    return torch.cat(found)


class _NeighbourSum(torch.autograd.Function):
    """A X for a symmetric 0/1 matrix A, whose gradient is therefore the same sum."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, columns: Tensor, offsets: Tensor) -> Tensor:
        ctx.save_for_backward(columns, offsets)
        return torch.nn.functional.embedding_bag(columns, x.detach(), offsets, mode="sum")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _NeighbourSum.apply(gradient.contiguous(), *ctx.saved_tensors), None, None


class UnitRowGraph:
    """Edges made symmetric, with self-loops, and each row scaled to unit length: Â = D^-½ A."""

    def __init__(self, sources: Tensor, targets: Tensor, size: int) -> None:
        loops = torch.arange(size, device=sources.device) * (size + 1)
        edges = torch.cat([sources * size + targets, targets * size + sources, loops]).unique()
        self._degrees = torch.bincount(edges // size)
        self._columns, self._offsets = edges % size, self._degrees.cumsum(0) - self._degrees

    def __matmul__(self, x: Tensor) -> Tensor:
        scale = self._degrees.to(x.dtype).rsqrt()[:, None]
        return _NeighbourSum.apply(x, self._columns, self._offsets) * scale
