"""Run one round of a study: find the runs that are still to make, and make them on an engine."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import cycle, islice, starmap
from typing import NamedTuple

from imvc.bench.analysis.notes import counted
from imvc.bench.metrics import METRICS
from imvc.bench.plan.checkpoints import LAST, RULES
from imvc.bench.plan.planner import Runs
from imvc.bench.plan.run_spec import RunSpec
from imvc.bench.plan.study import Study
from imvc.bench.run import hardware
from imvc.bench.run.engines import dask, local
from imvc.bench.run.hardware import (
    CPU,
    Placement,
    is_card,
    place_here,
    place_on_cluster,
    say_devices,
)
from imvc.bench.run.progress import RunProgress, run_name
from imvc.bench.run.task import Conditions, Outcomes, Task, TaskQueue
from imvc.bench.store.reference import reference_store, shipped_runs
from imvc.bench.store.reserve import Reserve
from imvc.bench.store.runs import Run
from imvc.bench.store.schema import RunRecord
from imvc.bench.store.store import Store
from imvc.datasets.errors import InputError
from imvc.methods.core.checkpoints import CHECKPOINTS

log = logging.getLogger("imvc")
_WORKERS_PER_CARD = 4


class Remake(NamedTuple):
    """A stored run that is made again, because it lacks something."""

    run: Run
    is_replaced: bool
    """Whether its row is replaced, for lack of today's agreement. If not, it gains snapshots."""


class Work(NamedTuple):
    """One round of a study: its trials, or its runs."""

    planned: Runs
    to_train: dict[RunSpec, Remake | None]
    """The runs to train, each with the stored run that it remakes, if any."""
    to_copy: list[Run]
    """The shipped runs that are copied instead of trained."""
    are_trials: bool

    def needs_cpu(self, spec: RunSpec) -> bool:
        """Return whether a run takes no device, or must repeat one that was made on the CPU."""
        remake = self.to_train.get(spec)
        repeats_cpu_run = remake and not remake.is_replaced and remake.run.device == CPU
        return bool(repeats_cpu_run) or not spec.settings.method.contract.takes("device")


def work_for(
    planned: Runs,
    study: Study,
    store: Store,
    stored: Mapping[str, Run],
    are_trials: bool = False,
    lost: Collection[str] = (),
) -> Work:
    """Sort the planned runs into those to train, those to copy and those that are done.

    A stored run that failed, or that has a damaged file, is made again.

    Parameters
    ----------
    planned
        The round's runs, each with its dataset.
    study
        Gives the options `force`, `reference` and `snapshots`.
    store
        The store whose files are checked for damage.
    stored
        The store's runs, by id.
    are_trials
        Whether the runs are the trials of searches.
    lost
        The ids of trials that are not tried again if they failed. One that only lacked memory or
        time is tried again all the same.
    """
    found = [stored[spec.run_id] for spec in planned if spec.run_id in stored]
    done = {run.id: run for run in found if _is_final(run, lost)}
    trained = {run.id for run in done.values() if run.epochs}
    for run_id in store.damaged(done, trained):
        del done[run_id]
    work = Work(planned, {}, [], are_trials)
    for spec in planned:
        run = done.get(spec.run_id)
        if run is None or study.force or _has_changed_inputs(spec, run):
            remake = None
        elif (are_trials and _lacks_agreement(run)) or _has_outdated_checkpoints(
            spec, run, are_trials
        ):
            remake = Remake(run, is_replaced=True)
        elif _lacks_snapshots(run, study):
            remake = Remake(run, is_replaced=False)
        else:
            continue
        if shipped := _shipped_substitute(spec, study, are_trials, lost):
            work.to_copy.append(shipped)
        else:
            work.to_train[spec] = remake
    return work


def _is_final(run: Run, lost: Collection[str]) -> bool:
    """Return whether a run is final: it did not fail, or is a lost trial with a lasting failure."""
    return run.status != "failed" or (run.id in lost and not run.extra.is_transient)


def _has_changed_inputs(spec: RunSpec, run: Run) -> bool:
    """Return whether a file that a plugin loaded has changed since the run was stored."""
    method = spec.settings.method
    if method.file is None or method.declares_revision:
        return False
    return bool(run.extra.changed_inputs(method.file.parent))


def _lacks_agreement(run: Run) -> bool:
    """Return whether a run succeeded, but has no agreement stored."""
    return run.is_ok and run.at(LAST).agreement is None


def _has_outdated_checkpoints(spec: RunSpec, run: Run, is_trial: bool) -> bool:
    """Return whether release 0.1 or 0.2 chose a run's checkpoint by an outdated rule.

    Those releases let a clustering with too many clusters win, and gave a run that overran its
    epochs more than ten checkpoints.
    """
    if not run.is_ok or not run.versions.get("imvc-bench", "").startswith(("0.1.", "0.2.")):
        return False
    has_fragments = any((x.clusters_found or 0) > run.n_classes for x in run.checkpoints.values())
    has_overrun = (run.epochs or 0) > (spec.settings.epochs or CHECKPOINTS)
    return has_overrun or (has_fragments and (is_trial or run.epochs is not None))


def _lacks_snapshots(run: Run, study: Study) -> bool:
    """Return whether the study asks for a snapshot that the run reached but did not keep."""
    wanted = {epoch for epoch in study.snapshots if epoch <= (run.epochs or 0)}
    return bool(wanted and wanted - set(run.store.snapshot_epochs(run.id)))


def _shipped_substitute(
    spec: RunSpec, study: Study, is_trial: bool, lost: Collection[str]
) -> Run | None:
    """Return the shipped run that can be copied instead of training this one, if any."""
    needs_snapshots = study.snapshots and spec.settings.epochs  # which no shipped run has
    if not study.reference or study.force or needs_snapshots:
        return None
    run = shipped_runs().get(spec.run_id)
    if run is None or (is_trial and _lacks_agreement(run)):
        return None
    return run if _is_final(run, lost) else None


class _Engine(NamedTuple):
    """The function that executes tasks, with its number of workers and its devices."""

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

    Parameters
    ----------
    work
        The runs to train and to copy.
    study
        Gives the devices, the workers and the other options.
    store
        Where the runs are written.
    on_start
        Called once all input has been accepted, before any run is written.
    before_training
        Called if there is anything to train, with the number of runs that are made at a time.
    is_brief
        Whether a run that succeeds gets no line of its own.
    """
    with _engine(work, study) as engine:
        on_start()
        if work.to_train:
            _log_devices(work, engine)
        if work.to_copy:
            store.copy_from(reference_store(), {run.id for run in work.to_copy})
            log.info("%d reference runs are copied into the store.", len(work.to_copy))
        _log_counts(work)
        if not work.to_train:
            return set()
        before_training(engine.workers)
        return _train(work, engine, study, store, is_brief)


@contextmanager
def _engine(work: Work, study: Study) -> Iterator[_Engine]:
    """Yield the engine that the study asks for: a cluster, worker processes or this process."""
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
        run = partial(local.run_in_workers, devices=slots, timeout=study.timeout)
        yield _Engine(run, len(slots), placement)
    else:
        yield _Engine(local.run_here, 1, placement)


def _refuse_repeats_of_card_runs(work: Work) -> None:
    """Raise an InputError if a GPU run would be repeated on the CPU for its snapshots."""
    for spec, remake in work.to_train.items():
        if remake and not remake.is_replaced and is_card(remake.run.device):
            raise InputError(
                f"{run_name(spec)} was made on {remake.run.machine.hardware}, and a CPU cannot "
                "repeat it for its snapshots. Add --force to replace that run, or use another "
                "--results folder."
            )


def _worker_devices(work: Work, study: Study, placement: Placement) -> list[str | None]:
    """Return each worker's device, or None for a worker beyond what the GPUs can serve."""
    jobs = study.jobs
    if isinstance(jobs, str):
        largest = max(sum(view.nbytes for view in data.matrices) for data in work.planned.values())
        jobs = hardware.workers_fed(largest, study.threads)
    jobs = min(jobs, len(work.to_train))
    with_device = jobs
    if study.jobs == "auto" and placement.cards:
        with_device = min(jobs, placement.cards * _WORKERS_PER_CARD)
    without_device = min(jobs - with_device, sum(map(work.needs_cpu, work.to_train)))
    return [*islice(cycle(placement.devices), with_device), *[None] * without_device]


def _log_devices(work: Work, engine: _Engine) -> None:
    """Log the devices on which the round will train."""
    if engine.is_remote:
        log.info("Training on the cluster, with --device %s.", engine.placement.devices[0])
        return
    needs_cpu = list(map(work.needs_cpu, work.to_train))
    devices = [] if all(needs_cpu) else engine.placement.devices
    say_devices([*devices, CPU] if any(needs_cpu) else devices)


def _log_counts(work: Work) -> None:
    """Log how many runs are stored and to do, and warn of those that will be replaced."""
    noun = "trial" if work.are_trials else "run"
    log.info(tally(len(work.planned), len(work.to_train), noun))
    if old := sum(remake.is_replaced for remake in work.to_train.values() if remake):
        log.warning("%d were stored without agreement as it is measured now, and train again.", old)


def tally(planned: int, to_do: int, noun: str) -> str:
    """Return a sentence that counts the planned runs or trials, those stored and those to do."""
    return f"{counted(planned, noun).capitalize()}: {planned - to_do} stored, {to_do} to do."


def _train(work: Work, engine: _Engine, study: Study, store: Store, is_brief: bool) -> set[str]:
    """Train and store the runs, and return the ids of those that failed."""

    def task(spec: RunSpec, remake: Remake | None) -> Task:
        """Return a run's task, with the conditions under which it is made."""
        conditions = Conditions(
            device=CPU if work.needs_cpu(spec) else engine.placement.devices[0],
            needs_cpu=work.needs_cpu(spec),
            threads=study.threads,
            snapshots=frozenset([*study.snapshots, *store.snapshot_epochs(spec.run_id)]),
            debug=study.debug,
            compile=study.compile,
            hides_cards=engine.placement.hides_cards,
        )
        if remake:  # a run gives the same labels only under the same conditions
            machine = remake.run.machine
            conditions = replace(conditions, threads=machine.threads or 1, compile=machine.compiled)
        return Task(spec, work.planned[spec], conditions)

    failed = set()
    rule = RULES[study.select]
    progress = RunProgress(work.to_train, engine.workers, not study.debug, rule, is_brief)
    with Reserve(store, engine.workers) as reserve, progress:
        tasks = TaskQueue(starmap(task, work.to_train.items()), lambda: reserve.is_used)
        with closing(engine.run(tasks, progress)) as outcomes:
            for (spec, _, _), record in outcomes:
                _store_record(record, work.to_train[spec], store, reserve)
                progress.finish(spec, record.row)
                if record.row["status"] == "failed":
                    failed.add(spec.run_id)
                    if study.force:
                        doubt = f"In doubt: seed {spec.seed} failed when it was run again"
                        store.mark_doubtful({spec.run_id: f"{doubt} ({record.row['error']})."})
    return failed


def _store_record(record: RunRecord, remake: Remake | None, store: Store, reserve: Reserve) -> None:
    """Store a run's record, or only its artefacts if it was repeated for snapshots.

    A repeat for snapshots whose scores differ from the stored ones is marked as failed in `record`,
    and is not stored.
    """
    if remake is None or record.row["status"] != "ok":
        reserve.write(record)
        return
    stored_scores = remake.run.at(LAST).scores
    repeats = all(100 * record.row[metric] == stored_scores[metric] for metric in METRICS)
    made_on = remake.run.machine.hardware
    if remake.is_replaced:
        reserve.write(record)
        if not repeats:
            log.warning(
                "The new run differs from the stored one (ACC %.2f, on %s), and replaces it.",
                stored_scores["acc"],
                made_on,
            )
    elif repeats:  # asking for snapshots changes no score: the stored row stays as it is
        store.write_artefacts(record)
    else:
        record.row["status"] = "failed"
        record.row["error"] = (
            f"it does not repeat the stored run, made on {made_on}, so its snapshots are not "
            "kept. Add --force to replace that run, or use another --results folder"
        )
