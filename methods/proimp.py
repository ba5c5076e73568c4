"""ProImp: a missing view is imputed from that view's prototypes, by the observed view's attention.

Li, Li, Yang, Hu, Peng, Peng: "Incomplete Multi-view Clustering via Prototype-based Imputation",
IJCAI 2023. The defaults follow XLearning-SCU/2023-IJCAI-ProImp at 7f993ec.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

import scipy

from imvc.methods import needs
from imvc.methods.deep import DeepMethod, split_epochs
from imvc.methods.deferred import nn, torch
from imvc.methods.parameters import Count, Positive, Share, Weight, Widths
from imvc.methods.presets import load_presets

if TYPE_CHECKING:
    from torch import Tensor


class Attended(NamedTuple):
    """One view's batch, after it has attended to that view's K prototypes."""

    code: Tensor  # H, B×D
    attention: Tensor  # A, B×K
    values: Tensor  # W, K×D
    normalised: Tensor  # H̄, B×D


def attention_regulariser(attention: Tensor, sharpness: float) -> Tensor:
    """B×K: the batch uses all prototypes evenly, and each sample few of them."""
    entropy = -(attention * (attention + 1e-8).log()).sum(dim=1).mean()
    return nn.imbalance(attention) + sharpness * entropy


def prototype_contrast(prototypes: Tensor, target: float, temperature: float) -> Tensor:
    """2K×D, row j matched with row K + j. Their cosine is steered to `target`, not to 1."""
    rows = nn.unit(prototypes)
    cosines = rows @ rows.T
    index = torch.arange(len(rows), device=rows.device)
    partners = index.roll(len(rows) // 2)
    logits = torch.where(index == partners[:, None], target - (cosines - target).abs(), cosines)
    logits = logits.masked_fill(index == index[:, None], -torch.inf)
    return torch.nn.functional.cross_entropy(logits / temperature, partners)


def match_prototypes(first: Tensor, second: Tensor) -> Tensor:
    """σ, from two n×K attentions: prototype j of view 1 goes with prototype σ(j) of view 0."""
    size = first.shape[1]
    counts = torch.bincount(second.argmax(dim=1) * size + first.argmax(dim=1), minlength=size**2)
    _, sigma = scipy.optimize.linear_sum_assignment(counts.view(size, size).cpu(), maximize=True)
    return torch.as_tensor(sigma, device=first.device)


class ProImp(DeepMethod):
    epochs = 150
    batch_size = 1024
    hidden: Widths = (1024, 1024, 1024)
    latent_dim: Count = 256
    first_activation: Literal["relu", "sigmoid"] = "relu"
    """Of view 0's encoder."""
    warmup: Share = 0.333
    """The share of the epochs before the prototypes are matched and contrasted."""
    lambda_ins: Weight = 1.0
    lambda_reg: Weight = 1.0
    lambda_pro: Weight = 1.0
    sample_temperature: Positive = 0.5
    prototype_temperature: Positive = 2.0
    alpha: Share = 0.75
    """The cosine that matched prototypes are steered to."""
    beta: Weight = 0.02
    """The weight of each sample's attention entropy."""

    title = "ProImp"
    revision = 2
    presets = load_presets("proimp")
    loss_terms = {"ins": "lambda_ins", "reg": "lambda_reg", "pro": "lambda_pro"}
    needs_of_data = (needs.two_views, needs.complete_samples)

    def build(self, view_dims: Sequence[int]) -> torch.nn.Module:
        layers, width = torch.nn, self.latent_dim

        def view(dim: int, activation: str) -> torch.nn.Module:
            encoder = nn.mlp((dim, *self.hidden, width), batch_norm=True, dropout=0.2)
            activations = range(2, len(encoder), 3)  # each follows a Linear and a BatchNorm
            for index in activations:
                is_last = index == activations[-1]  # and so has no dropout
                if activation == "sigmoid":
                    dropout = nn.Dropout(0 if is_last else 0.2)
                    encoder[index] = layers.Sequential(layers.Sigmoid(), dropout)
                elif is_last:
                    encoder[index] = layers.ReLU(inplace=True)
            maps = ("query", "key", "prototype_value", "sample_value")
            return layers.ModuleDict(
                {
                    "encoder": encoder,
                    "prototypes": layers.Linear(width, self.n_clusters, bias=False),
                    "sample_norm": layers.LayerNorm(width),
                    "prototype_norm": layers.LayerNorm(width),
                    **{name: nn.mlp((width, width)) for name in maps},
                }
            )

        return layers.ModuleDict(
            {
                "views": layers.ModuleList(map(view, view_dims, (self.first_activation, "relu"))),
                "sample_map": nn.mlp((width,) * 3, batch_norm=True),
                "output": nn.mlp((width, width)),
                "sample_head": nn.mlp((width,) * 4, batch_norm=True),
                "prototype_head": nn.mlp((width,) * 4, batch_norm=True),
            }
        )

    def attend(self, x: Tensor, view: int) -> Attended:
        own, (deviation, mean) = self.network_.views[view], self.moments_[view]
        # The shared layers see one view at a time, so their batch statistics are per view.
        code = self.network_.sample_map(nn.unit(own.encoder((x - mean) / deviation)))
        samples = own.sample_norm(code)
        prototypes = own.prototype_norm(nn.unit(own.prototypes.weight))
        scores = own.query(samples) @ own.key(prototypes).T / self.latent_dim**0.5
        return Attended(code, scores.softmax(dim=1), own.prototype_value(prototypes), samples)

    def represent(self, seen: Attended, values: Tensor) -> Tensor:
        """S, B×D: the attended prototype `values`, plus the sample's own code."""
        return self.network_.output(nn.unit(seen.attention @ values) + nn.unit(seen.code))

    def losses(self, batch: list[Tensor]) -> dict[str, Tensor]:
        nets, seen = self.network_, [self.attend(x, view) for view, x in enumerate(batch)]
        terms = {}
        if self.lambda_ins:
            first, second = (nets.sample_head(self.represent(each, each.values)) for each in seen)
            terms["ins"] = self.lambda_ins * nn.nt_xent(first, second, self.sample_temperature)
        if self.lambda_reg:
            both = nn.total(attention_regulariser(each.attention, self.beta) for each in seen)
            terms["reg"] = self.lambda_reg * both / 2
        if self.lambda_pro and self.matching_ is not None:
            first, second = (  # U, K×D
                nn.unit(each.attention.T @ own.sample_value(each.normalised))
                + nn.unit(own.prototypes.weight)
                for each, own in zip(seen, nets.views, strict=True)
            )
            projected = nets.prototype_head(torch.cat([second, first[self.matching_]]))
            contrast = prototype_contrast(projected, self.alpha, self.prototype_temperature)
            terms["pro"] = self.lambda_pro * contrast
        return terms

    def _match(self) -> Tensor:
        with self.evaluating():
            attentions = [
                torch.cat(
                    [self.attend(chunk, view).attention for chunk in x.split(self.batch_size)]
                )
                for view, x in enumerate(self._complete)
            ]
        return match_prototypes(*attentions)

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        # One mean and deviation per view, the zeros of its missing rows included, as released.
        self.moments_ = [(view.std().clamp_min(1e-12), view.mean()) for view in views]
        self.matching_: Tensor | None = None
        self._complete: list[Tensor] = [view[mask.all(dim=1)] for view in views]
        batches = partial(nn.minibatches, self._complete, self.batch_size)
        optimizer = nn.adam(self.network_.parameters(), self.learning_rate)
        before, after = split_epochs(self.epochs, (self.warmup, 1 - self.warmup))
        trainer.train(nn.Steady(self.losses), batches, optimizer, before)
        self.matching_ = self._match()
        trainer.train(nn.Steady(self.losses), batches, optimizer, after)
        del self._complete

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        sigma = self._match() if self.matching_ is None else self.matching_
        seen = [self.attend(x[mask[:, view]], view) for view, x in enumerate(views)]
        # Each view's prototype values, in the order of the other view's prototypes.
        lent = (seen[0].values[sigma], seen[1].values[sigma.argsort()])
        slots = views[0].new_zeros(2, len(mask), self.latent_dim)
        for view, other in ((0, 1), (1, 0)):
            slots[view, mask[:, other]] = self.represent(seen[other], lent[view])
            slots[view, mask[:, view]] = self.represent(seen[view], seen[view].values)
        return torch.cat(list(nn.unit(slots)), dim=1)
