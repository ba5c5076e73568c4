"""HSACC's time per training step, beside the plain formulation and the floor.

    python benchmarks/step.py [--threads N] [--device cuda]

The three are timed in turn, round after round, in one process. Exits 1 if a target is missed.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import click
import torch
from plain_hsacc import plain_losses, plain_step
from torch import Tensor

from imvc.methods import HSACC, Snapshot, nn
from imvc.methods.core.devices import resolve_device
from imvc.methods.nn.linear import Linear, linear

# dataset → its view widths, and the least speed-up over the plain formulation
CASES = {"landuse_21": ((59, 40), 3.0), "caltech101_20": ((1984, 512), 5.0)}
MOST_OVER_FLOOR = 1.2
STEPS_PER_ROUND = 4


def new_model(dataset: str, device: str) -> HSACC:
    preset = {key: value for key, value in HSACC.presets[dataset].items() if key[0] != "_"}
    model = HSACC(20, **preset)
    torch.manual_seed(0)
    model.network_ = model.build(CASES[dataset][0]).to(device)
    return model


def our_round(model: HSACC, data: list[Tensor]) -> Callable[[], None]:
    """One epoch of the real trainer, with its shuffling and all four terms."""
    trainer = nn.Trainer(None, lambda: Snapshot(torch.zeros(0).numpy()))
    optimizer = nn.adam(model.network_.parameters(), model.learning_rate)
    step = nn.Steady(partial(model.losses, predicting=True))
    batches = partial(nn.minibatches, data, model.batch_size)
    return lambda: trainer.train(step, batches, optimizer, epochs=1)


def plain_round(model: HSACC, data: list[Tensor]) -> Callable[[], None]:
    for layer in model.network_.requires_grad_().modules():
        if isinstance(layer, Linear):
            layer.__class__ = torch.nn.Linear  # type: ignore[assignment]
    optimizer = torch.optim.Adam(model.network_.parameters(), model.learning_rate)

    def run() -> None:
        for batch in nn.minibatches(data, model.batch_size):
            plain_step(model, batch, optimizer)

    return run


def floor_round(model: HSACC, device: str) -> Callable[[], None]:
    """Each layer's matrix products, by the routines that our step uses, and the Adam update."""
    for parameter in model.network_.parameters():
        parameter.grad = torch.randn_like(parameter) if parameter.requires_grad else None
    first_layers = {encoder[0] for encoder in model.network_.encoders}
    products = []
    for layer in model.network_.modules():
        if isinstance(layer, torch.nn.Linear):
            weight = layer.weight.detach()
            x = torch.rand(model.batch_size, layer.in_features, device=device)
            dy = torch.rand(model.batch_size, layer.out_features, device=device)
            products += [(x, weight), (dy.T, x.T)]
            if layer not in first_layers:  # the data needs no gradient
                products.append((dy, weight.T))
    optimizer = nn.adam(model.network_.parameters(), model.learning_rate)

    def run() -> None:
        for _ in range(STEPS_PER_ROUND):
            for left, right in products:
                linear(left, right)
            optimizer.step()

    return run


def check_same_losses(model: HSACC, data: list[Tensor]) -> None:
    batch = [view[: model.batch_size] for view in data]
    plain = {name: sum(parts) for name, parts in plain_losses(model, batch).items()}
    torch.testing.assert_close(model.losses(batch, predicting=True), plain, rtol=1e-4, atol=1e-5)


def median_step_ms(rounds: list[Callable[[], None]], repeats: int, device: str) -> list[float]:
    times: list[list[float]] = [[] for _ in rounds]
    for _ in range(repeats + 1):
        for record, run in zip(times, rounds, strict=True):
            start = time.perf_counter()
            run()
            if device != "cpu":
                torch.cuda.synchronize(device)
            record.append((time.perf_counter() - start) * 1000 / STEPS_PER_ROUND)
    return [statistics.median(record[1:]) for record in times]  # the first round warms up


@click.command(help=__doc__)
@click.option("--threads", type=click.IntRange(1), default=torch.get_num_threads())
@click.option("--device", default="cpu")
@click.option("--repeats", type=click.IntRange(1), default=7)
def main(threads: int, device: str, repeats: int) -> None:
    torch.set_num_threads(threads)
    device = resolve_device(device)
    print(
        f"torch {torch.__version__}, {device}, {threads} threads; ms per step, median of {repeats}"
    )
    print(f"{'shapes':14} {'ours':>7} {'plain':>7} {'floor':>7}  {'plain/ours':15} ours/floor")
    missed = False
    for dataset, (widths, least_speedup) in CASES.items():
        model = partial(new_model, dataset, device)
        data = [torch.rand(256 * STEPS_PER_ROUND, width, device=device) for width in widths]
        check_same_losses(model(), data)
        rounds = [
            our_round(model(), data),
            plain_round(model(), data),
            floor_round(model(), device),
        ]
        ours, plain, floor = median_step_ms(rounds, repeats, device)
        print(
            f"{dataset:14} {ours:7.1f} {plain:7.1f} {floor:7.1f}  {plain / ours:5.2f} "
            f"(≥ {least_speedup:.1f})   {ours / floor:.2f} (≤ {MOST_OVER_FLOOR})"
        )
        missed |= plain / ours < least_speedup or ours / floor > MOST_OVER_FLOOR
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
