"""Check stored runs against the code, data and study file that the user has now.

Each training command records its files' fingerprints, which are compared here with the files.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache
from math import inf
from pathlib import Path
from typing import NamedTuple

from imvc.bench.analysis.notes import Note, detail, grouped, listing
from imvc.bench.plugins.fingerprints import declared_revision, fingerprint, stamp
from imvc.bench.store.runs import Extra, Run
from imvc.bench.store.store import Store
from imvc.bench.store.studies import Source, StudyRecord, located
from imvc.datasets.catalogue import dataset_title
from imvc.methods.core.shipped import is_superseded


class _Version(NamedTuple):
    """The current state of the code or the data that a run was made with."""

    change: str = ""
    """What has changed, or an empty string if this version is current."""
    age: float = inf
    """How many commands have run since the last that used it."""
    file: Path | None = None
    """Its main file, if that is recorded and still exists."""


class Freshness(NamedTuple):
    """The current state of one run's code and data."""

    code: _Version
    data: _Version

    @property
    def change(self) -> str:
        """Return why the run is out of date, or an empty string."""
        return self.code.change or self.data.change


class Staleness:
    """Tells whether the code and data of a store's runs have changed since they were made."""

    def __init__(self, store: Store, studies: Sequence[StudyRecord]) -> None:
        """Check the source files that the studies recorded. `studies` must be newest first."""
        self._store = store
        self._fingerprint = cache(fingerprint)
        self._code = cache(self._check_code)
        self._methods = self._versions(studies, "method")
        self._datasets = self._versions(studies, "dataset")

    def change(self, source: Source, study_file: Path | None = None) -> str:
        """Describe what has changed in a source's files, or return an empty string.

        For a study, `study_file` is checked instead of the recorded path. An edit to a method does
        not count if its class still declares the recorded revision.
        """
        paths = [located(file, self._store) for file in source["files"]]
        if source["kind"] == "study" and study_file:
            paths = [study_file]
        if not paths[0].exists():  # data may well stay behind on a cluster
            return f"{paths[0].name} is no longer there" if source["kind"] == "method" else ""
        changed = []
        for path, file in zip(paths, source["files"], strict=True):
            has_same_stamp = file["stamp"] and file["stamp"] == stamp(path)
            if not has_same_stamp and self._fingerprint(path) != file["hash"]:
                changed.append(path.name)
        name = source["declaring_class"]
        if changed and name:
            revisions = (declared_revision(path, name) for path in paths)
            if source["version"] in revisions:
                return ""
        return _describe_change(changed)

    def _versions(
        self, studies: Sequence[StudyRecord], kind: str
    ) -> dict[tuple[str, str], _Version]:
        """Return the state of each source of this kind, keyed by its name and version.

        A version is current if the files of any command that used it are unchanged.
        """
        found: dict[tuple[str, str], _Version] = {}
        for age, study in enumerate(studies):
            for source in (each for each in study.sources if each["kind"] == kind):
                key = source["name"], source["version"]
                if key in found and not found[key].change:
                    continue
                file = located(source["files"][0], self._store)
                version = _Version(self.change(source), age, file if file.exists() else None)
                if key not in found or not version.change:
                    found[key] = version
        return found

    def _check_code(self, method: str, revision: str, extra: Extra) -> _Version:
        """Return the state of a method's revision, including the inputs that its run read."""
        if is_superseded(method, revision):
            return _Version(f"the method has moved on from revision {revision}")
        version = self._methods.get((method, revision), _Version())
        if version.change or version.file is None:
            return version
        return version._replace(change=_describe_change(extra.changed_inputs(version.file.parent)))

    def of(self, run: Run) -> Freshness:
        """Return the state of a run's code and data."""
        data = self._datasets.get((run.dataset, run.experiment.data_hash), _Version())
        return Freshness(self._code(run.method, run.revision, run.extra), data)


def _describe_change(names: Sequence[str]) -> str:
    """Return a phrase that says that these have changed, or an empty string for none."""
    return f"{listing(names)} changed after it was made" if names else ""


def disambiguate_methods(
    runs: Mapping[str, Run], freshness: Mapping[str, Freshness]
) -> dict[str, Run]:
    """Return the runs, with folders added to a method name that several files share.

    Two files that share a name, and both still exist, are two methods.
    """
    named = dict(runs)
    for method, same in grouped(runs.values(), lambda run: run.method).items():
        homes = {run: file.parent for run in same if (file := freshness[run.id].code.file)}
        if len(folders := set(homes.values())) > 1:
            common = os.path.commonpath(folders)
            for run, home in homes.items():
                named[run.id] = replace(run, method=(home.relative_to(common) / method).as_posix())
    return named


def superseded_runs(
    runs: Collection[Run], freshness: Mapping[str, Freshness]
) -> tuple[set[Run], list[Note]]:
    """Return the runs that newer data or code has superseded, and notes that say why."""
    left_out: set[Run] = set()
    notes = []
    for dataset, same in grouped(runs, lambda run: run.dataset).items():
        old = {run for run in same if freshness[run.id].data.change}
        if 0 < len(old) < len(same):
            left_out |= old
            notes.append(f"Runs on earlier contents of {dataset_title(dataset)} are left out.")
    remaining = (run for run in runs if run not in left_out)
    for same in grouped(remaining, lambda run: run.method).values():
        candidates = [run for run in same if not freshness[run.id].code.change] or same
        newest = _newest(candidates, freshness)
        others = set(same) - {run for run in candidates if run.revision == newest.revision}
        left_out |= others
        revisions = {run.revision for run in others}
        if older := sorted(revisions - {newest.revision}):
            notes.append(
                f"{newest.title} is at revision {newest.revision}; runs of its older revisions "
                f"({listing(older)}) are left out."
            )
        if newest.revision in revisions:
            notes.append(f"Runs of {newest.title} with files since edited are left out.")
    return left_out, list(map(detail, notes))


def _newest(runs: Sequence[Run], freshness: Mapping[str, Freshness]) -> Run:
    """Return a run of the revision that a command used most recently.

    Without a record of the files, take the highest numeric revision, or else the run that finished
    last.
    """
    are_numbers = all(run.revision.isdecimal() and len(run.revision) < 10 for run in runs)

    def recency(run: Run) -> tuple[float, float]:
        """Return a sort key that is higher for a newer revision."""
        later = int(run.revision) if are_numbers else run.finished_at.timestamp()
        return -freshness[run.id].code.age, later

    return max(runs, key=recency)
