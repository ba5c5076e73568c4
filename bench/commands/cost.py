"""`bench cost`: measure short runs on generated data, and write their table and figure."""

import logging
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from imvc.bench.analysis.figure_sources import FigureSources
from imvc.bench.analysis.notes import Kind, Note, detail
from imvc.bench.analysis.timing import time_estimator
from imvc.bench.plan.command_lines import command_line
from imvc.bench.plan.run_spec import RunSpec
from imvc.bench.plan.settings import distribute, precision_change, resolve
from imvc.bench.plan.study import Changes, Count, Folder, Precision, integers
from imvc.bench.plugins.registered import Registered
from imvc.bench.plugins.registry import expand_all, find_method
from imvc.bench.render import figures
from imvc.bench.render.drawings import Drawing
from imvc.bench.render.footnotes import Footnotes
from imvc.bench.render.output_folder import OutputFolder
from imvc.bench.render.report import Report
from imvc.bench.render.table import Caption, Line, Table, Value
from imvc.bench.run.engines.parcel import Parcel
from imvc.bench.run.engines.worker import Scratch, Worker
from imvc.bench.run.hardware import device_of, hardware, is_card, place_here, say_devices
from imvc.bench.run.progress import RunProgress
from imvc.bench.run.records import Failure, failed
from imvc.bench.run.study_runner import duration
from imvc.bench.run.task import Conditions, Task
from imvc.bench.store.reference import shipped_runs
from imvc.bench.store.schema import Cause, RunRecord
from imvc.datasets.catalogue import dataset_title, find_entry
from imvc.datasets.checked import Checked, listed, split_list
from imvc.datasets.dataset import Dataset, hash_arrays
from imvc.datasets.errors import InputError
from imvc.datasets.memory import check_size
from imvc.datasets.synthetic import shaped_like

log = logging.getLogger("imvc")
_RATE = 0.5
_WARM_UP_SAMPLES = 1000
_POLL_SECONDS = 0.5
_OUTCOMES: dict[Cause | None, str] = {Cause.TIME: "timed out", Cause.MEMORY: "out of memory"}


class CostRequest(Checked):
    """The options of `bench cost`."""

    methods: Annotated[list[str], Field(min_length=1), listed(split_list)] = [
        "hsacc",
        "comp",
        "graph",
        "kmeans",
    ]
    samples: Annotated[list[Count], Field(min_length=1), integers("sample counts")] = [2000, 20000]
    counts: Annotated[list[Count], Field(min_length=1), integers("view counts")] = [2]
    like: str = "landuse_21"
    epochs: Annotated[int, Field(ge=2)] = 3
    set: Changes = {}
    precision: Precision = "float32"
    device: str = "auto"
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 600
    reports: Folder = Path("reports")


class _Measurement(NamedTuple):
    """The tasks that measure one method on data of one size."""

    warm_up: Task
    """A small first run, not counted, which loads libraries, starts CUDA and fills caches."""
    short: Task
    """The run with its epochs capped, from which the time is extrapolated."""
    whole: Task
    """The run with all its epochs, which is made only if the short one reports no epoch times."""

    @property
    def is_shortened(self) -> bool:
        """Whether the short run has fewer epochs than the whole one."""
        return self.short.spec.run_id != self.whole.spec.run_id


def measure_costs(request: CostRequest) -> Report:
    """Measure each method at each number of samples and of views, and write the report."""
    entry = find_entry(request.like)
    samples = sorted({*request.samples})
    if samples[0] < 4 * entry.n_classes or min(request.counts) < 2:
        raise InputError(
            f"{entry.name} has {entry.n_classes} classes. Give --samples from "
            f"{4 * entry.n_classes} up, and --counts from 2 up."
        )
    widest = max(entry.widths[view] for view in entry.views)
    check_size(Path("The data"), 4 * samples[-1] * max(request.counts) * widest, np.inf, copies=2)
    names = [x for name in request.methods for x in expand_all(name)]
    methods = list({method.name: method for method in map(find_method, names)}.values())
    if faults := [method.fault for method in methods if method.fault]:
        raise InputError("\n".join(faults))
    changes = distribute(request.set, methods)
    output = OutputFolder(request.reports, "--reports")
    placement = place_here(request.device, methods)
    device = placement.devices[0]
    say_devices(device_of(method, device) for method in methods)
    conditions = Conditions(device, hides_cards=placement.hides_cards)

    def task(method: Registered, data: Dataset, most_epochs: int | None) -> Task:
        """Return the task of a method on this data, with its epochs capped at `most_epochs`."""
        overrides = precision_change(method, request.precision) | changes[method.name]
        settings = resolve(method, data, overrides)
        if settings.epochs and most_epochs:
            settings = resolve(
                method, data, overrides | {"epochs": min(settings.epochs, most_epochs)}
            )
        mask = "sample", _RATE, hash_arrays([data.masked("sample", _RATE, 0)])
        name = f"{data.n_samples:,} generated samples in {data.n_views} views"
        spec = RunSpec(settings, name, data.view_indices, data.content_hash, *mask, 0)
        return Task(spec, data, conditions)

    measurements = []
    for count, size in product(sorted({*request.counts}), samples):
        data = shaped_like(entry.name, size, count)
        small = shaped_like(entry.name, min(samples[0], _WARM_UP_SAMPLES), count)
        for method in methods:
            warm_up = task(method, small, 2)
            short = task(method, data, request.epochs)
            whole = task(method, data, None)
            measurements.append(_Measurement(warm_up, short, whole))
    log.info(_likely_time(measurements, request.timeout))
    rows = _measure_all(measurements, request.timeout)
    where = f"{hardware(device)} with 1 thread"
    if request.precision != "float32":
        where += f" and {request.precision} products"
    command = command_line("cost", request.model_dump(exclude_unset=True))
    costs = with_exponents(pd.DataFrame(rows))
    with Report(output) as report:
        _add_to_report(report, costs, entry.name, where, request.timeout, command)
    return report


def _likely_time(measurements: list[_Measurement], timeout: float) -> str:
    """Return a sentence that says how long the measurements will take.

    A method's time is estimated from its shipped runs on the same kind of device. Without any, it
    is bounded by the time limit of each run that may be made.
    """
    shipped = shipped_runs().values()
    estimate_on_cpu = time_estimator(run for run in shipped if not is_card(run.device))
    estimate_on_card = time_estimator(run for run in shipped if is_card(run.device))
    estimates: list[float] = []
    bound = 0.0
    warm: set[Registered] = set()
    untimed: list[str] = []
    for measurement in measurements:
        warm_up, short, _ = measurement
        method = short.spec.settings.method
        on_card = is_card(device_of(method, short.conditions.device))
        estimate = estimate_on_card if on_card else estimate_on_cpu
        if np.isnan(estimate(short.spec, short.dataset)):
            # At worst the warm-up is repeated, as after a failure, and the whole run is needed.
            bound += timeout * (3 if measurement.is_shortened else 2)
            untimed.append(method.contract.title)
            continue
        for task in [short] if method in warm else [warm_up, short]:
            estimates.append(min(estimate(task.spec, task.dataset), timeout))
        warm.add(method)

    limit = f"at most {duration(bound)}, by the time limit of {timeout:g} s for each run"
    if not estimates:
        return f"No similar run is shipped. Training takes {limit}."
    sentence = f"Going by similar runs, training takes about {duration(sum(estimates))}"
    if not untimed:
        return f"{sentence}."
    names = ", ".join(dict.fromkeys(untimed))
    return f"{sentence}. No similar run is shipped for {names}, which will add {limit}."


def _measure_all(measurements: list[_Measurement], timeout: float) -> list[dict[str, Any]]:
    """Make each measurement in one worker, and return the rows of the cost table."""
    costs = []
    warm: set[Registered] = set()
    with (
        RunProgress([each.short.spec for each in measurements], 1, bars=True) as progress,
        closing(Scratch()) as scratch,
        closing(Worker(scratch, timeout)) as worker,
    ):

        def make(task: Task, shown_as: RunSpec) -> RunRecord:
            """Execute a task in the worker, showing its epochs as those of `shown_as`."""
            worker.start(Parcel.of(task.spec), task.dataset, task.conditions)
            while (outcome := worker.outcome(_POLL_SECONDS)) is None:
                progress.epoch(shown_as, worker.epoch)
            record = failed(task, outcome) if isinstance(outcome, Failure) else outcome
            if record.cause:  # the next run may be in a new process
                warm.clear()
            return record

        for measurement in measurements:
            warm_up, short, whole = measurement
            progress.start(short.spec)
            if (method := short.spec.settings.method) not in warm:
                make(warm_up, short.spec)
                warm.add(method)
            task = short
            record = make(short, short.spec)
            is_ok = record.row["status"] == "ok"
            # Where no epoch is reported, set-up and training cannot be told apart.
            if measurement.is_shortened and is_ok and "epoch_seconds" not in record.row:
                task = whole
                record = make(whole, short.spec)
            progress.finish(short.spec, record.row)
            costs.append(_cost_row(task, record, whole.spec.settings.epochs))
    return costs


def _cost_row(task: Task, record: RunRecord, whole_epochs: int | None) -> dict[str, Any]:
    """Return a row of the cost table, with the time extrapolated to `whole_epochs`."""
    row = record.row
    method = task.spec.settings.method
    trained = task.spec.settings.epochs
    measured = ("fit_seconds", "cpu_seconds", "epoch_seconds", "run_memory_mb", "card_memory_mb")
    cost: dict[str, Any] = {name: row.get(name, np.nan) for name in (*measured, "n_parameters")}
    cost["seconds"] = cost["fit_seconds"]
    if whole_epochs and trained and trained < whole_epochs:
        cost["seconds"] += cost["epoch_seconds"] * (whole_epochs - trained)
    outcome = {"ok": "", "unsupported": "n/a"}.get(row["status"], "failed")
    return {
        "method": method.name,
        "title": method.contract.title,
        "views": task.dataset.n_views,
        "samples": task.dataset.n_samples,
        "epochs": whole_epochs,
        "epochs_trained": trained,
        **cost,
        "outcome": _OUTCOMES.get(record.cause, outcome),
        "error": row.get("error"),
    }


def with_exponents(costs: pd.DataFrame) -> pd.DataFrame:
    """Add the log-log slopes of time and of memory against the samples to `costs`.

    Each method and number of views has its own slopes. The table is changed in place, and returned.
    """
    for name, column in (("time_exponent", "seconds"), ("memory_exponent", "run_memory_mb")):
        costs[name] = np.nan
        for _, group in costs.groupby(["method", "views"]):
            # Less than a megabyte is within the noise of the measurement.
            known = group[group[column] > (1 if column == "run_memory_mb" else 0)]
            if len(known) > 1:
                slope, _ = np.polyfit(np.log(known["samples"]), np.log(known[column]), 1)
                costs.loc[group.index, name] = slope
    return costs


def _add_to_report(
    report: Report, costs: pd.DataFrame, like: str, where: str, timeout: float, command: str
) -> None:
    """Add the cost table to the report, and the figure if any run finished.

    `like` names the dataset whose shape was used, and `where` describes the machine.
    """
    measures = {"Seconds": "seconds", "MB": "run_memory_mb", "Card MB": "card_memory_mb"}
    columns = [(f"{n:,} samples", x) for n in costs["samples"].unique() for x in measures]
    columns += [("Exponent", "Time"), ("Exponent", "Memory"), ("Parameters", "Millions")]
    rows = []
    footnotes = Footnotes()
    for (views, _), group in costs.groupby(["views", "method"], sort=False):
        cells = []
        for run in group.to_dict("records"):
            cells += [_number_cell(run[name]) for name in measures.values()]
            if outcome := run["outcome"]:
                has_reason = outcome in ("failed", "n/a")
                reasons = [Note(Kind.NOT_APPLICABLE, f"{run['error']}.")] if has_reason else []
                cells[-len(measures)] = Value(outcome, marks=footnotes.marks(reasons))
        cells += [Value(group[f"{name}_exponent"].max(), form=".2f") for name in ("time", "memory")]
        cells.append(_number_cell(group["n_parameters"].astype(float).max() / 1e6))
        rows.append(Line((str(views), group["title"].iloc[0]), cells))
    caption = Caption(
        "What each method costs",
        f"The data is generated, with the widths and classes of {dataset_title(like)}, and half "
        f"its samples incomplete. Seconds are of a whole run on {where}. MB is the peak memory "
        "that the run added to its process.",
    )
    notes = _notes(costs, timeout)
    slopes = detail("An exponent of 1 is linear in the samples, and 2 is quadratic.")
    table = Table(
        caption,
        ("Views", "Method"),
        columns,
        rows,
        costs,
        [*notes, slopes] if costs["samples"].nunique() > 1 else notes,
        in_blocks=True,
        footnotes=footnotes,
    )
    report.add_table("cost", table, command)
    report.retire_figures("cost")
    if len(done := costs[costs["outcome"] == ""]):
        if len(done) < len(costs):
            notes = [*notes, Note(Kind.FAILED, "A run that did not finish has no point.")]
        draw = partial(figures.growth.cost_figure, done)
        report.add_figure("cost", Drawing(caption, costs, draw, notes, FigureSources()), command)


def _number_cell(value: float | None) -> Value:
    """Return a table cell with about three significant digits, and never an exponent."""
    if value is None or pd.isna(value):
        return Value()
    if value >= 100:
        return Value(float(value), form=",.0f")
    return Value(float(value), form=".1f" if value >= 1 else ".3f")


def _notes(costs: pd.DataFrame, timeout: float) -> list[Note]:
    """Return the notes on extrapolated epochs and on the time limit, where they apply."""
    texts = []
    trained = costs["epochs_trained"].astype(float)
    if len(shortened := trained[trained < costs["epochs"].astype(float)]):
        texts.append(
            f"A method that reports epochs trained for {shortened.max():.0f}; each further one is "
            "counted at the mean time of those after the first."
        )
    if costs["outcome"].eq("timed out").any():
        texts.append(f"The time limit was {timeout:g} s.")
    return [Note(Kind.UNMEASURED, text) for text in texts]
