"""Which of a study's runs are still to make."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from imvc.bench.analysis.notes import counted
from imvc.bench.plan.layout import Runs
from imvc.bench.plan.selection import LAST
from imvc.bench.plan.spec import RunSpec
from imvc.bench.plan.study import Study
from imvc.bench.run.devices import CPU
from imvc.bench.store.reference import shipped_runs
from imvc.bench.store.run import Run
from imvc.bench.store.store import Store
from imvc.methods.core.checkpoints import CHECKPOINTS


class Remake(NamedTuple):
    """A run that is stored, and is made again for what it lacks."""

    run: Run
    is_replaced: bool
    """Its row lacks today's agreement. Otherwise only snapshots are added."""


class Work(NamedTuple):
    """One round of a study: its trials, or its runs."""

    planned: Runs
    to_train: dict[RunSpec, Remake | None]
    to_copy: list[Run]
    """The shipped runs that spare training."""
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
    """A run that failed or has a damaged file is made again, but for the trials that are `lost`.

    A trial that only lacked memory or time is never lost.
    """
    at_hand = [stored[spec.run_id] for spec in planned if spec.run_id in stored]
    done = {run.id: run for run in at_hand if _stands(run, lost)}
    trained = {run.id for run in done.values() if run.epochs}
    for run_id in store.damaged(done, trained):
        del done[run_id]
    work = Work(planned, {}, [], are_trials)
    for spec in planned:
        run = done.get(spec.run_id)
        if run is None or study.force or _ran_other_code(spec, run):
            remake = None
        elif (are_trials and _lacks_agreement(run)) or _was_judged_unfairly(spec, run, are_trials):
            remake = Remake(run, is_replaced=True)
        elif _lacks_snapshots(run, study):
            remake = Remake(run, is_replaced=False)
        else:
            continue
        if shipped := _stand_in(spec, study, are_trials, lost):
            work.to_copy.append(shipped)
        else:
            work.to_train[spec] = remake
    return work


def _stand_in(spec: RunSpec, study: Study, is_trial: bool, lost: Collection[str]) -> Run | None:
    needs_snapshots = study.snapshots and spec.settings.epochs  # which no shipped run has
    if not study.reference or study.force or needs_snapshots:
        return None
    run = shipped_runs().get(spec.run_id)
    if run is None or (is_trial and _lacks_agreement(run)):
        return None
    return run if _stands(run, lost) else None


def _stands(run: Run, lost: Collection[str]) -> bool:
    return run.status != "failed" or (run.id in lost and not run.extra.is_transient)


def _was_judged_unfairly(spec: RunSpec, run: Run, is_trial: bool) -> bool:
    """Return whether an earlier release let its fragments win, or gave it over ten checkpoints."""
    if not run.is_ok or not run.versions.get("imvc-bench", "").startswith(("0.1.", "0.2.")):
        return False
    has_fragments = any((x.clusters_found or 0) > run.n_classes for x in run.checkpoints.values())
    has_overrun = (run.epochs or 0) > (spec.settings.epochs or CHECKPOINTS)
    return has_overrun or (has_fragments and (is_trial or run.epochs is not None))


def _lacks_agreement(run: Run) -> bool:
    return run.is_ok and run.at(LAST).agreement is None


def _lacks_snapshots(run: Run, study: Study) -> bool:
    wanted = {epoch for epoch in study.snapshots if epoch <= (run.epochs or 0)}
    return bool(wanted and wanted - set(run.store.snapshot_epochs(run.id)))


def _ran_other_code(spec: RunSpec, run: Run) -> bool:
    method = spec.settings.method
    if method.file is None or method.declares_revision:
        return False
    return bool(run.extra.changed_inputs(method.file.parent))


def tally(planned: int, to_do: int, noun: str) -> str:
    return f"{counted(planned, noun).capitalize()}: {planned - to_do} stored, {to_do} to do."
