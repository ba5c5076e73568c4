"""The `bench list` commands: methods and datasets."""

from typing import Any

import click

from imvc.bench.cli import options


def _show(caption: str, rows: Any, notes: list[str]) -> None:
    """Print a listing as a table, with its notes."""
    from imvc.bench.analysis.notes import detail
    from imvc.bench.render.table import Caption, plain_table
    from imvc.bench.render.terminal import print_table

    print_table(plain_table(Caption(caption), rows, 1, list(map(detail, notes))))


@click.group(name="list")
def list_() -> None:
    """List the methods or the datasets."""


@list_.command()
@click.argument("name", required=False)
def methods(name: str | None) -> None:
    """List the methods; with a NAME, that method's parameters and presets."""
    from imvc.bench.commands.listing import method_list, parameter_list

    _show(*(parameter_list(name) if name else method_list()))


@list_.command()
@options.finding_data
def datasets(data_dir: str | None, offline: bool | None) -> None:
    """List the catalogue's datasets, and where each one is."""
    from imvc.bench.commands.listing import dataset_list
    from imvc.datasets.locating import Locator

    _show(*dataset_list(Locator.create(data_dir)))
