"""`bench list`."""

import click

from imvc.bench.cli import options


@click.group(name="list")
def list_() -> None:
    """List the methods or the datasets."""


@list_.command()
@click.argument("name", required=False)
def methods(name: str | None) -> None:
    """The methods; with a NAME, that method's parameters and presets."""
    from imvc.bench.render.listings import method_list, parameter_list
    from imvc.bench.render.terminal import print_table

    print_table(parameter_list(name) if name else method_list())


@list_.command()
@options.finding_data
def datasets(data_dir: str | None, offline: bool | None) -> None:
    """The catalogue, and where each dataset is."""
    from imvc.bench.render.listings import dataset_list
    from imvc.bench.render.terminal import print_table
    from imvc.datasets.locating import Locator

    print_table(dataset_list(Locator.create(data_dir)))
