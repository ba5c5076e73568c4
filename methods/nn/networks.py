"""Building blocks of the networks."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Literal

from torch import Tensor, nn

from imvc.methods.nn.dropout import ReluDropout
from imvc.methods.nn.linear import Linear


def mlp(
    widths: Sequence[int],
    *,
    batch_norm: bool = False,
    dropout: float = 0.0,
    output: Literal["linear", "softmax", "hidden"] = "linear",
) -> nn.Sequential:
    """Return linear layers, each hidden one followed by [BatchNorm] ReLU [Dropout].

    Args:
        widths: Of the input, the hidden layers and the output.
        batch_norm: Whether hidden layers have BatchNorm.
        dropout: The share of each hidden layer's units that is dropped.
        output: What follows the last layer: nothing, a softmax, or its own [BatchNorm] ReLU.
    """
    layers: list[nn.Module] = []
    for depth, (inputs, outputs) in enumerate(pairwise(widths), start=2):
        is_last = depth == len(widths)
        layers.append(linear := Linear(inputs, outputs))
        if not is_last or output == "hidden":
            if batch_norm:
                # BatchNorm subtracts the mean, so this bias's gradient is exactly zero.
                linear.bias.requires_grad_(False)
                layers.append(nn.BatchNorm1d(outputs))
            layers.append(ReluDropout(dropout) if dropout and not is_last else nn.ReLU(True))
    if output == "softmax":
        layers.append(nn.Softmax(dim=1))
    return nn.Sequential(*layers)


class Autoencoders(nn.Module):
    """Plain `encoders` and mirrored `decoders`, one of each per view."""

    def __init__(self, view_dims: Sequence[int], hidden: Sequence[int], latent_dim: int) -> None:
        super().__init__()
        widths = [(dim, *hidden, latent_dim) for dim in view_dims]
        self.encoders = nn.ModuleList(mlp(each) for each in widths)
        self.decoders = nn.ModuleList(mlp(each[::-1]) for each in widths)

    def forward(self, views: Iterable[Tensor]) -> list[Tensor]:
        """Each view's latents."""
        return apply_each(self.encoders, views)

    def decode(self, latents: Iterable[Tensor]) -> list[Tensor]:
        return apply_each(self.decoders, latents)


def apply_each(networks: Iterable[nn.Module], inputs: Iterable[Tensor]) -> list[Tensor]:
    """Return each of the `inputs` passed through its own of the `networks`."""
    return [network(x) for network, x in zip(networks, inputs, strict=True)]


def unit(x: Tensor) -> Tensor:
    """Each row scaled to unit length."""
    return nn.functional.normalize(x, dim=-1)
