"""A linear layer whose wide products go through oneDNN on AMD processors.

torch's default there is MKL, which is slower on these shapes. Every other device,
type and size takes torch's usual route.
"""

import platform
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

_LEAST_WORK = 2**26  # multiplications; below this, the call costs more than it saves


def _is_amd() -> bool:
    """Return whether the processor is AMD's."""
    info = Path("/proc/cpuinfo")
    return "AuthenticAMD" in (info.read_text() if info.exists() else platform.processor())


_ONEDNN_PAYS = _is_amd() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


class _OneDnnLinear(torch.autograd.Function):
    """The product x Wᵀ + b, computed by oneDNN."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """Return x Wᵀ + b."""
        ctx.save_for_backward(x, weight)
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        """Return those gradients of x, W and b that are needed."""
        x, weight = ctx.saved_tensors
        gradient = gradient.contiguous()
        needs_x, needs_weight, needs_bias = ctx.needs_input_grad
        return (
            linear(gradient, weight.T) if needs_x else None,
            linear(gradient.T, x.T) if needs_weight else None,
            gradient.sum(dim=0) if needs_bias else None,
        )


def _contiguous(x: Tensor) -> Tensor:
    """Return `x` in contiguous rows or columns, since oneDNN is far slower on a strided slice."""
    return x if x.T.is_contiguous() else x.contiguous()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return x Wᵀ + b, by oneDNN where that is faster."""
    if (
        _ONEDNN_PAYS
        and x.is_cpu
        and x.dtype == torch.float32
        and x.ndim == 2
        and len(x) * weight.numel() >= _LEAST_WORK
        and not torch.compiler.is_compiling()
    ):
        return _OneDnnLinear.apply(_contiguous(x), _contiguous(weight), bias)
    return nn.functional.linear(x, weight, bias)


class Linear(nn.Linear):
    """A `torch.nn.Linear` that trains through oneDNN where that is faster."""

    def forward(self, input: Tensor) -> Tensor:
        """Return x Wᵀ + b."""
        # oneDNN keeps a kernel for each shape, and evaluation's rows differ from chunk to chunk.
        product = linear if self.training else nn.functional.linear
        return product(input, self.weight, self.bias)
