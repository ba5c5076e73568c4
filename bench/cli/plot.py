"""The `bench plot` commands, one for each kind of figure."""

from typing import Any

import click

from imvc.bench.cli import options


def _plot(kind: str, flags: dict[str, Any]) -> None:
    """Draw one kind of figure, with the options that were given."""
    from imvc.bench import api

    api.plot(kind, **options.given(flags))


@click.group()
def plot() -> None:
    """Draw figures from the store, as PDF and PNG.

    Without --rates, a figure of one rate takes the stored rate nearest to 0.5.
    """


@plot.command(cls=options.Grouped)
@options.filters
def convergence(**flags: Any) -> None:
    """Plot each loss term, ACC, NMI and ARI by epoch."""
    _plot("convergence", flags)


@plot.command(cls=options.Grouped)
@options.list_option("--epochs", help="A panel for each [those stored, and the last].")
@options.filters
def tsne(**flags: Any) -> None:
    """Plot the embedding by t-SNE."""
    _plot("tsne", flags)


@plot.command(cls=options.Grouped)
@click.option(
    "--x",
    type=click.Choice(["rate", "incomplete", "missing"]),
    help="The nominal rate, or the measured share of incomplete samples or missing entries [rate].",
)
@options.metric
@options.filters
def rates(**flags: Any) -> None:
    """Plot a score against the missing rate."""
    _plot("rates", flags)


@plot.command(cls=options.Grouped)
@options.metric
@options.filters
def time(**flags: Any) -> None:
    """Plot a score against training time."""
    _plot("time", flags)
