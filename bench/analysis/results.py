"""Which runs count: current or stale, trial or final, and of which search."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from imvc.bench.analysis.filters import Filter
from imvc.bench.analysis.notes import Kind, Note, detail, grouped
from imvc.bench.analysis.staleness import Freshness, Staleness, superseded_runs, told_apart
from imvc.bench.plan.checkpoints import Rule, tuning_rule
from imvc.bench.plan.parsing import format_rate
from imvc.bench.plan.slots import Search, Slot
from imvc.bench.plan.study_kinds import RUN, VARYING, StudyKind
from imvc.bench.store.reference import reference_store, shipped_runs, shipped_studies
from imvc.bench.store.runs import Run, read_runs
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord, read_studies
from imvc.datasets.catalogue import dataset_title


class Entry(NamedTuple):
    """A run in the role in which a table shows it. A preset that won its search has two."""

    run: Run
    change: str = ""
    """Why it is out of date."""
    search: Search | None = None
    slot: Slot | None = None


class _Use(NamedTuple):
    """One study's use of a search."""

    study: StudyRecord
    search: Search
    run_ids: list[str | None]
    is_finished: bool


@dataclass(frozen=True)
class Results:
    """The runs of one store. Each method that narrows them returns another `Results`."""

    stored: Mapping[str, Run]
    studies: Sequence[StudyRecord]
    """The newest first."""
    staleness: Staleness
    freshness: Mapping[str, Freshness]
    runs: Mapping[str, Run]
    """Those of the stored ones that are still selected."""
    notes: Sequence[Note] = ()
    """On what was left out."""

    @classmethod
    def of(cls, store: Store, runs: Mapping[str, Run], studies: Sequence[StudyRecord]) -> Self:
        staleness = Staleness(store, studies)
        freshness = {run.id: staleness.of(run) for run in runs.values()}
        runs = told_apart(runs, freshness)
        return cls(runs, studies, staleness, freshness, runs)

    @classmethod
    def read(cls, store: Store) -> Self:
        runs = read_runs(store)
        return cls.of(store, runs, read_studies(store, runs))

    @classmethod
    def shipped(cls) -> Self:
        return cls.of(reference_store(), shipped_runs(), shipped_studies())

    def keeping(self, runs: Iterable[Run]) -> Self:
        return replace(self, runs={run.id: run for run in runs})

    def where(self, wanted: Filter, beside: Collection[Run] = ()) -> Self:
        """The names in `wanted` may also be those of the runs `beside` these."""
        fits = wanted.test([*self.stored.values(), *beside])
        return self.keeping(filter(fits, self.runs.values()))

    def of_study(self, study: StudyRecord) -> Self:
        ids = {*study.run_ids, *study.searched_ids}
        narrowed = self.keeping(run for run in self.runs.values() if run.id in ids)
        return replace(narrowed, studies=[study])

    def current(self) -> Self:
        """Leave out the runs whose data or code has newer runs. Trials take no run's place."""
        final = [run for run in self.runs.values() if self.kinds[run.id] != "trial"]
        left_out, notes = superseded_runs(final, self.freshness)
        narrowed = self.keeping(run for run in self.runs.values() if run not in left_out)
        return replace(narrowed, notes=[*self.notes, *notes])

    @cached_property
    def kinds(self) -> dict[str, str]:
        """Return what each stored run is for, by id: `run`, `tuned`, `trial` or a kind of study.

        A shipped run that no study lists is `unlisted`: it stands in for its id, and in no table.
        """
        kinds = {run.id: "unlisted" if run.is_shipped else "run" for run in self.stored.values()}
        for study in self.studies:
            kinds |= dict.fromkeys(study.searched_ids, "trial")
        for study in self.studies:
            if study.traits in VARYING:
                kinds |= dict.fromkeys(filter(None, study.run_ids), study.kind)
        kinds |= dict.fromkeys(self._asked_for([RUN]), "run")
        for use in self._uses:
            if not use.search.has_failed:
                kinds |= dict.fromkeys(filter(None, use.run_ids), "tuned")
        return {run_id: kinds[run_id] for run_id in self.stored}

    def _asked_for(self, kinds: Collection[StudyKind]) -> set[str]:
        """Return the ids of the untuned runs of these kinds of study."""
        studies = (study for study in self.studies if study.traits in kinds)
        return {slot.run_id for study in studies for slot in study.slots if slot.run_id}

    def entry(self, run: Run, search: Search | None = None, slot: Slot | None = None) -> Entry:
        return Entry(run, self.freshness[run.id].change, search, slot)

    def untuned(self, also: Collection[StudyKind] = ()) -> list[Entry]:
        """Return those of Table 1, and the variants of the kinds of study in `also`."""
        asked = self._asked_for([RUN, *also])
        runs = self.runs.values()
        return [self.entry(run) for run in runs if run.id in asked or self.kinds[run.id] == "run"]

    @cached_property
    def _uses(self) -> list[_Use]:
        uses = []
        for study in (study for study in self.studies if study.traits.compares_methods):
            places = zip(study.slots, study.run_ids, strict=True)
            for number, own in grouped(places, lambda place: place[0].search).items():
                if number is not None:
                    ids = [run_id for _, run_id in own]
                    is_finished = all(run_id in self.stored for run_id in ids)
                    uses.append(_Use(study, study.searches[number], ids, is_finished))
        return uses

    def tuned(self, rule: Rule) -> tuple[list[Entry], list[Note]]:
        """Return the runs of each cell's winner, and notes on the searches that are not shown."""
        entries = []
        notes = []
        for uses in grouped(self._uses, lambda use: use.search.cell).values():
            shown = self._counting(uses, rule)
            newer = uses[: uses.index(shown)] if shown else uses
            notes += [
                x for use in newer if not use.is_finished for x in self._unfinished(use, shown)
            ]
            if shown is None:
                continue
            ended = [use for use in uses if use.search.winner is not None]
            winner = shown.search.winning.settings_id
            joining = [use for use in ended if use.search.winning.settings_id == winner]
            runs = dict.fromkeys(run for use in joining for run in self._runs_of(use))
            entries += [self.entry(run, shown.search) for run in runs]
            others = (use for use in ended if use.is_finished and use not in joining)
            notes += [
                detail(f"Another search for {_place(run)} had another winner, and is left out.")
                for use in others
                for run in self._runs_of(use)[:1]
            ]
        return entries, list(dict.fromkeys(notes))

    def main(self, rule: Rule) -> list[Entry]:
        """Return the entries of Table 1."""
        return self.untuned() + self.tuned(rule)[0]

    def _counting(self, uses: Sequence[_Use], rule: Rule) -> _Use | None:
        """A finished search beats an unfinished one; then one under this rule, then the newest."""

        def merit(use: _Use) -> tuple[bool, ...]:
            return use.is_finished, use.search.is_final, use.search.rule is tuning_rule(rule.name)

        begun = [use for use in uses if any(run_id in self.stored for run_id in use.run_ids)]
        return max(begun, key=merit, default=None)

    def _runs_of(self, use: _Use) -> list[Run]:
        return [self.runs[run_id] for run_id in use.run_ids if run_id and run_id in self.runs]

    def _unfinished(self, use: _Use, shown: _Use | None) -> list[Note]:
        trials = [self.runs[x.run_id] for x in use.search.trials if x.run_id in self.runs]
        if not trials or trials[0].is_shipped or self.freshness[trials[0].id].change:
            return []
        if shown and shown.search.id == use.search.id:
            return []
        text = (
            f"A search of {len(use.search.trials)} trials for {_place(trials[0])} is unfinished, "
            "and is left out. Its command goes on from where it stopped."
        )
        return [Note(Kind.UNFINISHED, text)]

    def listed_by(self, study: StudyRecord, change: str = "") -> list[Entry]:
        """Return a study's runs in its order. `change` is why the study itself is out of date."""
        entries = [
            self.entry(self.runs[run_id], study.search_of(slot), slot)
            for slot, run_id in zip(study.slots, study.run_ids, strict=True)
            if run_id and run_id in self.runs
        ]
        return [entry._replace(change=change or entry.change) for entry in entries]


def _place(run: Run) -> str:
    """Return a run's method, dataset and rate, in words."""
    rate = format_rate(f"{run.experiment.rate:g}", run.holdout)
    return f"{run.title} on {dataset_title(run.dataset)} at rate {rate}"
