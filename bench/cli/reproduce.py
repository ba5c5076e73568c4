"""The `bench reproduce` command."""

from textwrap import fill
from typing import Any

import click

from imvc.bench.cli import options


@click.command(cls=options.Grouped)
@options.flag("--train", "First make the runs that are missing, on the datasets that can be had.")
@options.list_option("--datasets", "--dataset", help="Only these of the paper's datasets.")
@options.list_option("--methods", "--method", help="Only these of Table 1's methods.")
@options.list_option("--seeds", "--seed", help="Only these seeds [all stored; 0-2 for --train].")
@options.select
@options.dry_run
@options.finding_data
@options.folders
@options.machines
def reproduce(train: bool | None, dry_run: bool | None, **flags: Any) -> None:
    """Show the HSACC paper's tables, figures and claims beside ours, from the stored runs."""
    from imvc.bench.commands.reproduce import folder

    given = options.given(flags)
    fields = folder.ReproductionRequest.model_fields
    request = folder.ReproductionRequest(**{x: given.pop(x) for x in fields if x in given})
    failures = 0
    if train or dry_run:
        from imvc.bench.cli.training import show_runs
        from imvc.bench.commands.reproduce.training import Training

        training = Training(request, {"jobs": "auto"} | given)
        if len(runs := training.runs()):
            show_runs(runs)
        if dry_run:
            return
        failures = training.make()
    for claim in folder.reproduce(request).data["claims"].itertuples():
        line = f"{claim.Where}: {claim.Claim} Verdict: {claim.Verdict}."
        click.echo(fill(line, 100, subsequent_indent="  "))
    options.exit_after(failures)
