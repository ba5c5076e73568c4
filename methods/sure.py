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
    """Return the training pairs as three arrays: i, j, and whether the pair is positive.

    Each (i, i) is positive. Each i also gets distinct random negatives, among which i itself may
    be.
    """
    rng = np.random.default_rng(seed)
    negatives = min(negatives, n)
    others = np.concatenate([rng.choice(n, negatives, replace=False) for _ in range(n)])
    own = np.arange(n)
    first = np.concatenate([own, own.repeat(negatives)])
    second = np.concatenate([own, others])
    return [first, second, np.arange(len(first)) < n]


def robust_contrast(distances: Tensor, positive: Tensor, margin: float, robust: bool) -> Tensor:
    """Return the margin contrastive loss over B pairs' distances.

    The robust form pulls a negative pair together while its distance is below a third of the
    margin.
    """
    push = (margin - distances).relu().square()
    if robust:
        push = push * distances / margin
    return torch.where(positive, distances.square(), push).mean() / 2


def complete_by_neighbours(
    latents: list[Tensor], mask: Tensor, chunks: Sequence[Tensor], k: int
) -> list[Tensor]:
    """Fill each missing latent with the mean of its view's k latents nearest to the observed one.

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
    """An encoder per view, and decoders that read both views' latents."""

    def __init__(self, view_dims: Sequence[int], hidden: Widths, width: int) -> None:
        super().__init__()
        stack = partial(nn.mlp, dropout=0.2)
        self.encoders = torch.nn.ModuleList(
            stack((dim, *hidden, width), batch_norm=True, output="hidden") for dim in view_dims
        )
        self.decoders = torch.nn.ModuleList(stack((2 * width, *hidden[::-1], d)) for d in view_dims)
        self.fusion: torch.nn.Module = torch.nn.Identity()

    def forward(self, views: list[Tensor]) -> list[Tensor]:
        """Return each view's B×D latents h^v."""
        return nn.apply_each(self.encoders, views)

    def decode(self, latents: list[Tensor]) -> list[Tensor]:
        """Reconstruct both views from the fused B×2D latents [h⁰, h¹]."""
        joined = self.fusion(torch.cat(latents, dim=1))
        return [decoder(joined) for decoder in self.decoders]


class SURE(DeepMethod):
    """SURE: contrastive learning that is robust to false negatives (Yang et al., TPAMI 2022).

    It trains on cross-view pairs of the complete samples of two views, and fills a missing latent
    from its nearest neighbours. It cannot place new samples. The other parameters are those of
    `DeepMethod`.

    Parameters
    ----------
    hidden
        The widths of each encoder's hidden layers. The decoders mirror them.
    latent_dim
        The width of each view's latents.
    negatives
        The number of negative pairs per complete sample.
    n_neighbors
        The number of neighbours whose mean fills a missing latent.
    chunk_size
        Neighbours are sought within shuffled chunks of this many samples.
    lambda_ncl
        The weight of NCL, the noise-robust contrastive loss.
    lambda_rec
        The weight of REC, the reconstruction loss.
    """

    scaling = "auto"
    epochs = 80
    batch_size = 1024
    hidden: Widths = (1024, 1024, 1024)
    latent_dim: Count = 10
    negatives: Count = 30
    n_neighbors: Count = 3
    chunk_size: Count = 1024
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
        """Build the encoders and the decoders."""
        return SURENetwork(view_dims, self.hidden, self.latent_dim)

    def other_losses(
        self, batch: list[Tensor], latents: list[Tensor], positive: Tensor
    ) -> dict[str, Tensor]:
        """Return the weighted loss terms other than NCL, by name. A subclass may override this.

        Parameters
        ----------
        batch
            The two views' B×d inputs. Each row is a pair, and negative pairs are included.
        latents
            Their B×D latents.
        positive
            For each pair, whether both rows are of the same sample.
        """
        if not self.lambda_rec:
            return {}
        return {"rec": self.lambda_rec * nn.summed_mse(self.network_.decode(latents), batch)}

    def _encode_pairs(self, batch: list[Tensor], positive: Tensor) -> tuple[list[Tensor], Tensor]:
        """Return the pairs' latents and distances, and add the distances to the running sums."""
        latents = self.network_(batch)
        distances = torch.nn.functional.pairwise_distance(latents[0], latents[1])
        kinds = torch.stack([positive, ~positive]).to(distances.dtype)
        self._sums.add_(torch.stack([kinds @ distances.detach(), kinds.sum(dim=1)]))
        return latents, distances

    def _mean_distances(self) -> list[float]:
        """Return the mean distances of the positive and the negative pairs, and reset the sums."""
        distances, counts = self._sums
        means = (distances / counts.clamp_min(1)).tolist()
        self._sums.zero_()
        return means

    def losses(self, pairs: tuple[list[Tensor], Tensor]) -> dict[str, Tensor]:
        """Return the weighted NCL and the other terms, for a batch of pairs."""
        batch, positive = pairs
        latents, distances = self._encode_pairs(batch, positive)
        terms = {}
        if self.lambda_ncl:
            contrast = robust_contrast(distances, positive, self.margin_, self.robust_)
            terms["ncl"] = self.lambda_ncl * contrast
        return terms | self.other_losses(batch, latents, positive)

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        """Set the margin from the initial distances, and train on the pairs.

        The loss turns robust once the negative pairs' mean distance reaches the margin.
        """
        first, second = (view[mask.all(dim=1)] for view in views)
        drawn = draw_pairs(len(first), self.negatives, self.random_state)
        pairs = [torch.from_numpy(column).to(mask.device) for column in drawn]

        def batches() -> Iterator[tuple[list[Tensor], Tensor]]:
            """Yield one epoch's batches of pairs."""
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
        """Return the concatenated latents, with the missing ones filled from neighbours."""
        latents = self.observed_latents(self.network_.encoders, views, mask)
        chunks = torch.randperm(len(mask), device=mask.device).split(self.chunk_size)
        return torch.cat(complete_by_neighbours(latents, mask, chunks, self.n_neighbors), dim=1)
