"""Checking a method's stored runs, by making a sample of them again."""

import random
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from imvc.bench.analysis.cells import Cell, arrange
from imvc.bench.analysis.results import Results
from imvc.bench.leaderboard.board import RULE
from imvc.bench.plan.study import Study
from imvc.bench.run.making import make_study, plan_for_store
from imvc.bench.run.rounds import Rounds
from imvc.bench.store.run import Run, read_runs
from imvc.bench.store.store import Store
from imvc.datasets.catalogue import FROM_CATALOGUE
from imvc.datasets.errors import InputError

_LEAST_TOLERANCE = 0.5  # points


class Check(NamedTuple):
    holds: bool
    text: str


def verify(study: Study, count: int) -> Iterator[Check]:
    """Make `count` of the study's stored runs again, in a scratch store. Each call draws others."""
    study = study.model_copy(update={"reference": False})
    store = Store(study.results)
    rounds = Rounds(study, plan_for_store(study), store)
    trials, runs, searches = rounds.outlook()
    if trials.to_train or any(x.run_id not in rounds.stored for x in runs.to_train):
        raise InputError(
            f"{study.results} lacks runs of this method as its code now is. Name their store with "
            "--results, or make them by the same command without --verify."
        )
    rounds.searches = searches
    cells = arrange(Results.read(store).listed_by(rounds.record(command="")), RULE)
    stored = [(cell, run) for cell in cells for run in cell.successes]
    if not stored:
        raise InputError("None of this method's runs succeeded, so there is nothing to verify.")
    for cell, run in random.sample(stored, min(count, len(stored))):
        yield _check(cell, run, _made_again(study, run))


def _made_again(study: Study, run: Run) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        one_run = {
            "datasets": [FROM_CATALOGUE + run.dataset],
            "seeds": [run.seed],
            "set": dict(run.overrides),
            "tune": 1,
            "tune_fraction": 1,
            "results": Path(scratch),
        }
        again = study.model_copy(update=one_run)
        make_study(again, plan_for_store(again), command="")
        (made,) = read_runs(Store(scratch)).values()
    return made


def _check(cell: Cell, run: Run, again: Run) -> Check:
    """On other hardware a training takes another path, and so may move as far as the seeds do."""
    place = f"{cell.place}, seed {run.seed}"
    if again.id != run.id:
        return Check(False, f"{place}: the run has another id now.")
    if not again.is_ok:
        return Check(False, f"{place}: the run fails now ({again.error}).")
    was, now = (each.at(RULE).scores["acc"] for each in (run, again))
    others = [x.at(RULE).scores["acc"] for x in cell.successes if x is not run]
    # Neither of the run's own two scores may widen its tolerance.
    tolerance = max(_LEAST_TOLERANCE, max(others) - min(others) if others else 0)
    holds = abs(now - was) <= tolerance
    verdict = "holds" if holds else "DIFFERS"
    scores = f"ACC {was:.2f} stored, {now:.2f} again (may differ by {tolerance:.2f})"
    return Check(holds, f"{place}: {scores}: {verdict}.")
