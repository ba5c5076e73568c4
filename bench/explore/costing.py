"""`bench cost`: short runs on generated data, each in a worker that may time out or die."""

import re
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from imvc.bench.plan.commands import command_line
from imvc.bench.plan.registry import expand_all, find_method
from imvc.bench.plan.settings import distribute, precision_change, resolve
from imvc.bench.plan.spec import RunSpec
from imvc.bench.plan.study import Changes, Count, Folder, Precision, integers
from imvc.bench.render.cost_report import add_cost
from imvc.bench.render.folder import Report
from imvc.bench.run.engines.pool import run_in_workers
from imvc.bench.run.machine import hardware, thread_count
from imvc.bench.run.progress import RunProgress
from imvc.bench.run.task import Conditions, Task
from imvc.datasets.catalogue import find_entry
from imvc.datasets.checked import Checked, listed, split_list
from imvc.datasets.dataset import hash_arrays
from imvc.datasets.errors import InputError
from imvc.datasets.generated import shaped_like
from imvc.datasets.limits import check_size
from imvc.methods.core.devices import resolve_device

_RATE = 0.5
_OUTCOMES = {
    "timed out": "passed the time limit|passed its time limit",
    "out of memory": "MemoryError|memory runs out|out of memory|allocate memory",
}


class CostRequest(Checked):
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


def measure_costs(request: CostRequest) -> Report:
    entry, samples = find_entry(request.like), sorted({*request.samples})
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
    changes, report = distribute(request.set, methods), Report(request.reports)
    takes_device = request.device != "auto" or any(x.contract.takes("device") for x in methods)
    device = resolve_device(request.device) if takes_device else "cpu"
    conditions = Conditions(device, thread_count(1), hides_cards=takes_device and device == "cpu")
    tasks, whole_epochs = [], {}
    for count, size in product(sorted({*request.counts}), samples):
        data = shaped_like(entry.name, size, count)
        mask = "sample", _RATE, hash_arrays([data.masked("sample", _RATE, 0)])
        name = f"{size:,} generated samples in {count} views"
        for method in methods:
            own = precision_change(method, request.precision) | changes[method.name]
            whole = resolve(method, data, own).epochs
            settings = resolve(
                method, data, own | ({"epochs": min(whole, request.epochs)} if whole else {})
            )
            spec = RunSpec(settings, name, data.view_indices, data.content_hash, *mask, 0)
            tasks.append(Task(spec, data, conditions))
            whole_epochs[spec] = whole
    rows = []
    with (
        RunProgress(whole_epochs, 1, bars=True) as progress,
        closing(run_in_workers(tasks, progress, [device], request.timeout)) as outcomes,
    ):
        for task, record in outcomes:
            progress.finish(task.spec, record.row)
            rows.append(_cost(task, record.row, whole_epochs[task.spec]))
    where = f"{hardware(device)} with {conditions.threads} thread{'s' * (conditions.threads > 1)}"
    where += f" and {request.precision} products" * (request.precision != "float32")
    command = command_line("cost", request.model_dump(exclude_unset=True))
    add_cost(
        report, with_exponents(pd.DataFrame(rows)), entry.name, where, request.timeout, command
    )
    return report


def _cost(task: Task, row: dict[str, Any], whole_epochs: int | None) -> dict[str, Any]:
    method, trained = task.spec.settings.method, task.spec.settings.epochs
    measured = ("fit_seconds", "cpu_seconds", "epoch_seconds", "run_memory_mb", "card_memory_mb")
    cost: dict[str, Any] = {name: row.get(name, np.nan) for name in (*measured, "n_parameters")}
    cost["seconds"] = cost["fit_seconds"]
    if whole_epochs and trained:
        each = row.get("epoch_seconds") or cost["fit_seconds"] / trained
        cost["seconds"] += each * (whole_epochs - trained)
    outcome, error = {"ok": "", "unsupported": "n/a"}.get(row["status"], "failed"), row.get("error")
    outcome = next((name for name, x in _OUTCOMES.items() if re.search(x, error or "")), outcome)
    return {
        "method": method.name,
        "title": method.contract.title,
        "views": len(task.dataset.views),
        "samples": task.dataset.n_samples,
        "epochs": whole_epochs,
        "epochs_trained": trained,
        **cost,
        "outcome": outcome,
        "error": error,
    }


def with_exponents(costs: pd.DataFrame) -> pd.DataFrame:
    """The slopes of time and of memory against the samples, on logarithmic axes."""
    for name, column in (("time_exponent", "seconds"), ("memory_exponent", "run_memory_mb")):
        costs[name] = np.nan
        for _, own in costs.groupby(["method", "views"]):
            # Less than a megabyte is within the noise of the measurement.
            known = own[own[column] > (1 if column == "run_memory_mb" else 0)]
            if len(known) > 1:
                slope, _ = np.polyfit(np.log(known["samples"]), np.log(known[column]), 1)
                costs.loc[own.index, name] = slope
    return costs
