"""ProImp: a missing view is imputed from that view's prototypes, by the observed view's attention.

Li, Li, Yang, Hu, Peng, Peng: "Incomplete Multi-view Clustering via Prototype-based Imputation",
IJCAI 2023; equation numbers are those of the proceedings. The defaults follow
XLearning-SCU/2023-IJCAI-ProImp at 7f993ec, and so do the forms where that code departs from them.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import torch
from scipy.stats import loguniform
from torch import Tensor

from imvc.methods import (
    Count,
    DeepMethod,
    Positive,
    Share,
    Weight,
    Widths,
    load_presets,
    needs,
    nn,
)


def prototype_contrast(prototypes: Tensor, target: float, temperature: float) -> Tensor:
    """Return the contrastive loss between two views' prototypes, stacked as 2K×D (Eq 6).

    Row j matches row K + j, and their cosine is steered to `target`, not to 1.
    """
    rows = nn.unit(prototypes)
    cosines = rows @ rows.T
    index = torch.arange(len(rows), device=rows.device)
    partners = index.roll(len(rows) // 2)
    logits = torch.where(index == partners[:, None], target - (cosines - target).abs(), cosines)
    logits = logits.masked_fill(index == index[:, None], -torch.inf)
    return torch.nn.functional.cross_entropy(logits / temperature, partners)


class ViewBranch(nn.PrototypeAttention):
    """One view's prototypes, with the encoder whose codes attend to them."""

    def __init__(self, widths: Widths, n_clusters: int, activation: str) -> None:
        encoder = nn.mlp(widths, batch_norm=True, dropout=0.2)
        activations = range(2, len(encoder), 3)  # each follows a Linear and a BatchNorm
        for index in activations:
            is_last = index == activations[-1]  # and so has no dropout
            if activation == "sigmoid":
                dropout = nn.Dropout(0 if is_last else 0.2)
                encoder[index] = torch.nn.Sequential(torch.nn.Sigmoid(), dropout)
            elif is_last:
                encoder[index] = torch.nn.ReLU(inplace=True)
        super().__init__(widths[-1], n_clusters)
        self.encoder = encoder


class ProImpNetwork(torch.nn.Module):
    """A branch per view, with the layers and projection heads that both views share."""

    def __init__(self, branches: list[ViewBranch], width: int) -> None:
        super().__init__()
        self.views: Any = torch.nn.ModuleList(branches)
        self.sample_map = nn.mlp((width,) * 3, batch_norm=True)
        self.output = nn.mlp((width, width))
        self.sample_head = nn.mlp((width,) * 4, batch_norm=True)
        self.prototype_head = nn.mlp((width,) * 4, batch_norm=True)

    def forward(self, x: Tensor, view: int) -> nn.Attended:
        """Encode one view's rows, and compute their attention to its prototypes.

        The shared layers see one view at a time, so their batch statistics are per view.
        """
        return self.views[view](self.sample_map(nn.unit(self.views[view].encoder(x))))

    def represent(self, seen: nn.Attended, values: Tensor) -> Tensor:
        """Return the attended prototype `values` plus the sample's own code, projected (Eq 2)."""
        return self.output(nn.unit(seen.attention @ values) + nn.unit(seen.code))


class ProImp(DeepMethod):
    """ProImp: prototype-based imputation for two views (Li et al., IJCAI 2023).

    Each view's samples attend to K learned prototypes. A missing view is imputed from its
    prototypes, with the observed view's attention. The other parameters are those of `DeepMethod`.

    Parameters
    ----------
    hidden
        The widths of each encoder's hidden layers.
    latent_dim
        The width of the codes and the prototypes.
    first_activation
        The activation of view 0's encoder: `relu` or `sigmoid`.
    warmup
        The share of the epochs before the prototypes are matched and contrasted.
    lambda_ins
        The weight of INS, the contrastive loss between the views of each sample (Eq 4–5).
    lambda_reg
        The weight of REG, the regulariser of the samples' attention (Eq 7).
    lambda_pro
        The weight of PRO, the contrastive loss between the views' prototypes (Eq 6).
    sample_temperature
        The temperature of INS.
    prototype_temperature
        The temperature of PRO.
    alpha
        The cosine that matched prototypes are steered to.
    beta
        The weight of each sample's attention entropy in REG.
    """

    scaling = "auto"
    epochs = 150
    batch_size = 1024
    hidden: Widths = (1024, 1024, 1024)
    latent_dim: Count = 256
    first_activation: Literal["relu", "sigmoid"] = "relu"
    warmup: Share = 0.333
    lambda_ins: Weight = 1.0
    lambda_reg: Weight = 1.0
    lambda_pro: Weight = 1.0
    sample_temperature: Positive = 0.5
    prototype_temperature: Positive = 2.0
    alpha: Share = 0.75
    beta: Weight = 0.02

    title = "ProImp"
    presets = load_presets("proimp")
    loss_terms = {"ins": "lambda_ins", "reg": "lambda_reg", "pro": "lambda_pro"}
    search_space = DeepMethod.search_space | {
        "latent_dim": [32, 64, 128, 256, 512],
        "lambda_reg": loguniform(0.1, 10),
        "lambda_pro": loguniform(0.1, 10),
    }
    needs_of_data = (needs.two_views, needs.complete_samples)

    def build(self, view_dims: Sequence[int]) -> ProImpNetwork:
        """Build each view's branch, and the shared layers."""
        branches = [
            ViewBranch((dim, *self.hidden, self.latent_dim), self.n_clusters, activation)
            for dim, activation in zip(view_dims, (self.first_activation, "relu"), strict=True)
        ]
        return ProImpNetwork(branches, self.latent_dim)

    def attend(self, x: Tensor, view: int) -> nn.Attended:
        """Standardise one view's rows, and pass them through the network."""
        deviation, mean = self.moments_[view]
        return self.network_((x - mean) / deviation, view)

    def losses(self, batch: list[Tensor]) -> dict[str, Tensor]:
        """Return a batch's weighted INS and REG, and PRO once the prototypes are matched."""
        nets = self.network_
        seen = [self.attend(x, view) for view, x in enumerate(batch)]
        terms = {}
        if self.lambda_ins:  # Eq 4–5
            first, second = (nets.sample_head(nets.represent(each, each.values)) for each in seen)
            terms["ins"] = self.lambda_ins * nn.nt_xent(first, second, self.sample_temperature)
        if self.lambda_reg:
            both = nn.total(nn.attention_regulariser(each.attention, self.beta) for each in seen)
            terms["reg"] = self.lambda_reg * both / 2
        if self.lambda_pro and self.matching_ is not None:
            first, second = (own.represent(x) for own, x in zip(nets.views, seen, strict=True))
            projected = nets.prototype_head(torch.cat([second, first[self.matching_]]))
            contrast = prototype_contrast(projected, self.alpha, self.prototype_temperature)
            terms["pro"] = self.lambda_pro * contrast
        return terms

    def _match(self) -> Tensor:
        """Match the two views' prototypes by their attention on the complete samples."""
        attentions = []
        with self.evaluating():
            for view, x in enumerate(self._complete):
                chunks = [self.attend(chunk, view).attention for chunk in x.split(self.batch_size)]
                attentions.append(torch.cat(chunks))
        return nn.match_prototypes(*attentions)

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        """Train on the complete samples without PRO, match the prototypes, and train with it."""
        # One mean and deviation per view, the zeros of its missing rows included, as released.
        self.moments_ = [(view.std().clamp_min(1e-12), view.mean()) for view in views]
        self.matching_: Tensor | None = None
        self._complete: list[Tensor] = [view[mask.all(dim=1)] for view in views]
        batches = partial(nn.minibatches, self._complete, self.batch_size)
        optimizer = nn.adam(self.network_.parameters(), self.learning_rate)
        before, after = nn.split_epochs(self.epochs, (self.warmup, 1 - self.warmup))
        trainer.train(nn.Steady(self.losses), batches, optimizer, before)
        self.matching_ = self._match()
        trainer.train(nn.Steady(self.losses), batches, optimizer, after)
        del self._complete

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        """Return both views' representations, with a missing one imputed from the prototypes."""
        sigma = self._match() if self.matching_ is None else self.matching_
        seen = [self.attend(x[mask[:, view]], view) for view, x in enumerate(views)]
        return nn.embed_by_prototypes(seen, mask, sigma, self.network_.represent)
