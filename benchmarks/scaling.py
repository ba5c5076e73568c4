"""HSACC's and COMP's time per epoch and peak memory, from 20,000 to 200,000 samples.

    python benchmarks/scaling.py [time] [memory] [--like DATASET] [--threads N]

The two sizes are timed in turn: a small epoch, then a tenth of a large one. Memory is that of a
whole run of one epoch, with completion, k-means and scoring, in a fresh process. Exits 1 if the
time grows over 11-fold, or the memory passes 3 times the data plus 1 GB.
"""

import sys
import time
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any
from unittest.mock import patch

import click
import torch
from apart import apart
from shaped import half_incomplete, released

from imvc.bench.plan.run_spec import RunSpec
from imvc.bench.plan.settings import resolve
from imvc.bench.plugins.registry import find_method
from imvc.bench.run.execute import execute
from imvc.bench.run.hardware import core_count
from imvc.bench.run.meter import PeakMemory
from imvc.bench.run.task import Conditions, Task
from imvc.datasets.catalogue import CATALOGUE
from imvc.datasets.synthetic import shaped_like
from imvc.methods import Snapshot, nn

SMALL, LARGE = 20_000, 200_000
ROUNDS, MOST_GROWTH = 10, 11


class _Reached(Exception):
    pass


def main_phase(method: str, like: str, n: int) -> list[Any]:
    """The step, the batches and the optimiser with which a real fit trains all its terms."""
    data, phase = shaped_like(like, n), []

    def stop(_: nn.Trainer, step: Any, batches: Any, optimizer: Any, epochs: int) -> None:
        if epochs:
            phase.extend([step, batches, optimizer])
            raise _Reached

    with patch.object(nn.Trainer, "train", stop), suppress(_Reached):
        released(method, data, "cpu", epochs=1).fit(half_incomplete(data), overwrite=True)
    return phase


def epoch_seconds(method: str, like: str, threads: int) -> tuple[float, float]:
    torch.set_num_threads(threads)
    small, large = (main_phase(method, like, n) for n in (SMALL, LARGE))
    trainer = nn.Trainer(None, lambda: Snapshot(torch.zeros(0).numpy()))

    def seconds(phase: list[Any], batches: Any) -> float:
        start = time.perf_counter()
        trainer.train(phase[0], batches, phase[2], 1)
        return time.perf_counter() - start

    for phase in (small, large):  # in which Adam makes its state
        seconds(phase, partial(islice, phase[1](), 3))
    steps, epoch = sum(1 for _ in small[1]()), large[1]()
    parts = [partial(islice, epoch, steps)] * (ROUNDS - 1) + [lambda: epoch]
    times = [(seconds(small, small[1]), seconds(large, part)) for part in parts]
    return sum(t for t, _ in times) / ROUNDS, sum(t for _, t in times)


def megabytes(method: str, like: str, n: int, threads: int) -> tuple[float, float]:
    """Of the data, and of the process's peak."""
    data = shaped_like(like, n)
    settings = resolve(find_method(method), data, {"epochs": 1})
    spec = RunSpec(settings, like, data.view_indices, data.content_hash, "sample", 0.5, "", 0)
    with PeakMemory() as memory:
        execute(Task(spec, data, Conditions(threads=threads, debug=True)))
    return sum(view.nbytes for view in data.views) / 1e6, memory.megabytes


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["time", "memory"]))
@click.option("--like", type=click.Choice(list(CATALOGUE)), default="noisy_mnist")
@click.option("--threads", type=click.IntRange(1), default=core_count())
def main(parts: tuple[str, ...], like: str, threads: int) -> None:
    missed = False
    for method in ("hsacc", "comp"):
        if "time" in parts or not parts:
            small, large = apart(epoch_seconds, method, like, threads)
            growth = f"{large / small:.1f}-fold (≤ {MOST_GROWTH})"
            print(f"{method:6} {small:.1f} s/epoch, then {large:.1f}: {growth}", flush=True)
            missed |= large / small > MOST_GROWTH
        for n in (SMALL, LARGE) if "memory" in parts or not parts else ():
            data, peak = apart(megabytes, method, like, n, threads)
            limit = 3 * data + 1000
            print(f"{method:6} {n} samples, {data:.0f} MB: peak {peak:.0f} MB (≤ {limit:.0f})")
            missed |= peak > limit
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
