"""Making the runs that the shipped store lacks, in a working store."""

import multiprocessing
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from steps import Fields

from imvc.bench import Study
from imvc.bench.run.study_runner import StudyRunner
from imvc.bench.store.parquet import write_table
from imvc.bench.store.reference import reference_store
from imvc.bench.store.schema import RUNS
from imvc.bench.store.studies import write_study


def _take_shipped(work: Path) -> None:
    """The records keep each search's winner. A run without checkpoints is made again if needed."""
    shipped = reference_store()
    runs = shipped.runs()
    runs = runs[runs["agreement"].notna() | (runs["status"] != "ok")]
    table = pa.Table.from_pandas(runs, RUNS, preserve_index=False)
    write_table(work / "runs/shipped.parquet", table)
    shutil.copytree(shipped.root / "studies", work / "studies", dirs_exist_ok=True)


def make(fields: Fields, where: dict[str, Any], deadline: float) -> str | None:
    """Make a study's runs, and say how long that took. Return None if nothing was trained."""
    started = time.time()
    if started > deadline:
        return None
    runner = StudyRunner(Study(**fields | where))
    command = runner.command
    rounds = runner.rounds()
    # Snapshots ship as t-SNE points. The runner asks for embeddings, and would train again.
    if "snapshots" in fields and len(reference_store().tsne(rounds.plan.specs.keys())):
        return None
    trials, runs, searches = rounds.outlook()
    if not trials.to_train and not runs.to_train:
        # Other studies may have made its runs, but only its record puts them in its table.
        write_study(rounds.store, replace(rounds.record(command), searches=searches))
        return None
    runner.make()
    return f"{time.time() - started:6.0f} s  {command}"


def train_studies(
    studies: Sequence[Fields], jobs: int, where: dict[str, Any], minutes: float
) -> Iterator[str]:
    """Make the studies in order, starting none after `minutes`. Yield a line for each."""
    _take_shipped(where["results"])
    make_one = partial(make, where=where, deadline=time.time() + 60 * minutes)
    # Each process takes whole cells, so that none waits for the end of another's search.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        yield from filter(None, pool.map(make_one, studies))
