"""From a study to its stored runs and its record."""

import logging
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from imvc.bench.analysis.results import Entry, Results
from imvc.bench.plan.commands import study_command
from imvc.bench.plan.planner import Plan, plan
from imvc.bench.plan.study import Study
from imvc.bench.run.dry_run import likely_time, listed_runs
from imvc.bench.run.rounds import Rounds
from imvc.bench.run.runner import make_runs
from imvc.bench.store.naming import stored_name
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord, write_study

log = logging.getLogger("imvc")


class Made(NamedTuple):
    record: StudyRecord
    failures: int
    """The runs that failed, and the trials of each search in which none succeeded."""


class StudyRunner:
    """A study from its plan to its stored runs. Every command that trains goes through it.

    Making one plans the study, under the names that its store gives its plugins. That refuses all
    bad input, and says what was chosen on the user's behalf. A command with several studies passes
    the remarks that it has `said`, to which the new ones are added.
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
        in_vain = [search for search in record.searches if search.has_failed]
        counting = {*record.run_ids, *(trial.run_id for each in in_vain for trial in each.trials)}
        return Made(record, len(failed & counting))

    def entries(self, record: StudyRecord) -> list[Entry]:
        """Read the runs that the study's record lists, in its order."""
        return Results.read(Store(self.study.results)).listed_by(record)
