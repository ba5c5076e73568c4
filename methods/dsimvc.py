"""DSIMVC: missing views are filled from neighbours, and a bi-level update weights the fills.

Tang, Liu: "Deep Safe Incomplete Multi-view Clustering: Theorem and Algorithm", ICML 2022. The
defaults follow Gasteinh/DSIMVC at 9448423.
"""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, permutations
from typing import Any

import torch
from scipy.stats import loguniform
from torch import Tensor

from imvc.methods import (
    Count,
    MethodNote,
    Positive,
    SoftAssignmentMethod,
    Weight,
    Widths,
    load_presets,
    needs,
    nn,
)

_MAX_FEATURE_NORM = 3**0.5
_WEIGHT_NET_WIDTH = 100


def _clip_norms(features: Tensor) -> Tensor:
    """Scale down the rows that are longer than the largest allowed norm."""
    return features / (features.norm(dim=1, keepdim=True) / _MAX_FEATURE_NORM).clamp_min(1)


def spectral_losses(first: Tensor, second: Tensor) -> Tensor:
    """Return each row's spectral contrastive loss between two views' B×D features.

    ℓ_i = (−2⟨a_i, b_i⟩ + Σ_(j≠i) ⟨a_i, b_j⟩²/(B − 1)) / B, with rows clipped to length √3.
    """
    a = _clip_norms(first)
    b = _clip_norms(second)
    products = a @ b.T
    own = products.diagonal()
    return ((products.square().sum(dim=1) - own.square()) / (len(a) - 1) - 2 * own) / len(a)


def cluster_loss(first: Tensor, second: Tensor) -> Tensor:
    """Return the contrastive loss between two views' B×K assignments, plus their imbalance.

    A column's positive is the same column of the other view. Its negatives are the other columns of
    its own view.
    """
    columns = nn.unit(torch.stack([first.T, second.T]))
    twins = (columns[0] * columns[1]).sum(dim=1).expand(2, -1)
    logits = (columns @ columns.mT).diagonal_scatter(twins, dim1=1, dim2=2)
    return (logits.logsumexp(dim=2) - twins).mean() + nn.imbalance(first) + nn.imbalance(second)


def fill_views(views: list[Tensor], mask: Tensor, features: list[Tensor], k: int) -> list[Tensor]:
    """Impute each missing view as the mean of its donors, found by the cosine of N×D `features`.

    A row's first observed view gives k donors, and each further one a single donor.
    """
    filled = [view.clone() for view in views]
    counts = mask.to(views[0].dtype)
    first_observed = mask.int().argmax(dim=1)
    for view, source in permutations(range(len(views)), 2):
        donors = mask[:, view] & mask[:, source]
        space = nn.unit(features[source])
        values = views[view][donors]
        for count, chosen in ((k, first_observed == source), (1, first_observed != source)):
            rows = ~mask[:, view] & mask[:, source] & chosen
            found = nn.nearest(space[rows], space[donors], count)
            filled[view][rows] += values[found].sum(dim=1)
            counts[rows, view] += found.shape[1]
    return [x / count[:, None] for x, count in zip(filled, counts.T, strict=True)]


def endless_batches(rows: Tensor, size: int) -> Iterator[Tensor]:
    """Yield batches cut from chained permutations, so a small pool repeats rows within a batch."""
    waiting = rows[:0]
    while True:
        while len(waiting) < size:
            waiting = torch.cat([waiting, rows[torch.randperm(len(rows), device=rows.device)]])
        yield waiting[:size]
        waiting = waiting[size:]


class DSIMVCNetwork(torch.nn.Module):
    """An autoencoder per view. The two heads and the weight net serve all views."""

    def __init__(
        self, view_dims: Sequence[int], hidden: Widths, width: int, features: int, n_clusters: int
    ) -> None:
        super().__init__()
        self.feature_head = nn.mlp((width, width, features))
        self.cluster_head = nn.mlp((width, width, n_clusters), output="softmax")
        self.weight_net = nn.mlp((n_clusters, _WEIGHT_NET_WIDTH, 1))
        self.encoders = torch.nn.ModuleList(nn.mlp((d, *hidden, width)) for d in view_dims)
        self.decoders = torch.nn.ModuleList(nn.mlp((width, *hidden[::-1], d)) for d in view_dims)

    def forward(self, views: list[Tensor]) -> tuple[Tensor, Tensor]:
        """Return the features h, V×B×D, and the assignments q, V×B×K."""
        latents = torch.cat(nn.apply_each(self.encoders, views))
        features = self.feature_head(latents)
        assignments = self.cluster_head(latents)
        shape = (len(views), -1)
        return features.unflatten(0, shape), assignments.unflatten(0, shape)

    @torch.no_grad()
    def search_features(self, views: list[Tensor]) -> list[Tensor]:
        """Return each view's features h for all N rows, computed in chunks."""
        return [
            torch.cat([self.feature_head(encoder(x)) for x in view.split(2048)])
            for encoder, view in zip(self.encoders, views, strict=True)
        ]

    def main_parameters(self) -> dict[str, Tensor]:
        """Return the parameters that `forward` reads, by name."""
        parameters: dict[str, Tensor] = {}
        for part in ("encoders", "feature_head", "cluster_head"):
            parameters.update(getattr(self, part).named_parameters(part))
        return parameters


class DSIMVC(SoftAssignmentMethod):
    """DSIMVC: deep safe incomplete multi-view clustering (Tang and Liu, ICML 2022).

    It imputes missing views from nearest neighbours, and learns by a bi-level update how much
    weight each imputed sample gets. `epochs` covers four phases, and in the last an epoch is one
    bi-level step. The other parameters are those of `DeepMethod`.

    Parameters
    ----------
    phases
        The phases' relative lengths: pretraining; training the neighbour search's network on REC,
        and then on the contrastive losses; and the bi-level steps.
    hidden
        The widths of each encoder's hidden layers. The decoders mirror them.
    latent_dim
        The width of each view's latents.
    feature_dim
        The width of the feature head's output.
    n_neighbors
        The number of donors that a sample's first observed view gives for each missing view.
    virtual_learning_rate
        The size of the bi-level update's look-ahead step.
    weight_learning_rate
        The learning rate of the network that weights the imputed samples.
    dynamic_fills
        Whether to search the donors again after every step. The released loop reads the first
        imputations only.
    lambda_rec
        The weight of REC, the reconstruction loss of pretraining.
    lambda_fea
        The weight of FEA, the spectral contrastive loss on the features.
    lambda_clu
        The weight of CLU, the contrastive loss on the cluster assignments.
    """

    scaling = "auto"
    epochs = 600
    learning_rate = 3e-4
    phases: tuple[Count, Count, Count, Count] = (100, 200, 100, 200)
    hidden: Widths = (500, 500, 2000)
    latent_dim: Count = 512
    feature_dim: Count = 128
    n_neighbors: Count = 3
    virtual_learning_rate: Positive = 1e-3
    weight_learning_rate: Positive = 4e-4
    dynamic_fills: bool = False
    lambda_rec: Weight = 1.0
    lambda_fea: Weight = 1.0
    lambda_clu: Weight = 1.0

    title = "DSIMVC"
    presets = load_presets("dsimvc")
    loss_terms = {"rec": "lambda_rec", "fea": "lambda_fea", "clu": "lambda_clu"}
    search_space = SoftAssignmentMethod.search_space | {
        "latent_dim": [64, 128, 256, 512, 1024],
        "lambda_fea": loguniform(0.1, 10),
        "lambda_clu": loguniform(0.1, 10),
    }
    needs_of_data = (needs.several_views, needs.complete_samples)

    def build(self, view_dims: Sequence[int]) -> DSIMVCNetwork:
        """Build the autoencoders, the two heads and the weight net."""
        widths = self.hidden, self.latent_dim, self.feature_dim
        return DSIMVCNetwork(view_dims, *widths, self.n_clusters)

    def reconstruction(self, nets: DSIMVCNetwork, batch: list[Tensor]) -> dict[str, Tensor]:
        """Return a batch's weighted REC under the given network."""
        if not self.lambda_rec:
            return {}
        decoded = nn.apply_each(nets.decoders, nn.apply_each(nets.encoders, batch))
        return {"rec": self.lambda_rec * nn.summed_mse(decoded, batch)}

    def contrast(
        self, features: Tensor, assignments: Tensor, weights: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Return the weighted FEA and CLU, summed over the pairs of views.

        The samples' `weights` make FEA a weighted mean. They cancel in CLU.
        """
        terms = {}
        if self.lambda_fea:
            rows = torch.stack([spectral_losses(a, b) for a, b in combinations(features, 2)]).sum(0)
            if weights is None:
                loss = rows.sum()
            else:
                loss = rows @ weights / weights.sum().clamp_min(1e-30)
            terms["fea"] = self.lambda_fea * loss
        if self.lambda_clu:
            pairs = combinations(assignments, 2)
            terms["clu"] = self.lambda_clu * nn.total(cluster_loss(a, b) for a, b in pairs)
        return terms

    def bilevel_losses(self, batch: list[Tensor], weight_optimizer: Any) -> dict[str, Tensor]:
        """Update the weight net by a look-ahead step, and return the losses under its new weights.

        `batch` holds B complete rows, and then B imputed ones.
        """
        nets = self.network_
        size = len(batch[0]) // 2
        features, assignments = nets(batch)
        on_complete = self.contrast(features[:, :size], assignments[:, :size])

        def weights() -> Tensor:
            """Return the weight of each imputed sample, from its mean assignment."""
            return nets.weight_net(assignments[:, size:].mean(dim=0)).sigmoid()[:, 0]

        def combined(weights: Tensor) -> dict[str, Tensor]:
            """Add the imputed samples' weighted losses to those of the complete ones."""
            on_filled = self.contrast(features[:, size:], assignments[:, size:], weights)
            return {name: loss + on_filled[name] for name, loss in on_complete.items()}

        if self.lambda_fea:
            main = nets.main_parameters()
            loss = nn.total(combined(weights()).values())
            gradients = torch.autograd.grad(
                loss, list(main.values()), create_graph=True, materialize_grads=True
            )
            virtual = {
                name: main[name].sub(gradient, alpha=self.virtual_learning_rate)
                for name, gradient in zip(main, gradients, strict=True)
            }
            complete = [x[:size] for x in batch]
            after = self.contrast(*torch.func.functional_call(nets, virtual, (complete,)))
            weight_optimizer.zero_grad()
            own = list(nets.weight_net.parameters())
            torch.autograd.backward(nn.total(after.values()), inputs=own, retain_graph=True)
            weight_optimizer.step()
        return combined(weights().detach())

    def _pretrain(self, trainer: nn.Trainer, nets: Any, complete: list[Tensor], epochs: int) -> Any:
        """Train a network on REC over the complete samples, and return its optimiser."""
        optimizer = nn.adam(nets.parameters(), self.learning_rate)
        batches = partial(nn.minibatches, complete, self.batch_size)
        trainer.train(nn.Steady(partial(self.reconstruction, nets)), batches, optimizer, epochs)
        return optimizer

    def _initial_imputation(
        self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor, epochs: Sequence[int]
    ) -> list[Tensor]:
        """Impute the missing views with a second network, trained for this search alone."""
        nets = self.build(self.view_dims_).to(mask.device)
        complete = [view[mask.all(dim=1)] for view in views]
        optimizer = self._pretrain(trainer, nets, complete, epochs[0])

        def step(batch: list[Tensor]) -> dict[str, Tensor]:
            """Return a batch's contrastive losses, on features of unit length."""
            features, assignments = nets(batch)
            return self.contrast(nn.unit(features), assignments)

        batches = partial(nn.minibatches, complete, self.batch_size, "drop_short")
        trainer.train(nn.Steady(step), batches, optimizer, epochs[1])
        return fill_views(views, mask, nets.search_features(views), self.n_neighbors)

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        """Pretrain, impute the missing views, and then take the bi-level steps."""
        if not self.lambda_clu:
            note = "without CLU the cluster head is not trained, and the clusters are its argmax"
            warnings.warn(note, MethodNote, stacklevel=1)
        nets = self.network_
        is_complete = mask.all(dim=1)
        pretraining, *search, steps = nn.split_epochs(self.epochs, self.phases)
        self._pretrain(trainer, nets, [view[is_complete] for view in views], pretraining)
        pools = [rows.nonzero()[:, 0] for rows in (is_complete, ~is_complete) if rows.any()]
        streams = [endless_batches(pool, self.batch_size) for pool in pools]
        has_gaps = len(pools) == 2
        filled = self._initial_imputation(trainer, views, mask, search) if has_gaps else views
        optimizer = nn.adam(nets.main_parameters().values(), self.learning_rate)
        weight_optimizer = nn.adam(nets.weight_net.parameters(), self.weight_learning_rate)

        def one_batch() -> list[list[Tensor]]:
            """Return an epoch of one batch: complete rows, and then any imputed ones."""
            rows = torch.cat([next(stream) for stream in streams])
            return [[view[rows] for view in filled]]

        @nn.Eager  # torch.compile has no second derivatives
        def step(batch: list[Tensor]) -> dict[str, Tensor]:
            """Return the bi-level losses, or the plain contrastive ones if no view is missing."""
            if has_gaps:
                return self.bilevel_losses(batch, weight_optimizer)
            return self.contrast(*nets(batch))

        memory = None
        for _ in range(steps):
            trainer.train(step, one_batch, optimizer, epochs=1)
            if self.dynamic_fills and has_gaps:
                current = torch.stack(nets.search_features(views))
                memory = current if memory is None else nn.unit(memory + current)
                filled = fill_views(views, mask, list(memory), self.n_neighbors)
