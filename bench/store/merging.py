"""Joining stores."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

from imvc.bench.plan.fingerprints import fingerprint
from imvc.bench.store.files import atomic
from imvc.bench.store.parquet import parquet_files
from imvc.bench.store.provenance import moved
from imvc.bench.store.reference import copy_runs
from imvc.bench.store.store import Store, conflicts
from imvc.bench.store.studies import read_studies, write_study

log = logging.getLogger("imvc")


def merge(source: Store, target: Store) -> int:
    """Add the runs that `target` lacks or has as failures, and return how many.

    Where the two have different results for one id, `target` keeps its own, and marks it.
    """
    theirs, ours = source.runs(), target.runs()
    if differing := conflicts(ours, theirs):
        log.warning(
            "%d runs have another result in %s. %s keeps its own, and its tables mark them.",
            *(len(differing), source.root, target.root),
        )
    if doubts := theirs.set_index("run_id")["doubt"].dropna().to_dict() | differing:
        target.cast_doubt(doubts)
    known = theirs["run_id"].map(ours.set_index("run_id")["status"])
    wanted = theirs[known.isna() | ((known == "failed") & (theirs["status"] != "failed"))]
    for run_id in wanted["run_id"]:
        if (arrays := source.arrays_path(run_id)).exists():
            _copy(arrays, target.arrays_path(run_id))
    copy_runs(wanted, source, target)
    for part in ("tsne", "contingency"):
        for file in parquet_files(source.root / part):
            # By content, since two stores give other files the same name.
            _copy(file, target.root / part / f"{fingerprint(file)}.parquet")
    # Oldest first, so that of two records of one study the newer one stays.
    studies = [
        replace(study, sources=[moved(each, source, target) for each in study.sources])
        for study in read_studies(source)
    ]
    for study in sorted([*studies, *read_studies(target)], key=lambda study: study.started_at):
        write_study(target, study)
    return len(wanted)


def _copy(source: Path, target: Path) -> None:
    with atomic(target) as temporary:
        shutil.copyfile(source, temporary)
