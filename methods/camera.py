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
    """Return the margin loss on the K×K cosines between two views' prototypes.

    Each matched pair's cosine, capped at γ, should exceed the highest other cosine of its row and
    of its column by γ².
    """
    matched = cosines.diagonal().clamp_max(gamma)
    is_matched = torch.eye(len(cosines), dtype=torch.bool, device=cosines.device)
    rivals = cosines.masked_fill(is_matched, -torch.inf)
    return nn.total((gamma**2 + rivals.amax(dim=dim) - matched).relu().mean() for dim in (0, 1))


def _hidden_layers(widths: Sequence[int], batch_norm: bool) -> torch.nn.Sequential:
    """Build an MLP in which every layer, the last included, has ReLU and dropout."""
    layers = list(nn.mlp((*widths, 1), batch_norm=batch_norm, dropout=0.2))
    return torch.nn.Sequential(*layers[:-1])  # without the output layer of width 1


class CameraNetwork(torch.nn.Module):
    """An input layer, prototypes and a decoder per view, with a shared trunk and projection head.

    The layers next to the code have no BatchNorm: one in the trunk, and two in each decoder.
    """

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
        """Encode one view's rows, and compute their attention to its prototypes."""
        return self.attention[view](nn.unit(self.trunk(self.inputs[view](x))))


def represent(seen: nn.Attended, values: Tensor) -> Tensor:
    """Return Z, n×D: the attended prototype `values`, plus the sample's own code."""
    return nn.unit(seen.attention @ values) + seen.code


class CAMERA(DeepMethod):
    """CAMERA: community-aware representation learning for two views (Li et al., TPAMI 2025).

    Like ProImp, it imputes a missing view from that view's prototypes. It also trains on the
    incomplete samples, and reconstructs its input. The other parameters are those of `DeepMethod`.

    Parameters
    ----------
    hidden
        The widths of the encoder's hidden layers. The first layer is each view's own, and the
        others are shared.
    latent_dim
        The width of the codes and the prototypes.
    warmup
        The share of the epochs before the prototypes are matched, and VER starts.
    last_batch
        Whether an epoch's short last batch is dropped (`drop_short`) or kept (`keep`).
    lambda_rec
        The weight of REC, the reconstruction loss.
    lambda_com
        The weight of COM, the regulariser of the samples' attention to the prototypes.
    lambda_con
        The weight of CON, the contrastive loss between the views of complete samples.
    lambda_ver
        The weight of VER, the versatility loss between the views' matched prototypes.
    temperature
        The temperature of CON.
    gamma
        The cosine up to which matched prototypes are pulled together.
    beta
        The weight of each sample's attention entropy in COM.
    """

    scaling = "standard"
    epochs = 150
    hidden: Widths = (1024, 1024, 512, 256)
    latent_dim: Count = 256
    warmup: Share = 0.327
    last_batch: Literal["drop_short", "keep"] = "drop_short"
    lambda_rec: Weight = 10.0
    lambda_com: Weight = 1.0
    lambda_con: Weight = 1.0
    lambda_ver: Weight = 1.0
    temperature: Positive = 0.5
    gamma: Share = 0.7
    beta: Weight = 0.02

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
        """Build the encoders, prototypes, projection head and decoders."""
        return CameraNetwork(view_dims, self.hidden, self.latent_dim, self.n_clusters)

    def losses(self, batch: dict[Group, Tensor]) -> dict[str, Tensor]:
        """Return a batch's weighted REC, COM and CON, and VER once the prototypes are matched.

        Each group passes through the network alone, and so has its own batch statistics.
        """
        nets = self.network_
        terms = {}
        seen = {group: nets(x, group[1]) for group, x in batch.items()}
        samples = {group: represent(each, each.values) for group, each in seen.items()}
        by_view = []
        for view in (0, 1):
            if groups := [group for group in batch if group[1] == view]:
                by_view.append(groups)

        def joined(parts: dict[Group, Tensor]) -> list[Tensor]:
            """Concatenate the groups' tensors within each view."""
            return [torch.cat([parts[group] for group in groups]) for groups in by_view]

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
        """Return Ū, K×D: a mix of the complete and the single rows' prototype representations."""
        attention = self.network_.attention[view]
        share = self.complete_share_

        def represented_by(kind: str) -> Tensor:
            """Return the prototypes as this group represents them, or bare if it is absent."""
            if (kind, view) in seen:
                return attention.represent(seen[kind, view])
            return nn.unit(attention.prototypes.weight)

        complete = represented_by("complete")
        single = represented_by("single")
        if not any(kind == "single" for kind, _ in seen):
            return complete
        return (2 * share * complete + (1 - share) * single) / (1 + share)

    def _match(self) -> Tensor:
        """Match the two views' prototypes by their attention on the complete samples."""
        attentions = []
        with self.evaluating():
            for view, x in enumerate(self._complete):
                chunks = [self.network_(chunk, view).attention for chunk in x.split(1024)]
                attentions.append(torch.cat(chunks))
        return nn.match_prototypes(*attentions)

    def optimise(self, trainer: nn.Trainer, views: list[Tensor], mask: Tensor) -> None:
        """Train without VER, match the prototypes, and then train with it."""
        is_complete = mask.all(dim=1)
        self.complete_share_ = int(is_complete.sum()) / len(mask)
        self.matching_: Tensor | None = None
        self._complete: list[Tensor] = [view[is_complete] for view in views]
        members = [mask[:, v] & (is_complete == (kind == "complete")) for kind, v in _GROUPS]

        def batches() -> Iterator[dict[Group, Tensor]]:
            """Yield one epoch's batches, each split into its groups."""
            every = torch.arange(len(mask), device=mask.device)
            for (rows,) in nn.minibatches([every], self.batch_size, self.last_batch):
                batch = {}
                for (kind, view), is_member in zip(_GROUPS, members, strict=True):
                    group_rows = rows[is_member[rows]]
                    if len(group_rows) > 1:  # BatchNorm cannot take a group of one row
                        batch[kind, view] = views[view][group_rows]
                if batch:
                    yield batch

        step = nn.Eager(self.losses)  # the groups' sizes differ from batch to batch
        optimizer = nn.adam(self.network_.parameters(), self.learning_rate)
        before, after = nn.split_epochs(self.epochs, (self.warmup, 1 - self.warmup))
        trainer.train(step, batches, optimizer, before)
        self.matching_ = self._match()
        trainer.train(step, batches, optimizer, after)
        del self._complete

    def embed(self, views: list[Tensor], mask: Tensor) -> Tensor:
        """Return both views' representations, with a missing one imputed from the prototypes."""
        sigma = self._match() if self.matching_ is None else self.matching_
        seen = [self.network_(x[mask[:, view]], view) for view, x in enumerate(views)]
        return nn.embed_by_prototypes(seen, mask, sigma, represent)
