"""This checkout beside an earlier release, in turns on one machine.

    pip install --no-deps --target EARLIER path/to/its/checkout seaborn
    python benchmarks/against_release.py EARLIER DATA_DIR

DATA_DIR holds LandUse-21. The targets are against 0.1, whose figures need seaborn. Exits 1 if one
is missed.
"""

import statistics
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
from grid import labels_in, seconds_of

from imvc.bench import load_runs

ROUNDS = 3
TRAINING = (
    "run --methods hsacc --datasets landuse_21 --rates 0.5 --seeds 0 --jobs 1 --select last "
    "--set epochs=12"
)
STORED = "run --methods hsacc,comp,kmeans --rates 0.3,0.5,0.7 --jobs 1 --set epochs=1"
REPORT = "report --reference"

Sides = dict[str, dict[str, str]]


def step(folder: Path, sides: Sides, data_dir: Path) -> bool:
    seconds: dict[str, list[float]] = {side: [] for side in sides}
    for _ in range(ROUNDS):
        for side, environment in sides.items():
            seconds_of(f"{TRAINING} --data-dir {data_dir} --force", folder / side, **environment)
            seconds[side].append(load_runs(folder / side / "results")["epoch_seconds"].item())
    np.testing.assert_equal(labels_in(folder / "now"), labels_in(folder / "earlier"))
    earlier, now = map(statistics.median, seconds.values())
    click.echo(
        f"An epoch of HSACC on LandUse-21: {earlier:.3f} s, and now {now:.3f} s; "
        f"{earlier / now:.2f} times as fast (≥ 1.15), with the same clusters"
    )
    return earlier / now >= 1.15


def command(folder: Path, sides: Sides, line: str, most: float, repeats_folder: bool) -> bool:
    """With `repeats_folder`, the command is timed where it has run before."""
    folder.mkdir()
    seconds: dict[str, list[float]] = {side: [] for side in sides}
    for turn in range(ROUNDS + 1):
        for side, environment in sides.items():
            place = folder / (side if repeats_folder else f"{side}{turn}")
            seconds[side].append(seconds_of(line, place, **environment))
    earlier, now = (statistics.median(own[1:]) for own in seconds.values())
    click.echo(
        f"bench {line}: {earlier:.1f} s, and now {now:.1f} s: {now / earlier:.2f} (≤ {most})"
    )
    return now / earlier <= most


@click.command(help=__doc__)
@click.argument("earlier", type=click.Path(exists=True, resolve_path=True))
@click.argument("data_dir", type=click.Path(exists=True, resolve_path=True, path_type=Path))
def main(earlier: str, data_dir: Path) -> None:
    one_thread = {"OMP_NUM_THREADS": "1"}
    sides = {"earlier": one_thread | {"PYTHONPATH": earlier}, "now": one_thread}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        met = [
            step(folder, sides, data_dir),
            command(folder / "stored", sides, STORED, 0.67, repeats_folder=True),
            command(folder / "first", sides, REPORT, 0.5, repeats_folder=False),
            command(folder / "again", sides, REPORT, 0.5, repeats_folder=True),
        ]
    sys.exit(int(not all(met)))


if __name__ == "__main__":
    main()
