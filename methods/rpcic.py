"""RPCIC: missing latents are filled with matched prototypes.

Yuan, Lai, Li, Dai, Sun, Ren: "Robust Prototype Completion for Incomplete Multi-view Clustering",
ACM Multimedia 2024. Training follows hl-yuan/RPCIC at 8d9cc06. Completion there reads the hidden
views; here it reads the observed ones.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import Literal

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


def log_pair_probability(first: Tensor, second: Tensor) -> Tensor:
    """Return ln p_i: the log-softmax, by cosine, of row i's partner among the rows of `second`."""
    return (nn.unit(first) @ nn.unit(second).T).log_softmax(dim=1).diagonal()


def instance_loss(first: Tensor, second: Tensor) -> Tensor:
    """Return mean(−p ln p). Below p = 1/e it rises with p, so it moves matching rows apart."""
    log_p = log_pair_probability(first, second)
    return -(log_p.exp() * log_p).mean()


def robust_loss(first: Tensor, second: Tensor, rho: float) -> Tensor:
    """Return the robust contrastive loss, mean((1 − p)^ρ (−ln p)^(1−ρ))."""
    log_p = log_pair_probability(first, second)
    return ((1 - log_p.exp()) ** rho * (-log_p) ** (1 - rho)).mean()


def match_banks(banks: list[Tensor]) -> list[Tensor]:
    """Return T^v for each view v: its nearest prototype to each prototype of view 0."""
    return [banks[0], *(bank[nn.nearest(banks[0], bank, 1)[:, 0]] for bank in banks[1:])]


def complete_by_prototypes(latents: list[Tensor], mask: Tensor, matched: list[Tensor]) -> Tensor:
    """Return the N×VD concatenated latents, with the missing ones filled from prototypes.

    Each observed view picks a prototype by cosine. The mean of their fused rows fills the gaps.
    """
    fused = torch.stack(matched).mean(dim=0)
    picks = [
        nn.nearest(nn.unit(z), nn.unit(t), 1)[:, 0] for z, t in zip(latents, matched, strict=True)
    ]
    fill = (fused[torch.stack(picks, dim=1)] * mask[:, :, None]).sum(dim=1) / mask.sum(1, True)
    return torch.where(mask[:, :, None], torch.stack(latents, dim=1), fill[:, None]).flatten(1)


class Kept:
    """A store of tensors that outlive their steps. A list would be recompiled for each length."""

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []

    @torch.compiler.disable
    def add(self, value: Tensor) -> None:
        """Store a detached copy of the tensor."""
        self.tensors.append(value.detach().clone())


class RPCIC(DeepMethod):
    """RPCIC: robust prototype completion (Yuan et al., ACM Multimedia 2024).

    It trains an autoencoder per view, and fills missing latents with prototypes that are matched
    across views. Unlike the released code, it completes from the observed views only. The other
    parameters are those of `DeepMethod`.

    Parameters
    ----------
    hidden
        The widths of each encoder's hidden layers. The decoders mirror them.
    latent_dim
        The width of each view's latents.
    warmup
        The share of the epochs spent on pretraining, with REC alone.
    pretrain_learning_rate
        The learning rate of pretraining. `learning_rate` is that of the main phase.
    prototype_share
        About what share of a batch's observed latents become prototypes.
    rho
        The exponent ρ of ROB, which is mean((1 − p)^ρ (−ln p)^(1−ρ)) for the probability p of a
        prototype's partner.
    lambda_rec
        The weight of REC, the reconstruction loss.
    lambda_ins
        The weight of INS, the loss between the views of each sample.
    lambda_rob
        The weight of ROB, the robust contrastive loss between the views' prototypes.
    """

    scaling = "auto"
    epochs = 300
    learning_rate = 1e-4
    hidden: Widths = (1024, 512, 512)
    latent_dim: Count = 256
    warmup: Share = 0.667
    pretrain_learning_rate: Positive = 5e-4
    prototype_share: Share = 0.3
    rho: Share = 0.5
    lambda_rec: Weight = 1.0
    lambda_ins: Weight = 1e-4
    lambda_rob: Weight = 1e-2

    title = "RPCIC"
    presets = load_presets("rpcic")
    loss_terms = {"rec": "lambda_rec", "ins": "lambda_ins", "rob": "lambda_rob"}
    search_space = DeepMethod.search_space | {
        "latent_dim": [32, 64, 128, 256, 512],
        "lambda_ins": loguniform(1e-5, 1e-3),
        "lambda_rob": loguniform(1e-3, 1e-1),
    }
    needs_of_data = (needs.several_views, needs.every_view_observed)
    caveat = (
        "RPCIC's released code (8d9cc06) encodes the hidden views when it completes. This version "
        "reads observed views only, so its scores are not comparable with that code's."
    )

    def build(self, view_dims: Sequence[int]) -> nn.Autoencoders:
        """Build an autoencoder per view."""
        return nn.Autoencoders(view_dims, self.hidden, self.latent_dim)

    def _encode(self, observed: list[Tensor]) -> tuple[list[Tensor], dict[str, Tensor]]:
        """Return the latents and REC, and add each view's first latents to its prototype bank."""
        latents = self.network_(observed)
        for bank, latent in zip(self._banks, latents, strict=True):
            bank.add(latent[: self.n_prototypes_])
        if not self.lambda_rec:
            return latents, {}
        decoded = self.network_.decode(latents)
        outputs = [x for x in decoded if len(x)]
        targets = [x for x in observed if len(x)]
        return latents, {"rec": self.lambda_rec * nn.summed_mse(outputs, targets)}

    def losses(self, batch: list[Tensor]) -> dict[str, Tensor]:
        """Return the weighted REC, INS and ROB of a batch, which holds the views and then the mask.

        Views that share too few rows are not paired.
        """
        *views, mask = batch
        latents, terms = self._encode([x[rows] for x, rows in zip(views, mask.T, strict=True)])
        instance = []
        robust = []
        for v, w in combinations(range(len(views)), 2):
            shared = latents[v][mask[mask[:, v], w]], latents[w][mask[mask[:, w], v]]
            if self.lambda_ins and len(shared[0]):
                instance.append(instance_loss(*shared))
            count = min(self.n_prototypes_, len(latents[v]), len(latents[w]))
            if self.lambda_rob and count > 1:  # prototypes are paired by their position
                robust.append(robust_loss(latents[v][:count], latents[w][:count], self.rho))
        if instance:
            terms["ins"] = self.lambda_ins * nn.total(instance)
        if robust:
            terms["rob"] = self.lambda_rob * nn.total(robust)
        return terms

    def _epoch(
        self, tensors: list[Tensor], last: Literal["keep", "drop_short"]
    ) -> Iterator[list[Tensor]]:
        """Yield an epoch's batches, and then replace the banks with that epoch's prototypes."""
        self.banks_: list[Tensor]
        self._banks: list[Kept] = [Kept() for _ in self.banks_]
        yield from nn.minibatches(tensors, self.batch_size, last)
        new = [torch.cat(bank.tensors) for bank in self._banks]
        self.banks_ = [a if len(a) else b for a, b in zip(new, self.banks_, strict=True)]
        self._matched: list[Tensor] | None = None

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        """Pretrain on each view's observed rows, and then train with all loss terms."""
        observed = [view[rows] for view, rows in zip(views, mask.T, strict=True)]
        longest = max(map(len, observed))
        n_batches = max(1, len(mask) // self.batch_size)
        self.n_prototypes_: int = max(2, int(self.prototype_share * longest / n_batches))
        self.banks_ = [views[0].new_zeros(1, self.latent_dim) for _ in views]
        pretraining, main = nn.split_epochs(self.epochs, (self.warmup, 1 - self.warmup))

        def padded(rows: Tensor) -> Tensor:
            """Shuffle a view's rows, and repeat them up to the length of the longest view."""
            order = torch.randperm(len(rows), device=rows.device)
            return rows[order[torch.arange(longest, device=rows.device) % len(rows)]]

        batches = partial(self._epoch, list(map(padded, observed)), "keep")
        optimizer = nn.adam(self.network_.parameters(), self.pretrain_learning_rate)
        trainer.train(lambda batch: self._encode(batch)[1], batches, optimizer, pretraining)
        batches = partial(self._epoch, [*views, mask], "drop_short")
        optimizer = nn.adam(self.network_.parameters(), self.learning_rate)
        # Its shapes follow each batch's gaps, so every batch would be compiled anew.
        trainer.train(nn.Eager(self.losses), batches, optimizer, main)

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        """Return the concatenated latents, with the missing ones filled from the prototypes."""
        self._matched = self._matched or match_banks(self.banks_)
        latents = self.observed_latents(self.network_.encoders, views, mask)
        return complete_by_prototypes(latents, mask, self._matched)
