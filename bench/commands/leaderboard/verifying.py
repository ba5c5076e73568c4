"""Verify a method's stored runs: check their code and scores, and repeat a sample of them."""

import random
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from imvc.bench.analysis.notes import counted, listing
from imvc.bench.analysis.significance import FEWEST_SEEDS, t_estimate
from imvc.bench.commands.leaderboard.board import RULE
from imvc.bench.metrics import measure
from imvc.bench.plan.planner import Plan
from imvc.bench.plan.study import Study
from imvc.bench.plugins.file_tracking import changed_files
from imvc.bench.plugins.registered import Registered
from imvc.bench.run.hardware import CPU
from imvc.bench.run.study_runner import StudyRunner
from imvc.bench.store.contingency import samples_of, stored_tables
from imvc.bench.store.runs import Run, read_runs
from imvc.bench.store.store import Store
from imvc.bench.store.studies import decided_by
from imvc.datasets.catalogue import FROM_CATALOGUE, dataset_title
from imvc.datasets.errors import InputError

_SCORE_TOLERANCE = 1e-6  # points
_LOSS_TOLERANCE = 1e-3  # relative; rounding builds up over the batches of an epoch
_LEVEL = 0.01
_MIN_EXCESS = 0.5  # points
_RUNS_FOR_POWER = 12


class Check(NamedTuple):
    """The outcome of one check, and the sentence that reports it."""

    holds: bool
    text: str


class _Repeat(NamedTuple):
    """A stored run, and the same run made again."""

    stored: Run
    again: Run
    loss_gap: float | None
    """The relative difference of their first epoch's losses, where those are comparable."""

    @property
    def excess(self) -> float:
        """Return the stored run's ACC minus its repeat's, in points."""
        return self.stored.at(RULE).scores["acc"] - self.again.at(RULE).scores["acc"]


def verify(study: Study, count: int) -> Iterator[Check]:
    """Check the study's stored runs, and repeat `count` of them, sampled anew on each call."""
    study = study.model_copy(update={"reference": False})
    planned = StudyRunner(study).plan
    finals, trials = _stored_runs(planned, Store(study.results))
    successes = [run for run in finals if run.is_ok]
    if not successes:
        raise InputError("None of this method's runs succeeded, so there is nothing to verify.")
    yield from _check_code(planned.methods[0], [*finals, *trials])
    yield from _check_scores(successes)
    sample = random.sample(successes, min(count, len(successes)))
    repeats = [_run_again(study, run) for run in sample]
    yield from map(_check_repeat, repeats)
    yield _check_excess([each.excess for each in repeats if each.again.is_ok])


def _stored_runs(planned: Plan, store: Store) -> tuple[list[Run], list[Run]]:
    """Return the protocol's final runs and its trials, or refuse a store that lacks a run.

    Failed runs are included, since an honest store has them too.
    """
    stored = read_runs(store)
    searches = [decided_by(stored, search) for search in planned.searches]
    ids = [slot.filled_by(searches) or "" for slot in planned.slots]
    if not all(run_id in stored for run_id in ids):
        raise InputError(
            f"{store.root} lacks runs of this method as its code now is. Name their store with "
            "--results, or make them by the same command without --verify."
        )
    trials = [stored[trial.run_id] for search in searches for trial in search.trials]
    return [stored[run_id] for run_id in ids], trials


def _place(run: Run) -> str:
    """Return a run's dataset and seed, in words."""
    return f"{dataset_title(run.dataset)}, seed {run.seed}"


def _check_code(method: Registered, runs: Sequence[Run]) -> Iterator[Check]:
    """Yield a check that the method's files are those that the runs recorded, if it has a file.

    A declared revision keeps a run's id through any edit, so compare the files themselves.
    """
    if method.file is None:
        return
    home = method.file.parent
    changed = [name for run in runs for name in changed_files(run.extra.used, home)]
    if {run.extra.source_hash for run in runs} - {"", method.source_hash}:
        changed.insert(0, "its source")
    if changed:
        yield Check(False, f"The code DIFFERS from that of the stored runs: {listing(changed)}.")
    elif method.declares_revision and not all(run.extra.source_hash for run in runs):
        yield Check(True, "Some runs are too old to record their code, so that is not checked.")
    else:
        yield Check(True, "The code is that of the stored runs.")


def _check_scores(runs: Sequence[Run]) -> Iterator[Check]:
    """Yield checks that the stored scores match those recomputed from the stored clusters."""
    tables = stored_tables(runs[0].store, runs)
    wrong = []
    for (run, rule), table in tables.items():
        labels, clusters, is_complete = samples_of(table)
        scores = measure(labels, clusters, is_complete)
        stored = run.at(rule).scores
        errors = (abs(stored[metric] - 100 * (scores[metric] or 0)) for metric in stored)
        if any(error > _SCORE_TOLERANCE for error in errors):
            wrong.append(_place(run))
    checked = {run for run, rule in tables if rule is RULE}
    if wrong:
        yield Check(
            False,
            f"A stored score DIFFERS from its clusters' on: {'; '.join(dict.fromkeys(wrong))}.",
        )
    elif checked:
        yield Check(
            True, f"The scores of {counted(len(checked), 'run')} are those of the clusters."
        )
    if older := len(runs) - len(checked):
        yield Check(
            True, f"No clusters are stored for {older} of the runs: only repeats test those."
        )


def _run_again(study: Study, run: Run) -> _Repeat:
    """Make a run again in a temporary store, with the same settings, seed and threads."""
    with tempfile.TemporaryDirectory() as scratch:
        one_run = {
            "datasets": [FROM_CATALOGUE + run.dataset],
            "seeds": [run.seed],
            "set": dict(run.overrides),
            "tune": 1,
            "tune_fraction": 1,
            "threads": run.machine.threads or 1,
            "device": CPU if run.device == CPU else study.device,
            "results": Path(scratch),
        }
        repeat = study.model_copy(update=one_run)
        StudyRunner(repeat).make()
        (again,) = read_runs(Store(scratch)).values()
        return _Repeat(run, again, _loss_gap(run, again))


def _first_losses(run: Run) -> dict[str, float]:
    """Return a run's losses at its first recorded epoch, keyed by name."""
    losses = run.store.history([run.id]).query("kind == 'loss'")
    first = losses[losses["epoch"] == losses["epoch"].min()]
    return dict(zip(first["name"], first["value"], strict=True))


def _loss_gap(run: Run, again: Run) -> float | None:
    """Return the relative difference of two runs' first losses, or None if not comparable.

    A GPU and a compiled step draw other random numbers, so only uncompiled CPU runs compare.
    """
    is_comparable = run.device == again.device == CPU and not run.machine.compiled
    if not is_comparable or not (now := _first_losses(again)):
        return None
    was = _first_losses(run)
    if was.keys() != now.keys():
        return np.inf
    size = sum(map(abs, now.values())) or 1
    return sum(abs(was[name] - now[name]) for name in now) / size


def _check_repeat(repeat: _Repeat) -> Check:
    """Check one repeat against its stored run.

    Compare their first losses where those are comparable, or else the ACC of a method without
    epochs on the same kind of processor. Any other successful repeat with the same id passes.
    """
    run, again, loss_gap = repeat
    if again.id != run.id:
        return Check(False, f"{_place(run)}: the run has another id now.")
    if not again.is_ok:
        return Check(False, f"{_place(run)}: the run fails now ({again.error}).")
    was = run.at(RULE).scores["acc"]
    now = again.at(RULE).scores["acc"]
    start = f"{_place(run)}: ACC {was:.2f} stored, {now:.2f} again"
    is_same_processor = (run.machine, run.instruction_set) == (again.machine, again.instruction_set)
    if loss_gap is not None:
        holds = loss_gap <= _LOSS_TOLERANCE
        basis = f"its first losses differ by {loss_gap:.1e}"
    elif not again.epochs and is_same_processor:
        holds = abs(repeat.excess) <= _SCORE_TOLERANCE
        basis = "on the same kind of processor"
    else:
        return Check(True, f"{start}, on other hardware.")
    return Check(holds, f"{start}; {basis}: {'holds' if holds else 'DIFFERS'}.")


def _check_excess(excesses: Sequence[float]) -> Check:
    """Check that the stored ACC is not significantly above the repeats' on average.

    Rounding moves a repeat either way, so an honest store has no systematic excess.
    """
    if len(excesses) < FEWEST_SEEDS:
        return Check(True, f"To test the mean of the repeats, use --verify {_RUNS_FOR_POWER}.")
    excess = t_estimate(excesses)
    one_sided_p = excess.p / 2 if excess.mean > 0 else 1 - excess.p / 2
    holds = one_sided_p >= _LEVEL or excess.mean <= _MIN_EXCESS
    text = (
        f"Over {excess.seeds} runs, the stored ACC less the repeated is {excess.mean:+z.2f} "
        f"(p = {one_sided_p:.2g}): {'holds' if holds else 'DIFFERS'}."
    )
    return Check(holds, text)
