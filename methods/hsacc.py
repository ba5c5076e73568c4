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
    """Return the mutual-information loss, averaged over the pairs of B×D latents (Eq 3–4)."""
    pairs = combinations(latents, 2)
    return torch.stack([nn.mutual_information_loss(a, b, alpha) for a, b in pairs]).mean()


def view_weights(latents: Tensor, detach_mean: bool) -> Tensor:
    """Return V weights for V×B×D latents, higher for views nearer to the views' mean (Eq 5–7)."""
    mean = latents.mean(dim=0)
    return torch.softmax(-nn.linear_mmd(latents, mean.detach() if detach_mean else mean), dim=0)


def fuse(latents: Tensor, detach_mean: bool) -> Tensor:
    """Return the common representation H, B×D: the weighted sum of V×B×D latents (Eq 8)."""
    return torch.tensordot(view_weights(latents, detach_mean), latents, dims=1)


class HSACC(CrossViewMethod):
    """HSACC: hierarchical semantic alignment and cooperative completion (Ding et al., 2025).

    It aligns the views' latents with each other by mutual information, and with their weighted
    fusion by maximum mean discrepancy. Inference networks predict the missing latents. The other
    parameters are those of `CrossViewMethod`.

    Parameters
    ----------
    lambda_rec
        The weight of REC, the reconstruction loss (Eq 2).
    lambda_inf
        The weight of INF, the loss of inferring one view's latents from another's (Eq 10).
    lambda_mmi
        The weight of MMI, the mutual-information loss between views (Eq 3–4).
    lambda_mmd
        The weight of MMD, the discrepancy between each view and the fused representation (Eq 9).
    alpha
        The coefficient of the log marginals in MMI. The paper's Eq 4 is α = 1.
    kernel
        MMD's kernel. `gaussian` sums several Gaussian kernels with bandwidths around 2¹⁵, `linear`
        is xᵀy, and `median` is one Gaussian whose bandwidth is the median squared distance.
    kernel_mul
        The ratio between successive bandwidths of the `gaussian` kernel.
    kernel_num
        The number of bandwidths of the `gaussian` kernel.
    form
        Which of the released code's two forms to use. `multi_view` averages REC, INF and MMD where
        `two_view` sums them, and shares one inference trunk per source view. `auto` goes by the
        number of views.
    inference_hidden
        The hidden widths of one inference network per ordered pair of views, in place of the form's
        own networks. The paper's are 256, 128, 256.
    """

    lambda_rec: Weight = 0.1
    lambda_inf: Weight = 0.1
    lambda_mmi: Weight = 10.0
    lambda_mmd: Weight = 1.0
    alpha: Weight = 10.0
    kernel: Literal["gaussian", "linear", "median"] = "gaussian"
    kernel_mul: Positive = 2.0
    kernel_num: Count = 4
    form: Literal["auto", "two_view", "multi_view"] = "auto"
    inference_hidden: Widths | None = None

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
        """Return why the method cannot run, such as `form="two_view"` on more views, or None."""
        if self.form == "two_view" and len(view_dims) > 2:
            return "form=two_view takes exactly two views"
        return super().unsupported(view_dims, mask)

    def _is_multi_view(self, n_views: int) -> bool:
        """Return whether the released code's multi-view form applies."""
        return self.form == "multi_view" or n_views > 2

    def build_predictors(self, n_views: int) -> dict[tuple[int, int], torch.nn.Module]:
        """Build the inference network of each ordered pair of views."""
        if self.inference_hidden is not None:
            pairs = self.predicted_pairs(n_views)
            return {pair: self.predictor(self.inference_hidden) for pair in pairs}
        if not self._is_multi_view(n_views):
            return super().build_predictors(n_views)
        widths = (self.latent_dim, *_TRUNK_WIDTHS)
        trunks = [nn.mlp(widths, output="hidden") for _ in range(n_views)]
        return {
            (u, v): torch.nn.Sequential(trunks[u], torch.nn.Linear(widths[-1], self.latent_dim))
            for u, v in self.predicted_pairs(n_views)
        }

    def discrepancies(self, latents: Tensor) -> Tensor:
        """Return the MMD² between each view's latents and H, V×B×D → V (Eq 9)."""
        common = fuse(latents, detach_mean=self._is_multi_view(len(latents)))
        if self.kernel == "linear":
            return nn.linear_mmd(latents, common)
        if self.kernel == "median":
            return nn.median_mmd(latents, common)
        powers = (index - self.kernel_num // 2 for index in range(self.kernel_num))
        bandwidths = [_CENTRAL_BANDWIDTH * self.kernel_mul**power for power in powers]
        return nn.gaussian_mmd(latents, common, bandwidths)

    def losses(self, batch: list[Tensor], predicting: bool) -> dict[str, Tensor]:
        """Return a batch's weighted REC, MMI and MMD, and INF if `predicting`."""
        latents = self.network_(batch)
        n_views = len(latents)
        # The multi-view form averages over views and pairs, where the two-view form sums.
        averages = self._is_multi_view(n_views)
        views = n_views if averages else 1
        pairs = n_views * (n_views - 1) if averages else 1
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
