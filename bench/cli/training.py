"""What every command that trains does with its flags."""

import sys
from typing import Any

import click

from imvc.bench import api
from imvc.bench.plan.commands import command_line
from imvc.bench.plan.values import parse_values, split_assignment
from imvc.bench.render.terminal import print_report
from imvc.datasets.errors import InputError


def train(kind: str, flags: dict[str, Any]) -> None:
    dry_run, config, command = flags.pop("dry_run", False), flags.pop("config", None), None
    if grid := [split_assignment(text, "--grid alpha=1,10") for text in flags.pop("grid", ())]:
        if len(dict(grid)) < len(grid) or len(grid) > 2:
            raise InputError("A sweep varies one or two parameters. Give each in one --grid.")
        flags["grids"] = [{key: parse_values(values) for key, values in grid}]
    if config is None:
        study = api.Study(kind=kind, **flags)
    else:
        study = api.load_study(config, **flags, **({} if kind == "run" else {"kind": kind}))
        method = [flags.pop("methods")] if kind != "run" and "methods" in flags else []
        command = command_line(kind, {"config": config} | flags, *method)
    if dry_run:
        runs = api.list_runs(study)
        click.echo(runs.to_string(index=False))
        stored = runs["stored"].sum()
        click.echo(f"{len(runs)} runs: {stored} stored, {len(runs) - stored} to do.")
        return
    _, report, failures = api.carry_out(study, command)
    print_report(report)
    if failures:
        click.echo(f"{failures} of the runs failed. The same command tries them again.", err=True)
        sys.exit(1)
