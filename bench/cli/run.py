"""The `bench run`, `ablate`, `sweep` and `views` commands, which differ in their kind of study."""

from typing import Any

import click

from imvc.bench.cli import options
from imvc.bench.plan.study_kinds import ABLATE, RUN, SWEEP, VIEWS, StudyKind

_method = click.argument("methods", metavar="METHOD", required=False)


def _train(kind: StudyKind, flags: dict[str, Any]) -> None:
    """Start a study. Its code is imported only now, so that --help stays quick."""
    from imvc.bench.cli.training import train

    train(kind, options.given(flags))


@click.command(cls=options.Grouped)
@options.list_option(
    "--methods", "--method", help="Names, plugins, or `all` [hsacc,comp,concur,graph,kmeans]."
)
@options.against
@options.training
def run(**flags: Any) -> None:
    """Compare methods: train the runs that are not stored yet, and draw their table."""
    _train(RUN, flags)


@click.command(cls=options.Grouped)
@_method
@options.training
def ablate(**flags: Any) -> None:
    """Run every subset of a method's loss terms, to see what each adds."""
    _train(ABLATE, flags)


@click.command(cls=options.Grouped)
@_method
@click.option("--grid", multiple=True, metavar="KEY=LIST", help="Once or twice [the method's own].")
@options.metric
@options.training
def sweep(**flags: Any) -> None:
    """Vary one or two parameters of a method, to see how its scores move."""
    _train(SWEEP, flags)


@click.command(cls=options.Grouped)
@_method
@options.list_option("--counts", help="How many of the first views to use [2-5].")
@options.training
def views(**flags: Any) -> None:
    """Run a method on more and more of a dataset's views."""
    _train(VIEWS, flags)


COMMANDS = (run, ablate, sweep, views)
