"""HSACC: hierarchical semantic alignment and cooperative completion.

Ding, Zhao, Li, Zhu: "Incomplete Multi-view Clustering via Hierarchical Semantic Alignment and
Cooperative Completion", NeurIPS 2025; equation numbers are those of arXiv 2510.13887. The
defaults follow XiaojianDing/2025-NeurIPS-HSACC at fb7e7e9, which produced the paper's tables.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal

import numpy as np
import torch
from scipy.stats import loguniform
from torch import Tensor

from imvc.methods import (
    Count,
    CrossViewMethod,
    Positive,
    Weight,
    Widths,
    load_presets,
    nn,
)

_CENTRAL_BANDWIDTH = 2.0**15
_TRUNK_WIDTHS = (128, 64)


def mmi_loss(latents: list[Tensor], alpha: float) -> Tensor:
    """Eq 3–4, averaged over the unordered pairs of B×D latents."""
    pairs = combinations(latents, 2)
    return torch.stack([nn.mutual_information_loss(a, b, alpha) for a, b in pairs]).mean()


def view_weights(latents: Tensor, detach_mean: bool) -> Tensor:
    """Eq 5–7, V×B×D → V: a view weighs more the nearer it lies to the mean of all views."""
    mean = latents.mean(dim=0)
    return torch.softmax(-nn.linear_mmd(latents, mean.detach() if detach_mean else mean), dim=0)


def fuse(latents: Tensor, detach_mean: bool) -> Tensor:
    """Eq 8, V×B×D → B×D: the common representation H."""
    return torch.tensordot(view_weights(latents, detach_mean), latents, dims=1)


class HSACC(CrossViewMethod):
    lambda_rec: Weight = 0.1
    lambda_inf: Weight = 0.1
    lambda_mmi: Weight = 10.0
    lambda_mmd: Weight = 1.0
    alpha: Weight = 10.0
    """The coefficient of the log marginals in MMI. The paper's Eq 4 is α = 1."""
    kernel: Literal["gaussian", "linear", "median"] = "gaussian"
    """`gaussian` sums `kernel_num` kernels, with bandwidths `kernel_mul` apart around 2¹⁵."""
    kernel_mul: Positive = 2.0
    kernel_num: Count = 4
    form: Literal["auto", "two_view", "multi_view"] = "auto"
    """The released code has two. `multi_view` averages REC, INF and MMD where `two_view` sums
    them, and shares one inference trunk per source view. `auto` goes by the number of views."""
    inference_hidden: Widths | None = None
    """Widths of one inference net per ordered pair of views, in place of the form's own nets.
    The paper's are 256, 128, 256."""

    title = "HSACC"
    presets = load_presets("hsacc")
    replayable = True
    loss_terms = {
        "rec": "lambda_rec",
        "mmi": "lambda_mmi",
        "mmd": "lambda_mmd",
        "inf": "lambda_inf",
    }
    search_space = CrossViewMethod.search_space | {
        "latent_dim": [16, 32, 64, 128, 256],
        "lambda_mmi": loguniform(1, 100),
        "lambda_mmd": loguniform(0.1, 10),
    }
    sweeps = [  # Figure 2
        dict.fromkeys(("lambda_rec", "lambda_inf"), (0.01, 0.1, 1, 10, 100)),
        dict.fromkeys(("lambda_mmi", "lambda_mmd"), (0.01, 0.1, 1, 10, 100)),
    ]
    prediction_term = "inf"
    last_batch = "drop"

    def unsupported(self, view_dims: Sequence[int], mask: np.ndarray) -> str | None:
        if self.form == "two_view" and len(view_dims) > 2:
            return "form=two_view takes exactly two views"
        return super().unsupported(view_dims, mask)

    def _is_multi_view(self, n_views: int) -> bool:
        return self.form == "multi_view" or n_views > 2

    def build_predictors(self, n_views: int) -> dict[tuple[int, int], torch.nn.Module]:
        if self.inference_hidden is not None:
            return {p: self.predictor(self.inference_hidden) for p in self.predicted_pairs(n_views)}
        if not self._is_multi_view(n_views):
            return super().build_predictors(n_views)
        widths = (self.latent_dim, *_TRUNK_WIDTHS)
        trunks = [nn.mlp(widths, output="hidden") for _ in range(n_views)]
        return {
            (u, v): torch.nn.Sequential(trunks[u], torch.nn.Linear(widths[-1], self.latent_dim))
            for u, v in self.predicted_pairs(n_views)
        }

    def discrepancies(self, latents: Tensor) -> Tensor:
        """Eq 9, V×B×D → V: MMD² between each view's latents and H."""
        common = fuse(latents, detach_mean=self._is_multi_view(len(latents)))
        if self.kernel == "linear":
            return nn.linear_mmd(latents, common)
        if self.kernel == "median":
            return nn.median_mmd(latents, common)
        powers = (index - self.kernel_num // 2 for index in range(self.kernel_num))
        bandwidths = [_CENTRAL_BANDWIDTH * self.kernel_mul**power for power in powers]
        return nn.gaussian_mmd(latents, common, bandwidths)

    def losses(self, batch: list[Tensor], predicting: bool) -> dict[str, Tensor]:
        latents = self.network_(batch)
        n = len(latents)
        views, pairs = (n, n * (n - 1)) if self._is_multi_view(n) else (1, 1)
        terms = {}
        if self.lambda_rec:  # Eq 2
            terms["rec"] = self.lambda_rec * self.reconstruction_error(batch, latents) / views
        if self.lambda_mmi:  # Eq 3–4
            terms["mmi"] = self.lambda_mmi * mmi_loss(latents, self.alpha)
        if self.lambda_mmd:  # Eq 9
            terms["mmd"] = self.lambda_mmd * self.discrepancies(torch.stack(latents)).sum() / views
        if predicting:  # Eq 10
            terms["inf"] = self.lambda_inf * self.prediction_error(latents) / pairs
        return terms
