"""The `bench merge` command."""

import click


@click.command()
@click.argument("stores", nargs=-1, required=True, metavar="STORE...")
@click.option("--results", default="results", metavar="DIR", help="The store to add to [results].")
def merge(stores: tuple[str, ...], results: str) -> None:
    """Add other stores' runs to one store, keeping one copy of each."""
    from imvc.bench.analysis.notes import counted
    from imvc.bench.store.merging import merge as add
    from imvc.bench.store.store import Store
    from imvc.datasets.errors import InputError

    for folder in stores:
        if not (Store(folder).root / "runs").is_dir():
            raise InputError(f"{folder} is no store. Name a folder that has runs/ in it.")
    target = Store(results)
    target.ensure_writable()
    for folder in stores:
        click.echo(f"{folder}: added {counted(add(Store(folder), target), 'run')}.")
