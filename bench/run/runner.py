"""A plan to stored runs: skip those stored, execute the rest."""

import logging
from collections.abc import Callable
from contextlib import closing
from itertools import cycle, islice, starmap

import pandas as pd

from imvc.bench.plan.planner import Plan
from imvc.bench.plan.spec import RunSpec
from imvc.bench.plan.study import Study
from imvc.bench.run import machine
from imvc.bench.run.engine import Conditions, Task, run_here
from imvc.bench.run.progress import RunProgress
from imvc.bench.store.schema import METRICS, RunRecord
from imvc.bench.store.store import Store
from imvc.methods.devices import resolve_device

log = logging.getLogger("imvc")


def pending(plan: Plan, study: Study, store: Store) -> dict[RunSpec, pd.Series | None]:
    """The runs still to make; a failed one is tried again.

    A stored run that lacks a snapshot is among them, with its stored row.
    """
    runs = store.runs().set_index("run_id")
    done = runs[runs["status"] != "failed"]
    to_do: dict[RunSpec, pd.Series | None] = {}
    for spec in plan.runs:
        if study.force or spec.run_id not in done.index:
            to_do[spec] = None
        elif study.snapshots:
            row = done.loc[spec.run_id]
            wanted = {epoch for epoch in study.snapshots if epoch <= row["epochs"]}
            if wanted - set(store.snapshot_epochs(spec.run_id)):
                to_do[spec] = row
    return to_do


def run_plan(plan: Plan, study: Study, store: Store, on_start: Callable[[], None]) -> int:
    """Make and store the pending runs, and return how many of them failed.

    `on_start` is called once nothing is left to refuse.
    """
    to_do = pending(plan, study, store)
    needs_device = any(spec.settings.method.contract.takes("device") for spec in to_do)
    devices = ["cpu"]
    if needs_device or study.device != "auto":
        devices = [resolve_device(name) for name in study.device.split(",")]
    on_start()
    total = len(plan.runs)
    log.info("%d runs: %d stored, %d to do.", total, total - len(to_do), len(to_do))
    if not to_do:
        return 0
    # By the whole plan and not by what is left, so that a resumed study keeps its thread count.
    workers = worker_count(plan, study, sum(device != "cpu" for device in devices))

    def task(spec: RunSpec, stored: pd.Series | None) -> Task:
        # Labels repeat at one thread count, so a run made again takes the one it had.
        threads = machine.thread_count(workers) if stored is None else int(stored["threads"])
        snapshots = frozenset([*study.snapshots, *store.snapshot_epochs(spec.run_id)])
        return Task(spec, plan.runs[spec], Conditions(devices[0], threads, snapshots, study.debug))

    tasks, failures = list(starmap(task, to_do.items())), 0
    with RunProgress(to_do, workers, bars=not study.debug) as progress:
        if study.debug or (workers == 1 and study.timeout is None):
            outcomes = run_here(tasks, progress)
        else:
            from imvc.bench.run.pool import run_in_workers

            slots = list(islice(cycle(devices), min(workers, len(tasks))))
            outcomes = run_in_workers(tasks, progress, slots, study.timeout)
        with closing(outcomes):
            for (spec, _, _), record in outcomes:
                if (stored := to_do[spec]) is None:
                    store.write(record)
                else:
                    _add_snapshots(record, stored, store)
                progress.finish(spec, record.row)
                failures += record.row["status"] == "failed"
    return failures


def worker_count(plan: Plan, study: Study, cards: int = 0) -> int:
    jobs = study.jobs
    if isinstance(jobs, str):
        largest = max(sum(view.nbytes for view in data.views) for data in plan.runs.values())
        jobs = machine.workers_fed(largest, cards)
    return 1 if study.debug else min(jobs, len(plan.runs))


def _add_snapshots(record: RunRecord, stored: pd.Series, store: Store) -> None:
    """Asking for snapshots changes no score: the stored row stays as it is."""
    if all(record.row.get(metric) == stored[metric] for metric in METRICS):
        store.write_artefacts(record)
    elif record.row["status"] == "ok":
        record.row["status"] = "failed"
        record.row["error"] = (
            f"it does not repeat the stored run, made on {stored['hardware']}, so its snapshots "
            "are not kept. Add --force to replace that run, or use another --results folder"
        )
