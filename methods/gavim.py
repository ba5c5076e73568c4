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

_EPSILON = 1e-10
_MAX_GRADIENT_NORM = 10
_RATES_PER_PHASE = 5  # each is half of the one before
_GRAPHS_PER_PHASE = 10


class Lists(NamedTuple):
    """The target graph P, as each sample's M rows and their weights."""

    rows: Tensor
    weights: Tensor


class Batch(NamedTuple):
    """A batch of B samples, each with the M rows of its list in the target graph."""

    mask: Tensor  # B×(1+M)×V: of each sample, and then of the rows in its list
    weights: Tensor  # B×M
    inputs: list[Tensor]  # per view, each distinct input once
    places: list[Tensor]  # per view, B×(1+M): where each row stands among the inputs
    observed: list[Tensor]  # per view, the samples of the batch that have it


def target_lists(points: Tensor, k: int) -> Lists:
    """Return the target graph P, for the k-nearest-neighbour graph A of the points (Eq 7–8).

    P is A + A² without its diagonal, in rows that sum to 1.
    """
    near = nn.nearest(points, points, k + 1)[:, 1:]
    reached = torch.cat([near, near[near].flatten(1)], dim=1)
    same = reached[:, :, None] == reached[:, None, :]
    own = torch.arange(len(points), device=points.device)[:, None]
    is_first = ~same.tril(-1).any(dim=2) & (reached != own)
    walks, order = (same.sum(dim=2) * is_first).sort(dim=1, descending=True, stable=True)
    longest = int(is_first.sum(dim=1).max())
    walks = walks[:, :longest].to(points.dtype)
    rows = reached.gather(1, order[:, :longest])
    # A shorter list is filled up with arbitrary rows, which count in q's denominator.
    return Lists(rows.where(walks > 0, own[:longest, 0]), walks / walks.sum(dim=1, keepdim=True))


def gather(views: list[Tensor], mask: Tensor, rows: Tensor, lists: Lists) -> Batch:
    """Collect the inputs of these samples and of the rows in their lists, each distinct one once.

    All missing rows of a view are zeros, and so share one input.
    """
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
    """Sample a …×D tensor from Gaussians given as …×2D means and standard deviations."""
    mean, deviation = gaussians.chunk(2, dim=-1)
    return mean + deviation * torch.randn_like(mean)


def fuse(gaussians: Tensor, mask: Tensor) -> Tensor:
    """Average the means and standard deviations over the observed views, B×V×2D → B×2D (Eq 3)."""
    return (gaussians * mask[:, :, None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)


def kl_loss(gaussians: Tensor) -> Tensor:
    """Return the mean KL divergence of B×2D Gaussians from the standard normal."""
    mean, deviation = gaussians.chunk(2, dim=1)
    return (deviation.square() + mean.square() - 1 - 2 * deviation.log()).sum(dim=1).mean() / 2


def volumes(fused: Tensor, by_view: Tensor, mask: Tensor) -> Tensor:
    """Return the B×B volumes that i's `fused` direction spans with j's observed views (Eq 12).

    `fused` is B×D, and `by_view` B×V×D. The volume is j's own, times i's height above it, so one
    basis per sample takes the place of B² determinants.
    """
    floor = torch.finfo(fused.dtype).eps  # the root has an infinite slope at 0
    own = torch.ones_like(fused[:, 0])
    basis: list[Tensor] = []
    for rest, has in zip(nn.unit(by_view).unbind(dim=1), mask.T, strict=True):
        for axis in basis:
            rest = rest - (rest * axis).sum(dim=1, keepdim=True) * axis
        height = rest.square().sum(dim=1).clamp_min(floor).sqrt()
        own = own * height.where(has, 1)
        basis.append(rest * (has / height)[:, None])
    projections = (nn.unit(fused) @ torch.stack(basis).mT).square().sum(dim=0)
    return own * (1 - projections).clamp_min(floor).sqrt()


def volume_loss(volumes: Tensor, temperature: float) -> Tensor:
    """Return the symmetric contrastive loss in which a sample's own volume should be the least."""
    logits = volumes / -temperature
    own = torch.arange(len(volumes), device=volumes.device)
    return nn.total(cross_entropy(x, own, label_smoothing=0.1) for x in (logits, logits.T)) / 2


def locality_loss(draws: Tensor, weights: Tensor, mask: Tensor) -> Tensor:
    """Return Σ_v mean P ln(P/q), over the pairs that both have view v. `draws` is B×(1+M)×V×D."""
    kernel = (-(draws[:, :1] - draws[:, 1:]).square().sum(dim=3)).exp()
    q = (kernel / (kernel.sum(dim=1, keepdim=True) + _EPSILON)).clamp_min(_EPSILON)
    p = weights[:, :, None]
    return ((p.xlogy(p) - p * q.log()) * (mask[:, :1] & mask[:, 1:])).mean(dim=(0, 1)).sum()


class GaussianEncoder(torch.nn.Module):
    """An MLP that encodes each row as a diagonal Gaussian."""

    def __init__(self, widths: Sequence[int], latent_dim: int) -> None:
        super().__init__()
        self.layers = nn.mlp((*widths, 2 * latent_dim))

    def forward(self, x: Tensor) -> Tensor:
        """Return n×2D: the means, and then the standard deviations."""
        mean, raw_variance = self.layers(x).chunk(2, dim=1)
        return torch.cat([mean, softplus(raw_variance).clamp_min(1e-30).sqrt()], dim=1)


class GavimNetwork(torch.nn.Module):
    """A Gaussian encoder and a decoder for each view."""

    def __init__(self, view_dims: Sequence[int], hidden: Sequence[int], width: int) -> None:
        super().__init__()
        self.encoders = torch.nn.ModuleList(GaussianEncoder((d, *hidden), width) for d in view_dims)
        self.decoders = torch.nn.ModuleList(nn.mlp((width, *hidden[::-1], d)) for d in view_dims)

    def forward(self, batch: Batch) -> Tensor:
        """Return the Gaussians of each sample and of the rows in its list, as B×(1+M)×V×2D."""
        codes = nn.apply_each(self.encoders, batch.inputs)
        return torch.stack(list(map(embedding, batch.places, codes)), dim=2)


class GAVIM(DeepMethod):
    """GAVIM: geometry-aware variational information maximisation (Chen et al., AAAI 2026).

    A variational autoencoder fuses the observed views and preserves their local geometry, without
    imputing the missing ones. k-means clusters the fused means. The other parameters are those of
    `DeepMethod`.

    Parameters
    ----------
    pretrain_learning_rate
        The initial learning rate of pretraining. `learning_rate` is that of the main phase.
    hidden
        The widths of each encoder's hidden layers. The decoders mirror them.
    latent_dim
        The width of the latents. By default it is the number of clusters, and at least one more
        than the number of views.
    warmup
        The share of the epochs spent on pretraining, without VOL and LOC.
    n_neighbors
        The number of neighbours of each sample in the graph behind LOC.
    temperature
        The temperature of VOL.
    lambda_rec
        The weight of REC, the reconstruction loss.
    lambda_kl
        The weight of KL, the fused posterior's divergence from the prior: the paper's 1 − γ.
    lambda_mmd
        The weight of MMD, the discrepancy between the latents and the prior: the paper's γ + λ − 1.
    lambda_vol
        The weight of VOL, the contrastive loss on the volumes that the views span (Eq 13).
    lambda_loc
        The weight of LOC, the loss that preserves the neighbour graph in each view (Eq 9–10).
    """

    scaling = "standard"
    epochs = 200
    batch_size = 512
    learning_rate = 5e-4
    pretrain_learning_rate: Positive = 1e-3
    hidden: Widths = (512, 1024, 256)
    latent_dim: Count | None = None
    warmup: Share = 0.5
    n_neighbors: Count = 3
    temperature: Positive = 0.05
    lambda_rec: Weight = 1.0
    lambda_kl: Weight = 0.99
    lambda_mmd: Weight = 4.01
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
        """Return why the method cannot run, such as latents too narrow for VOL, or None."""
        if self.lambda_vol and self.latent_dim and self.latent_dim <= len(view_dims):
            return "latent_dim must exceed the number of views, or they span no volume"
        return super().unsupported(view_dims, mask)

    def build(self, view_dims: Sequence[int]) -> GavimNetwork:
        """Build the Gaussian encoders and the decoders."""
        width = self.latent_dim or max(self.n_clusters, len(view_dims) + 1)
        return GavimNetwork(view_dims, self.hidden, width)

    def losses(self, batch: Batch, is_main: bool) -> dict[str, Tensor]:
        """Return a batch's weighted REC, KL and MMD, and in the main phase VOL and LOC."""
        gaussians = self.network_(batch)
        mask = batch.mask[:, 0]
        fused = fuse(gaussians[:, 0], mask)
        z = draw(fused)
        terms = {}
        if self.lambda_rec:  # with KL and MMD, Eq 6
            errors = []
            for view, decoder in enumerate(self.network_.decoders):
                rows = batch.observed[view]
                inputs = batch.inputs[view][batch.places[view][rows, 0]]
                errors.append((decoder(z[rows]) - inputs).square().sum())
            terms["rec"] = self.lambda_rec * nn.total(errors) / len(z)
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
        """Train one phase, with clipped gradients and a learning rate that halves in stages."""
        rate = self.learning_rate if is_main else self.pretrain_learning_rate
        start = trainer.epoch
        parameters = list(self.network_.parameters())
        optimizer = nn.adam(parameters, rate)
        every = torch.arange(len(mask), device=mask.device)
        lists = Lists(every[:, None][:, :0], views[0][:, :0])  # empty, until LOC needs a graph
        graphs = 0

        def clip(*_: object) -> None:
            """Clip the gradients' norm before each step."""
            torch.nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT_NORM)

        def batches() -> Iterator[Batch]:
            """Set the learning rate, rebuild the target graph if it is due, and yield an epoch."""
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
        """Pretrain the autoencoder, and then train with all loss terms."""
        phases = nn.split_epochs(self.epochs, (self.warmup, 1 - self.warmup))
        for is_main, epochs in zip((False, True), phases, strict=True):
            self._train(trainer, views, mask, is_main, epochs)

    def _fused(self, views: list[Tensor], mask: Tensor) -> Tensor:
        """Return each sample's fused Gaussian, as N×2D."""
        gaussians = self.observed_latents(self.network_.encoders, views, mask)
        return fuse(torch.stack(gaussians, dim=1), mask)

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        """Return the mean of each sample's fused Gaussian."""
        return self._fused(views, mask).chunk(2, dim=1)[0]
