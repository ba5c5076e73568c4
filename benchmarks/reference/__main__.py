"""The shipped store, results/reference, and all that is drawn from it."""

import math
import sys
from pathlib import Path
from typing import Any

import click
from pages import write_pages
from publishing import publish_runs
from steps import STEPS
from training import train_studies

from imvc.bench.run.hardware import core_count
from imvc.bench.store.store import Store
from imvc.datasets import InputError

CHECKOUT = Path(__file__).resolve().parents[2]
_work = click.option(
    "--results",
    default=CHECKOUT / "results/reference-work",
    type=click.Path(path_type=Path),
    help="The working store, which git ignores.",
)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.option("--step", "steps", type=click.Choice(STEPS), multiple=True, help="Only these.")
@click.option("--method", "methods", multiple=True, help="Only the studies of these methods.")
@click.option("--minutes", type=float, default=math.inf, help="Start no study after this time.")
@click.option("--jobs", type=click.IntRange(1), default=core_count())
@click.option("--data-dir")
@click.option("--device", default="auto")
@_work
def train(
    steps: tuple[str, ...], methods: tuple[str, ...], minutes: float, jobs: int, **where: Any
) -> None:
    """Make the missing runs in the working store. Stop it at any time."""
    studies = [study for step in steps or STEPS for study in STEPS[step]]
    if methods:
        studies = [study for study in studies if set(study["methods"].split(",")) & set(methods)]
    for line in train_studies(studies, jobs, where, minutes):
        click.echo(line)


@main.command()
@_work
def publish(results: Path) -> None:
    """Add the working store's finished cells as new files, and draw the pages again."""
    added = publish_runs(Store(results), Store(CHECKOUT / "results/reference"))
    click.echo(f"Added {added} runs.")
    write_pages(CHECKOUT)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"Error: {error}")
