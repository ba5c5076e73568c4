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

_LONGEST_FEATURE = 3**0.5
_WEIGHT_NET_WIDTH = 100


def spectral_losses(first: Tensor, second: Tensor) -> Tensor:
    """B×D, B×D → B: ℓ_i = (−2⟨a_i, b_i⟩ + Σ_(j≠i) ⟨a_i, b_j⟩²/(B − 1)) / B."""
    a, b = (
        x / (x.norm(dim=1, keepdim=True) / _LONGEST_FEATURE).clamp_min(1) for x in (first, second)
    )
    products = a @ b.T
    own = products.diagonal()
    return ((products.square().sum(dim=1) - own.square()) / (len(a) - 1) - 2 * own) / len(a)


def cluster_loss(first: Tensor, second: Tensor) -> Tensor:
    """B×K, B×K: a column picks its twin in the other view among the columns of its own view."""
    columns = nn.unit(torch.stack([first.T, second.T]))
    twins = (columns[0] * columns[1]).sum(dim=1).expand(2, -1)
    logits = (columns @ columns.mT).diagonal_scatter(twins, dim1=1, dim2=2)
    return (logits.logsumexp(dim=2) - twins).mean() + nn.imbalance(first) + nn.imbalance(second)


def fill_views(views: list[Tensor], mask: Tensor, features: list[Tensor], k: int) -> list[Tensor]:
    """A missing view is the mean of its donors', found by the cosine of the N×D `features`.

    A row's first observed view gives k donors, and each further one a single donor.
    """
    filled, counts = [view.clone() for view in views], mask.to(views[0].dtype)
    first_observed = mask.int().argmax(dim=1)
    for view, source in permutations(range(len(views)), 2):
        donors, space = mask[:, view] & mask[:, source], nn.unit(features[source])
        values = views[view][donors]
        for count, chosen in ((k, first_observed == source), (1, first_observed != source)):
            rows = ~mask[:, view] & mask[:, source] & chosen
            found = nn.nearest(space[rows], space[donors], count)
            filled[view][rows] += values[found].sum(dim=1)
            counts[rows, view] += found.shape[1]
    return [x / count[:, None] for x, count in zip(filled, counts.T, strict=True)]


def endless_batches(rows: Tensor, size: int) -> Iterator[Tensor]:
    """Cut from chained permutations, so a small pool repeats rows within a batch."""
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
        """The features h, V×B×D, and the assignments q, V×B×K."""
        latents, shape = torch.cat(nn.apply_each(self.encoders, views)), (len(views), -1)
        features, assignments = self.feature_head(latents), self.cluster_head(latents)
        return features.unflatten(0, shape), assignments.unflatten(0, shape)

    @torch.no_grad()
    def search_features(self, views: list[Tensor]) -> list[Tensor]:
        """h of all N rows, in chunks."""
        return [
            torch.cat([self.feature_head(encoder(x)) for x in view.split(2048)])
            for encoder, view in zip(self.encoders, views, strict=True)
        ]

    def main_parameters(self) -> dict[str, Tensor]:
        """Those that `forward` reads."""
        parts = ("encoders", "feature_head", "cluster_head")
        return {k: p for part in parts for k, p in getattr(self, part).named_parameters(part)}


class DSIMVC(SoftAssignmentMethod):
    scaling = "auto"
    epochs = 600
    """Over the four phases. In the last, an epoch is one bi-level step."""
    learning_rate = 3e-4
    phases: tuple[Count, Count, Count, Count] = (100, 200, 100, 200)
    """In proportion: pretraining; the donor search's network on REC, then on contrast; bi-level."""
    hidden: Widths = (500, 500, 2000)
    latent_dim: Count = 512
    feature_dim: Count = 128
    n_neighbors: Count = 3
    virtual_learning_rate: Positive = 1e-3
    weight_learning_rate: Positive = 4e-4
    dynamic_fills: bool = False
    """Search the donors again after every step. The released loop reads the first fills only."""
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
        widths = self.hidden, self.latent_dim, self.feature_dim
        return DSIMVCNetwork(view_dims, *widths, self.n_clusters)

    def reconstruction(self, nets: DSIMVCNetwork, batch: list[Tensor]) -> dict[str, Tensor]:
        if not self.lambda_rec:
            return {}
        decoded = nn.apply_each(nets.decoders, nn.apply_each(nets.encoders, batch))
        return {"rec": self.lambda_rec * nn.summed_mse(decoded, batch)}

    def contrast(
        self, features: Tensor, assignments: Tensor, weights: Tensor | None = None
    ) -> dict[str, Tensor]:
        """F and C over the pairs of views. `weights` make F a weighted mean; they cancel in C."""
        terms = {}
        if self.lambda_fea:
            rows = torch.stack([spectral_losses(a, b) for a, b in combinations(features, 2)]).sum(0)
            loss = (
                rows.sum() if weights is None else rows @ weights / weights.sum().clamp_min(1e-30)
            )
            terms["fea"] = self.lambda_fea * loss
        if self.lambda_clu:
            pairs = combinations(assignments, 2)
            terms["clu"] = self.lambda_clu * nn.total(cluster_loss(a, b) for a, b in pairs)
        return terms

    def bilevel_losses(self, batch: list[Tensor], weight_optimizer: Any) -> dict[str, Tensor]:
        """`batch` is B complete rows, then B filled ones. The weight net takes its step first."""
        nets, size = self.network_, len(batch[0]) // 2
        features, assignments = nets(batch)
        on_complete = self.contrast(features[:, :size], assignments[:, :size])

        def weights() -> Tensor:
            return nets.weight_net(assignments[:, size:].mean(dim=0)).sigmoid()[:, 0]

        def combined(weights: Tensor) -> dict[str, Tensor]:
            on_filled = self.contrast(features[:, size:], assignments[:, size:], weights)
            return {name: loss + on_filled[name] for name, loss in on_complete.items()}

        if self.lambda_fea:
            main, loss = nets.main_parameters(), nn.total(combined(weights()).values())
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
        optimizer = nn.adam(nets.parameters(), self.learning_rate)
        batches = partial(nn.minibatches, complete, self.batch_size)
        trainer.train(nn.Steady(partial(self.reconstruction, nets)), batches, optimizer, epochs)
        return optimizer

    def _first_fills(
        self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor, epochs: Sequence[int]
    ) -> list[Tensor]:
        """By a second network, which is trained for this search alone."""
        nets = self.build(self.view_dims_).to(mask.device)
        complete = [view[mask.all(dim=1)] for view in views]
        optimizer = self._pretrain(trainer, nets, complete, epochs[0])

        def step(batch: list[Tensor]) -> dict[str, Tensor]:
            features, assignments = nets(batch)
            return self.contrast(nn.unit(features), assignments)

        batches = partial(nn.minibatches, complete, self.batch_size, "drop_short")
        trainer.train(nn.Steady(step), batches, optimizer, epochs[1])
        return fill_views(views, mask, nets.search_features(views), self.n_neighbors)

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        if not self.lambda_clu:
            note = "without CLU the cluster head is not trained, and the clusters are its argmax"
            warnings.warn(note, MethodNote, stacklevel=1)
        nets, is_complete = self.network_, mask.all(dim=1)
        pretraining, *search, steps = nn.split_epochs(self.epochs, self.phases)
        self._pretrain(trainer, nets, [view[is_complete] for view in views], pretraining)
        pools = [rows.nonzero()[:, 0] for rows in (is_complete, ~is_complete) if rows.any()]
        streams = [endless_batches(pool, self.batch_size) for pool in pools]
        has_gaps = len(pools) == 2
        filled = self._first_fills(trainer, views, mask, search) if has_gaps else views
        optimizer = nn.adam(nets.main_parameters().values(), self.learning_rate)
        weight_optimizer = nn.adam(nets.weight_net.parameters(), self.weight_learning_rate)

        def one_batch() -> list[list[Tensor]]:
            rows = torch.cat([next(stream) for stream in streams])
            return [[view[rows] for view in filled]]

        @nn.Eager  # torch.compile has no second derivatives
        def step(batch: list[Tensor]) -> dict[str, Tensor]:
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
