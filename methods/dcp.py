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
    """Return C_01 + 0.1 Σ C_uv over the other pairs of B×D latents, so the views' order matters."""
    terms = []
    for u, v in pairs:
        if u < v:
            weight = 1 if (u, v) == (0, 1) else 0.1
            terms.append(weight * nn.mutual_information_loss(latents[u], latents[v], alpha))
    return nn.total(terms)


class DCP(CrossViewMethod):
    """DCP: dual contrastive prediction, for two views or more (Lin et al., TPAMI 2022).

    It extends COMP's losses to several pairs of views. The other parameters are those of
    `CrossViewMethod`.

    Parameters
    ----------
    lambda_cl
        The weight of CL, the contrastive loss on the latents' mutual information.
    lambda_rec
        The weight of REC, the reconstruction loss.
    lambda_pre
        The weight of PRE, the cross-view prediction loss.
    alpha
        The coefficient of the log marginals in CL: COMP's α + 1.
    form
        With three views or more, `core_view` pairs view 0 with each other view, and
        `complete_graph` pairs every view with every other.
    """

    lambda_cl: Weight = 1.0
    lambda_rec: Weight = 0.1
    lambda_pre: Weight = 0.1
    alpha: Weight = 10.0
    form: Literal["core_view", "complete_graph"] = "core_view"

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
        """Return whether every pair of views includes view 0."""
        return self.form == "core_view" or n_views == 2

    def predicted_pairs(self, n_views: int) -> list[tuple[int, int]]:
        """Return the ordered pairs of views, and with a core view only those that include it."""
        pairs = super().predicted_pairs(n_views)
        return [pair for pair in pairs if 0 in pair or not self.has_core_view(n_views)]

    def losses(self, batch: list[Tensor], predicting: bool) -> dict[str, Tensor]:
        """Return a batch's weighted REC and CL, and PRE if `predicting`."""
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
