"""The `bench data` commands: fetch, info and export."""

from pathlib import Path
from typing import Any

import click

from imvc.bench.cli import options


@click.group()
def data() -> None:
    """Fetch, inspect and export datasets."""


@data.command()
@click.argument("names", nargs=-1)
@options.finding_data
def fetch(names: tuple[str, ...], data_dir: str | None, offline: bool | None) -> None:
    """Download the named datasets into the data folder [paper: HSACC's five]."""
    from imvc.datasets.catalogue import expand_names, find_entry
    from imvc.datasets.checked import split_list
    from imvc.datasets.errors import InputError
    from imvc.datasets.loading import read_entry
    from imvc.datasets.locating import Locator

    if data_dir:
        Path(data_dir).expanduser().mkdir(parents=True, exist_ok=True)
    locator = Locator.create(data_dir, bool(offline))
    entries = [find_entry(name) for name in expand_names(split_list(",".join(names)) or ["paper"])]
    faults = []
    for entry in entries:
        try:
            paths = locator.fetch(entry)
            read_entry(entry, locator)
            click.echo(f"{entry.name}: {', '.join(map(str, paths)) or 'embedded'}")
        except InputError as error:  # go on, so that the other datasets are still fetched
            faults.append(str(error))
    if faults:
        raise InputError("\n".join(faults))


@data.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@options.views
@click.option("--card", metavar="FILE", help="Write what was understood as a card to edit.")
@options.finding_data
@options.reading
def info(paths: tuple[str, ...], views: str | None, card: str | None, **flags: Any) -> None:
    """Show how a file, folder or dataset is understood."""
    from imvc.bench.plan.parsing import parse_views
    from imvc.datasets import load_dataset
    from imvc.datasets.info import describe

    if card:
        from imvc.bench.render.output_folder import OutputFolder
        from imvc.datasets.read_options import ReadOptions
        from imvc.datasets.user_files import draft_card

        given = {k: v for k, v in options.given(flags).items() if k in ReadOptions.model_fields}
        file = Path(card).expanduser()
        text = draft_card(file, [Path(path).expanduser() for path in paths], ReadOptions(**given))
        with OutputFolder(file.parent, "--card") as output:
            output.write_text(file.name, text)
        click.echo(f"Wrote {card}. Edit it, and use it wherever a path goes.", err=True)
    chosen = parse_views(views) if views else None
    click.echo("\n".join(describe(load_dataset(paths, views=chosen, **options.given(flags)))))


@data.command()
@click.argument("dataset")
@click.argument("out", type=click.Path(path_type=Path))
@options.list_option("--rates", "--rate", help="A file for each [0.5].")
@options.list_option("--seeds", "--seed", help="A mask for each [0-4].")
@options.mask
@options.views
@options.flag("--blind", "A file per rate and seed, shuffled, masked and without labels.")
@click.option("--format", "kind", type=click.Choice(["mat", "npz"]), help="With --blind [mat].")
@click.option("--scaling", metavar="NAME", help="With --blind [standard].")
@options.flag("--force", "Write although the file exists. If it is not ours, it is moved aside.")
@options.finding_data
@options.reading
def export(dataset: str, out: Path, blind: bool | None, kind: Any, **flags: Any) -> None:
    """Write a dataset with its masks to OUT, a .mat or .npz file; with --blind, a folder."""
    from imvc.bench.plan.study import Study

    study = Study(**{"rates": [0.5]} | options.given(flags))
    if blind:
        from imvc.bench.commands.export import export_blind

        paths = export_blind(dataset, out, study, kind or "mat")
    elif kind or study.scaling:
        raise click.UsageError("--format and --scaling go with --blind.")
    else:
        from imvc.bench.commands.export import export as write

        paths = write(dataset, out, study)
    for path in paths:
        click.echo(f"Wrote {path}")
    if blind:
        click.echo(f"Save each answer beside its file as .txt. Then: bench score {out} --name NAME")
