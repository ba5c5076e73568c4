"""Merging one store into another."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

from imvc.bench.plugins.fingerprints import fingerprint
from imvc.bench.store.files import atomic
from imvc.bench.store.parquet import parquet_files
from imvc.bench.store.runs import read_runs
from imvc.bench.store.store import Store, deduplicate
from imvc.bench.store.studies import newest_records, read_studies, relocate_source, write_study

log = logging.getLogger("imvc")


def merge(source: Store, target: Store) -> int:
    """Add the runs that `target` lacks or has as failures, and return how many.

    Where the two have different results for one id, `target` keeps its own, and marks it.
    """
    source_runs = source.runs()
    kept, differing = deduplicate([target.runs(), source_runs])
    if differing:
        log.warning(
            "%d runs have another result in %s. %s keeps its own, and its tables mark them.",
            len(differing),
            source.root,
            target.root,
        )
    if doubts := source_runs.set_index("run_id")["doubt"].dropna().to_dict() | differing:
        target.mark_doubtful(doubts)
    # Read first: a search must not take its outcomes from the other store's runs.
    studies = []
    for study in read_studies(source, read_runs(source)):
        sources = [relocate_source(each, source, target) for each in study.sources]
        studies.append(replace(study, sources=sources))
    studies += read_studies(target, read_runs(target))
    wanted = set(kept.loc[kept["source"] == 1, "run_id"])
    for run_id in wanted:
        if (arrays := source.arrays_path(run_id)).exists():
            _copy(arrays, target.arrays_path(run_id))
    target.copy_from(source, wanted)
    for file in parquet_files(source.root / "tsne"):
        # Named by content, since different files may have the same name in two stores.
        _copy(file, target.root / "tsne" / f"{fingerprint(file)}.parquet")
    for study in newest_records(studies):
        write_study(target, study)
    return len(wanted)


def _copy(source: Path, target: Path) -> None:
    """Copy a file atomically."""
    with atomic(target) as temporary:
        shutil.copyfile(source, temporary)
