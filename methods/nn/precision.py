"""Linear layers with reduced-precision products. All else, the losses too, stays float32."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from imvc.methods.nn.linear import Linear


def _product(left: Tensor, right: Tensor, precision: str) -> Tensor:
    """Return the float32 result of a matrix product in bf16 or tf32."""
    if precision == "bf16":
        return (left @ right).float()
    settings = torch.backends.cuda.matmul
    before = settings.fp32_precision
    settings.fp32_precision = "tf32"
    try:
        return left @ right
    finally:
        settings.fp32_precision = before


def _rounded(x: Tensor, precision: str) -> Tensor:
    """Cast `x` to bfloat16 if that is the precision."""
    return x.bfloat16() if precision == "bf16" else x


class _RoundedProduct(torch.autograd.Function):
    """The product x Wᵀ in reduced precision, in the backward pass as well as the forward one."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, precision: str) -> Tensor:
        """Return x Wᵀ, and save both the exact and the rounded operands."""
        ctx.precision = precision
        rounded = [_rounded(each, precision) for each in (x, weight)]
        ctx.save_for_backward(x, weight, *rounded)
        return _product(rounded[0], rounded[1].T, precision)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        """Return the gradients of x and W, which are exact if a second derivative is wanted."""
        needs_x, needs_weight, _ = ctx.needs_input_grad
        precision = ctx.precision
        if torch.is_grad_enabled():  # for a second derivative
            x, weight = ctx.saved_tensors[:2]
            return gradient @ weight, gradient.T @ x, None
        x, weight = ctx.saved_tensors[2:]
        gradient = _rounded(gradient, precision)
        return (
            _product(gradient, weight, precision) if needs_x else None,
            _product(gradient.T, x, precision) if needs_weight else None,
            None,
        )


def _forward(layer: nn.Linear, precision: str, input: Tensor) -> Tensor:
    """Apply a linear layer, in reduced precision if it is training on float32 input."""
    if not layer.training or input.dtype != torch.float32:
        return type(layer).forward(layer, input)
    output = _RoundedProduct.apply(input.reshape(-1, layer.in_features), layer.weight, precision)
    output = output if layer.bias is None else output + layer.bias
    return output if input.ndim == 2 else output.view(*input.shape[:-1], layer.out_features)


@contextmanager
def rounded_products(network: nn.Module, precision: str) -> Iterator[None]:
    """Make the linear layers train in `precision` within the block. Evaluation is exact."""
    modules: Iterable[Any] = () if precision == "float32" else network.modules()
    layers = [layer for layer in modules if type(layer) in (Linear, nn.Linear)]
    for layer in layers:
        vars(layer)["forward"] = partial(_forward, layer, precision)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]
