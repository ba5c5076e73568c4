"""DIVIDE: contrast against a moving average of the encoders, with positives from random walks.

Lu, Lin, Yang, Peng, Hu, Peng: "Decoupled Contrastive Multi-View Clustering with High-Order Random
Walks", AAAI 2024. The defaults follow XLearning-SCU/2024-AAAI-DIVIDE at c31e2a8.
"""

import warnings
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import partial
from itertools import count

import torch
from scipy.stats import loguniform
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from imvc.methods import (
    Count,
    DeepMethod,
    MethodNote,
    Positive,
    Share,
    Weight,
    Widths,
    load_presets,
    needs,
    nn,
)


def walked(targets: Tensor, steps: int, temperature: float) -> Tensor:
    """Return the random-walk positives W T of the B×D unit rows T.

    W = ½I + ½Mˢ, where M is the row softmax of −distance²/temperature and s is `steps`. The loss
    reads W through this product alone, so no B×B matrix is raised to a power.
    """
    transitions = ((2 / temperature * targets) @ targets.T).softmax(dim=1)
    reached = targets
    for _ in range(steps):
        reached = transitions @ reached
    return (targets + reached) / 2


def contrast(queries: Tensor, targets: Tensor, positives: Tensor, temperature: float) -> Tensor:
    """Return −(1/B²) Σ_ij W_ij ln softmax_j(q_i·t_j / τ), for `targets` T and `positives` W T."""
    queries = nn.unit(queries) / temperature
    rows = (queries @ targets.T).logsumexp(dim=1) - (queries * positives).sum(dim=1)
    return rows.mean() / len(rows)


def _encoder(widths: Sequence[int], latent_dim: int) -> torch.nn.Sequential:
    """Build an MLP encoder without biases, which ends in a BatchNorm without parameters."""
    layers = nn.mlp(widths, batch_norm=True, dropout=0.2, output="hidden")
    layers.extend(
        [*nn.mlp((widths[-1], latent_dim)), torch.nn.BatchNorm1d(latent_dim, affine=False)]
    )
    for layer in layers:
        if isinstance(layer, torch.nn.Linear):
            layer.register_parameter("bias", None)
    return layers


class DivideNetwork(torch.nn.Module):
    """An online encoder, its moving-average target and a cross-view predictor for each view."""

    def __init__(self, view_dims: Sequence[int], hidden: Sequence[int], width: int) -> None:
        super().__init__()
        self.online = torch.nn.ModuleList(_encoder((dim, *hidden), width) for dim in view_dims)
        self.target = deepcopy(self.online).requires_grad_(False)
        self.predictors = torch.nn.ModuleList(nn.mlp((width, 4 * width, width)) for _ in view_dims)

    def forward(self, views: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Return each view's online codes, and its target codes at unit length."""
        targets = [nn.unit(code) for code in nn.apply_each(self.target, views)]
        return nn.apply_each(self.online, views), targets

    def follow(self, momentum: float) -> None:
        """Move the targets' weights towards the online ones, but not their batch statistics."""
        get_ema_multi_avg_fn(momentum)([*self.target.parameters()], [*self.online.parameters()], 0)


class DIVIDE(DeepMethod):
    """DIVIDE: decoupled contrastive clustering with random walks (Lu et al., AAAI 2024).

    It contrasts two views' codes with those of moving-average encoders, and finds further positives
    by random walks within the batch. A missing view's code is predicted from the other's. The other
    parameters are those of `DeepMethod`.

    Parameters
    ----------
    hidden
        The widths of each encoder's hidden layers.
    latent_dim
        The width of each view's codes.
    warmup
        The share of the epochs in which a sample's only positive is itself.
    ramp
        The share of the epochs over which the learning rate rises.
    momentum
        The decay of the target encoders' moving average.
    temperature
        The temperature of both contrastive losses.
    walk_steps
        The number of steps of the random walk.
    walk_temperature
        The temperature of the walk's transition probabilities.
    reshuffle
        Whether to shuffle in every epoch. The released code shuffles once, so the rows of its
        dropped last batch never train.
    lambda_intra
        The weight of INTRA, the contrastive loss within each view.
    lambda_inter
        The weight of INTER, the contrastive loss across views, which trains the predictors.
    """

    scaling = "standard"
    epochs = 200
    batch_size = 1024
    learning_rate = 2e-3
    hidden: Widths = (1024, 1024, 1024)
    latent_dim: Count = 128
    warmup: Share = 0.5
    ramp: Share = 0.1
    momentum: Share = 0.98
    temperature: Positive = 0.5
    walk_steps: Count = 5
    walk_temperature: Positive = 0.1
    reshuffle: bool = True
    lambda_intra: Weight = 1.0
    lambda_inter: Weight = 1.0

    title = "DIVIDE"
    presets = load_presets("divide")
    loss_terms = {"intra": "lambda_intra", "inter": "lambda_inter"}
    search_space = DeepMethod.search_space | {
        "latent_dim": [16, 32, 64, 128, 256],
        "lambda_inter": loguniform(0.1, 10),
    }
    needs_of_data = (needs.two_views, needs.complete_samples)

    def build(self, view_dims: Sequence[int]) -> DivideNetwork:
        """Build the online encoders, the target encoders and the predictors."""
        return DivideNetwork(view_dims, self.hidden, self.latent_dim)

    def losses(self, batch: list[Tensor], walking: bool) -> dict[str, Tensor]:
        """Update the target encoders, and return a batch's weighted INTRA and INTER."""
        self.network_.follow(self.momentum)
        codes, targets = self.network_(batch)
        walk = partial(walked, steps=self.walk_steps, temperature=self.walk_temperature)
        positives = list(map(walk, targets)) if walking else targets

        def mean_contrast(queries: list[Tensor]) -> Tensor:
            """Return the contrastive loss of the queries, averaged over the two views."""
            triples = zip(queries, targets, positives, strict=True)
            return nn.total(contrast(*each, self.temperature) for each in triples) / 2

        terms = {}
        if self.lambda_intra:
            terms["intra"] = self.lambda_intra * mean_contrast(codes)
        if self.lambda_inter:
            predicted = nn.apply_each(self.network_.predictors, codes)
            terms["inter"] = self.lambda_inter * mean_contrast(predicted[::-1])
        return terms

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        """Train on the complete samples, first without the random walks and then with them."""
        if not self.lambda_inter:
            note = "without INTER no predictor is trained, and the codes pass through random ones"
            warnings.warn(note, MethodNote, stacklevel=1)
        complete = mask.all(dim=1).nonzero()[:, 0]
        draw = partial(nn.minibatches, [complete], self.batch_size, "drop_short")
        first_epoch = list(draw())
        steps = count(1)
        rising_steps = max(1, self.ramp * self.epochs * len(first_epoch))
        rate = views[0].new_zeros(())  # a tensor, so that a replayed step sees it change
        optimizer = nn.adam(self.network_.parameters(), self.learning_rate)
        optimizer.param_groups[0].update(lr=rate, betas=(0.9, 0.99))

        def batches() -> Iterator[list[Tensor]]:
            """Yield one epoch's batches, and set the learning rate before each."""
            for (rows,) in draw() if self.reshuffle else first_epoch:
                rate.fill_(self.learning_rate * min(1, next(steps) / rising_steps))
                yield [view.index_select(0, rows) for view in views]

        phases = nn.split_epochs(self.epochs, (self.warmup, 1 - self.warmup))
        for walking, epochs in zip((False, True), phases, strict=True):
            step = nn.Steady(partial(self.losses, walking=walking))
            trainer.train(step, batches, optimizer, epochs)

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        """Predict the missing codes, pass all through their view's predictor, and join them."""
        predictors = self.network_.predictors
        codes = self.observed_latents(self.network_.target, views, mask)
        for view, other in ((0, 1), (1, 0)):
            missing = ~mask[:, view]
            codes[view][missing] = predictors[other](codes[other][missing])
        return nn.unit(torch.cat([nn.unit(x) for x in nn.apply_each(predictors, codes)], dim=1))
