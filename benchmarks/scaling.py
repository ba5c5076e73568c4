"""HSACC's and COMP's time per epoch and peak memory, from 20,000 to 200,000 samples.

    python benchmarks/scaling.py [--like DATASET] [--threads N]

Each figure is from a whole run of one epoch, with completion, k-means and scoring, in a fresh
process. Exits 1 if the time grows over 11-fold, or the memory passes 3 times the data plus 1 GB.
"""

import sys
import time
from typing import Any
from unittest.mock import patch

import click
from apart import apart
from shaped import shaped_like

from imvc.bench.plan.registry import find_method
from imvc.bench.plan.settings import resolve
from imvc.bench.plan.spec import RunSpec
from imvc.bench.run.engine import Conditions
from imvc.bench.run.execute import execute
from imvc.bench.run.machine import PeakMemory, core_count
from imvc.datasets.catalogue import CATALOGUE
from imvc.methods import nn

SIZES = (20_000, 200_000)
MOST_GROWTH = 11


def measure(method: str, like: str, n: int, threads: int) -> tuple[float, float, float]:
    """Seconds of the epoch, and megabytes of the data and of the process's peak."""
    data, seconds, train = shaped_like(like, n), [], nn.Trainer.train
    settings = resolve(find_method(method), data, {"epochs": 1})
    spec = RunSpec(settings, like, data.view_indices, data.content_hash, "sample", 0.5, "", 0)

    def timed(trainer: nn.Trainer, step: Any, batches: Any, optimizer: Any, epochs: int) -> None:
        if epochs:  # one step first, in which Adam makes its state
            train(trainer, step, lambda: [next(batches())], optimizer, 1)
            start = time.perf_counter()
            train(trainer, step, batches, optimizer, epochs)
            seconds.append(time.perf_counter() - start)

    with patch.object(nn.Trainer, "train", timed), PeakMemory() as memory:
        execute(spec, data, Conditions(threads=threads, debug=True))
    return sum(seconds), sum(view.nbytes for view in data.views) / 1e6, memory.megabytes


@click.command(help=__doc__)
@click.option("--like", type=click.Choice(list(CATALOGUE)), default="noisy_mnist")
@click.option("--threads", type=click.IntRange(1), default=core_count())
def main(like: str, threads: int) -> None:
    missed = False
    for method in ("hsacc", "comp"):
        times = []
        for n in SIZES:
            seconds, data, peak = apart(measure, method, like, n, threads)
            times.append(seconds)
            limit = 3 * data + 1000
            missed |= peak > limit
            print(
                f"{method:6} {n:7} samples, {data:5.0f} MB: {seconds:6.1f} s/epoch, "
                f"peak {peak:5.0f} MB (≤ {limit:.0f})",
                flush=True,
            )
        print(f"{method:6} time grows {times[1] / times[0]:.1f}-fold (≤ {MOST_GROWTH})")
        missed |= times[1] / times[0] > MOST_GROWTH
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
