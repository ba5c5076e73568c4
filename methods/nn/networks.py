"""Building blocks of the networks."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from torch import nn

from imvc.methods.nn.linear import Linear


def mlp(
    widths: Sequence[int],
    *,
    batch_norm: bool = False,
    dropout: float = 0.0,
    output: Literal["linear", "softmax", "hidden"] = "linear",
) -> nn.Sequential:
    """Linear layers through `widths`; each hidden one is followed by [BatchNorm] ReLU [Dropout].

    `output="hidden"` gives the last layer its [BatchNorm] ReLU too.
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
            layers.append(nn.ReLU(inplace=True))
        if dropout and not is_last:
            layers.append(nn.Dropout(dropout))
    if output == "softmax":
        layers.append(nn.Softmax(dim=1))
    return nn.Sequential(*layers)
