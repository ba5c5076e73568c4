"""A plan to stored runs: skip those stored, execute the rest."""

import logging

from imvc.bench.plan.planner import Plan
from imvc.bench.plan.spec import RunSpec
from imvc.bench.plan.study import Study
from imvc.bench.run.progress import RunProgress
from imvc.bench.store.store import Store
from imvc.methods.devices import resolve_device

log = logging.getLogger("imvc")


def pending(plan: Plan, study: Study, store: Store) -> list[RunSpec]:
    """The runs still to make. A failed one is tried again."""
    runs = store.runs()
    done = set() if study.force else set(runs.loc[runs["status"] != "failed", "run_id"])
    return [spec for spec in plan.runs if spec.run_id not in done]


def run_plan(plan: Plan, study: Study, store: Store) -> int:
    """Make and store the pending runs, and return how many of them failed."""
    specs = pending(plan, study, store)
    needs_device = any(spec.settings.method.contract.takes("device") for spec in specs)
    device = resolve_device(study.device) if needs_device or study.device != "auto" else "cpu"
    if specs:
        store.ensure_writable()
    log.info(
        "%d runs: %d stored, %d to do.", len(plan.runs), len(plan.runs) - len(specs), len(specs)
    )
    if not specs:
        return 0
    # Imported only now, since they bring in scikit-learn.
    from imvc.bench.run.execute import Conditions, execute
    from imvc.bench.run.machine import thread_count

    conditions = Conditions(device, thread_count(), debug=study.debug)
    failures = 0
    with RunProgress(specs, bars=not study.debug) as progress:
        for spec in specs:
            progress.start(spec)
            record = execute(spec, plan.runs[spec], conditions, progress.epoch)
            store.write(record)
            progress.finish(record.row)
            failures += record.row["status"] == "failed"
    return failures
