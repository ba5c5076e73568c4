"""Study records: each study's runs and source files, stored so that its report can be redrawn.

This is the one place that knows the JSON, and that upgrades an older record as it reads it. Its
keys are written out, so that renaming a field changes no file. Unknown keys are ignored.
"""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from imvc.bench.plan.checkpoints import LAST, RULES, Rule, tuning_rule
from imvc.bench.plan.origins import Origin
from imvc.bench.plan.run_spec import digest
from imvc.bench.plan.slots import Search, Slot, Trial, TrialOutcome
from imvc.bench.plan.study_kinds import StudyKind, kind_named
from imvc.bench.plugins.fingerprints import fingerprint, stamp
from imvc.bench.store.files import write_text
from imvc.bench.store.runs import Run
from imvc.bench.store.store import Store
from imvc.datasets.platforms import path_from

log = logging.getLogger("imvc")

Source = dict[str, Any]
"""An `Origin` as it is stored, with the paths and the fingerprint of each file."""


def _now() -> str:
    """Return the current UTC time in ISO format."""
    return datetime.now(UTC).isoformat()


@dataclass(frozen=True, eq=False)
class StudyRecord:
    """The stored record of a study: its command, slots, searches and source files."""

    kind: str
    name: str | None
    command: str
    slots: Sequence[Slot]
    names_its_rows: bool = False
    select: str = LAST.name
    metric: str = "acc"
    searches: Sequence[Search] = ()
    sources: Sequence[Source] = ()
    started_at: str = field(default_factory=_now)

    @property
    def traits(self) -> StudyKind:
        """Return the traits of this kind of study."""
        return kind_named(self.kind)

    @cached_property
    def key(self) -> str:
        """Return the hash that identifies the study, and names its file.

        An edited study gets a new key, so the old record still says what its runs were for.
        """
        slots = list(map(_slot_json, self.slots))
        files = [source["files"][0].get("near") for source in self.sources]
        return digest([self.kind, self.name, slots, [each.id for each in self.searches], files])

    @cached_property
    def run_ids(self) -> list[str | None]:
        """Return each slot's run id, or None where its search has no winner yet."""
        return [slot.filled_by(self.searches) for slot in self.slots]

    @cached_property
    def searched_ids(self) -> set[str]:
        """Return the run ids of the trials, and of the runs that any winner would lead to."""
        run_ids: set[str] = set()
        for search in self.searches:
            run_ids.update(trial.run_id for trial in search.trials)
        for slot in self.slots:
            run_ids.update(slot.candidates)
        return run_ids

    def search_of(self, slot: Slot) -> Search | None:
        """Return a slot's search, or None if the slot is not tuned."""
        return None if slot.search is None else self.searches[slot.search]


def located(file: dict[str, Any], store: Store) -> Path:
    """Return where a recorded file is now.

    Its path from the store is tried before its absolute path, so that a project can be copied or
    moved whole.
    """
    near = (store.root.resolve() / file.get("near", file["path"])).resolve()
    return near if near.exists() else Path(file["path"])


def recorded_files(sources: Iterable[Source], store: Store) -> list[Path]:
    """Return the current paths of these sources' files and folders, sorted."""
    paths: set[Path] = set()
    for source in sources:
        paths.update(located(file, store) for file in source["files"])
    return sorted(paths)


def source_record(origin: Origin, store: Store) -> Source:
    """Return an origin as it is stored, with its files as they are now."""
    files = []
    for path in origin.files:
        files.append(_stored_paths(path, store) | {"hash": fingerprint(path), "stamp": stamp(path)})
    return {
        "kind": origin.kind,
        "name": origin.name,
        "version": origin.version,
        "files": files,
        "declaring_class": origin.declaring_class,
    }


def relocate_source(source: Source, old: Store, new: Store) -> Source:
    """Return a source with its relative paths starting from the store `new`, and not `old`."""
    files = [file | _stored_paths(located(file, old), new) for file in source["files"]]
    return source | {"files": files}


def _stored_paths(path: Path, store: Store) -> dict[str, str]:
    """Return a file's absolute path as "path", and its path from the store as "near"."""
    return {"path": str(path.resolve()), "near": path_from(store.root.resolve(), path.resolve())}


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
    """Write a study's record. A tuned shard has its own file, as it alone knows its winners."""
    name = study.key if shard is None or not study.searches else f"{study.key}-{shard}"
    write_text(store.root / "studies" / f"{name}.json", json.dumps(_study_json(study)) + "\n")


def read_studies(store: Store, runs: Mapping[str, Run]) -> list[StudyRecord]:
    """Return each study once, the newest first.

    The records of 0.1 hold no outcomes, so their searches take those of the store's `runs`.
    """
    studies = []
    for path in sorted(store.root.glob("studies/[!._]*.json")):
        try:
            studies.append(_parse_study(json.loads(path.read_bytes())))
        except (ValueError, TypeError, KeyError, AttributeError):
            log.warning("%s is damaged and is left out. Its command writes it again.", path)
    return newest_records(studies, runs)


def newest_records(
    studies: Iterable[StudyRecord], runs: Mapping[str, Run] = {}
) -> list[StudyRecord]:
    """Return the newest record of each study, the newest first.

    A search that it left open, as a shard does, takes its outcomes from another record or `runs`.
    """
    studies = sorted(studies, key=lambda study: study.started_at, reverse=True)
    recorded = recorded_searches(studies)

    def with_outcomes(search: Search) -> Search:
        """Return the search, with outcomes from another record or `runs` if it lacks them."""
        if search.winner is not None:
            return search
        return recorded.get(search.id) or decided_by(runs, search)

    newest: dict[str, StudyRecord] = {}
    for study in studies:
        study = replace(study, searches=list(map(with_outcomes, study.searches)))
        newest.setdefault(study.key, study)
    return list(newest.values())


def _study_json(study: StudyRecord) -> dict[str, Any]:
    """Return a study's record as it is stored."""
    return {
        "kind": study.kind,
        "name": study.name,
        "command": study.command,
        "slots": list(map(_slot_json, study.slots)),
        "names_its_rows": study.names_its_rows,
        "select": study.select,
        "metric": study.metric,
        "searches": [_search_json(*numbered) for numbered in enumerate(study.searches)],
        "sources": study.sources,
        "started_at": study.started_at,
    }


def _slot_json(slot: Slot) -> dict[str, Any]:
    """Return a slot as it is stored. The study's key is a hash of this."""
    stored = {
        "label": slot.label,
        "run_id": slot.run_id,
        "search": slot.search,
        "candidates": None if slot.search is None else slot.candidates,
        "base": slot.base,
        "varied": slot.varied,
        "terms": slot.terms,
        "cell": slot.cell,
        "n_views": slot.n_views,
    }
    return {key: value for key, value in stored.items() if value is not None}


def _search_json(number: int, search: Search) -> dict[str, Any]:
    """Return a search as it is stored. `number` is its index among the study's searches."""
    return {
        "number": number,
        "cell": search.cell,
        "settings_id": search.settings_id,
        "fixed": search.fixed,
        "seed": search.seed,
        "fraction": search.fraction,
        "rule": search.rule.name,
        "trials": list(map(_trial_json, search.trials)),
        "winner": search.winner,
    }


def _trial_json(trial: Trial) -> dict[str, Any]:
    """Return a trial as it is stored."""
    outcome = trial.outcome
    return {
        "run_id": trial.run_id,
        "settings_id": trial.settings_id,
        "values": trial.values,
        "outcome": [outcome.status, outcome.agreement] if outcome else None,
    }


def _parse_study(stored: Mapping[str, Any]) -> StudyRecord:
    """Parse a stored study. Keys that an older release lacked get the values that it implied."""
    select = stored.get("select", LAST.name)
    implied_rule = tuning_rule(select)
    return StudyRecord(
        kind=stored["kind"],
        name=stored["name"],
        command=stored["command"],
        slots=list(map(_parse_slot, stored["slots"])),
        names_its_rows=stored.get("names_its_rows", False),
        select=select,
        metric=stored.get("metric", "acc"),
        searches=[_parse_search(search, implied_rule) for search in stored.get("searches", ())],
        sources=stored.get("sources", ()),
        started_at=stored.get("started_at", _now()),
    )


def _parse_slot(stored: Mapping[str, Any]) -> Slot:
    """Parse a stored slot."""
    return Slot(
        label=stored["label"],
        run_id=stored.get("run_id", ""),
        search=stored.get("search"),
        candidates=stored.get("candidates", ()),
        base=stored.get("base", True),
        varied=stored.get("varied", ()),
        terms=stored.get("terms"),
        cell=stored.get("cell"),
        n_views=stored.get("n_views"),
    )


def _parse_search(stored: Mapping[str, Any], implied_rule: Rule) -> Search:
    """Parse a stored search. One from release 0.1 names no rule, and gets `implied_rule`."""
    return Search(
        cell=stored["cell"],
        settings_id=stored["settings_id"],
        fixed=stored["fixed"],
        seed=stored["seed"],
        fraction=stored["fraction"],
        rule=RULES[stored["rule"]] if "rule" in stored else implied_rule,
        trials=tuple(map(_parse_trial, stored["trials"])),
    )


def _parse_trial(stored: Mapping[str, Any]) -> Trial:
    """Parse a stored trial."""
    outcome = None
    if stored.get("outcome"):
        status, agreement = stored["outcome"]
        outcome = TrialOutcome(status=status, agreement=agreement)
    return Trial(
        run_id=stored["run_id"],
        settings_id=stored["settings_id"],
        values=stored["values"],
        outcome=outcome,
    )
