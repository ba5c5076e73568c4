"""The `bench paper` command."""

from typing import Any

import click

from imvc.bench.cli import options


@click.command(cls=options.Grouped)
@click.argument("method", required=False)
@options.list_option(
    "--datasets", "--dataset", help="Names or paths; the first gets the close-ups [board]."
)
@options.list_option(
    "--rivals", help="Shipped methods, plugins, and board for ten of the leaderboard [board]."
)
@options.flag("--rival-curves", "Train the named rivals at the other missing rates too.")
@options.list_option("--rates", "--rate", help="Of the main table [0.5].")
@options.list_option("--seeds", "--seed", help="Seeds, as in 0-4 [0-2].")
@options.views
@options.holdout
@click.option(
    "--set",
    multiple=True,
    metavar="[RIVAL.]KEY=VALUE",
    help="Fix a parameter of METHOD, or of a rival.",
)
@options.list_option("--include", help="Files to copy for reviewers, beside the code.")
@click.option("--tune", metavar="N", help="Choose among N settings, without labels [8].")
@click.option("--config", metavar="FILE", help="A study file. Its last method is yours.")
@click.option("--out", metavar="DIR", help="Where the section goes [paper].")
@click.option("--results", metavar="DIR", help="The store of runs [results].")
@options.looks
@options.dry_run
@options.finding_data
@options.machines
def paper(method: str | None, **flags: Any) -> None:
    """Write a paper's experiments section for METHOD: its tables, figures and text.

    METHOD is a name or a plugin, as in: bench paper my.py:Mine --datasets msrc,cub,orl
    """
    from imvc.bench.cli.training import show_runs
    from imvc.bench.commands.paper.command import list_paper, write_paper
    from imvc.bench.commands.paper.request import read_request
    from imvc.bench.render.terminal import print_table

    typed = options.given(flags)
    is_dry = typed.pop("dry_run", False)
    request = read_request(method, **{"jobs": "auto"} | typed)
    if is_dry:
        show_runs(list_paper(request))
        return
    report, failures = write_paper(request)
    print_table(report.tables["table1"].table)
    options.exit_after(failures)
