"""Make the leaderboard's missing runs, in the order of its steps.

    nice -n 19 python benchmarks/reference/training.py [--step 1] [--jobs N] [--data-dir DIR]

Runs are made in a working store, which git ignores. Stop it at any time, and publish what has
finished with `python benchmarks/reference`.
"""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import click
import pyarrow as pa
from steps import STEPS, Cell

from imvc.bench import list_runs, run_study
from imvc.bench.run.machine import core_count
from imvc.bench.store.parquet import write_table
from imvc.bench.store.reference import shipped_runs
from imvc.bench.store.schema import RUNS
from imvc.bench.store.store import Store
from imvc.datasets import InputError

WORK = Path(__file__).resolve().parents[2] / "results/reference-work"


def take_shipped_runs(work: Store) -> None:
    """Those that have every checkpoint are not made again."""
    runs = shipped_runs().runs()
    runs = runs[runs["agreement"].notna() | (runs["status"] != "ok")]
    table = pa.Table.from_pandas(runs, RUNS, preserve_index=False)
    write_table(work.root / "runs/shipped.parquet", table)


def make(cell: Cell, where: dict[str, Any]) -> str | None:
    """Make the cell's runs, and say how long that took. None if it was whole already."""
    # One shard is the whole study, and draws no report.
    study = cell.study(**where, shard="0/1", reports=where["results"])
    listed = list_runs(study)
    # A trial that failed has lost, and is not worth its time again.
    is_failed_trial = listed["run_id"].isin(Store(study.results).runs()["run_id"]) & listed.get(
        "trial", False
    )
    if (listed["stored"] | is_failed_trial).all() and listed["run_id"].ne("?").all():
        return None
    started = time.monotonic()
    run_study(study)
    return f"{' '.join(map(str, cell))}: {time.monotonic() - started:.0f} s"


@click.command(help=__doc__)
@click.option("--step", "chosen", type=click.Choice(STEPS), multiple=True, help="Only these.")
@click.option("--jobs", type=click.IntRange(1), default=core_count())
@click.option("--results", default=WORK, type=click.Path(path_type=Path))
@click.option("--data-dir")
@click.option("--device", default="auto")
def main(chosen: tuple[str, ...], jobs: int, **where: Any) -> None:
    take_shipped_runs(Store(where["results"]))
    cells = [cell for step in chosen or STEPS for cell in STEPS[step]]
    # Each process takes whole cells, so that none waits for the end of another's search.
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        for line in filter(None, pool.map(partial(make, where=where), cells)):
            click.echo(line)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"Error: {error}")
