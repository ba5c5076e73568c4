"""MCAC: SURE with a Transformer before the decoders, and two more losses.

Zhang, Zhu: "Incomplete multi-view clustering via attention-based contrast learning", IJMLC 2023.
The defaults follow 123zyh123/Incomplete-multi-view-clustering-via-attention-based-contrast-learning
at ca606b0. There, CAT groups the pairs by their samples' true classes; here, by whether a pair is
a positive one.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy.stats import loguniform
from torch import Tensor

from imvc.methods import (
    SURE,
    Count,
    Weight,
    load_presets,
    nn,
)


def entropy_loss(latents: list[Tensor]) -> Tensor:
    """Return 2 Σ p ln p, for the mean p of softmax(h) over the batch and both views."""
    shares = torch.cat(latents).softmax(dim=1).mean(dim=0)
    return 2 * torch.xlogy(shares, shares).sum()


def category_loss(decoded: Tensor, group: Tensor) -> Tensor:
    """Return Σ_i max(μ_i0, μ_i1, 0) − μ_i,g(i), for B×d rows in two groups.

    μ_ic is the mean inner product of row i with the other rows of group c.
    """
    member = torch.stack([~group, group], dim=1).to(decoded.dtype)
    products = decoded @ (decoded.T @ member) - member * decoded.square().sum(dim=1, keepdim=True)
    means = products / (member.sum(dim=0) - member).clamp_min(1)
    return (means.amax(dim=1).relu() - (means * member).sum(dim=1)).sum()


class MCAC(SURE):
    """MCAC: attention-based contrastive learning for two views (Zhang and Zhu, IJMLC 2023).

    It is SURE with a Transformer before the decoders, and two more losses. Unlike the released
    code, it uses no class labels. The other parameters are those of `SURE`.

    Parameters
    ----------
    lambda_ent
        The weight of ENT, the negative entropy of the latents' mean softmax.
    lambda_cat
        The weight of CAT, which separates the reconstructions of positive and negative pairs.
    fusion_layers
        The number of the Transformer's layers.
    fusion_heads
        The number of its attention heads, which must divide twice `latent_dim`.
    fusion_width
        The width of its feed-forward layers.
    """

    lambda_ent: Weight = 0.5
    lambda_cat: Weight = 0.5
    fusion_layers: Count = 1
    fusion_heads: Count = 2
    fusion_width: Count = 128

    title = "MCAC"
    presets = load_presets("mcac")
    replayable = True
    loss_terms = {**SURE.loss_terms, "ent": "lambda_ent", "cat": "lambda_cat"}
    search_space = SURE.search_space | {
        "lambda_ent": loguniform(0.05, 5),
        "lambda_cat": loguniform(0.05, 5),
    }
    caveat = (
        "MCAC's released code (ca606b0) uses the class labels in one loss term. This version uses "
        "none, so its scores are not comparable with that code's."
    )

    def unsupported(self, view_dims: Sequence[int], mask: np.ndarray) -> str | None:
        """Return why the method cannot run, such as heads that do not divide the width, or None."""
        if 2 * self.latent_dim % self.fusion_heads:
            return "fusion_heads must divide twice latent_dim"
        return super().unsupported(view_dims, mask)

    def build(self, view_dims: Sequence[int]) -> Any:
        """Build SURE's network, with a Transformer as its fusion.

        The Transformer takes the batch as one sequence, so attention runs across its pairs.
        """
        network = super().build(view_dims)
        layer = torch.nn.TransformerEncoderLayer(
            2 * self.latent_dim, self.fusion_heads, self.fusion_width
        )
        network.fusion = torch.nn.TransformerEncoder(
            layer, self.fusion_layers, enable_nested_tensor=False
        )
        return network

    def other_losses(
        self, batch: list[Tensor], latents: list[Tensor], positive: Tensor
    ) -> dict[str, Tensor]:
        """Return a batch's weighted REC, ENT and CAT."""
        decoded = self.network_.decode(latents) if self.lambda_rec or self.lambda_cat else []
        terms = {}
        if self.lambda_rec:
            terms["rec"] = self.lambda_rec * nn.summed_mse(decoded, batch)
        if self.lambda_ent:
            terms["ent"] = self.lambda_ent * entropy_loss(latents)
        if self.lambda_cat:
            terms["cat"] = self.lambda_cat * nn.total(category_loss(x, positive) for x in decoded)
        return terms
