"""What each study listed, kept beside the runs so that its report can be redrawn.

This is the one place that knows the JSON, and that upgrades an older record as it reads it.
"""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from imvc.bench.plan.search import Outcome, Search, Trial
from imvc.bench.plan.selection import LAST, RULES, tuning_rule
from imvc.bench.plan.slots import Slot
from imvc.bench.plan.spec import digest
from imvc.bench.store.files import write_text
from imvc.bench.store.provenance import Source
from imvc.bench.store.run import Run
from imvc.bench.store.store import Store

log = logging.getLogger("imvc")


@dataclass(frozen=True, eq=False)
class StudyRecord:
    kind: str
    name: str | None
    command: str
    slots: Sequence[Slot]
    names_its_rows: bool = False
    select: str = LAST.name
    metric: str = "acc"
    searches: Sequence[Search] = ()
    sources: Sequence[Source] = ()
    started_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat())

    @cached_property
    def key(self) -> str:
        """An edited study gets a new record. The old one still says what its runs were for."""
        slots = list(map(_slot_json, self.slots))
        files = [source["files"][0].get("near") for source in self.sources]
        return digest([self.kind, self.name, slots, [each.id for each in self.searches], files])

    @cached_property
    def run_ids(self) -> list[str | None]:
        """Of each slot. None where a search has no winner yet."""
        return [slot.filled_by(self.searches) for slot in self.slots]

    @cached_property
    def searched_ids(self) -> set[str]:
        """The trials, and the runs that any of them would bring by winning."""
        trials = {trial.run_id for search in self.searches for trial in search.trials}
        return trials.union(*(slot.candidates for slot in self.slots))

    def search_of(self, slot: Slot) -> Search | None:
        return None if slot.search is None else self.searches[slot.search]


def decided_by(runs: Mapping[str, Run], search: Search) -> Search:
    """Return the search with the outcomes that these runs give its trials."""
    trials = [runs[trial.run_id] for trial in search.trials if trial.run_id in runs]
    return search.decided({run.id: run.outcome(search.rule) for run in trials})


def recorded_searches(studies: Iterable[StudyRecord]) -> dict[str, Search]:
    """Return the searches that have ended, by id. Of two records of one, the first counts."""
    found: dict[str, Search] = {}
    for study in studies:
        for search in study.searches:
            if search.winner is not None:
                found.setdefault(search.id, search)
    return found


def write_study(store: Store, study: StudyRecord, shard: int | None = None) -> None:
    """Each shard of a tuned study has a file of its own, since it alone knows its winners."""
    name = study.key if shard is None or not study.searches else f"{study.key}-{shard}"
    stored = {each.name: getattr(study, each.name) for each in fields(study)}
    stored["slots"] = list(map(_slot_json, study.slots))
    stored["searches"] = [_search_json(*numbered) for numbered in enumerate(study.searches)]
    write_text(store.root / "studies" / f"{name}.json", json.dumps(stored) + "\n")


def read_studies(store: Store, runs: Mapping[str, Run]) -> list[StudyRecord]:
    """Return each study once, the newest first.

    The records of 0.1 hold no outcomes, so their searches take those of the store's `runs`.
    """
    studies = []
    for path in sorted(store.root.glob("studies/[!._]*.json")):
        try:
            studies.append(_study(json.loads(path.read_bytes())))
        except (ValueError, TypeError, KeyError, AttributeError):
            log.warning("%s is damaged and is left out. Its command writes it again.", path)
    return one_of_each(studies, runs)


def one_of_each(studies: Iterable[StudyRecord], runs: Mapping[str, Run] = {}) -> list[StudyRecord]:
    """Return the newest record of each study, the newest first.

    A search that it left open, as a shard does, takes its outcomes from another record or `runs`.
    """
    studies = sorted(studies, key=lambda study: study.started_at, reverse=True)
    recorded = recorded_searches(studies)

    def ended(search: Search) -> Search:
        if search.winner is not None:
            return search
        return recorded.get(search.id) or decided_by(runs, search)

    newest: dict[str, StudyRecord] = {}
    for study in studies:
        study = replace(study, searches=list(map(ended, study.searches)))
        newest.setdefault(study.key, study)
    return list(newest.values())


def _slot_json(slot: Slot) -> dict[str, Any]:
    stored = {name: value for name, value in vars(slot).items() if value is not None}
    if slot.search is None:
        del stored["candidates"]
    return stored


def _search_json(number: int, search: Search) -> dict[str, Any]:
    stored = {each.name: getattr(search, each.name) for each in fields(search)}
    trials = [trial._asdict() for trial in search.trials]
    return {
        "number": number,
        **stored,
        "rule": search.rule.name,
        "trials": trials,
        "winner": search.winner,
    }


def _known(stored: Mapping[str, Any], kind: Any) -> dict[str, Any]:
    """A later release may add keys."""
    return {each.name: stored[each.name] for each in fields(kind) if each.name in stored}


def _trial(stored: Mapping[str, Any]) -> Trial:
    outcome = Outcome(*stored["outcome"]) if stored.get("outcome") else None
    return Trial(stored["run_id"], stored["settings_id"], stored["values"], outcome)


def _study(stored: Mapping[str, Any]) -> StudyRecord:
    implied_rule = tuning_rule(stored.get("select", LAST.name))

    def search(stored: Mapping[str, Any]) -> Search:
        rule = RULES[stored["rule"]] if "rule" in stored else implied_rule
        trials = tuple(map(_trial, stored["trials"]))
        return Search(**_known({**stored, "rule": rule, "trials": trials}, Search))

    slots = [Slot(**_known(slot, Slot)) for slot in stored["slots"]]
    searches = list(map(search, stored.get("searches", ())))
    return StudyRecord(**_known({**stored, "slots": slots, "searches": searches}, StudyRecord))
