"""Which stored runs belong to the code, data and study file that the user has now.

Each training command records its files' fingerprints, and here they meet the files themselves.
A run that is out of date gives way to a current one, and is marked where there is none.
"""

import json
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from imvc.bench.plan.fingerprints import declared_revision, fingerprint, stamp
from imvc.bench.plan.watching import changed_files
from imvc.bench.store.provenance import Source, located
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord
from imvc.datasets.catalogue import dataset_title
from imvc.methods.core.shipped import is_superseded


class _Verdict(NamedTuple):
    change: str = ""
    """What is no longer as it was; nothing for a current version."""
    age: float = float("inf")
    """How many commands have run since the last that used it."""
    file: Path | None = None


class Currency:
    def __init__(self, store: Store, studies: list[StudyRecord]) -> None:
        """`studies` come newest first."""
        self._store, self._studies, self._fingerprint = store, studies, cache(fingerprint)

    def change(self, source: Source, study_file: Path | None = None) -> str:
        paths = [located(file, self._store) for file in source["files"]]
        if source["kind"] == "study" and study_file:
            paths = [study_file]
        if not paths[0].exists():  # data may well stay behind on a cluster
            return f"{paths[0].name} is no longer there" * (source["kind"] == "method")
        changed = [
            path.name
            for path, file in zip(paths, source["files"], strict=True)
            if not (file["stamp"] and file["stamp"] == stamp(path))
            and self._fingerprint(path) != file["hash"]
        ]
        if changed and (name := source["declaring_class"]):
            changed *= source["version"] not in (declared_revision(path, name) for path in paths)
        return f"{', '.join(changed)} changed after it was made" if changed else ""

    def _verdicts(self, kind: str) -> dict[tuple[str, str], _Verdict]:
        """By name and version. A version is current if any command's files still give it."""
        found: dict[tuple[str, str], _Verdict] = {}
        for age, study in enumerate(self._studies):
            for source in (each for each in study.sources if each["kind"] == kind):
                key = source["name"], source["version"]
                if key in found and not found[key].change:
                    continue
                file = located(source["files"][0], self._store)
                verdict = _Verdict(self.change(source), age, file if file.exists() else None)
                if key not in found or not verdict.change:
                    found[key] = verdict
        return found

    def marked(self, runs: pd.DataFrame) -> pd.DataFrame:
        """The runs with what has changed: in `old_code` and `old_data`, and as their `doubt`."""
        methods, datasets = self._verdicts("method"), self._verdicts("dataset")

        @cache
        def of_code(method: str, revision: str, extra: str) -> _Verdict:
            if is_superseded(method, revision):
                return _Verdict(f"the method has moved on from revision {revision}")
            verdict = methods.get((method, revision), _Verdict())
            if verdict.change or verdict.file is None:
                return verdict
            changed = ", ".join(
                changed_files(json.loads(extra).get("loaded", {}), verdict.file.parent)
            )
            return verdict._replace(change=changed and f"{changed} changed after it was made")

        code = list(map(of_code, runs["method"], runs["revision"], runs["extra"]))
        versions = zip(runs["dataset"], runs["data_hash"], strict=True)
        runs = runs.assign(
            old_code=[verdict.change for verdict in code],
            old_data=[datasets.get(version, _Verdict()).change for version in versions],
            age=[verdict.age for verdict in code],
            method=list(_told_apart(list(runs["method"]), [verdict.file for verdict in code])),
        )
        return out_of_date(out_of_date(runs, runs["old_data"]), runs["old_code"])


def out_of_date(runs: pd.DataFrame, changes: pd.Series | str) -> pd.DataFrame:
    changes = pd.Series(changes, runs.index, dtype=str)
    doubts = "Out of date: " + changes + ". Run its command again."
    return runs.assign(doubt=runs["doubt"].mask(changes != "", doubts))


def _told_apart(methods: list[str], files: list[Path | None]) -> Iterator[str]:
    """Two files that share a name, and both still exist, are two methods."""
    homes: dict[str, set[Path]] = {}
    for method, file in zip(methods, files, strict=True):
        homes.setdefault(method, set()).update([file.parent] if file else [])
    for method, file in zip(methods, files, strict=True):
        if file is None or len(homes[method]) < 2:
            yield method
        else:
            yield (file.parent.relative_to(os.path.commonpath(homes[method])) / method).as_posix()


def current(runs: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Of marked runs, all but those that have given way; and a note on each that has."""
    notes = []
    for dataset, own in runs.groupby("dataset"):
        if len(old := own[own["old_data"] != ""]) not in (0, len(own)):
            runs = runs.drop(index=old.index)
            notes.append(f"Runs on earlier contents of {dataset_title(dataset)} are left out.")
    for _, own in runs.groupby("method"):
        best = own[own["old_code"] == ""] if (own["old_code"] == "").any() else own
        numbers = pd.to_numeric(best["revision"].where(best["revision"].str.len() < 10), "coerce")
        # Without a record of its files, the highest revision is the newest, or else the last run.
        order = best.assign(later=numbers if numbers.notna().all() else best["finished_at"])
        newest = order.sort_values(["age", "later"], ascending=[True, False]).iloc[0]
        others = own.drop(index=best.index[best["revision"] == newest["revision"]])
        runs = runs.drop(index=others.index)
        if older := sorted(set(others["revision"]) - {newest["revision"]}):
            notes.append(
                f"{newest['method_title']} is at revision {newest['revision']}; runs of its older "
                f"revisions ({', '.join(older)}) are left out."
            )
        if (others["revision"] == newest["revision"]).any():
            notes.append(f"Runs of {newest['method_title']} with files since edited are left out.")
    return runs, notes
