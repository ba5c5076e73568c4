"""The commands that train. They differ only in the kind of study they start."""

from typing import Any

import click

from imvc.bench.cli import options

_method = click.argument("methods", metavar="METHOD", required=False)


def _train(kind: str, flags: dict[str, Any]) -> None:
    from imvc.bench.cli.training import train

    train(kind, options.given(flags))


@click.command()
@options.list_option(
    "--methods", "--method", help="Names, plugins, or `all` [hsacc,comp,concur,graph,kmeans]."
)
@options.tuning
@options.against
@options.training
def run(**flags: Any) -> None:
    """Train the runs that are not stored yet, and draw Table 1."""
    _train("run", flags)


@click.command()
@_method
@options.training
def ablate(**flags: Any) -> None:
    """Run every subset of a method's loss terms: Table 2."""
    _train("ablate", flags)


@click.command()
@_method
@click.option("--grid", multiple=True, metavar="KEY=LIST", help="Once or twice [the method's own].")
@options.metric
@options.training
def sweep(**flags: Any) -> None:
    """Vary one or two parameters of a method: Figure 2."""
    _train("sweep", flags)


@click.command()
@_method
@options.list_option("--counts", help="How many of the first views to use [2-5].")
@options.training
def views(**flags: Any) -> None:
    """Run a method on more and more views: Table 3."""
    _train("views", flags)


COMMANDS = (run, ablate, sweep, views)
