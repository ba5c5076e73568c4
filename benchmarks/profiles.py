"""Each deep method at its released settings: time per epoch, where it goes, size and memory.

    python benchmarks/profiles.py [METHOD...] [--like DATASET] [--device cuda] [--compile]

The data has that dataset's shape, with half its samples incomplete. A method trains for a few
epochs, shared among its phases as in a full run, each phase after one epoch of warming. Exits 1
if, on the CPU, a method spends less than 70% of its time in matrix products. On a card, it is also
timed without replays, and the shares are of that time.
"""

import os
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple
from unittest.mock import patch

import click
import torch
from apart import apart
from shaped import DEEP, half_incomplete, released
from torch.profiler import ProfilerActivity, profile

from imvc.bench.run.hardware import hardware
from imvc.bench.run.meter import PeakMemory
from imvc.datasets.catalogue import CATALOGUE
from imvc.datasets.synthetic import shaped_like
from imvc.methods import MethodNote, nn
from imvc.methods.core.compiling import compiling
from imvc.methods.core.devices import resolve_device

LEAST_SHARE = 0.7
PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "mv", "_linear_pointwise"}
EPOCHS = {"sure": 1, "mcac": 1, "dsimvc": 12} | dict.fromkeys(("hsacc", "comp", "dcp"), 10)
OTHER_EPOCHS = 6
TIMES_MORE_ON_CARD = 5


class Case(NamedTuple):
    method: str
    like: str
    device: str
    threads: int
    precision: str = "float32"

    @property
    def on_card(self) -> bool:
        return self.device != "cpu"


class Profile(NamedTuple):
    seconds: float
    """Per epoch."""
    unreplayed: float | None
    shares: dict[str, float]
    parameters: int
    megabytes: float


def watched_fit(case: Case, watch: Callable[..., None], times: int = 1) -> tuple[Any, int]:
    """`watch` stands in for each call of the trainer, and is given the real one."""
    warnings.simplefilter("ignore", MethodNote)
    data, train = shaped_like(case.like), nn.Trainer.train
    epochs = times * EPOCHS.get(case.method, OTHER_EPOCHS)
    model = released(case.method, data, case.device, epochs=epochs, matmul_precision=case.precision)

    def watched(trainer: nn.Trainer, step: Any, batches: Any, optimizer: Any, epochs: int) -> None:
        watch(lambda count: train(trainer, step, batches, optimizer, count), epochs)

    with patch.object(nn.Trainer, "train", watched):
        # Any other rule clusters each checkpoint, inside the timed epochs.
        return model.fit(half_incomplete(data), select="last"), model.epochs


def timed(case: Case) -> tuple[float, float, Any]:
    """Seconds per epoch, and those of the warming epoch that each phase is given first."""
    times = [0.0, 0.0]

    def watch(train: Callable[[int], None], epochs: int) -> None:
        for slot, count in ((1, 1), (0, epochs)):
            start = time.perf_counter()
            train(count)  # it ends by reading the losses, and so waits for the card
            times[slot] += time.perf_counter() - start

    model, epochs = watched_fit(case, watch, TIMES_MORE_ON_CARD if case.on_card else 1)
    return times[0] / epochs, times[1], model


def shares_by_operation(case: Case) -> dict[str, float]:
    seconds: Counter[str] = Counter()
    activities = [ProfilerActivity.CPU] + [ProfilerActivity.CUDA] * case.on_card

    def watch(train: Callable[[int], None], epochs: int) -> None:
        train(1)
        with profile(activities=activities) as profiler:
            start = time.perf_counter()
            train(epochs)
            wall.append(time.perf_counter() - start)
        for event in profiler.key_averages():
            if event.key.startswith(("aten::", "mkldnn::")):
                name = event.key.partition("::")[2]
                own = event.self_device_time_total if case.on_card else event.self_cpu_time_total
                seconds["products" if name in PRODUCTS else name.strip("_")] += own / 1e6

    wall: list[float] = []
    watched_fit(case, watch)
    return {name: time / sum(wall) for name, time in seconds.most_common()}


def measure(case: Case) -> Profile:
    torch.set_num_threads(case.threads)
    warnings.filterwarnings("ignore", ".*Profiler clears events")
    with PeakMemory() as memory:
        seconds, _, model = timed(case)
    megabytes = torch.cuda.max_memory_allocated() / 1e6 if case.on_card else memory.megabytes
    parameters = sum(parameter.numel() for parameter in model.network_.parameters())
    with patch.object(type(model), "replayable", False, create=True):
        unreplayed = timed(case)[0] if case.on_card else None
        return Profile(seconds, unreplayed, shares_by_operation(case), parameters, megabytes)


def measure_rounded(case: Case) -> tuple[float, float]:
    torch.set_num_threads(case.threads)
    return timed(case._replace(precision="float32"))[0], timed(case)[0]


def measure_compiled(case: Case) -> tuple[float, float, float]:
    """Seconds per epoch plain and compiled, and the seconds that compiling takes."""
    torch.set_num_threads(case.threads)
    warnings.filterwarnings("ignore", "dynamo_pgo")
    results, torch.compiler.config.force_disable_caches = [], True
    for context in (nullcontext(), compiling()):
        with context:
            results.append(timed(case))
    (plain, warming, _), (compiled, first, _) = results
    return plain, compiled, first - warming


@click.command(help=__doc__)
@click.argument("methods", nargs=-1, type=click.Choice(DEEP))
@click.option("--like", type=click.Choice(list(CATALOGUE)), default="landuse_21")
@click.option("--threads", type=click.IntRange(1), default=1)
@click.option("--device", default="cpu")
@click.option("--precision", type=click.Choice(["tf32", "bf16"]), help="Compare with this.")
@click.option("--compile", "compare", is_flag=True, help="Compare with torch.compile.")
def main(
    methods: tuple[str, ...],
    like: str,
    threads: int,
    device: str,
    precision: str | None,
    compare: bool,
) -> None:
    device, missed = resolve_device(device), False
    os.environ["KINETO_LOG_LEVEL"] = "6"  # the profiler would print its starts and stops
    print(f"torch {torch.__version__}, {hardware(device)}, threads: {threads}")
    for method in methods or reversed(DEEP):
        case = Case(method, like, device, threads)
        if precision:
            plain, rounded = apart(measure_rounded, case._replace(precision=precision))
            print(f"{method:8} {plain:7.4f} s/epoch, {plain / rounded:.2f} times as fast")
            continue
        if compare:
            plain, compiled, once = apart(measure_compiled, case)
            print(
                f"{method:8} {plain:7.4f} s/epoch, compiled {compiled:7.4f}: "
                f"{plain / compiled:.2f} times as fast, after {once:.0f} s of compiling",
                flush=True,
            )
            continue
        seconds, unreplayed, shares, parameters, megabytes = apart(measure, case)
        largest = ", ".join(f"{name} {share:.0%}" for name, share in list(shares.items())[:5])
        beside = f" ({unreplayed:.4f} without replays)" if unreplayed else ""
        print(
            f"{method:8} {seconds:7.4f} s/epoch{beside} {parameters / 1e6:5.1f} M parameters "
            f"{megabytes:5.0f} MB  {largest}",
            flush=True,
        )
        missed |= device == "cpu" and shares["products"] < LEAST_SHARE
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
