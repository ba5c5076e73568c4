"""Linear layers whose products are rounded, for speed. All else, the losses too, stays float32."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from imvc.methods.nn.linear import Linear


def _product(left: Tensor, right: Tensor, precision: str) -> Tensor:
    if precision == "bf16":
        return (left @ right).float()
    cards = torch.backends.cuda.matmul
    before, cards.fp32_precision = cards.fp32_precision, "tf32"
    try:
        return left @ right
    finally:
        cards.fp32_precision = before


def _rounded(x: Tensor, precision: str) -> Tensor:
    return x.bfloat16() if precision == "bf16" else x


class _RoundedProduct(torch.autograd.Function):
    """x Wᵀ. The backward pass runs later, and so has to ask for the precision again."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, precision: str) -> Tensor:
        ctx.precision, rounded = precision, [_rounded(each, precision) for each in (x, weight)]
        ctx.save_for_backward(x, weight, *rounded)
        return _product(rounded[0], rounded[1].T, precision)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (needs_x, needs_weight, _), precision = ctx.needs_input_grad, ctx.precision
        if torch.is_grad_enabled():  # for a second derivative
            x, weight = ctx.saved_tensors[:2]
            return gradient @ weight, gradient.T @ x, None
        (x, weight), gradient = ctx.saved_tensors[2:], _rounded(gradient, precision)
        return (
            _product(gradient, weight, precision) if needs_x else None,
            _product(gradient.T, x, precision) if needs_weight else None,
            None,
        )


def _forward(layer: nn.Linear, precision: str, input: Tensor) -> Tensor:
    if not layer.training or input.dtype != torch.float32:
        return type(layer).forward(layer, input)
    output = _RoundedProduct.apply(input.reshape(-1, layer.in_features), layer.weight, precision)
    output = output if layer.bias is None else output + layer.bias
    return output if input.ndim == 2 else output.view(*input.shape[:-1], layer.out_features)


@contextmanager
def rounded_products(network: nn.Module, precision: str) -> Iterator[None]:
    """While the network trains. Evaluation is exact."""
    modules: Iterable[Any] = () if precision == "float32" else network.modules()
    layers = [layer for layer in modules if type(layer) in (Linear, nn.Linear)]
    for layer in layers:
        vars(layer)["forward"] = partial(_forward, layer, precision)
    try:
        yield
    finally:
        for layer in layers:
            del vars(layer)["forward"]
