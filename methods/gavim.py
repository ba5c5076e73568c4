"""GAVIM: a variational autoencoder over the observed views, which keeps their local geometry.

Chen, Gao, Wang, Guo, Liang: "Geometry-Aware Variational Information Maximization for Deep
Incomplete Multi-view Clustering", AAAI 2026; equation numbers are those of the proceedings. The
defaults follow LiangSDNULab/GAVIM at bd7207d, as do the forms where that code departs from them.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.stats import loguniform
from torch import Tensor
from torch.nn.functional import cross_entropy, embedding, softplus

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

_FLOOR = 1e-10
_LARGEST_GRADIENT = 10
_RATES_PER_PHASE = 5  # each is half of the one before
_GRAPHS_PER_PHASE = 10


class Lists(NamedTuple):
    """The target graph P, as each sample's M rows and their weights."""

    rows: Tensor
    weights: Tensor


class Batch(NamedTuple):
    mask: Tensor  # B×(1+M)×V: of each sample, and then of the rows in its list
    weights: Tensor  # B×M
    inputs: list[Tensor]  # per view, each distinct input once
    places: list[Tensor]  # per view, B×(1+M): where each row stands among the inputs
    observed: list[Tensor]  # per view, the samples of the batch that have it


def target_lists(points: Tensor, k: int) -> Lists:
    """Eq 7–8: A + A² without its diagonal, in rows that sum to 1. A links to the k nearest."""
    near = nn.nearest(points, points, k + 1)[:, 1:]
    reached = torch.cat([near, near[near].flatten(1)], dim=1)
    same = reached[:, :, None] == reached[:, None, :]
    own = torch.arange(len(points), device=points.device)[:, None]
    is_first = ~same.tril(-1).any(dim=2) & (reached != own)
    walks, order = (same.sum(dim=2) * is_first).sort(dim=1, descending=True, stable=True)
    longest = int(is_first.sum(dim=1).max())
    walks, rows = walks[:, :longest].to(points.dtype), reached.gather(1, order[:, :longest])
    # A shorter list is filled up with arbitrary rows, which count in q's denominator.
    return Lists(rows.where(walks > 0, own[:longest, 0]), walks / walks.sum(dim=1, keepdim=True))


def gather(views: list[Tensor], mask: Tensor, rows: Tensor, lists: Lists) -> Batch:
    """All missing rows of a view are zeros, and so share one input."""
    needed = torch.cat([rows[:, None], lists.rows[rows]], dim=1)
    batch = Batch(mask[needed], lists.weights[rows], [], [], [])
    for view, has in zip(views, batch.mask.unbind(dim=2), strict=True):
        # The list of a sample that lacks the view is never read.
        distinct, places = needed.where(has & has[:, :1], -1).unique(return_inverse=True)
        batch.inputs.append(view[distinct] * (distinct >= 0)[:, None])
        batch.places.append(places)
        batch.observed.append(has[:, 0].nonzero()[:, 0])
    return batch


def draw(gaussians: Tensor) -> Tensor:
    """…×2D means and standard deviations → …×D."""
    mean, deviation = gaussians.chunk(2, dim=-1)
    return mean + deviation * torch.randn_like(mean)


def fuse(gaussians: Tensor, mask: Tensor) -> Tensor:
    """Eq 3, B×V×2D → B×2D: the means and standard deviations, averaged over the observed views."""
    return (gaussians * mask[:, :, None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)


def kl_loss(gaussians: Tensor) -> Tensor:
    mean, deviation = gaussians.chunk(2, dim=1)
    return (deviation.square() + mean.square() - 1 - 2 * deviation.log()).sum(dim=1).mean() / 2


def volumes(fused: Tensor, by_view: Tensor, mask: Tensor) -> Tensor:
    """Eq 12, B×B: what sample i's B×D `fused` direction spans with j's B×V×D observed ones.

    That is j's own volume times i's height above it. So one basis per sample takes the place of
    B² determinants.
    """
    floor = torch.finfo(fused.dtype).eps  # the root has an infinite slope at 0
    own, basis = torch.ones_like(fused[:, 0]), []  # type: ignore[var-annotated]
    for rest, has in zip(nn.unit(by_view).unbind(dim=1), mask.T, strict=True):
        for axis in basis:
            rest = rest - (rest * axis).sum(dim=1, keepdim=True) * axis
        height = rest.square().sum(dim=1).clamp_min(floor).sqrt()
        own = own * height.where(has, 1)
        basis.append(rest * (has / height)[:, None])
    shadows = (nn.unit(fused) @ torch.stack(basis).mT).square().sum(dim=0)
    return own * (1 - shadows).clamp_min(floor).sqrt()


def volume_loss(volumes: Tensor, temperature: float) -> Tensor:
    logits, own = volumes / -temperature, torch.arange(len(volumes), device=volumes.device)
    return nn.total(cross_entropy(x, own, label_smoothing=0.1) for x in (logits, logits.T)) / 2


def locality_loss(draws: Tensor, weights: Tensor, mask: Tensor) -> Tensor:
    """Σ_v mean P ln(P/q), over the pairs that both have the view. `draws` are B×(1+M)×V×D."""
    kernel = (-(draws[:, :1] - draws[:, 1:]).square().sum(dim=3)).exp()
    q = (kernel / (kernel.sum(dim=1, keepdim=True) + _FLOOR)).clamp_min(_FLOOR)
    p = weights[:, :, None]
    return ((p.xlogy(p) - p * q.log()) * (mask[:, :1] & mask[:, 1:])).mean(dim=(0, 1)).sum()


class GaussianEncoder(torch.nn.Module):
    def __init__(self, widths: Sequence[int], latent_dim: int) -> None:
        super().__init__()
        self.layers = nn.mlp((*widths, 2 * latent_dim))

    def forward(self, x: Tensor) -> Tensor:
        """n×2D: the means, and then the standard deviations."""
        mean, raw_variance = self.layers(x).chunk(2, dim=1)
        return torch.cat([mean, softplus(raw_variance).clamp_min(1e-30).sqrt()], dim=1)


class GavimNetwork(torch.nn.Module):
    def __init__(self, view_dims: Sequence[int], hidden: Sequence[int], width: int) -> None:
        super().__init__()
        self.encoders = torch.nn.ModuleList(GaussianEncoder((d, *hidden), width) for d in view_dims)
        self.decoders = torch.nn.ModuleList(nn.mlp((width, *hidden[::-1], d)) for d in view_dims)

    def forward(self, batch: Batch) -> Tensor:
        """B×(1+M)×V×2D: the Gaussians of each sample, and of the rows in its list."""
        codes = nn.apply_each(self.encoders, batch.inputs)
        return torch.stack(list(map(embedding, batch.places, codes)), dim=2)


class GAVIM(DeepMethod):
    scaling = "standard"
    epochs = 200
    batch_size = 512
    learning_rate = 5e-4
    pretrain_learning_rate: Positive = 1e-3
    hidden: Widths = (512, 1024, 256)
    latent_dim: Count | None = None
    """By default the number of clusters, and at least one more than the views."""
    warmup: Share = 0.5
    """The share of the epochs spent on pretraining, without VOL and LOC."""
    n_neighbors: Count = 3
    temperature: Positive = 0.05
    lambda_rec: Weight = 1.0
    lambda_kl: Weight = 0.99
    """The paper's 1 − γ."""
    lambda_mmd: Weight = 4.01
    """The paper's γ + λ − 1."""
    lambda_vol: Weight = 0.01
    lambda_loc: Weight = 100.0

    title = "GAVIM"
    presets = load_presets("gavim")
    loss_terms = {term: f"lambda_{term}" for term in ("rec", "kl", "mmd", "vol", "loc")}
    search_space = DeepMethod.search_space | {
        "latent_dim": [None, 8, 12, 16, 32],
        "lambda_mmd": loguniform(0.4, 40),
        "lambda_loc": loguniform(10, 1000),
    }
    needs_of_data = (needs.several_views,)

    def unsupported(self, view_dims: Sequence[int], mask: np.ndarray) -> str | None:
        if self.lambda_vol and self.latent_dim and self.latent_dim <= len(view_dims):
            return "latent_dim must exceed the number of views, or they span no volume"
        return super().unsupported(view_dims, mask)

    def build(self, view_dims: Sequence[int]) -> GavimNetwork:
        width = self.latent_dim or max(self.n_clusters, len(view_dims) + 1)
        return GavimNetwork(view_dims, self.hidden, width)

    def losses(self, batch: Batch, is_main: bool) -> dict[str, Tensor]:
        gaussians, mask, terms = self.network_(batch), batch.mask[:, 0], {}
        z = draw(fused := fuse(gaussians[:, 0], mask))
        if self.lambda_rec:  # with KL and MMD, Eq 6
            parts = zip(self.network_.decoders, *batch[2:], strict=True)
            errors = (decode(z[rows]) - x[places[rows, 0]] for decode, x, places, rows in parts)
            terms["rec"] = self.lambda_rec * nn.total(e.square().sum() for e in errors) / len(z)
        if self.lambda_kl:
            terms["kl"] = self.lambda_kl * kl_loss(fused)
        if self.lambda_mmd:
            terms["mmd"] = self.lambda_mmd * nn.gaussian_mmd(z[None], torch.randn_like(z), [1])[0]
        if not is_main:
            return terms
        draws = draw(gaussians)
        if self.lambda_vol:  # Eq 13
            spanned = volumes(z, draws[:, 0], mask)
            terms["vol"] = self.lambda_vol * volume_loss(spanned, self.temperature)
        if self.lambda_loc:  # Eq 9–10
            terms["loc"] = self.lambda_loc * locality_loss(draws, batch.weights, batch.mask)
        return terms

    def _train(
        self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor, is_main: bool, epochs: int
    ) -> None:
        rate, start = self.learning_rate if is_main else self.pretrain_learning_rate, trainer.epoch
        optimizer = nn.adam(parameters := list(self.network_.parameters()), rate)
        every = torch.arange(len(mask), device=mask.device)
        lists, graphs = Lists(every[:, None][:, :0], views[0][:, :0]), 0

        def clip(*_: object) -> None:
            torch.nn.utils.clip_grad_norm_(parameters, _LARGEST_GRADIENT)

        def batches() -> Iterator[Batch]:
            nonlocal lists, graphs
            done = trainer.epoch - start
            optimizer.param_groups[0]["lr"] = rate / 2 ** (_RATES_PER_PHASE * done // epochs)
            if is_main and self.lambda_loc and graphs <= _GRAPHS_PER_PHASE * done // epochs:
                with torch.no_grad():
                    lists = target_lists(draw(self._fused(views, mask)), self.n_neighbors)
                graphs = _GRAPHS_PER_PHASE * done // epochs + 1
            for (rows,) in nn.minibatches([every], self.batch_size):
                yield gather(views, mask, rows, lists)

        optimizer.register_step_pre_hook(clip)
        # The number of distinct rows differs from batch to batch.
        step = nn.Eager(lambda batch: self.losses(batch, is_main))
        trainer.train(step, batches, optimizer, epochs)

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        phases = nn.split_epochs(self.epochs, (self.warmup, 1 - self.warmup))
        for is_main, epochs in zip((False, True), phases, strict=True):
            self._train(trainer, views, mask, is_main, epochs)

    def _fused(self, views: list[Tensor], mask: Tensor) -> Tensor:
        gaussians = self.observed_latents(self.network_.encoders, views, mask)
        return fuse(torch.stack(gaussians, dim=1), mask)

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        return self._fused(views, mask).chunk(2, dim=1)[0]
