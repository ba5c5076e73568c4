"""Making the runs that the shipped store lacks, in a working store."""

import multiprocessing
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from steps import STEPS

from imvc.bench import Study
from imvc.bench.plan.commands import study_command
from imvc.bench.run.making import make_study, plan_for_store
from imvc.bench.run.rounds import Rounds
from imvc.bench.store.parquet import write_table
from imvc.bench.store.reference import reference_store
from imvc.bench.store.schema import RUNS
from imvc.bench.store.store import Store


def _take_shipped(work: Path) -> None:
    """The records keep each search's winner. A run without checkpoints is made again if needed."""
    shipped = reference_store()
    runs = shipped.runs()
    runs = runs[runs["agreement"].notna() | (runs["status"] != "ok")]
    table = pa.Table.from_pandas(runs, RUNS, preserve_index=False)
    write_table(work / "runs/shipped.parquet", table)
    shutil.copytree(shipped.root / "studies", work / "studies", dirs_exist_ok=True)


def make(fields: dict[str, Any], where: dict[str, Any]) -> str | None:
    """Make a study's runs, and say how long that took. None if it was whole already."""
    study = Study(**fields | where)
    planned = plan_for_store(study)
    trials, runs, _ = Rounds(study, planned, Store(study.results)).outlook()
    if not trials.to_train and not runs.to_train:
        return None
    started = time.monotonic()
    command = study_command(study, study.datasets)
    make_study(study, planned, command)
    return f"{time.monotonic() - started:6.0f} s  {command}"


def train_steps(steps: Sequence[str], jobs: int, where: dict[str, Any]) -> Iterator[str]:
    _take_shipped(where["results"])
    studies = [study for step in steps for study in STEPS[step]]
    # Each process takes whole cells, so that none waits for the end of another's search.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        yield from filter(None, pool.map(partial(make, where=where), studies))
