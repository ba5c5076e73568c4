"""What every command that trains does with its flags."""

import sys
from typing import Any

import click

from imvc.bench import api
from imvc.bench.cli.options import given
from imvc.bench.plan.study import Study
from imvc.bench.plan.values import parse_value, split_assignment
from imvc.bench.render.terminal import print_table


def train(flags: dict[str, Any]) -> None:
    flags = given(flags)
    dry_run = flags.pop("dry_run", False)
    changes = [split_assignment(text, "--set epochs=100") for text in flags.pop("set", ())]
    study = Study(**flags, set={key: parse_value(value) for key, value in changes})
    if dry_run:
        runs = api.list_runs(study)
        click.echo(runs.to_string(index=False))
        stored = runs["stored"].sum()
        click.echo(f"{len(runs)} runs: {stored} stored, {len(runs) - stored} to do.")
        return
    table, failures = api.carry_out(study)
    print_table(table)
    if failures:
        click.echo(f"{failures} runs failed. The same command tries them again.", err=True)
        sys.exit(1)
