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
    """Build a multilayer perceptron. Each hidden layer is Linear, [BatchNorm], ReLU, [Dropout].

    Parameters
    ----------
    widths
        The widths of the input, the hidden layers and the output.
    batch_norm
        Whether hidden layers have BatchNorm.
    dropout
        The share of each hidden layer's units that is dropped.
    output
        What follows the last layer: nothing (`linear`), a `softmax`, or a `hidden` layer's
        BatchNorm and ReLU, without its dropout.
    """
    layers: list[nn.Module] = []
    for depth, (inputs, outputs) in enumerate(pairwise(widths), start=2):
        is_last = depth == len(widths)
        linear = Linear(inputs, outputs)
        layers.append(linear)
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
    """An MLP encoder and a mirrored decoder for each view, in `encoders` and `decoders`.

    Parameters
    ----------
    view_dims
        The number of features of each view.
    hidden
        The widths of each encoder's hidden layers.
    latent_dim
        The width of each view's latents.
    """

    def __init__(self, view_dims: Sequence[int], hidden: Sequence[int], latent_dim: int) -> None:
        super().__init__()
        widths = [(dim, *hidden, latent_dim) for dim in view_dims]
        self.encoders = nn.ModuleList(mlp(each) for each in widths)
        self.decoders = nn.ModuleList(mlp(each[::-1]) for each in widths)

    def forward(self, views: Iterable[Tensor]) -> list[Tensor]:
        """Encode each view, and return the latents.

        Parameters
        ----------
        views
            One B×d tensor per view.
        """
        return apply_each(self.encoders, views)

    def decode(self, latents: Iterable[Tensor]) -> list[Tensor]:
        """Decode each view's latents, and return the reconstructions.

        Parameters
        ----------
        latents
            One B×D tensor per view.
        """
        return apply_each(self.decoders, latents)


def apply_each(networks: Iterable[nn.Module], inputs: Iterable[Tensor]) -> list[Tensor]:
    """Apply each network to its own input, and return the outputs.

    Parameters
    ----------
    networks
        The modules, such as one encoder per view.
    inputs
        One tensor for each network.
    """
    return [network(x) for network, x in zip(networks, inputs, strict=True)]


def unit(x: Tensor) -> Tensor:
    """Scale each row to unit length.

    Parameters
    ----------
    x
        A tensor whose last dimension holds the rows' values.
    """
    return nn.functional.normalize(x, dim=-1)
