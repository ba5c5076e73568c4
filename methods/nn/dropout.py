"""Dropout whose CPU masks come from a fast generator.

torch draws them one at a time, which takes a fifth of SURE's and MCAC's training.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from imvc.methods.nn.simulation import simulation

_CHUNK = 2**16  # elements that stay in the cache


def _masks(size: int, p: float) -> Iterator[Tensor]:
    """Yield a dropout mask in chunks: ones, with zeros at probability p. torch gives the seed."""
    bits = np.random.SFC64(int(torch.randint(2**62, (), device="cpu")))
    for start in range(0, size, _CHUNK):
        count = min(_CHUNK, size - start)
        words = bits.random_raw((count + 1) // 2).view(np.uint32)[:count]
        yield torch.from_numpy((words >= np.uint32(p * 2**32)).astype(np.float32))


class _ReluDropout(torch.autograd.Function):
    """ReLU and dropout in place. No mask is kept: the gradient passes where the output is > 0."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, p: float) -> Tensor:
        """Apply ReLU and dropout to `x` in place, chunk by chunk."""
        ctx.scale = 1 / (1 - p)
        for chunk, mask in zip(x.view(-1).split(_CHUNK), _masks(x.numel(), p), strict=True):
            chunk.relu_().mul_(mask).mul_(ctx.scale)
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        """Pass the scaled gradient where the output is positive."""
        passed = torch.ops.aten.threshold_backward(gradient, *ctx.saved_tensors, 0)
        return passed.mul_(ctx.scale), None


class Dropout(nn.Dropout):
    """A replacement for `torch.nn.Dropout` that draws its masks faster on the CPU.

    Parameters
    ----------
    p
        The probability that an element is set to zero.
    inplace
        As in torch. It has no effect where the faster masks are used.
    """

    def draws_its_own(self, x: Tensor) -> bool:
        """Return whether the faster masks are used for this input, in place of torch's dropout.

        Parameters
        ----------
        x
            The layer's input.
        """
        is_plain = not torch.compiler.is_compiling() and x.is_cpu and x.is_contiguous()
        drops = self.training and 0 < self.p < 1 and x.numel() > 0
        return is_plain and drops and simulation.get() is None

    def forward(self, input: Tensor) -> Tensor:
        """In training, zero elements with probability `p`, and scale the rest by 1/(1 − p).

        Parameters
        ----------
        input
            A tensor of any shape.
        """
        if not self.draws_its_own(input):
            return super().forward(input)
        mask = torch.cat(list(_masks(input.numel(), self.p))).to(input.dtype)
        return input * mask.view(input.shape).div_(1 - self.p)


class ReluDropout(Dropout):
    """ReLU, which overwrites its input, and then dropout."""

    def forward(self, input: Tensor) -> Tensor:
        """Apply ReLU in place, and then dropout."""
        if self.draws_its_own(input):
            return _ReluDropout.apply(input, self.p)
        return super().forward(input.relu_())
