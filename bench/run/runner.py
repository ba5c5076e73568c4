"""One round of a study to stored runs, on the engine that the study asks for."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import cycle, islice, starmap
from typing import NamedTuple

from imvc.bench.metrics import METRICS
from imvc.bench.plan.selection import LAST, RULES
from imvc.bench.plan.spec import RunSpec
from imvc.bench.plan.study import Study
from imvc.bench.run import machine
from imvc.bench.run.devices import (
    CPU,
    Placement,
    is_card,
    place_here,
    place_on_cluster,
    say_devices,
)
from imvc.bench.run.engines import dask, local, pool
from imvc.bench.run.pending import Remake, Work, tally
from imvc.bench.run.progress import RunProgress, run_name
from imvc.bench.run.task import Conditions, Outcomes, Task, TaskQueue
from imvc.bench.store.reference import reference_store
from imvc.bench.store.reserve import Reserve
from imvc.bench.store.schema import RunRecord
from imvc.bench.store.store import Store
from imvc.datasets.errors import InputError

log = logging.getLogger("imvc")
_WORKERS_PER_CARD = 4


class _Engine(NamedTuple):
    run: Callable[[TaskQueue, RunProgress], Outcomes]
    workers: int
    placement: Placement
    is_remote: bool = False


def make_runs(
    work: Work,
    study: Study,
    store: Store,
    on_start: Callable[[], None],
    before_training: Callable[[int], None],
    is_brief: bool = False,
) -> set[str]:
    """Make and store one round's runs, and return the ids of those that failed.

    `on_start` is called once nothing is left to refuse. `before_training` is called if there is
    anything to train, with the number of runs that are made at a time.
    """
    with _engine(work, study) as engine:
        on_start()
        if work.to_train:
            _say_where(work, engine)
        if work.to_copy:
            store.copy_from(reference_store(), {run.id for run in work.to_copy})
            log.info("%d reference runs are copied into the store.", len(work.to_copy))
        _say_counts(work)
        if not work.to_train:
            return set()
        before_training(engine.workers)
        return _train(work, engine, study, store, is_brief)


def _say_where(work: Work, engine: _Engine) -> None:
    if engine.is_remote:
        log.info("Training on the cluster, with --device %s.", engine.placement.devices[0])
        return
    needs_cpu = list(map(work.needs_cpu, work.to_train))
    devices = [] if all(needs_cpu) else engine.placement.devices
    say_devices([*devices, CPU] if any(needs_cpu) else devices)


def _say_counts(work: Work) -> None:
    noun = "trial" if work.are_trials else "run"
    log.info(tally(len(work.planned), len(work.to_train), noun))
    if old := sum(remake.is_replaced for remake in work.to_train.values() if remake):
        log.warning("%d were stored without agreement as it is measured now, and train again.", old)


def _train(work: Work, engine: _Engine, study: Study, store: Store, is_brief: bool) -> set[str]:
    def task(spec: RunSpec, remake: Remake | None) -> Task:
        conditions = Conditions(
            device=CPU if work.needs_cpu(spec) else engine.placement.devices[0],
            needs_cpu=work.needs_cpu(spec),
            threads=study.threads,
            snapshots=frozenset([*study.snapshots, *store.snapshot_epochs(spec.run_id)]),
            debug=study.debug,
            compile=study.compile,
            hides_cards=engine.placement.hides_cards,
        )
        if remake:  # labels repeat under the same conditions only
            was = remake.run.machine
            conditions = replace(conditions, threads=was.threads or 1, compile=was.compiled)
        return Task(spec, work.planned[spec], conditions)

    failed = set()
    rule = RULES[study.select]
    progress = RunProgress(work.to_train, engine.workers, not study.debug, rule, is_brief)
    with Reserve(store, engine.workers) as reserve, progress:
        tasks = TaskQueue(starmap(task, work.to_train.items()), lambda: reserve.is_used)
        with closing(engine.run(tasks, progress)) as outcomes:
            for (spec, _, _), record in outcomes:
                _keep(record, work.to_train[spec], store, reserve)
                progress.finish(spec, record.row)
                if record.row["status"] == "failed":
                    failed.add(spec.run_id)
                    if study.force:
                        doubt = f"In doubt: seed {spec.seed} failed when it was run again"
                        store.cast_doubt({spec.run_id: f"{doubt} ({record.row['error']})."})
    return failed


@contextmanager
def _engine(work: Work, study: Study) -> Iterator[_Engine]:
    count = len(work.to_train)
    methods = list({spec.settings.method: None for spec in work.to_train})
    if study.scheduler and not (study.debug and count):
        placement = place_on_cluster(study.device)
        if not count:
            yield _Engine(local.run_here, 1, placement)
            return
        with dask.connected(study.scheduler) as client:
            run = partial(
                dask.run_on_cluster, methods=methods, client=client, timeout=study.timeout
            )
            yield _Engine(run, dask.slot_count(client), placement, is_remote=True)
        return
    placement = place_here(study.device, methods)
    if not placement.cards:
        _refuse_repeats_of_card_runs(work)
    if count and not study.debug and (study.jobs != 1 or study.timeout is not None):
        slots = _worker_devices(work, study, placement)
        run = partial(pool.run_in_workers, devices=slots, timeout=study.timeout)
        yield _Engine(run, len(slots), placement)
    else:
        yield _Engine(local.run_here, 1, placement)


def _refuse_repeats_of_card_runs(work: Work) -> None:
    for spec, remake in work.to_train.items():
        if remake and not remake.is_replaced and is_card(remake.run.device):
            raise InputError(
                f"{run_name(spec)} was made on {remake.run.machine.hardware}, and a CPU cannot "
                "repeat it for its snapshots. Add --force to replace that run, or use another "
                "--results folder."
            )


def _worker_devices(work: Work, study: Study, placement: Placement) -> list[str | None]:
    """Return each worker's device. Those beyond what the cards can feed have none."""
    jobs = study.jobs
    if isinstance(jobs, str):
        largest = max(sum(view.nbytes for view in data.matrices) for data in work.planned.values())
        jobs = machine.workers_fed(largest, study.threads)
    jobs = min(jobs, len(work.to_train))
    with_device = jobs
    if study.jobs == "auto" and placement.cards:
        with_device = min(jobs, placement.cards * _WORKERS_PER_CARD)
    without_device = min(jobs - with_device, sum(map(work.needs_cpu, work.to_train)))
    return [*islice(cycle(placement.devices), with_device), *[None] * without_device]


def _keep(record: RunRecord, remake: Remake | None, store: Store, reserve: Reserve) -> None:
    if remake is None or record.row["status"] != "ok":
        reserve.write(record)
        return
    was = remake.run.at(LAST).scores
    repeats = all(100 * record.row[metric] == was[metric] for metric in METRICS)
    differs = f"does not repeat the stored run, made on {remake.run.machine.hardware}"
    if remake.is_replaced:
        reserve.write(record)
        if not repeats:
            log.warning("The next %s with ACC %.2f, and takes its place.", differs, was["acc"])
    elif repeats:  # asking for snapshots changes no score: the stored row stays as it is
        store.write_artefacts(record)
    else:
        record.row["status"] = "failed"
        record.row["error"] = (
            f"it {differs}, so its snapshots are not kept. Add --force to replace that run, or "
            "use another --results folder"
        )
