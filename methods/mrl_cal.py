"""MRL_CAL: autoencoders, then contrast between the views' features and between their clusters.

Wang, Zhang, Ma: "Contrastive and adversarial regularized multi-level representation learning for
incomplete multi-view clustering", Neural Networks 2024. Training follows xkmaxidian/MRL_CAL at
db08b77. There the generator's and the critic's losses share one optimiser and cancel on every
encoder and decoder, so the critics are left out, which changes no update. Its clusters there come
from the unmasked data; here, from the observed views.
"""

import warnings
from collections.abc import Sequence
from functools import partial
from itertools import combinations

from scipy.stats import loguniform
from torch import Tensor

from imvc.methods import (
    Count,
    MethodNote,
    Positive,
    Share,
    SoftAssignmentMethod,
    Weight,
    Widths,
    load_presets,
    needs,
    nn,
)


class MRLCALNetwork(nn.Autoencoders):
    """An autoencoder per view, with a feature head and a cluster head that all views share."""

    def __init__(
        self, view_dims: Sequence[int], hidden: Widths, width: int, features: int, n_clusters: int
    ) -> None:
        # The heads draw their weights first, and the order of the draws is part of the results.
        feature_head = nn.mlp((width, width, features))
        cluster_head = nn.mlp((width, n_clusters), output="softmax")
        super().__init__(view_dims, hidden, width)
        self.feature_head = feature_head
        self.cluster_head = cluster_head


class MRLCAL(SoftAssignmentMethod):
    """MRL_CAL: multi-level contrastive representation learning (Wang et al., Neural Networks 2024).

    It pretrains an autoencoder per view, and then contrasts the views' features and cluster
    assignments. Unlike the released code, it assigns clusters from the observed views only. The
    other parameters are those of `DeepMethod`.

    Parameters
    ----------
    hidden
        The widths of each encoder's hidden layers. The decoders mirror them.
    latent_dim
        The width of each view's latents.
    feature_dim
        The width of the feature head's output.
    warmup
        The share of the epochs with REC alone.
    lambda_rec
        The weight of REC, the reconstruction loss.
    lambda_fea
        The weight of FEA, the contrastive loss on the features.
    lambda_clu
        The weight of CLU, the contrastive loss on the cluster assignments.
    feature_temperature
        The temperature of FEA.
    cluster_temperature
        The temperature of CLU.
    """

    scaling = "auto"
    epochs = 300
    batch_size = 1000
    learning_rate = 3e-4
    hidden: Widths = (512, 512, 2000)
    latent_dim: Count = 512
    feature_dim: Count = 256
    warmup: Share = 0.667
    lambda_rec: Weight = 1.0
    lambda_fea: Weight = 1.0
    lambda_clu: Weight = 1.0
    feature_temperature: Positive = 0.5
    cluster_temperature: Positive = 1.0

    title = "MRL_CAL"
    presets = load_presets("mrl_cal")
    loss_terms = {"rec": "lambda_rec", "fea": "lambda_fea", "clu": "lambda_clu"}
    search_space = SoftAssignmentMethod.search_space | {
        "latent_dim": [64, 128, 256, 512, 1024],
        "lambda_fea": loguniform(0.1, 10),
        "lambda_clu": loguniform(0.1, 10),
    }
    needs_of_data = (needs.several_views,)
    caveat = (
        "MRL_CAL's released code (db08b77) assigns clusters from the unmasked data. This version "
        "reads observed views only, so its scores are not comparable with that code's."
    )

    def build(self, view_dims: Sequence[int]) -> MRLCALNetwork:
        """Build the autoencoders and the two heads."""
        widths = self.hidden, self.latent_dim, self.feature_dim
        return MRLCALNetwork(view_dims, *widths, self.n_clusters)

    def losses(self, batch: list[Tensor], contrasting: bool) -> dict[str, Tensor]:
        """Return a batch's weighted REC, and FEA and CLU if `contrasting`.

        No term sees the mask: a missing view is a row of zeros, and counts as data.
        """
        nets = self.network_
        terms = {}
        latents = nets(batch)
        if self.lambda_rec:
            terms["rec"] = self.lambda_rec * nn.summed_mse(nets.decode(latents), batch)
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
        """Train on all samples, first on REC alone and then with the contrastive losses."""
        if not self.lambda_clu:
            note = "without CLU the cluster head is not trained, and the clusters are its argmax"
            warnings.warn(note, MethodNote, stacklevel=1)
        # The same batches in every epoch, so the rows of a short last one never train.
        fixed = list(nn.minibatches(views, self.batch_size, "drop_short"))
        optimizer = nn.adam(self.network_.parameters(), self.learning_rate)
        phases = nn.split_epochs(self.epochs, (self.warmup, 1 - self.warmup))
        for contrasting, epochs in zip((False, True), phases, strict=True):
            step = nn.Steady(partial(self.losses, contrasting=contrasting))
            trainer.train(step, lambda: fixed, optimizer, epochs)
