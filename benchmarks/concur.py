"""Concur's speed on one core: on the leaderboard's datasets, on many samples and on many views.

    python benchmarks/concur.py [board] [samples] [views] [--prototype FILE.py:Class]

`board` needs the catalogue's datasets, and has a target only beside a prototype, which is any
plugin. Times are CPU seconds. Exits 1 if a target is missed.
"""

import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from large_data import run, save_dense

from imvc.bench import Study, load_runs, run_study
from imvc.bench.plan.protocol import RATE, SEEDS, SMALL_FIRST
from imvc.datasets.catalogue import FROM_CATALOGUE
from imvc.methods import Concur

PARTS = ("board", "samples", "views")


def board(folder: Path, prototype: str | None) -> bool:
    """Print the ACC and seconds on each dataset. Return whether it is 1.5 times as fast."""
    methods = ["concur", prototype] if prototype else ["concur"]
    where = {"results": folder / "results", "reports": folder / "reports", "jobs": 1}
    # The methods take turns, so that both meet the same load.
    for name in SMALL_FIRST:
        datasets = [FROM_CATALOGUE + name]
        study = Study(methods=methods, datasets=datasets, rates=RATE, seeds=SEEDS, **where)
        run_study(study)
    runs = load_runs(folder / "results")
    if (runs["status"] != "ok").any():
        sys.exit("Some runs failed.")
    runs["acc"] *= 100
    runs["method"] = np.where(runs["method"] == "concur", "concur", "prototype")
    table = runs.pivot_table(["acc", "cpu_seconds"], index="dataset", columns="method")
    table.loc["mean"] = table.mean()
    click.echo(table.round(2).to_string())
    if not prototype:
        return True
    seconds = table.loc["mean", "cpu_seconds"]
    speed = seconds["prototype"] / seconds["concur"]
    click.echo(f"{speed:.2f} times the prototype's speed (≥ 1.5)")
    return speed >= 1.5


def many_samples(folder: Path) -> bool:
    """Print the cost of 200,000 samples in two views. Return whether it meets its targets."""
    save_dense(folder, 200_000, 2)
    seconds, peak, acc = run(folder, "concur")
    click.echo(f"200,000 samples: {seconds:.0f} s (< 240), {peak:.2f} GB (< 2.5), ACC {acc:.1f}")
    return seconds < 240 and peak < 2.5


def many_views() -> bool:
    """Print the time of 470 samples in more and more views. Return whether 36 take under 10 s."""
    rng = np.random.RandomState(0)
    labels = np.arange(470) % 3
    views = [0.4 * rng.randn(3, 170)[labels] + rng.randn(470, 170) for _ in range(36)]
    for n_views in (9, 18, 36):
        started = time.process_time()
        Concur(3).fit(views[:n_views])
        seconds = time.process_time() - started
        click.echo(f"{n_views} views of 470 samples: {seconds:.1f} s (< 10)")
    return seconds < 10


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--prototype", metavar="FILE.py:Class", help="A plugin to compare with on `board`.")
def main(parts: tuple[str, ...], prototype: str | None) -> None:
    """Measure the parts that were asked for, or all."""
    met = []
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            if part == "board":
                met.append(board(Path(folder), prototype))
            elif part == "samples":
                met.append(many_samples(Path(folder)))
            else:
                met.append(many_views())
    sys.exit(int(not all(met)))


if __name__ == "__main__":
    main()
