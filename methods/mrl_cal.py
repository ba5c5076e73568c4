"""MRL_CAL: autoencoders, then contrast between the views' features and between their clusters.

Wang, Zhang, Ma: "Contrastive and adversarial regularized multi-level representation learning for
incomplete multi-view clustering", Neural Networks 2024. Training follows xkmaxidian/MRL_CAL at
db08b77. There the generator's and the critic's losses share one optimiser and cancel on every
encoder and decoder, so the critics are left out, which changes no update. Its clusters there come
from the unmasked data; here, from the observed views.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

from imvc.methods import needs
from imvc.methods.base import MethodNote
from imvc.methods.deep import SoftAssignmentMethod, split_epochs
from imvc.methods.deferred import nn, torch
from imvc.methods.parameters import Count, Positive, Share, Weight, Widths
from imvc.methods.presets import load_presets

if TYPE_CHECKING:
    from torch import Tensor


class MRLCAL(SoftAssignmentMethod):
    epochs = 300
    batch_size = 1000
    learning_rate = 3e-4
    hidden: Widths = (512, 512, 2000)
    latent_dim: Count = 512
    feature_dim: Count = 256
    warmup: Share = 0.667
    """The share of the epochs with REC alone."""
    lambda_rec: Weight = 1.0
    lambda_fea: Weight = 1.0
    lambda_clu: Weight = 1.0
    feature_temperature: Positive = 0.5
    cluster_temperature: Positive = 1.0

    title = "MRL_CAL"
    revision = 1
    presets = load_presets("mrl_cal")
    loss_terms = {"rec": "lambda_rec", "fea": "lambda_fea", "clu": "lambda_clu"}
    needs_of_data = (needs.several_views,)
    caveat = (
        "MRL_CAL's released code (db08b77) assigns clusters from the unmasked data. This version "
        "reads observed views only, so its scores are not comparable with that code's."
    )

    def build(self, view_dims: Sequence[int]) -> torch.nn.Module:
        width = self.latent_dim
        heads = {
            "feature_head": nn.mlp((width, width, self.feature_dim)),
            "cluster_head": nn.mlp((width, self.n_clusters), output="softmax"),
        }
        return torch.nn.ModuleDict({**nn.autoencoders(view_dims, self.hidden, width), **heads})

    def losses(self, batch: list[Tensor], contrasting: bool) -> dict[str, Tensor]:
        """No term sees the mask: a missing view is a row of zeros, and counts as data."""
        nets, terms = self.network_, {}
        latents = nn.apply_each(nets.encoders, batch)
        if self.lambda_rec:
            decoded = nn.apply_each(nets.decoders, latents)
            terms["rec"] = self.lambda_rec * nn.summed_mse(decoded, batch)
        if contrasting and self.lambda_fea:
            pairs = combinations(map(nets.feature_head, latents), 2)
            contrast = nn.total(nn.nt_xent(a, b, self.feature_temperature) for a, b in pairs)
            terms["fea"] = self.lambda_fea * contrast
        if contrasting and self.lambda_clu:
            pairs = combinations(map(nets.cluster_head, latents), 2)
            contrast = nn.total(
                nn.cluster_contrast(a, b, self.cluster_temperature) for a, b in pairs
            )
            terms["clu"] = self.lambda_clu * contrast
        return terms

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        if not self.lambda_clu:
            note = "without CLU the cluster head is not trained, and the clusters are its argmax"
            warnings.warn(note, MethodNote, stacklevel=1)
        # The same batches in every epoch, so the rows of a short last one never train.
        fixed = list(nn.minibatches(views, self.batch_size, "drop_short"))
        optimizer = nn.adam(self.network_.parameters(), self.learning_rate)
        phases = split_epochs(self.epochs, (self.warmup, 1 - self.warmup))
        for contrasting, epochs in zip((False, True), phases, strict=True):
            step = nn.Steady(partial(self.losses, contrasting=contrasting))
            trainer.train(step, lambda: fixed, optimizer, epochs)

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        return self.mean_assignment(self.network_, views, mask)
