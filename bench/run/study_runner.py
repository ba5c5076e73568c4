"""Take a study from its plan to its stored runs: first the trials, then the runs of its slots."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from imvc.bench.analysis.notes import counted
from imvc.bench.analysis.results import Entry, Results
from imvc.bench.analysis.timing import time_estimator
from imvc.bench.plan.command_lines import study_command
from imvc.bench.plan.parsing import format_settings
from imvc.bench.plan.planner import Plan, plan
from imvc.bench.plan.slots import Search
from imvc.bench.plan.study import Study
from imvc.bench.run.hardware import is_card, place_here
from imvc.bench.run.runner import Work, make_runs, work_for
from imvc.bench.store.naming import stored_name
from imvc.bench.store.reference import shipped_runs, shipped_studies
from imvc.bench.store.runs import Run, read_runs
from imvc.bench.store.store import Store
from imvc.bench.store.studies import (
    StudyRecord,
    decided_by,
    read_studies,
    recorded_searches,
    source_record,
    write_study,
)
from imvc.methods.core.devices import device_name

log = logging.getLogger("imvc")


class Outlook(NamedTuple):
    """All that a study has to do, as far as is known before it trains."""

    trials: Work
    runs: Work
    searches: Sequence[Search]


class Rounds:
    """The two rounds of a study: what each must make, and which trial wins each search.

    Training and the dry run both use this class.
    """

    def __init__(self, study: Study, plan: Plan, store: Store) -> None:
        """Read the store, and find the trials that are still to make."""
        self.study = study
        self.plan = plan
        self.store = store
        self.stored = read_runs(store)
        self.searches = plan.searches
        if plan.searches:
            recorded = recorded_searches(read_studies(store, self.stored))
            self.searches = [self._as_recorded(search, recorded) for search in plan.searches]
        self.trials = self._work(_trial_ids(self.searches), are_trials=True)
        # A search loses its winner if any of its trials is made again.
        retrained = {spec.run_id for spec in self.trials.to_train}
        self.searches = [
            search.decided({}) if retrained & set(_trial_ids([search])) else search
            for search in self.searches
        ]

    def _as_recorded(self, search: Search, recorded: Mapping[str, Search]) -> Search:
        """Return the recorded search if it is final and its successes match the store.

        Otherwise return `search` itself.
        """
        known = recorded.get(search.id)
        if known is None or not known.is_final:
            return search
        for trial in known.trials:
            run = self.stored.get(trial.run_id)
            has_succeeded = trial.outcome is not None and trial.outcome.status == "ok"
            if has_succeeded and (run is None or run.outcome(known.rule) != trial.outcome):
                return search
        return known

    def _lost_trials(self) -> set[str]:
        """Return the ids of the trials of final searches, whose failures are not retried."""
        final = [search for search in self.searches if search.is_final]
        if self.study.reference and self.searches:
            shipped = recorded_searches(shipped_studies())
            known = (shipped.get(search.id) for search in self.searches)
            final += [search for search in known if search and search.is_final]
        return set(_trial_ids(final))

    def _work(self, run_ids: Iterable[str], are_trials: bool = False) -> Work:
        """Return the work for those of these runs that the plan holds."""
        specs = self.plan.specs
        planned = dict(specs[run_id] for run_id in run_ids if run_id in specs)
        lost = self._lost_trials() if are_trials else ()
        return work_for(planned, self.study, self.store, self.stored, are_trials, lost)

    def _decided(self, runs: Mapping[str, Run]) -> list[Search]:
        """Return the searches, with each that is not final decided by these runs."""
        return [each if each.is_final else decided_by(runs, each) for each in self.searches]

    def _runs(self, searches: Sequence[Search]) -> Work:
        """Return the work for the slots' runs, except those that are also trials."""
        tried = {spec.run_id for spec in self.trials.planned}
        ids = (slot.filled_by(searches) for slot in self.plan.slots)
        return self._work(run_id for run_id in ids if run_id and run_id not in tried)

    def outlook(self) -> Outlook:
        """Return the work of both rounds, as far as stored and shipped trials decide it."""
        retrained = {spec.run_id for spec in self.trials.to_train}
        known = {run_id: run for run_id, run in self.stored.items() if run_id not in retrained}
        searches = self._decided(known | {run.id: run for run in self.trials.to_copy})
        return Outlook(self.trials, self._runs(searches), searches)

    def after_trials(self) -> Work:
        """Decide the searches by the trials that are now stored, and return the second round."""
        if self.trials.to_train or self.trials.to_copy:
            self.stored = read_runs(self.store)
        self.searches = self._decided(self.stored)
        return self._runs(self.searches)

    def record(self, command: str) -> StudyRecord:
        """Return the study's record, with its searches as they now stand."""
        return StudyRecord(
            kind=self.study.kind,
            name=self.study.name,
            command=command,
            slots=self.plan.slots,
            names_its_rows=self.study.names_its_rows,
            select=self.study.select,
            metric=self.study.metric,
            searches=self.searches,
            sources=[source_record(origin, self.store) for origin in self.plan.origins],
        )


def _trial_ids(searches: Iterable[Search]) -> list[str]:
    """Return the run ids of all the searches' trials."""
    return [trial.run_id for search in searches for trial in search.trials]


def listed_runs(*studies: Rounds) -> pd.DataFrame:
    """Return a row for each trial and run: whether it is stored, and its likely seconds."""
    rows: dict[str, dict[str, Any]] = {}
    for rounds in studies:
        rows |= _study_rows(rounds)
    table = pd.DataFrame(rows.values())
    return table.assign(trial=table["trial"].notna()) if "trial" in table else table


def _study_rows(rounds: Rounds) -> dict[str, dict[str, Any]]:
    """Return the rows of one study's trials and runs, by run id."""
    trials, runs, searches = rounds.outlook()
    to_train = {spec.run_id for spec in (*trials.to_train, *runs.to_train)}
    cards = _card_count(rounds)
    known = [*rounds.stored.values(), *shipped_runs().values()]
    estimate_on_cpu = time_estimator(run for run in known if not is_card(run.device))
    estimate_on_card = time_estimator(run for run in known if is_card(run.device))

    def described(run_id: str) -> dict[str, Any]:
        """Return a run's row, with its estimated seconds."""
        spec, dataset = rounds.plan.specs[run_id]
        on_card = bool(cards) and not runs.needs_cpu(spec)
        estimate = estimate_on_card if on_card else estimate_on_cpu
        is_declined = spec.holdout and spec.settings.method.contract.why_it_cannot_predict
        return {
            "run_id": run_id,
            "method": spec.settings.method.name,
            "method_title": spec.settings.method.contract.title,
            "dataset": spec.dataset,
            "views": ",".join(map(str, spec.views)),
            "rate": spec.rate,
            "seed": spec.seed,
            "changes": format_settings(spec.settings.overrides),
            "stored": run_id not in to_train,
            "seconds": 0 if is_declined else estimate(spec, dataset),
            "cards": cards if on_card else 0,
        }

    # Until a search has its winner, the first trial's runs stand in for the winner's.
    tried = [spec.run_id for spec in trials.planned]
    open_slots = [slot for slot in rounds.plan.slots if slot.filled_by(searches) is None]
    waiting = dict.fromkeys(slot.candidates[0] for slot in open_slots)
    unknown = {"run_id": "?", "changes": "the winning trial's", "stored": False}
    rows = {run_id: described(run_id) | {"trial": True} for run_id in tried}
    for run_id in waiting:
        if run_id in rounds.plan.specs and run_id not in rows:
            rows[run_id] = described(run_id) | unknown
    return rows | {spec.run_id: described(spec.run_id) for spec in runs.planned}


def _card_count(rounds: Rounds) -> int:
    """Return how many GPUs will train.

    A named GPU counts even if it is absent, so that a dry run can ask about it.
    """
    study = rounds.study
    names = list(map(device_name, study.device.split(",")))
    if names == ["auto"] and not study.scheduler:
        return place_here("auto", rounds.plan.methods).cards
    return sum(map(is_card, set(names)))


def duration(seconds: float) -> str:
    """Format seconds as H:MM:SS, rounded up."""
    return str(timedelta(seconds=math.ceil(seconds)))


def by_method(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each method of the listed runs, with the time of those that are to do."""
    rows = []
    for _, method_runs in runs.groupby("method", sort=False):
        seconds = method_runs.loc[~method_runs["stored"], "seconds"]
        rows.append(
            {
                "Method": method_runs["method_title"].iloc[0],
                "Runs": len(method_runs),
                "Stored": len(method_runs) - len(seconds),
                "To do": len(seconds),
                "Time": duration(seconds.sum()) if seconds.notna().all() else "?",
            }
        )
    return pd.DataFrame(rows)


def likely_time(runs: pd.DataFrame, workers: int, on_cluster: bool = False) -> str:
    """Return a sentence that says how long the listed runs that are not stored will take."""
    to_do = runs[~runs["stored"]]
    seconds = to_do["seconds"]
    if not seconds.count():
        return "No similar run is stored, so the time that this takes is not known yet."
    cards = to_do["cards"].max()
    # Workers that share a card take turns on it. On a cluster, each has its own.
    on_cards = seconds[to_do["cards"] > 0].sum() / cards if cards and not on_cluster else 0
    wall = duration(max(seconds.sum() / workers, on_cards, seconds.max()))
    resources = counted(workers, "worker") + (" and a GPU" if cards else " on the CPU")
    sentence = f"Going by similar runs, training takes about {wall} with {resources}"
    if unknown := seconds.isna().sum():
        return f"{sentence}, not counting {counted(unknown, 'run')} unlike any that is stored."
    return f"{sentence}."


class Made(NamedTuple):
    """The outcome of a study: its record, and its number of failures."""

    record: StudyRecord
    failures: int
    """Counts the runs that failed, and the trials of each search in which none succeeded."""


class StudyRunner:
    """Plans a study, and makes and stores its runs. Every command that runs a study uses it.

    Creating one plans the study, under the names that its store gives its plugins. Planning refuses
    all bad input, and logs what was chosen on the user's behalf.

    Parameters
    ----------
    study
        What to run.
    said
        The remarks that have been logged already, to which the new ones are added. A command with
        several studies passes one set to all, so that no remark is repeated.
    """

    def __init__(self, study: Study, said: set[str] | None = None) -> None:
        self.study = study
        self.plan: Plan = plan(study, partial(stored_name, Store(study.results)))
        said = set() if said is None else said
        for remark in self.plan.remarks:
            if remark not in said:
                log.info(remark)
        said.update(self.plan.remarks)

    @property
    def command(self) -> str:
        """The command line that makes this study."""
        return study_command(self.study, (dataset.name for dataset in self.plan.datasets))

    def rounds(self) -> Rounds:
        """Return what is stored and what is left to do, and write nothing."""
        return Rounds(self.study, self.plan, Store(self.study.results))

    def make(self, command: str | None = None, is_brief: bool = False) -> Made:
        """Make the missing runs, and store the study's record, which quotes `command`.

        With `is_brief`, a run that succeeds gets no line of its own.
        """
        study = self.study
        store = Store(study.results, repairs=True)
        store.ensure_writable()
        rounds = Rounds(study, self.plan, store)
        record = rounds.record(command or self.command)
        has_said_time = False

        def save_record() -> None:
            """Write the study's record as it now stands."""
            write_study(store, record, study.shard[0] if study.shard else None)

        def say_time(workers: int) -> None:
            """Say the likely time once, for the trials and the runs that follow them."""
            nonlocal has_said_time
            if not has_said_time:
                log.info(likely_time(listed_runs(rounds), workers, bool(study.scheduler)))
            has_said_time = True

        failed: set[str] = set()
        if rounds.trials.planned:
            failed = make_runs(rounds.trials, study, store, save_record, say_time, is_brief)
        runs = rounds.after_trials()
        record = replace(record, searches=rounds.searches)
        if rounds.trials.planned:
            save_record()
        if runs.planned or not rounds.trials.planned:
            failed |= make_runs(runs, study, store, save_record, say_time, is_brief)
        failed_searches = [search for search in record.searches if search.has_failed]
        counted_ids = {*record.run_ids, *_trial_ids(failed_searches)}
        return Made(record, len(failed & counted_ids))

    def entries(self, record: StudyRecord) -> list[Entry]:
        """Read the runs that the study's record lists, in its order."""
        return Results.read(Store(self.study.results)).listed_by(record)
