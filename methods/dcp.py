"""DCP: dual contrastive prediction, which is COMP's loss carried to any number of views.

Lin, Gou, Liu, Bai, Lv, Peng: "Dual Contrastive Prediction for Incomplete Multi-view
Representation Learning", IEEE TPAMI 2022. The defaults follow XLearning-SCU/2022-TPAMI-DCP at
d7a4b47. Its category-level loss needs labels, and has no part in clustering.
"""

from typing import Literal

from scipy.stats import loguniform
from torch import Tensor

from imvc.methods import (
    CrossViewMethod,
    Weight,
    load_presets,
    nn,
)


def contrastive_loss(latents: list[Tensor], pairs: list[tuple[int, int]], alpha: float) -> Tensor:
    """C_01 + 0.1 Σ C_uv over the other pairs, for B×D latents. So the order of views matters."""
    terms = [
        (1 if (u, v) == (0, 1) else 0.1) * nn.mutual_information_loss(latents[u], latents[v], alpha)
        for u, v in pairs
        if u < v
    ]
    return nn.total(terms)


class DCP(CrossViewMethod):
    lambda_cl: Weight = 1.0
    lambda_rec: Weight = 0.1
    lambda_pre: Weight = 0.1
    alpha: Weight = 10.0
    """The coefficient of the log marginals: COMP's α + 1."""
    form: Literal["core_view", "complete_graph"] = "core_view"
    """From three views up: pair view 0 with each other view, or every view with every other."""

    title = "DCP"
    presets = load_presets("dcp")
    replayable = True
    loss_terms = {"rec": "lambda_rec", "cl": "lambda_cl", "pre": "lambda_pre"}
    search_space = CrossViewMethod.search_space | {
        "latent_dim": [16, 32, 64, 128, 256],
        "lambda_rec": loguniform(0.01, 1),
        "lambda_pre": loguniform(0.01, 1),
    }
    prediction_term = "pre"
    last_batch = "drop"

    def has_core_view(self, n_views: int) -> bool:
        return self.form == "core_view" or n_views == 2

    def predicted_pairs(self, n_views: int) -> list[tuple[int, int]]:
        pairs = super().predicted_pairs(n_views)
        return [pair for pair in pairs if 0 in pair or not self.has_core_view(n_views)]

    def losses(self, batch: list[Tensor], predicting: bool) -> dict[str, Tensor]:
        latents = self.network_(batch)
        n_views = len(latents)
        divisor = n_views - 1 if self.has_core_view(n_views) else n_views
        terms = {}
        if self.lambda_rec:
            error = self.reconstruction_error(batch, latents)
            terms["rec"] = self.lambda_rec * error / max(n_views - 2, 1)
        if self.lambda_cl:
            contrast = contrastive_loss(latents, self.predicted_pairs(n_views), self.alpha)
            terms["cl"] = self.lambda_cl * contrast / divisor
        if predicting:
            terms["pre"] = self.lambda_pre * self.prediction_error(latents) / divisor
        return terms
