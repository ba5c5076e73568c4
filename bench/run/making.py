"""From a study to its stored runs and its record."""

import logging
from dataclasses import replace
from functools import partial
from typing import NamedTuple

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


def plan_for_store(study: Study, said: set[str] | None = None) -> Plan:
    """Plan the study under the names that its store gives its plugins, and say what was chosen.

    A command with several studies passes the remarks that it has `said`, to which these are added.
    """
    planned = plan(study, partial(stored_name, Store(study.results)))
    said = set() if said is None else said
    for remark in planned.remarks:
        if remark not in said:
            log.info(remark)
    said.update(planned.remarks)
    return planned


def make_study(study: Study, planned: Plan, command: str, is_brief: bool = False) -> Made:
    """Make a study's missing runs. With `is_brief`, a run that succeeds gets no line of its own."""
    store = Store(study.results, repairs=True)
    store.ensure_writable()
    rounds = Rounds(study, planned, store)
    record = rounds.record(command)
    has_said_time = False

    def save_record() -> None:
        write_study(store, record, study.shard[0] if study.shard else None)

    def say_time(workers: int) -> None:
        """Once, for the trials and the runs that follow them."""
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
