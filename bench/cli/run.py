from typing import Any

import click

from imvc.bench.cli import options


@click.command()
@options.list_option("--methods", "--method", help="Names, or `all` [hsacc,comp,graph,kmeans].")
@options.training
def run(**flags: Any) -> None:
    """Train the runs that are not stored yet, and draw Table 1."""
    from imvc.bench.cli.training import train

    train(flags)
