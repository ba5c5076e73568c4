"""Stored times: which of them compare, and how long a new run will take."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from math import nan
from statistics import fmean
from typing import Any, NamedTuple

from imvc.bench.analysis.cells import Cell, Cells, mean_of
from imvc.bench.analysis.notes import grouped
from imvc.bench.plan.run_spec import RunSpec
from imvc.bench.store.reference import shipped_runs
from imvc.bench.store.runs import Machine, Run
from imvc.datasets.dataset import Dataset
from imvc.datasets.preparation import component_count

# A step's overhead in Python costs about as much as an encoder with this many weights.
_WEIGHTS_LIKE_OVERHEAD = 150_000


def _effort(params: Mapping[str, Any], widths: Sequence[int]) -> float:
    """What one sample costs in one epoch, up to a factor that belongs to the method."""
    hidden = params.get("hidden")
    if not (isinstance(hidden, list | tuple) and all(isinstance(x, int) for x in hidden)):
        return len(widths)
    layers = (pairwise([width, *hidden]) for width in widths)
    return sum(_WEIGHTS_LIKE_OVERHEAD + sum(a * b for a, b in own) for own in layers)


def _widths(dims: Sequence[int], preparation: Sequence[str], n_classes: int) -> list[int]:
    steps = preparation or [""] * len(dims)
    return [
        component_count(n_classes) if step.startswith("lsi") else width
        for width, step in zip(dims, steps, strict=True)
    ]


def run_seconds(run: Run) -> float | None:
    """Those of one core, which other work hardly changes; on a card, those of the clock."""
    if run.device == "cpu" and run.machine.threads == 1:
        return run.cpu_seconds or run.fit_seconds
    return run.fit_seconds or run.cpu_seconds


def cpu_seconds(cell: Cell) -> list[float]:
    """Return the seconds of each of a cell's successes that a processor has timed."""
    on_cpu = (run_seconds(run) for run in cell.successes if run.device == "cpu")
    return [seconds for seconds in on_cpu if seconds is not None]


class Cost(NamedTuple):
    """What one run of a cell takes."""

    seconds: float
    memory_mb: float | None
    hardware: str | None
    is_estimate: bool
    """The cell's runs have no times, so that of the likest run is scaled to their epochs."""


def _likest_timed(run: Run) -> list[Run]:
    """Return the shipped run of the same method and data whose settings differ least, if any."""
    same = (run.method, run.revision, run.experiment)
    timed = [
        other
        for other in shipped_runs().values()
        if (other.method, other.revision, other.experiment) == same
        and other.is_ok
        and run_seconds(other)
    ]
    timed.sort(key=lambda other: sum(other.params.get(k) != x for k, x in run.params.items()))
    return timed[:1]


def cost_of(cell: Cell) -> Cost | None:
    """Return the mean cost of a cell's successes on one machine, or None if none is known."""
    if not cell.successes:
        return None
    runs = [run for run in cell.successes if run_seconds(run)]
    is_estimate = not runs
    if is_estimate and cell.first.is_shipped:
        runs = _likest_timed(cell.successes[0])
    if not runs:
        return None
    runs = [run for run in runs if run.machine == runs[0].machine]
    seconds = fmean(run_seconds(run) or 0 for run in runs)
    if is_estimate:
        seconds *= (cell.successes[0].epochs or 1) / (runs[0].epochs or 1)
    memory = mean_of(run.memory_mb for run in runs)
    return Cost(seconds, memory, runs[0].machine.hardware, is_estimate)


def _pace(run: Run) -> float:
    effort = _effort(run.params, _widths(run.view_dims, run.preparation, run.n_classes))
    return (run_seconds(run) or 0) / (run.epochs or 1) / run.n_samples / effort


def time_estimator(runs: Iterable[Run]) -> Callable[[RunSpec, Dataset], float]:
    """Return the likely seconds of a run, by the likest runs of its method; NaN if it has none."""
    by_method = grouped((x for x in runs if x.is_ok and run_seconds(x)), lambda run: run.method)

    @cache
    def likest(method: str, dataset: Dataset, rate: float) -> list[Run]:
        def unlikeness(run: Run) -> tuple[int, ...]:
            return (
                run.experiment.data_hash != dataset.content_hash,
                abs(run.n_samples - dataset.n_samples),
                abs(len(run.views) - dataset.n_views),
                run.is_shipped,
                run.experiment.rate != rate,
            )

        groups = grouped(by_method.get(method, ()), unlikeness)
        return groups[min(groups)] if groups else []

    def estimate(spec: RunSpec, dataset: Dataset) -> float:
        if not (like := likest(spec.settings.method.name, dataset, spec.rate)):
            return nan
        reported = max(run.epochs or 0 for run in like)
        epochs = (spec.settings.epochs or reported) if reported else 1
        widths = _widths(dataset.view_dims, dataset.preparation, dataset.n_classes)
        effort = _effort(spec.settings.params, widths)
        return fmean(map(_pace, like)) * dataset.n_samples * effort * epochs

    return estimate


class Times(NamedTuple):
    """Mean seconds of training, on the machine that covers most cells."""

    seconds: Mapping[Cell, float]
    machine: Machine | None
    others: Sequence[Machine]
    """One for each timed run that is left out."""
    untimed: int


def comparable_times(
    cells: Cells, seconds_of: Callable[[Run], float | None] = lambda run: run.fit_seconds
) -> Times:
    timed = [(cell, run) for cell in cells for run in cell.successes if seconds_of(run) is not None]
    untimed = sum(len(cell.successes) for cell in cells) - len(timed)
    covered = Counter(machine for _, machine in dict.fromkeys((x, r.machine) for x, r in timed))
    machine = max(covered, key=covered.__getitem__, default=None)
    alike = grouped((pair for pair in timed if pair[1].machine == machine), lambda pair: pair[0])
    seconds = {cell: fmean(seconds_of(run) or 0 for _, run in own) for cell, own in alike.items()}
    return Times(seconds, machine, [x.machine for _, x in timed if x.machine != machine], untimed)
