from typing import Any

import click

from imvc.bench.cli import options


@click.command()
@options.folders
@options.select
def report(**flags: Any) -> None:
    """Redraw Table 1 from the store alone."""
    from imvc.bench.api import draw
    from imvc.bench.render.terminal import print_table

    print_table(draw(**options.given(flags)))
