"""Which stored runs belong to the code, data and study file that the user has now.

Each training command records its files' fingerprints, and here they meet the files themselves.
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


class Version(NamedTuple):
    """What has become of the code or the data that a run was made with."""

    change: str = ""
    """What is no longer as it was; nothing for a current version."""
    age: float = inf
    """How many commands have run since the last that used it."""
    file: Path | None = None


def _changed(names: Sequence[str]) -> str:
    return f"{listing(names)} changed after it was made" if names else ""


class Staleness:
    def __init__(self, store: Store, studies: Sequence[StudyRecord]) -> None:
        """`studies` come newest first."""
        self._store = store
        self._fingerprint = cache(fingerprint)
        self._code = cache(self._look_at_code)
        self._methods = self._versions(studies, "method")
        self._datasets = self._versions(studies, "dataset")

    def change(self, source: Source, study_file: Path | None = None) -> str:
        """Say what has changed in a source's files, or return nothing."""
        paths = [located(file, self._store) for file in source["files"]]
        if source["kind"] == "study" and study_file:
            paths = [study_file]
        if not paths[0].exists():  # data may well stay behind on a cluster
            return f"{paths[0].name} is no longer there" if source["kind"] == "method" else ""
        changed = [
            path.name
            for path, file in zip(paths, source["files"], strict=True)
            if not (file["stamp"] and file["stamp"] == stamp(path))
            and self._fingerprint(path) != file["hash"]
        ]
        name = source["declaring_class"]
        if changed and name and source["version"] in (declared_revision(x, name) for x in paths):
            return ""
        return _changed(changed)

    def _versions(
        self, studies: Sequence[StudyRecord], kind: str
    ) -> dict[tuple[str, str], Version]:
        """By name and version. A version is current if any command's files still give it."""
        found: dict[tuple[str, str], Version] = {}
        for age, study in enumerate(studies):
            for source in (each for each in study.sources if each["kind"] == kind):
                key = source["name"], source["version"]
                if key in found and not found[key].change:
                    continue
                file = located(source["files"][0], self._store)
                version = Version(self.change(source), age, file if file.exists() else None)
                if key not in found or not version.change:
                    found[key] = version
        return found

    def _look_at_code(self, method: str, revision: str, extra: Extra) -> Version:
        if is_superseded(method, revision):
            return Version(f"the method has moved on from revision {revision}")
        version = self._methods.get((method, revision), Version())
        if version.change or version.file is None:
            return version
        return version._replace(change=_changed(extra.changed_inputs(version.file.parent)))

    def of(self, run: Run) -> "Freshness":
        data = self._datasets.get((run.dataset, run.experiment.data_hash), Version())
        return Freshness(self._code(run.method, run.revision, run.extra), data)


class Freshness(NamedTuple):
    code: Version
    data: Version

    @property
    def change(self) -> str:
        return self.code.change or self.data.change


def told_apart(runs: Mapping[str, Run], freshness: Mapping[str, Freshness]) -> dict[str, Run]:
    """Two files that share a name, and both still exist, are two methods: add their folders."""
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
    """Return the runs that newer data or code has taken the place of, and a note on each kind."""
    left_out: set[Run] = set()
    notes = []
    for dataset, same in grouped(runs, lambda run: run.dataset).items():
        old = {run for run in same if freshness[run.id].data.change}
        if 0 < len(old) < len(same):
            left_out |= old
            notes.append(f"Runs on earlier contents of {dataset_title(dataset)} are left out.")
    remaining = (run for run in runs if run not in left_out)
    for same in grouped(remaining, lambda run: run.method).values():
        best = [run for run in same if not freshness[run.id].code.change] or same
        newest = _newest(best, freshness)
        others = set(same) - {run for run in best if run.revision == newest.revision}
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
    """Without a record of its files, the highest revision is the newest, or else the last run."""
    are_numbers = all(run.revision.isdecimal() and len(run.revision) < 10 for run in runs)

    def lateness(run: Run) -> tuple[float, float]:
        later = int(run.revision) if are_numbers else run.finished_at.timestamp()
        return -freshness[run.id].code.age, later

    return max(runs, key=lateness)
