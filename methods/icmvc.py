"""ICMVC: graph convolutions over neighbour graphs that a missing view borrows from the other.

Chao, Jiang, Chu: "Incomplete Contrastive Multi-View Clustering with High-Confidence Guiding",
AAAI 2024. The defaults follow liunian-Jay/ICMVC at 47ef76d.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from imvc.methods import needs
from imvc.methods.base import MethodNote
from imvc.methods.deep import SoftAssignmentMethod
from imvc.methods.deferred import nn, torch
from imvc.methods.parameters import Count, Positive, Weight, Widths
from imvc.methods.presets import load_presets

if TYPE_CHECKING:
    from torch import Tensor

_FUSION_TEMPERATURE = 10


def transferred_graphs(views: list[Tensor], mask: Tensor, k: int) -> list[nn.UnitRowGraph]:
    """Each view's k-nearest-neighbour graph. A row that lacks the view is ranked in the other."""
    every = torch.arange(len(mask), device=mask.device)
    has = [every[observed] for observed in mask.T]
    graphs = []
    # For a row that lacks view 0 all rows compete, those without view 1 as zero vectors.
    for view, other, lenders in ((0, 1, every), (1, 0, has[0])):
        sources, targets = [], []
        searches = ((has[view], view, has[view]), (every[~mask[:, view]], other, lenders))
        for rows, space, candidates in searches:
            found = nn.nearest(views[space][rows], views[space][candidates], k + 1)  # and itself
            sources.append(rows.repeat_interleave(found.shape[1]))
            targets.append(candidates[found].flatten())
        graphs.append(nn.UnitRowGraph(torch.cat(sources), torch.cat(targets), len(mask)))
    return graphs


def instance_contrast(first: Tensor, second: Tensor, blocks: Tensor, temperature: float) -> Tensor:
    """NT-Xent summed over `blocks` of row indices, so its weight grows with N."""
    return len(blocks) * nn.nt_xent(first[blocks], second[blocks], temperature)


def guidance_loss(first: Tensor, second: Tensor, fused: Tensor) -> Tensor:
    """KL(P‖Y) for N×K assignments. P sharpens their elementwise maximum, and is held fixed."""
    confident = torch.maximum(torch.maximum(first, second), fused).detach().square()
    target = confident / confident.sum(dim=1, keepdim=True)
    log_fused = fused.clamp_min(sys.float_info.epsilon).log()
    return torch.nn.functional.kl_div(log_fused, target, reduction="batchmean")


class ICMVC(SoftAssignmentMethod):
    epochs = 500
    """Each is one step on the whole graph. `batch_size` is the size of INS's blocks."""
    hidden: Widths = (1024, 1024, 1024)
    latent_dim: Count = 256
    n_neighbors: Count = 10
    lambda_ins: Weight = 1.0
    lambda_clu: Weight = 1.0
    lambda_hc: Weight = 1.0
    instance_temperature: Positive = 1.0
    cluster_temperature: Positive = 0.5

    title = "ICMVC"
    revision = 1
    presets = load_presets("icmvc")
    loss_terms = {"ins": "lambda_ins", "clu": "lambda_clu", "hc": "lambda_hc"}
    needs_of_data = (needs.two_views, needs.every_view_observed)
    inductive = False

    def unsupported(self, view_dims: Sequence[int], mask: np.ndarray) -> str | None:
        if len(set(self.hidden)) != 1:
            return "its skip connections need hidden layers of one width"
        return super().unsupported(view_dims, mask)

    def build(self, view_dims: Sequence[int]) -> torch.nn.Module:
        layers, width, stack = torch.nn, self.latent_dim, partial(nn.mlp, batch_norm=True)

        def encoder(dim: int) -> torch.nn.Module:
            blocks = [stack(pair, output="hidden") for pair in pairwise((dim, *self.hidden))]
            blocks.append(nn.mlp((self.hidden[-1], width)))
            for block in blocks:
                layers.init.xavier_uniform_(block.get_parameter("0.weight"))
                layers.init.zeros_(block.get_parameter("0.bias"))
            return layers.ModuleList(blocks)

        heads = [stack((width, width), output="hidden") for _ in view_dims]
        networks = layers.ModuleDict(
            {
                "encoders": layers.ModuleList(map(encoder, view_dims)),
                "instance_heads": layers.ModuleList(heads),
                "fusion": stack((*(2 * width,) * 3, 2)),
                "cluster_head": stack((width, width, self.n_clusters), output="softmax"),
            }
        )
        # BatchNorm takes the statistics of all N rows, in evaluation too.
        torch.func.replace_all_batch_norm_modules_(networks)
        return networks

    def prepare(self, views: list[Tensor], mask: Tensor) -> None:
        self.graphs_ = transferred_graphs(views, mask, self.n_neighbors)
        self.gathered_ = [graph @ x for graph, x in zip(self.graphs_, views, strict=True)]

    def encode(self) -> list[Tensor]:
        """H^v, N×D. A missing row enters as zeros, and gathers its neighbours' features."""
        latents = []
        parts = zip(self.network_.encoders, self.graphs_, self.gathered_, strict=True)
        for (first, *middle, last), graph, gathered in parts:
            z = first(gathered)
            for block in middle:
                z = z + block(graph @ z)
            latents.append(last(graph @ z))
        return latents

    def fusion_weights(self, latents: list[Tensor]) -> Tensor:
        """N×2, within [0.475, 0.525]."""
        scores = self.network_.fusion(torch.cat(latents, dim=1)).sigmoid()
        return (scores / _FUSION_TEMPERATURE).softmax(dim=1)

    def _fused_assignment(self, latents: list[Tensor]) -> Tensor:
        weights = self.fusion_weights(latents)
        return self.network_.cluster_head(weights[:, :1] * latents[0] + weights[:, 1:] * latents[1])

    def losses(self, blocks: Tensor) -> dict[str, Tensor]:
        nets, latents, terms = self.network_, self.encode(), {}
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
            terms["hc"] = self.lambda_hc * guidance_loss(
                first, second, self._fused_assignment(latents)
            )
        return terms

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        self.prepare(views, mask)
        n, size = len(mask), min(self.batch_size, len(mask))

        def batches() -> list[Tensor]:
            return [torch.randperm(n, device=mask.device)[: n - n % size].view(-1, size)]

        if not (self.lambda_clu or self.lambda_hc):
            note = "with INS alone the cluster head is not trained, and the clusters are its argmax"
            warnings.warn(note, MethodNote, stacklevel=1)
        optimizer = nn.adam(self.network_.parameters(), self.learning_rate)
        trainer.train(nn.Steady(self.losses), batches, optimizer, self.epochs)

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        return self._fused_assignment(self.encode())
