"""ICMVC: graph convolutions over neighbour graphs that a missing view borrows from the other.

Chao, Jiang, Chu: "Incomplete Contrastive Multi-View Clustering with High-Confidence Guiding",
AAAI 2024. The defaults follow liunian-Jay/ICMVC at 47ef76d.
"""

import sys
import warnings
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from scipy.stats import loguniform
from torch import Tensor

from imvc.methods import (
    Count,
    MethodNote,
    Positive,
    SoftAssignmentMethod,
    Weight,
    Widths,
    load_presets,
    needs,
    nn,
)

_FUSION_TEMPERATURE = 10


class _NeighbourSum(torch.autograd.Function):
    """The product A X for a symmetric 0/1 matrix A, whose gradient is therefore the same sum."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, columns: Tensor, offsets: Tensor) -> Tensor:
        """Sum each node's neighbours, which are listed in compressed sparse row form."""
        ctx.save_for_backward(columns, offsets)
        return torch.nn.functional.embedding_bag(columns, x.detach(), offsets, mode="sum")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        """Sum the gradient over the same neighbours."""
        return _NeighbourSum.apply(gradient.contiguous(), *ctx.saved_tensors), None, None


class UnitRowGraph:
    """A symmetric graph with self-loops, whose rows are scaled to unit length: Â = D^-½ A."""

    def __init__(self, sources: Tensor, targets: Tensor, size: int) -> None:
        loops = torch.arange(size, device=sources.device) * (size + 1)
        edges = torch.cat([sources * size + targets, targets * size + sources, loops]).unique()
        self._degrees = torch.bincount(edges // size)
        self._columns = edges % size
        self._offsets = self._degrees.cumsum(0) - self._degrees

    def __matmul__(self, x: Tensor) -> Tensor:
        """Return Â X."""
        scale = self._degrees.to(x.dtype).rsqrt()[:, None]
        return _NeighbourSum.apply(x, self._columns, self._offsets) * scale


def transferred_graphs(views: list[Tensor], mask: Tensor, k: int) -> list[UnitRowGraph]:
    """Build each view's k-nearest-neighbour graph. A row that lacks the view uses the other."""
    every = torch.arange(len(mask), device=mask.device)
    has = [every[observed] for observed in mask.T]
    graphs = []
    # A row that lacks view 0 has all rows as candidates, those without view 1 as zero vectors.
    for view, other, fallback_rows in ((0, 1, every), (1, 0, has[0])):
        sources = []
        targets = []
        searches = ((has[view], view, has[view]), (every[~mask[:, view]], other, fallback_rows))
        for rows, space, candidates in searches:
            found = nn.nearest(views[space][rows], views[space][candidates], k + 1)  # and itself
            sources.append(rows.repeat_interleave(found.shape[1]))
            targets.append(candidates[found].flatten())
        graphs.append(UnitRowGraph(torch.cat(sources), torch.cat(targets), len(mask)))
    return graphs


def instance_contrast(first: Tensor, second: Tensor, blocks: Tensor, temperature: float) -> Tensor:
    """Return NT-Xent summed over `blocks` of row indices, so that its weight grows with N."""
    return len(blocks) * nn.nt_xent(first[blocks], second[blocks], temperature)


def guidance_loss(first: Tensor, second: Tensor, fused: Tensor) -> Tensor:
    """Return KL(P‖Y) for the fused N×K assignments Y.

    The target P sharpens the elementwise maximum of the three assignments, and is held fixed.
    """
    confident = torch.maximum(torch.maximum(first, second), fused).detach().square()
    target = confident / confident.sum(dim=1, keepdim=True)
    log_fused = fused.clamp_min(sys.float_info.epsilon).log()
    return torch.nn.functional.kl_div(log_fused, target, reduction="batchmean")


class GraphEncoder(torch.nn.ModuleList):
    """Graph convolutions, with a skip connection around each of the middle ones."""

    def __init__(self, dim: int, hidden: Widths, width: int) -> None:
        pairs = pairwise((dim, *hidden))
        super().__init__(nn.mlp(pair, batch_norm=True, output="hidden") for pair in pairs)
        self.append(nn.mlp((hidden[-1], width)))
        for block in self:
            torch.nn.init.xavier_uniform_(block.get_parameter("0.weight"))
            torch.nn.init.zeros_(block.get_parameter("0.bias"))

    def forward(self, graph: UnitRowGraph, gathered: Tensor) -> Tensor:
        """Return the N×D latents. `gathered` is Â X, which never changes."""
        first, *middle, last = self
        z = first(gathered)
        for block in middle:
            z = z + block(graph @ z)
        return last(graph @ z)


class ICMVCNetwork(torch.nn.Module):
    """A graph encoder and an instance head per view, with a shared fusion and cluster head."""

    def __init__(self, view_dims: Sequence[int], hidden: Widths, width: int, k: int) -> None:
        super().__init__()
        stack = partial(nn.mlp, batch_norm=True)
        self.instance_heads = torch.nn.ModuleList(
            stack((width, width), output="hidden") for _ in view_dims
        )
        self.encoders = torch.nn.ModuleList(GraphEncoder(dim, hidden, width) for dim in view_dims)
        self.fusion = stack((*(2 * width,) * 3, 2))
        self.cluster_head = stack((width, width, k), output="softmax")
        # BatchNorm takes the statistics of all N rows, in evaluation too.
        torch.func.replace_all_batch_norm_modules_(self)

    def forward(self, graphs: list[UnitRowGraph], gathered: list[Tensor]) -> list[Tensor]:
        """Return each view's N×D latents H^v. A missing row gathers its neighbours' features."""
        return [f(graph, x) for f, graph, x in zip(self.encoders, graphs, gathered, strict=True)]

    def fusion_weights(self, latents: list[Tensor]) -> Tensor:
        """Return each sample's weights for the two views: N×2, within [0.475, 0.525]."""
        scores = self.fusion(torch.cat(latents, dim=1)).sigmoid()
        return (scores / _FUSION_TEMPERATURE).softmax(dim=1)

    def fused_assignment(self, latents: list[Tensor]) -> Tensor:
        """Return the N×K soft assignments of the weighted sum of the views' latents."""
        weights = self.fusion_weights(latents)
        return self.cluster_head(weights[:, :1] * latents[0] + weights[:, 1:] * latents[1])


class ICMVC(SoftAssignmentMethod):
    """ICMVC: contrastive clustering with high-confidence guiding (Chao et al., AAAI 2024).

    Graph convolutions encode two views, and a sample that lacks one takes its neighbours from the
    other. An epoch is one step on the whole graph, and `batch_size` is the size of INS's blocks. It
    cannot place new samples. The other parameters are those of `DeepMethod`.

    Parameters
    ----------
    hidden
        The widths of the hidden graph convolutions, which must all be equal.
    latent_dim
        The width of each view's latents.
    n_neighbors
        The number of neighbours of each sample in each view's graph.
    lambda_ins
        The weight of INS, the contrastive loss between the views of each sample.
    lambda_clu
        The weight of CLU, the contrastive loss on the cluster assignments.
    lambda_hc
        The weight of HC, which pulls the fused assignments towards the most confident ones.
    instance_temperature
        The temperature of INS.
    cluster_temperature
        The temperature of CLU.
    """

    scaling = "auto"
    epochs = 500
    hidden: Widths = (1024, 1024, 1024)
    latent_dim: Count = 256
    n_neighbors: Count = 10
    lambda_ins: Weight = 1.0
    lambda_clu: Weight = 1.0
    lambda_hc: Weight = 1.0
    instance_temperature: Positive = 1.0
    cluster_temperature: Positive = 0.5

    title = "ICMVC"
    presets = load_presets("icmvc")
    loss_terms = {"ins": "lambda_ins", "clu": "lambda_clu", "hc": "lambda_hc"}
    search_space = SoftAssignmentMethod.search_space | {
        "latent_dim": [32, 64, 128, 256, 512],
        "lambda_clu": loguniform(0.1, 10),
        "lambda_hc": loguniform(0.1, 10),
    }
    needs_of_data = (needs.two_views, needs.every_view_observed)
    inductive = False

    def unsupported(self, view_dims: Sequence[int], mask: np.ndarray) -> str | None:
        """Return why the method cannot run, such as hidden layers of unequal width, or None."""
        if len(set(self.hidden)) != 1:
            return "its skip connections need hidden layers of one width"
        return super().unsupported(view_dims, mask)

    def build(self, view_dims: Sequence[int]) -> ICMVCNetwork:
        """Build the graph encoders, the fusion and the heads."""
        return ICMVCNetwork(view_dims, self.hidden, self.latent_dim, self.n_clusters)

    def losses(self, blocks: Tensor) -> dict[str, Tensor]:
        """Return the weighted INS, CLU and HC on the whole graph. INS runs on `blocks` of rows."""
        nets = self.network_
        terms = {}
        latents = nets(self.graphs_, self.gathered_)
        if self.lambda_ins:
            first, second = nn.apply_each(nets.instance_heads, latents)
            contrast = instance_contrast(first, second, blocks, self.instance_temperature)
            terms["ins"] = self.lambda_ins * contrast
        if self.lambda_clu or self.lambda_hc:
            first, second = map(nets.cluster_head, latents)
        if self.lambda_clu:
            contrast = nn.cluster_contrast(first, second, self.cluster_temperature)
            terms["clu"] = self.lambda_clu * contrast
        if self.lambda_hc:
            guidance = guidance_loss(first, second, nets.fused_assignment(latents))
            terms["hc"] = self.lambda_hc * guidance
        return terms

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        """Build the two graphs, and train with one step per epoch."""
        self.graphs_: list[UnitRowGraph] = transferred_graphs(views, mask, self.n_neighbors)
        self.gathered_: list[Tensor] = [g @ x for g, x in zip(self.graphs_, views, strict=True)]
        n = len(mask)
        size = min(self.batch_size, n)

        def batches() -> list[Tensor]:
            """Return an epoch of one batch: shuffled row indices, in full blocks."""
            return [torch.randperm(n, device=mask.device)[: n - n % size].view(-1, size)]

        if not (self.lambda_clu or self.lambda_hc):
            note = "with INS alone the cluster head is not trained, and the clusters are its argmax"
            warnings.warn(note, MethodNote, stacklevel=1)
        optimizer = nn.adam(self.network_.parameters(), self.learning_rate)
        trainer.train(nn.Steady(self.losses), batches, optimizer, self.epochs)

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        """Return the fused soft assignments of the fitted samples."""
        return self.network_.fused_assignment(self.network_(self.graphs_, self.gathered_))
