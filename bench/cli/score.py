"""The `bench score` command."""

import sys
from typing import Any

import click

from imvc.bench.cli import options


@click.command()
@click.argument("folder")
@click.option("--name", required=True, metavar="NAME", help="The method's name in tables.")
@click.option("--dataset", metavar="PATH", help="Where the exported data is, if it has moved.")
@click.option("--results", metavar="DIR", help="The store of runs [results].")
@options.flag("--force", "Replace other answers that are stored under this name.")
@options.finding_data
def score(**flags: Any) -> None:
    """Store the answers to the files of `bench data export --blind` as runs."""
    from imvc.bench.commands.export import ScoreRequest, score_answers

    stored, faults = score_answers(ScoreRequest(**options.given(flags)))
    for line in stored:
        click.echo(line)
    for fault in faults:
        click.echo(fault, err=True)
    total = len(stored) + len(faults)
    click.echo(f"{len(stored)} of {total} answers are stored. bench report draws the tables.")
    sys.exit(int(bool(faults)))
