"""A plan to stored runs: skip those stored, execute the rest."""

import logging
from collections.abc import Callable

import pandas as pd

from imvc.bench.plan.planner import Plan
from imvc.bench.plan.spec import RunSpec
from imvc.bench.plan.study import Study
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
    device = resolve_device(study.device) if needs_device or study.device != "auto" else "cpu"
    on_start()
    total = len(plan.runs)
    log.info("%d runs: %d stored, %d to do.", total, total - len(to_do), len(to_do))
    if not to_do:
        return 0
    # Imported only now, since they bring in scikit-learn.
    from imvc.bench.run.execute import Conditions, execute
    from imvc.bench.run.machine import thread_count

    failures = 0
    with RunProgress(to_do, bars=not study.debug) as progress:
        for spec, stored in to_do.items():
            progress.start(spec)
            # Labels repeat at one thread count, so a run made again takes the one it had.
            threads = thread_count() if stored is None else int(stored["threads"])
            snapshots = frozenset([*study.snapshots, *store.snapshot_epochs(spec.run_id)])
            conditions = Conditions(device, threads, snapshots, study.debug)
            record = execute(spec, plan.runs[spec], conditions, progress.epoch)
            if stored is None:
                store.write(record)
            else:
                _add_snapshots(record, stored, store)
            progress.finish(record.row)
            failures += record.row["status"] == "failed"
    return failures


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
