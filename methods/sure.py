"""SURE: a contrastive loss over cross-view pairs that tolerates false negatives.

Yang, Li, Hu, Bai, Lv, Peng: "Robust Multi-view Clustering with Incomplete Information", IEEE TPAMI
2022. The defaults follow XLearning-SCU/2022-TPAMI-SURE at 2499c7f, in its setting 1.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from scipy.stats import loguniform
from torch import Tensor

from imvc.methods import (
    Count,
    DeepMethod,
    Weight,
    Widths,
    load_presets,
    needs,
    nn,
)


def draw_pairs(n: int, negatives: int, seed: int) -> list[np.ndarray]:
    """(i, j, is positive): each (i, i), and for each i distinct others, among which i may be."""
    rng, negatives = np.random.default_rng(seed), min(negatives, n)
    others = np.concatenate([rng.choice(n, negatives, replace=False) for _ in range(n)])
    own = np.arange(n)
    first, second = np.concatenate([own, own.repeat(negatives)]), np.concatenate([own, others])
    return [first, second, np.arange(len(first)) < n]


def robust_contrast(distances: Tensor, positive: Tensor, margin: float, robust: bool) -> Tensor:
    """Over B pairs. The robust form pulls a negative pair together while d < m/3."""
    push = (margin - distances).relu().square()
    if robust:
        push = push * distances / margin
    return torch.where(positive, distances.square(), push).mean() / 2


def complete_by_neighbours(
    latents: list[Tensor], mask: Tensor, chunks: Sequence[Tensor], k: int
) -> list[Tensor]:
    """A missing latent is the mean of its view's k latents nearest to the row's observed one.

    Donors come from the row's own chunk, or from all rows where the chunk has none.
    """
    completed = [latent.clone() for latent in latents]
    for rows in chunks:
        for view, other in ((0, 1), (1, 0)):
            has = mask[rows, view]
            donors = latents[view][rows[has] if has.any() else mask[:, view]]
            lacking = rows[~has]
            found = nn.nearest(latents[other][lacking], donors, k)
            completed[view][lacking] = donors[found].mean(dim=1)
    return completed


class SURENetwork(torch.nn.Module):
    def __init__(self, view_dims: Sequence[int], hidden: Widths, width: int) -> None:
        super().__init__()
        stack = partial(nn.mlp, dropout=0.2)
        self.encoders = torch.nn.ModuleList(
            stack((dim, *hidden, width), batch_norm=True, output="hidden") for dim in view_dims
        )
        self.decoders = torch.nn.ModuleList(stack((2 * width, *hidden[::-1], d)) for d in view_dims)
        self.fusion: torch.nn.Module = torch.nn.Identity()

    def forward(self, views: list[Tensor]) -> list[Tensor]:
        """h^v, B×D."""
        return nn.apply_each(self.encoders, views)

    def decode(self, latents: list[Tensor]) -> list[Tensor]:
        """Both decoders read [h⁰, h¹], B×2D."""
        joined = self.fusion(torch.cat(latents, dim=1))
        return [decoder(joined) for decoder in self.decoders]


class SURE(DeepMethod):
    scaling = "auto"
    epochs = 80
    batch_size = 1024
    hidden: Widths = (1024, 1024, 1024)
    latent_dim: Count = 10
    negatives: Count = 30
    """Negative pairs per complete sample."""
    n_neighbors: Count = 3
    chunk_size: Count = 1024
    """Neighbours are sought within shuffled chunks of this many samples."""
    lambda_ncl: Weight = 1.0
    lambda_rec: Weight = 0.5

    title = "SURE"
    presets = load_presets("sure")
    loss_terms = {"ncl": "lambda_ncl", "rec": "lambda_rec"}
    search_space = DeepMethod.search_space | {
        "latent_dim": [8, 16, 32, 64, 128],
        "lambda_rec": loguniform(0.05, 5),
    }
    needs_of_data = (needs.two_views, needs.complete_samples)
    inductive = False

    def build(self, view_dims: Sequence[int]) -> SURENetwork:
        return SURENetwork(view_dims, self.hidden, self.latent_dim)

    def other_losses(
        self, batch: list[Tensor], latents: list[Tensor], positive: Tensor
    ) -> dict[str, Tensor]:
        """All terms but the contrast. They run over all pairs, the negative ones included."""
        if not self.lambda_rec:
            return {}
        return {"rec": self.lambda_rec * nn.summed_mse(self.network_.decode(latents), batch)}

    def _encode_pairs(self, batch: list[Tensor], positive: Tensor) -> tuple[list[Tensor], Tensor]:
        """The latents and their distances, which join this epoch's sums by kind of pair."""
        latents = self.network_(batch)
        distances = torch.nn.functional.pairwise_distance(latents[0], latents[1])
        kinds = torch.stack([positive, ~positive]).to(distances.dtype)
        self._sums.add_(torch.stack([kinds @ distances.detach(), kinds.sum(dim=1)]))
        return latents, distances

    def _mean_distances(self) -> list[float]:
        """Of the positive and of the negative pairs since the last call."""
        distances, counts = self._sums
        means = (distances / counts.clamp_min(1)).tolist()
        self._sums.zero_()
        return means

    def losses(self, pairs: tuple[list[Tensor], Tensor]) -> dict[str, Tensor]:
        batch, positive = pairs
        latents, distances = self._encode_pairs(batch, positive)
        terms = {}
        if self.lambda_ncl:
            contrast = robust_contrast(distances, positive, self.margin_, self.robust_)
            terms["ncl"] = self.lambda_ncl * contrast
        return terms | self.other_losses(batch, latents, positive)

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        first, second = (view[mask.all(dim=1)] for view in views)
        drawn = draw_pairs(len(first), self.negatives, self.random_state)
        pairs = [torch.from_numpy(column).to(mask.device) for column in drawn]

        def batches() -> Iterator[tuple[list[Tensor], Tensor]]:
            for i, j, positive in nn.minibatches(pairs, self.batch_size, "drop_short"):
                yield [first[i], second[j]], positive

        self._sums: Tensor = first.new_zeros(2, 2)
        with torch.no_grad():  # in training mode: dropout is on, and BatchNorm's averages move
            for batch in batches():
                self._encode_pairs(*batch)
        self.margin_: int = max(1, round(sum(self._mean_distances())))
        self.robust_: bool = False
        optimizer = nn.adam(self.network_.parameters(), self.learning_rate)
        steps = {robust: nn.Steady(self.losses) for robust in (False, True)}
        for _ in range(self.epochs):
            trainer.train(steps[self.robust_], batches, optimizer, epochs=1)
            self.robust_ |= self._mean_distances()[1] >= self.margin_

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        latents = self.observed_latents(self.network_.encoders, views, mask)
        chunks = torch.randperm(len(mask), device=mask.device).split(self.chunk_size)
        return torch.cat(complete_by_neighbours(latents, mask, chunks, self.n_neighbors), dim=1)
