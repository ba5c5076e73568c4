"""CAMERA: ProImp's successor, which trains on every observed row, and reconstructs it.

Li, Lin, Hu, Yang, Peng: "Community-aware Multi-view Representation Learning with Incomplete
Information", IEEE TPAMI 2025. The defaults follow XLearning-SCU/2025-TPAMI-CAMERA at c782f72.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, Literal

import torch
from scipy.stats import loguniform
from torch import Tensor
from torch.nn.functional import mse_loss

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

Group = tuple[str, int]
"""A batch's `complete` or `single` rows, in one view."""
_GROUPS: list[Group] = list(product(("complete", "single"), (0, 1)))


def versatility_loss(cosines: Tensor, gamma: float) -> Tensor:
    """K×K: each matched pair, counted up to γ, beats its nearest rival by γ², both ways."""
    matched = cosines.diagonal().clamp_max(gamma)
    is_matched = torch.eye(len(cosines), dtype=torch.bool, device=cosines.device)
    rivals = cosines.masked_fill(is_matched, -torch.inf)
    return nn.total((gamma**2 + rivals.amax(dim=dim) - matched).relu().mean() for dim in (0, 1))


def _hidden_layers(widths: Sequence[int], batch_norm: bool) -> torch.nn.Sequential:
    """As `nn.mlp`, where the last layer has its dropout too."""
    return torch.nn.Sequential(*[*nn.mlp((*widths, 1), batch_norm=batch_norm, dropout=0.2)][:-1])


class CameraNetwork(torch.nn.Module):
    """The layers next to the code have no BatchNorm: one in the trunk, and two in each decoder."""

    def __init__(self, view_dims: Sequence[int], hidden: Widths, width: int, count: int) -> None:
        super().__init__()
        self.inputs = torch.nn.ModuleList(_hidden_layers((d, hidden[0]), True) for d in view_dims)
        self.trunk = _hidden_layers(hidden[:-1], True) + nn.mlp((*hidden[-2:], width), dropout=0.2)
        self.attention: Any = torch.nn.ModuleList(
            nn.PrototypeAttention(width, count) for _ in view_dims
        )
        self.head = nn.mlp((width,) * 3, batch_norm=True)
        rising = (width, *hidden[::-1])
        self.decoders = torch.nn.ModuleList(
            _hidden_layers(rising[:3], False)
            + nn.mlp((*rising[min(2, len(hidden)) :], dim), batch_norm=True, dropout=0.2)
            for dim in view_dims
        )

    def forward(self, x: Tensor, view: int) -> nn.Attended:
        return self.attention[view](nn.unit(self.trunk(self.inputs[view](x))))


def represent(seen: nn.Attended, values: Tensor) -> Tensor:
    """Z, n×D: the attended prototype `values`, plus the sample's own code."""
    return nn.unit(seen.attention @ values) + seen.code


class CAMERA(DeepMethod):
    scaling = "standard"
    epochs = 150
    hidden: Widths = (1024, 1024, 512, 256)
    """The first layer is each view's own, and the others are shared."""
    latent_dim: Count = 256
    warmup: Share = 0.327
    """The share of the epochs before the prototypes are matched, and VER joins."""
    last_batch: Literal["drop_short", "keep"] = "drop_short"
    lambda_rec: Weight = 10.0
    lambda_com: Weight = 1.0
    lambda_con: Weight = 1.0
    lambda_ver: Weight = 1.0
    temperature: Positive = 0.5
    gamma: Share = 0.7
    """The cosine up to which matched prototypes are pulled together."""
    beta: Weight = 0.02
    """The weight of each sample's attention entropy."""

    title = "CAMERA"
    presets = load_presets("camera")
    loss_terms = {
        "rec": "lambda_rec",
        "com": "lambda_com",
        "con": "lambda_con",
        "ver": "lambda_ver",
    }
    search_space = DeepMethod.search_space | {
        "latent_dim": [32, 64, 128, 256, 512],
        "lambda_rec": loguniform(1, 100),
        "lambda_ver": loguniform(0.1, 10),
    }
    needs_of_data = (needs.two_views, needs.complete_samples)

    def build(self, view_dims: Sequence[int]) -> CameraNetwork:
        return CameraNetwork(view_dims, self.hidden, self.latent_dim, self.n_clusters)

    def losses(self, batch: dict[Group, Tensor]) -> dict[str, Tensor]:
        """Each group passes alone, and so has its own batch statistics."""
        nets, terms = self.network_, {}
        seen = {group: nets(x, group[1]) for group, x in batch.items()}
        samples = {group: represent(each, each.values) for group, each in seen.items()}
        by_view = [own for v in (0, 1) if (own := [group for group in batch if group[1] == v])]

        def joined(parts: dict[Group, Tensor]) -> list[Tensor]:
            return [torch.cat([parts[group] for group in own]) for own in by_view]

        if self.lambda_rec:
            rebuilt = {g: nets.decoders[g[1]](nn.unit(z)) for g, z in samples.items()}
            errors = map(mse_loss, joined(rebuilt), joined(batch))
            terms["rec"] = self.lambda_rec * nn.total(errors) / 2
        if self.lambda_com:
            attentions = joined({group: each.attention for group, each in seen.items()})
            both = nn.total(nn.attention_regulariser(each, self.beta) for each in attentions)
            terms["com"] = self.lambda_com * both / 2
        if self.lambda_con and ("complete", 0) in batch:
            first, second = (nets.head(samples["complete", view]) for view in (0, 1))
            terms["con"] = self.lambda_con * nn.nt_xent(first, second, self.temperature)
        if self.lambda_ver and self.matching_ is not None:
            first = nn.unit(nets.head(self._communities(seen, 0)[self.matching_]))
            second = nn.unit(nets.head(self._communities(seen, 1)))
            terms["ver"] = self.lambda_ver * versatility_loss(first @ second.T, self.gamma)
        return terms

    def _communities(self, seen: dict[Group, nn.Attended], view: int) -> Tensor:
        """Ū, K×D: the prototypes as the complete and the single rows represent them, mixed."""
        attention, share = self.network_.attention[view], self.complete_share_
        complete, single = (
            attention.represent(seen[kind, view])
            if (kind, view) in seen
            else nn.unit(attention.prototypes.weight)
            for kind in ("complete", "single")
        )
        if not any(kind == "single" for kind, _ in seen):
            return complete
        return (2 * share * complete + (1 - share) * single) / (1 + share)

    def _match(self) -> Tensor:
        with self.evaluating():
            attentions = [
                torch.cat([self.network_(part, view).attention for part in x.split(1024)])
                for view, x in enumerate(self._complete)
            ]
        return nn.match_prototypes(*attentions)

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        is_complete = mask.all(dim=1)
        self.complete_share_ = int(is_complete.sum()) / len(mask)
        self.matching_: Tensor | None = None
        self._complete: list[Tensor] = [view[is_complete] for view in views]
        members = [mask[:, v] & (is_complete == (kind == "complete")) for kind, v in _GROUPS]

        def batches() -> Iterator[dict[Group, Tensor]]:
            every = torch.arange(len(mask), device=mask.device)
            for (rows,) in nn.minibatches([every], self.batch_size, self.last_batch):
                groups = zip(_GROUPS, (rows[member[rows]] for member in members), strict=True)
                # BatchNorm cannot take a group of one row.
                if batch := {g: views[g[1]][own] for g, own in groups if len(own) > 1}:
                    yield batch

        step = nn.Eager(self.losses)  # the groups' sizes differ from batch to batch
        optimizer = nn.adam(self.network_.parameters(), self.learning_rate)
        before, after = nn.split_epochs(self.epochs, (self.warmup, 1 - self.warmup))
        trainer.train(step, batches, optimizer, before)
        self.matching_ = self._match()
        trainer.train(step, batches, optimizer, after)
        del self._complete

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        sigma = self._match() if self.matching_ is None else self.matching_
        seen = [self.network_(x[mask[:, view]], view) for view, x in enumerate(views)]
        return nn.embed_by_prototypes(seen, mask, sigma, represent)
