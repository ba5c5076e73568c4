"""A study in two rounds: the trials of its searches, and then the runs of its slots."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from imvc.bench.plan.planner import Plan
from imvc.bench.plan.search import Search
from imvc.bench.plan.study import Study
from imvc.bench.run.pending import Work, work_for
from imvc.bench.store.provenance import source_record
from imvc.bench.store.reference import shipped_studies
from imvc.bench.store.run import Run, read_runs
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord, decided_by, read_studies, recorded_searches


class Outlook(NamedTuple):
    """All that a study has to do, as far as is known before it trains."""

    trials: Work
    runs: Work
    searches: Sequence[Search]


class Rounds:
    """Training and the dry run both ask this what to make, and who has won."""

    def __init__(self, study: Study, plan: Plan, store: Store) -> None:
        self.study = study
        self.plan = plan
        self.store = store
        self.stored = read_runs(store)
        self.searches = plan.searches
        if plan.searches:
            recorded = recorded_searches(read_studies(store, self.stored))
            self.searches = [self._as_recorded(search, recorded) for search in plan.searches]
        self.trials = self._work(_trial_ids(self.searches), are_trials=True)
        # A search stands only while none of its trials is made again.
        anew = {spec.run_id for spec in self.trials.to_train}
        self.searches = [
            search.decided({}) if anew & set(_trial_ids([search])) else search
            for search in self.searches
        ]

    def _as_recorded(self, search: Search, recorded: Mapping[str, Search]) -> Search:
        """Return its record if that is final, and the successes in it are still those stored."""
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
        """Those of a final search: if they failed, they are not tried again."""
        final = [search for search in self.searches if search.is_final]
        if self.study.reference and self.searches:
            shipped = recorded_searches(shipped_studies())
            known = (shipped.get(search.id) for search in self.searches)
            final += [search for search in known if search and search.is_final]
        return set(_trial_ids(final))

    def _work(self, run_ids: Iterable[str], are_trials: bool = False) -> Work:
        specs = self.plan.specs
        planned = dict(specs[run_id] for run_id in run_ids if run_id in specs)
        lost = self._lost_trials() if are_trials else ()
        return work_for(planned, self.study, self.store, self.stored, are_trials, lost)

    def _decided(self, runs: Mapping[str, Run]) -> list[Search]:
        return [each if each.is_final else decided_by(runs, each) for each in self.searches]

    def _runs(self, searches: Sequence[Search]) -> Work:
        """The runs of the slots, less those that were trials."""
        tried = {spec.run_id for spec in self.trials.planned}
        ids = (slot.filled_by(searches) for slot in self.plan.slots)
        return self._work(run_id for run_id in ids if run_id and run_id not in tried)

    def outlook(self) -> Outlook:
        anew = {spec.run_id for spec in self.trials.to_train}
        known = {run_id: run for run_id, run in self.stored.items() if run_id not in anew}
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
    return [trial.run_id for search in searches for trial in search.trials]
