"""The `bench leaderboard` command."""

import sys
from pathlib import Path
from typing import Any

import click

from imvc.bench.cli import options


@click.command(cls=options.Grouped)
@click.argument("method", required=False)
@options.list_option("--datasets", "--dataset", help="Only these, for a quick look [all sixteen].")
@click.option(
    "--views",
    type=click.Choice(["all"], case_sensitive=False),
    help="Every view of each dataset [the usual two].",
)
@click.option("--verify", type=click.IntRange(1), metavar="N", help="Make N stored runs again.")
@options.looks
@options.dry_run
@options.finding_data
@options.folders
@options.machines
def leaderboard(method: str | None, views: str | None, verify: int | None, **flags: Any) -> None:
    """Print the ranking of the shipped methods; with a METHOD, run it and give its place.

    METHOD is a name or a plugin, as in: bench leaderboard my.py:Mine
    """
    from imvc.bench.commands.leaderboard import board
    from imvc.bench.commands.messages import print_verdict
    from imvc.bench.plan.command_lines import command_line
    from imvc.bench.plan.study import TableOptions
    from imvc.bench.render.terminal import print_table
    from imvc.datasets.checked import split_list

    given = options.given(flags)
    dataset_names = given.pop("datasets", None)
    looks = {name: given.pop(name) for name in TableOptions.model_fields if name in given}
    datasets = board.board_datasets(split_list(dataset_names or ""))
    scope = board.Scope(datasets, bool(views), TableOptions(**looks))
    arguments = [method] if method else []
    command = command_line(
        "leaderboard", {"datasets": dataset_names, "views": views, **looks}, *arguments
    )
    is_dry = given.pop("dry_run", False)
    if method is None:
        if verify or is_dry:
            raise click.UsageError("Name a method, as in: bench leaderboard my.py:Mine")
        reports = Path(given.get("reports", "reports")).expanduser()
        report, failures = board.show_board(scope, reports, command)
    else:
        from imvc.bench.commands.leaderboard.joining import join_board, protocol_study

        study = protocol_study(method, scope, **{"jobs": "auto"} | given)
        if is_dry:
            return _show_dry_run(study)
        if verify:
            return _verify(study, verify)
        report, failures = join_board(study, scope, command)
    print_verdict(report.verdicts[0])
    print_table(report.tables["leaderboard"].table)
    print()
    print_table(report.tables["categories"].table)
    options.exit_after(failures)


def _show_dry_run(study: Any) -> None:
    """Print the study's dry run."""
    from imvc.bench.api import list_runs
    from imvc.bench.cli.training import show_runs

    show_runs(list_runs(study))


def _verify(study: Any, count: int) -> None:
    """Repeat `count` stored runs, print each check, and exit with status 1 if any fails."""
    from imvc.bench.commands.leaderboard.verifying import verify

    checks = list(verify(study, count))
    click.echo("\n".join(check.text for check in checks))
    sys.exit(int(not all(check.holds for check in checks)))
