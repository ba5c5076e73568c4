"""Compare stored training times, and estimate how long a new run will take."""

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


class Cost(NamedTuple):
    """The time and memory that one run of a cell takes."""

    seconds: float
    memory_mb: float | None
    hardware: str | None
    is_estimate: bool
    """True if the runs have no times, so the most similar run's was scaled to their epochs."""


class Times(NamedTuple):
    """Each cell's mean training seconds, on the machine that covers the most cells."""

    seconds: Mapping[Cell, float]
    machine: Machine | None
    others: Sequence[Machine]
    """The machine of each timed run that is left out."""
    untimed: int
    """The number of successful runs without a time."""


def run_seconds(run: Run) -> float | None:
    """Return a run's training time in seconds, or None if it has none.

    Prefer CPU time for a run on one CPU thread, since other load hardly changes it. Prefer wall
    time for all others, such as those on a GPU.
    """
    if run.device == "cpu" and run.machine.threads == 1:
        return run.cpu_seconds or run.fit_seconds
    return run.fit_seconds or run.cpu_seconds


def cpu_seconds(cell: Cell) -> list[float]:
    """Return the seconds of each of a cell's successful, timed CPU runs."""
    on_cpu = (run_seconds(run) for run in cell.successes if run.device == "cpu")
    return [seconds for seconds in on_cpu if seconds is not None]


def comparable_times(
    cells: Cells, seconds_of: Callable[[Run], float | None] = lambda run: run.fit_seconds
) -> Times:
    """Return the cells' mean times on one machine, since different machines do not compare.

    `seconds_of` gives a run's time, or None if it has none.
    """
    timed = []
    untimed = 0
    for cell in cells:
        for run in cell.successes:
            if seconds_of(run) is None:
                untimed += 1
            else:
                timed.append((cell, run))
    distinct = dict.fromkeys((cell, run.machine) for cell, run in timed)
    n_cells = Counter(machine for _, machine in distinct)
    machine = max(n_cells, key=n_cells.__getitem__, default=None)

    by_cell: dict[Cell, list[float]] = {}
    others = []
    for cell, run in timed:
        if run.machine == machine:
            by_cell.setdefault(cell, []).append(seconds_of(run) or 0)
        else:
            others.append(run.machine)
    means = {cell: fmean(seconds) for cell, seconds in by_cell.items()}
    return Times(means, machine, others, untimed)


def cost_of(cell: Cell) -> Cost | None:
    """Return the mean cost of a cell's successes on one machine, or None if none is known."""
    if not cell.successes:
        return None
    runs = [run for run in cell.successes if run_seconds(run)]
    is_estimate = not runs
    if is_estimate and cell.first.is_shipped:
        runs = _most_similar_timed(cell.successes[0])
    if not runs:
        return None
    runs = [run for run in runs if run.machine == runs[0].machine]
    seconds = fmean(run_seconds(run) or 0 for run in runs)
    if is_estimate:
        seconds *= (cell.successes[0].epochs or 1) / (runs[0].epochs or 1)
    memory = mean_of(run.memory_mb for run in runs)
    return Cost(seconds, memory, runs[0].machine.hardware, is_estimate)


def _most_similar_timed(run: Run) -> list[Run]:
    """Return a list of the timed shipped run that differs least in its settings, if any.

    It must have the same method, revision and experiment.
    """
    same = (run.method, run.revision, run.experiment)
    timed = [
        other
        for other in shipped_runs().values()
        if (other.method, other.revision, other.experiment) == same
        and other.is_ok
        and run_seconds(other)
    ]

    def n_differences(other: Run) -> int:
        """Count the parameters in which another run differs."""
        return sum(other.params.get(name) != value for name, value in run.params.items())

    timed.sort(key=n_differences)
    return timed[:1]


def time_estimator(runs: Iterable[Run]) -> Callable[[RunSpec, Dataset], float]:
    """Return a function that estimates a new run's seconds from these stored runs.

    It scales the times of the method's most similar runs, and gives NaN if the method has none.
    """
    timed = (run for run in runs if run.is_ok and run_seconds(run))
    by_method = grouped(timed, lambda run: run.method)

    @cache
    def most_similar(method: str, dataset: Dataset, rate: float) -> list[Run]:
        """Return a method's timed runs that are nearest to this dataset and rate."""

        def distance(run: Run) -> tuple[int, ...]:
            """Return a sort key that is lower for a more similar run."""
            return (
                run.experiment.data_hash != dataset.content_hash,
                abs(run.n_samples - dataset.n_samples),
                abs(len(run.views) - dataset.n_views),
                run.is_shipped,
                run.experiment.rate != rate,
            )

        groups = grouped(by_method.get(method, ()), distance)
        return groups[min(groups)] if groups else []

    def estimate(spec: RunSpec, dataset: Dataset) -> float:
        """Return the likely seconds of a run, or NaN."""
        if not (similar := most_similar(spec.settings.method.name, dataset, spec.rate)):
            return nan
        reported = max(run.epochs or 0 for run in similar)
        epochs = (spec.settings.epochs or reported) if reported else 1
        widths = _prepared_widths(dataset.view_dims, dataset.preparation, dataset.n_classes)
        effort = _effort(spec.settings.params, widths)
        return fmean(map(_seconds_per_effort, similar)) * dataset.n_samples * effort * epochs

    return estimate


def _seconds_per_effort(run: Run) -> float:
    """Return a run's seconds per epoch, sample and unit of `_effort`."""
    effort = _effort(run.params, _prepared_widths(run.view_dims, run.preparation, run.n_classes))
    return (run_seconds(run) or 0) / (run.epochs or 1) / run.n_samples / effort


def _effort(params: Mapping[str, Any], widths: Sequence[int]) -> float:
    """Estimate the cost of one sample in one epoch, up to a factor specific to the method."""
    hidden = params.get("hidden")
    if not (isinstance(hidden, list | tuple) and all(isinstance(x, int) for x in hidden)):
        return len(widths)
    effort = 0
    for width in widths:
        n_weights = sum(inputs * outputs for inputs, outputs in pairwise([width, *hidden]))
        effort += _WEIGHTS_LIKE_OVERHEAD + n_weights
    return effort


def _prepared_widths(dims: Sequence[int], preparation: Sequence[str], n_classes: int) -> list[int]:
    """Return each view's number of features after its preparation."""
    steps = preparation or [""] * len(dims)
    return [
        component_count(n_classes) if step.startswith("lsi") else width
        for width, step in zip(dims, steps, strict=True)
    ]
