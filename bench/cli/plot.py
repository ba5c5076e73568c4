"""`bench plot`."""

from typing import Any

import click

from imvc.bench.cli import options


def _plot(kind: str, flags: dict[str, Any]) -> None:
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
    """Each loss term, ACC, NMI and ARI by epoch."""
    _plot("convergence", flags)


@plot.command(cls=options.Grouped)
@options.list_option("--epochs", help="A panel for each [those stored, and the last].")
@options.filters
def tsne(**flags: Any) -> None:
    """t-SNE of the embedding."""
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
    """A score against the missing rate."""
    _plot("rates", flags)


@plot.command(cls=options.Grouped)
@options.metric
@options.filters
def time(**flags: Any) -> None:
    """A score against training time."""
    _plot("time", flags)
