"""A plan to stored runs: skip those stored, execute the rest."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import cycle, islice, starmap, takewhile
from typing import NamedTuple

import pandas as pd

from imvc.bench.plan.planner import Runs
from imvc.bench.plan.selection import METRICS
from imvc.bench.plan.spec import RunSpec
from imvc.bench.plan.study import Study
from imvc.bench.plan.watching import changed_files
from imvc.bench.run import machine
from imvc.bench.run.engines import dask, local, pool
from imvc.bench.run.progress import RunProgress
from imvc.bench.run.task import Conditions, Outcomes, Task
from imvc.bench.store.reference import copy_runs, shipped_runs
from imvc.bench.store.reserve import Reserve
from imvc.bench.store.schema import RunRecord
from imvc.bench.store.store import Store
from imvc.methods.core.devices import device_name, resolve_device

log = logging.getLogger("imvc")


class _Engine(NamedTuple):
    run: Callable[[Iterable[Task], RunProgress], Outcomes]
    workers: int
    device: str
    hides_cards: bool


class Stored(NamedTuple):
    """The row of a run that is stored, and is made again for what it lacks."""

    row: pd.Series
    is_replaced: bool
    """Its row lacks columns. Otherwise only snapshots are added."""


def pending(
    planned: Runs, study: Study, store: Store, are_trials: bool = False
) -> dict[RunSpec, Stored | None]:
    """The runs still to make; one that failed, or has a damaged file, is made again."""
    runs = store.runs().set_index("run_id")
    done = runs[(runs["status"] != "failed") & runs.index.isin([s.run_id for s in planned])]
    done = done.drop(index=list(store.damaged(done)))
    lacks = _unjudged(done) & are_trials
    to_do: dict[RunSpec, Stored | None] = {}
    for spec in planned:
        if study.force or spec.run_id not in done.index or _ran_other_code(spec, done):
            to_do[spec] = None
        elif lacks[spec.run_id]:
            to_do[spec] = Stored(done.loc[spec.run_id], is_replaced=True)
        elif study.snapshots:
            row = done.loc[spec.run_id]
            wanted = {epoch for epoch in study.snapshots if epoch <= row["epochs"]}
            if wanted - set(store.snapshot_epochs(spec.run_id)):
                to_do[spec] = Stored(row, is_replaced=False)
    return to_do


def _unjudged(runs: pd.DataFrame) -> pd.Series:
    """Those that were stored without their agreement, which a trial cannot do without."""
    return (runs["status"] == "ok") & runs["agreement"].isna()


def standing_in(
    to_do: Iterable[RunSpec], shipped: pd.DataFrame, study: Study, are_trials: bool = False
) -> pd.DataFrame:
    """The shipped runs that spare training these. None has snapshots."""
    may = study.reference and not study.force
    ids = [spec.run_id for spec in to_do if may and not (study.snapshots and spec.settings.epochs)]
    return shipped[shipped["run_id"].isin(ids) & ~(_unjudged(shipped) & are_trials)]


def _ran_other_code(spec: RunSpec, done: pd.DataFrame) -> bool:
    if (file := spec.settings.method.file) is None or spec.settings.method.declares_revision:
        return False
    loaded = json.loads(done.loc[spec.run_id, "extra"]).get("loaded", {})
    return bool(changed_files(loaded, file.parent))


def make_runs(
    planned: Runs,
    study: Study,
    store: Store,
    on_start: Callable[[], None],
    before_training: Callable[[int], None],
    are_trials: bool = False,
) -> set[str]:
    """Make and store the pending runs, and return the ids of those that failed.

    `on_start` is called once nothing is left to refuse. `before_training` is called if there is
    anything to train, with the number of runs that are made at a time.
    """
    to_do = pending(planned, study, store, are_trials)
    if study.reference and to_do:
        shipped = shipped_runs()
        copy_runs(taken := standing_in(to_do, shipped.runs(), study, are_trials), shipped, store)
        log.info("%d reference runs are copied into the store.", len(ids := set(taken["run_id"])))
        to_do = {spec: stored for spec, stored in to_do.items() if spec.run_id not in ids}
    failed: set[str] = set()
    with _engine(planned, study, list(to_do)) as engine:
        on_start()
        total, noun = len(planned), "trials" if are_trials else "runs"
        log.info("%d %s: %d stored, %d to do.", total, noun, total - len(to_do), len(to_do))
        if old := sum(stored.is_replaced for stored in to_do.values() if stored):
            log.warning(
                "%d were stored without the agreement that a trial needs, and train again.", old
            )
        if not to_do:
            return failed
        before_training(engine.workers)

        def task(spec: RunSpec, stored: Stored | None) -> Task:
            threads, compiled = study.threads, study.compile
            if stored is not None:  # labels repeat under the same conditions only
                threads, compiled = int(stored.row["threads"]), bool(stored.row["compiled"])
            kept = frozenset([*study.snapshots, *store.snapshot_epochs(spec.run_id)])
            conditions = Conditions(
                engine.device, threads, kept, study.debug, compiled, engine.hides_cards
            )
            return Task(spec, planned[spec], conditions)

        progress = RunProgress(to_do, engine.workers, bars=not study.debug)
        with Reserve(store, engine.workers) as reserve, progress:
            tasks = takewhile(lambda _: not reserve.is_used, starmap(task, to_do.items()))
            with closing(engine.run(tasks, progress)) as outcomes:
                for (spec, _, _), record in outcomes:
                    _keep(record, to_do[spec], store, reserve)
                    progress.finish(spec, record.row)
                    if record.row["status"] == "failed":
                        failed.add(spec.run_id)
                        if study.force:
                            doubt = f"In doubt: seed {spec.seed} failed when it was run again"
                            store.cast_doubt({spec.run_id: f"{doubt} ({record.row['error']})."})
    return failed


@contextmanager
def _engine(planned: Runs, study: Study, specs: list[RunSpec]) -> Iterator[_Engine]:
    methods = list({spec.settings.method: None for spec in specs})
    if study.scheduler and not study.debug and specs:
        device = device_name(study.device)
        with dask.connected(study.scheduler) as client:
            run = partial(
                dask.run_on_cluster, methods=methods, client=client, timeout=study.timeout
            )
            yield _Engine(run, dask.slot_count(client), device, device == "cpu")
        return
    devices = ["cpu"]
    is_named = study.device != "auto" and not study.scheduler
    # Otherwise no method takes a device, and one may be using a card by itself.
    if is_chosen := is_named or any(method.contract.takes("device") for method in methods):
        devices = [resolve_device(name) for name in study.device.split(",")]
    cards = sum(device != "cpu" for device in devices)
    workers = worker_count(planned, study, cards) if specs else 1
    engine = _Engine(local.run_here, workers, devices[0], is_chosen and not cards)
    if specs and not study.debug and (study.jobs != 1 or study.timeout is not None):
        slots = list(islice(cycle(devices), min(workers, len(specs))))
        run = partial(pool.run_in_workers, devices=slots, timeout=study.timeout)
        engine = engine._replace(run=run)
    yield engine


def worker_count(planned: Runs, study: Study, cards: int = 0) -> int:
    jobs = study.jobs
    if isinstance(jobs, str):
        largest = max(sum(view.nbytes for view in data.matrices) for data in planned.values())
        jobs = machine.workers_fed(largest, cards, study.threads)
    return 1 if study.debug else min(jobs, len(planned))


def _keep(record: RunRecord, stored: Stored | None, store: Store, reserve: Reserve) -> None:
    if stored is None or record.row["status"] != "ok":
        reserve.write(record)
        return
    repeats = all(record.row[metric] == stored.row[metric] for metric in METRICS)
    differs = f"does not repeat the stored run, made on {stored.row['hardware']}"
    if stored.is_replaced:
        reserve.write(record)
        if not repeats:
            was = 100 * stored.row["acc"]
            log.warning("The next %s with ACC %.2f, and takes its place.", differs, was)
    elif repeats:  # asking for snapshots changes no score: the stored row stays as it is
        store.write_artefacts(record)
    else:
        record.row["status"] = "failed"
        record.row["error"] = (
            f"it {differs}, so its snapshots are not kept. Add --force to replace that run, or "
            "use another --results folder"
        )
