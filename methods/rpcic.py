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
    """n: ln p_i, the log-softmax by cosine of row i's partner among the n rows of `second`."""
    return (nn.unit(first) @ nn.unit(second).T).log_softmax(dim=1).diagonal()


def instance_loss(first: Tensor, second: Tensor) -> Tensor:
    """mean(−p ln p). Below p = 1/e it rises with p, so it moves matching rows apart."""
    log_p = log_pair_probability(first, second)
    return -(log_p.exp() * log_p).mean()


def robust_loss(first: Tensor, second: Tensor, rho: float) -> Tensor:
    """mean((1 − p)^ρ (−ln p)^(1−ρ))."""
    log_p = log_pair_probability(first, second)
    return ((1 - log_p.exp()) ** rho * (-log_p) ** (1 - rho)).mean()


def match_banks(banks: list[Tensor]) -> list[Tensor]:
    """T^v: for each prototype of view 0, the nearest of view v."""
    return [banks[0], *(bank[nn.nearest(banks[0], bank, 1)[:, 0]] for bank in banks[1:])]


def complete_by_prototypes(latents: list[Tensor], mask: Tensor, matched: list[Tensor]) -> Tensor:
    """N×VD. Each observed view picks a prototype by cosine; their fused rows fill the gaps."""
    fused = torch.stack(matched).mean(dim=0)
    picks = [
        nn.nearest(nn.unit(z), nn.unit(t), 1)[:, 0] for z, t in zip(latents, matched, strict=True)
    ]
    fill = (fused[torch.stack(picks, dim=1)] * mask[:, :, None]).sum(dim=1) / mask.sum(1, True)
    return torch.where(mask[:, :, None], torch.stack(latents, dim=1), fill[:, None]).flatten(1)


class Kept:
    """Tensors that outlive their steps. A plain list would be compiled anew for each length."""

    def __init__(self) -> None:
        self.tensors: list[Tensor] = []

    @torch.compiler.disable
    def add(self, value: Tensor) -> None:
        self.tensors.append(value.detach().clone())


class RPCIC(DeepMethod):
    scaling = "auto"
    epochs = 300
    learning_rate = 1e-4
    hidden: Widths = (1024, 512, 512)
    latent_dim: Count = 256
    warmup: Share = 0.667
    """The share of the epochs spent on pretraining, with REC alone."""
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
        return nn.Autoencoders(view_dims, self.hidden, self.latent_dim)

    def _encode(self, observed: list[Tensor]) -> tuple[list[Tensor], dict[str, Tensor]]:
        """The latents and REC. A view's first latents are its prototypes, and join its bank."""
        latents = self.network_(observed)
        for bank, latent in zip(self._banks, latents, strict=True):
            bank.add(latent[: self.n_prototypes_])
        if not self.lambda_rec:
            return latents, {}
        decoded = self.network_.decode(latents)
        present = [[x for x in tensors if len(x)] for tensors in (decoded, observed)]
        return latents, {"rec": self.lambda_rec * nn.summed_mse(*present)}

    def losses(self, batch: list[Tensor]) -> dict[str, Tensor]:
        """`batch` is the views, then the mask. Views that share too few rows are not paired."""
        *views, mask = batch
        latents, terms = self._encode([x[rows] for x, rows in zip(views, mask.T, strict=True)])
        instance, robust = [], []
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
        """An epoch's batches. When they are done, their prototypes replace the banks."""
        self.banks_: list[Tensor]
        self._banks: list[Kept] = [Kept() for _ in self.banks_]
        yield from nn.minibatches(tensors, self.batch_size, last)
        new = [torch.cat(bank.tensors) for bank in self._banks]
        self.banks_ = [a if len(a) else b for a, b in zip(new, self.banks_, strict=True)]
        self._matched: list[Tensor] | None = None

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        observed = [view[rows] for view, rows in zip(views, mask.T, strict=True)]
        longest, n_batches = max(map(len, observed)), max(1, len(mask) // self.batch_size)
        self.n_prototypes_: int = max(2, int(self.prototype_share * longest / n_batches))
        self.banks_ = [views[0].new_zeros(1, self.latent_dim) for _ in views]
        pretraining, main = nn.split_epochs(self.epochs, (self.warmup, 1 - self.warmup))

        def padded(rows: Tensor) -> Tensor:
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
        self._matched = self._matched or match_banks(self.banks_)
        latents = self.observed_latents(self.network_.encoders, views, mask)
        return complete_by_prototypes(latents, mask, self._matched)
