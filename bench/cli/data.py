"""`bench data`."""

import click

from imvc.bench.cli import options


@click.group()
def data() -> None:
    """Get datasets."""


@data.command()
@click.argument("names", nargs=-1)
@options.finding_data
def fetch(names: tuple[str, ...], data_dir: str | None, offline: bool | None) -> None:
    """Download and check the named datasets [paper: the five of Table 1]."""
    from imvc.bench.plan.values import split_list
    from imvc.datasets.catalogue import expand_names, find_entry
    from imvc.datasets.errors import InputError
    from imvc.datasets.loading import read_entry
    from imvc.datasets.locating import Locator

    locator = Locator.create(data_dir, bool(offline))
    entries = [find_entry(name) for name in expand_names(split_list(",".join(names)) or ["paper"])]
    faults = []
    for entry in entries:
        try:
            read_entry(entry, locator)
            click.echo(f"{entry.name}: {', '.join(map(str, locator.obtain(entry))) or 'embedded'}")
        except InputError as error:  # one that cannot be had must not keep the others away
            faults.append(str(error))
    if faults:
        raise InputError("\n".join(faults))
