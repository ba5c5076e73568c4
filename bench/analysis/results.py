"""Decide which stored runs count: current or stale, trial or final, and from which search."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from imvc.bench.analysis.filters import Filter
from imvc.bench.analysis.notes import Kind, Note, detail, grouped
from imvc.bench.analysis.staleness import (
    Freshness,
    Staleness,
    disambiguate_methods,
    superseded_runs,
)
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
    """A run, in the role in which a table shows it.

    A preset that won its search can have two entries: an untuned one and a tuned one.
    """

    run: Run
    change: str = ""
    """Why the run is out of date, or an empty string."""
    search: Search | None = None
    slot: Slot | None = None


class _SearchUse(NamedTuple):
    """One study's use of a search."""

    study: StudyRecord
    search: Search
    run_ids: list[str | None]
    is_finished: bool


@dataclass(frozen=True)
class Results:
    """The runs of one store. Each method that narrows them returns another `Results`."""

    stored: Mapping[str, Run]
    """All runs of the store, keyed by id."""
    studies: Sequence[StudyRecord]
    """The study records, newest first."""
    staleness: Staleness
    freshness: Mapping[str, Freshness]
    runs: Mapping[str, Run]
    """The stored runs that are still selected."""
    notes: Sequence[Note] = ()
    """Notes on the runs that were left out."""

    @classmethod
    def of(cls, store: Store, runs: Mapping[str, Run], studies: Sequence[StudyRecord]) -> Self:
        """Return the results of runs and studies that have been read from a store."""
        staleness = Staleness(store, studies)
        freshness = {run.id: staleness.of(run) for run in runs.values()}
        runs = disambiguate_methods(runs, freshness)
        return cls(runs, studies, staleness, freshness, runs)

    @classmethod
    def read(cls, store: Store) -> Self:
        """Read a store's runs and studies."""
        runs = read_runs(store)
        return cls.of(store, runs, read_studies(store, runs))

    @classmethod
    def shipped(cls) -> Self:
        """Return the shipped reference runs and their studies."""
        return cls.of(reference_store(), shipped_runs(), shipped_studies())

    def keeping(self, runs: Iterable[Run]) -> Self:
        """Return a copy in which exactly these runs are selected."""
        return replace(self, runs={run.id: run for run in runs})

    def where(self, wanted: Filter, beside: Collection[Run] = ()) -> Self:
        """Return a copy narrowed to the runs that match a filter.

        The filter may also use names that only the runs in `beside` have.
        """
        fits = wanted.test([*self.stored.values(), *beside])
        return self.keeping(filter(fits, self.runs.values()))

    def of_study(self, study: StudyRecord) -> Self:
        """Return a copy narrowed to one study and its runs, including trials."""
        ids = {*study.run_ids, *study.searched_ids}
        narrowed = self.keeping(run for run in self.runs.values() if run.id in ids)
        return replace(narrowed, studies=[study])

    def current(self) -> Self:
        """Return a copy without the runs that newer data or code has superseded.

        Trials supersede no run, and are always kept.
        """
        final = [run for run in self.runs.values() if self.kinds[run.id] != "trial"]
        left_out, notes = superseded_runs(final, self.freshness)
        narrowed = self.keeping(run for run in self.runs.values() if run not in left_out)
        return replace(narrowed, notes=[*self.notes, *notes])

    @cached_property
    def kinds(self) -> dict[str, str]:
        """Return what each stored run is for, by id: `run`, `tuned`, `trial` or a kind of study.

        A shipped run that no study lists is `unlisted`: it can be reused, but is in no table.
        """
        kinds = {run.id: "unlisted" if run.is_shipped else "run" for run in self.stored.values()}
        for study in self.studies:
            kinds |= dict.fromkeys(study.searched_ids, "trial")
        for study in self.studies:
            if study.traits in VARYING:
                kinds |= dict.fromkeys(filter(None, study.run_ids), study.kind)
        kinds |= dict.fromkeys(self._untuned_ids([RUN]), "run")
        for use in self._search_uses:
            if not use.search.has_failed:
                kinds |= dict.fromkeys(filter(None, use.run_ids), "tuned")
        return {run_id: kinds[run_id] for run_id in self.stored}

    def _untuned_ids(self, kinds: Collection[StudyKind]) -> set[str]:
        """Return the ids of the untuned runs of these kinds of study."""
        studies = (study for study in self.studies if study.traits in kinds)
        return {slot.run_id for study in studies for slot in study.slots if slot.run_id}

    def entry(self, run: Run, search: Search | None = None, slot: Slot | None = None) -> Entry:
        """Return a run as an entry, with the reason why it is out of date, if it is."""
        return Entry(run, self.freshness[run.id].change, search, slot)

    def untuned(self, also: Collection[StudyKind] = ()) -> list[Entry]:
        """Return the untuned entries of Table 1, and those of the kinds of study in `also`."""
        asked = self._untuned_ids([RUN, *also])
        runs = self.runs.values()
        return [self.entry(run) for run in runs if run.id in asked or self.kinds[run.id] == "run"]

    @cached_property
    def _search_uses(self) -> list[_SearchUse]:
        """Return each search of each study that compares methods, newest study first."""
        uses: list[_SearchUse] = []
        for study in self.studies:
            if not study.traits.compares_methods:
                continue
            places = zip(study.slots, study.run_ids, strict=True)
            for number, of_search in grouped(places, lambda place: place[0].search).items():
                if number is not None:
                    ids = [run_id for _, run_id in of_search]
                    is_finished = all(run_id in self.stored for run_id in ids)
                    uses.append(_SearchUse(study, study.searches[number], ids, is_finished))
        return uses

    def tuned(self, rule: Rule) -> tuple[list[Entry], list[Note]]:
        """Return the runs of each cell's winner, and notes on the searches that are not shown."""
        entries = []
        notes = []
        for uses in grouped(self._search_uses, lambda use: use.search.cell).values():
            shown = self._search_to_show(uses, rule)
            newer = uses[: uses.index(shown)] if shown else uses
            for use in newer:
                if not use.is_finished:
                    notes += self._unfinished_notes(use, shown)
            if shown is None:
                continue
            ended = [use for use in uses if use.search.winner is not None]
            winner = shown.search.winning.settings_id
            same_winner = [use for use in ended if use.search.winning.settings_id == winner]
            runs = dict.fromkeys(run for use in same_winner for run in self._runs_of(use))
            entries += [self.entry(run, shown.search) for run in runs]
            for use in ended:
                if use.is_finished and use not in same_winner and (left_out := self._runs_of(use)):
                    place = _place(left_out[0])
                    text = f"Another search for {place} had another winner, and is left out."
                    notes.append(detail(text))
        return entries, list(dict.fromkeys(notes))

    def main(self, rule: Rule) -> list[Entry]:
        """Return the entries of Table 1."""
        return self.untuned() + self.tuned(rule)[0]

    def _search_to_show(self, uses: Sequence[_SearchUse], rule: Rule) -> _SearchUse | None:
        """Return which of a cell's searches to show, or None if none has a stored final run.

        Prefer a finished search, then one with a successful winner, then one under this rule, and
        then the newest.
        """

        def merit(use: _SearchUse) -> tuple[bool, ...]:
            """Return a sort key that is higher for a preferred search."""
            return use.is_finished, use.search.is_final, use.search.rule is tuning_rule(rule.name)

        begun = [use for use in uses if any(run_id in self.stored for run_id in use.run_ids)]
        return max(begun, key=merit, default=None)

    def _runs_of(self, use: _SearchUse) -> list[Run]:
        """Return the selected final runs of a search."""
        return [self.runs[run_id] for run_id in use.run_ids if run_id and run_id in self.runs]

    def _unfinished_notes(self, use: _SearchUse, shown: _SearchUse | None) -> list[Note]:
        """Return a note on an unfinished search, or none if the user need not be told.

        There is none for a search that is shown, shipped or out of date, or that has no selected
        trial.
        """
        trial_ids = (trial.run_id for trial in use.search.trials)
        trials = [self.runs[run_id] for run_id in trial_ids if run_id in self.runs]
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
        """Return the entries of a study's selected runs, in the study's order.

        `change` says why the study itself is out of date, and marks every entry.
        """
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
