"""What every command that trains does with its flags."""

import sys
from datetime import timedelta
from typing import Any

import click
import pandas as pd

from imvc.bench import api
from imvc.bench.plan.commands import command_line
from imvc.bench.plan.values import parse_values, split_assignment
from imvc.bench.render.terminal import print_report
from imvc.datasets.catalogue import EMBEDDED
from imvc.datasets.errors import AbsentError, InputError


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
    if "jobs" not in study.model_fields_set:
        study = study.model_copy(update={"jobs": "auto"})
    try:
        if dry_run:
            _show_runs(api.list_runs(study))
            return
        _, report, failures = api.carry_out(study, command)
    except AbsentError as error:
        method = [] if study.kind == "run" else [study.methods[0].method]
        typed = {key: flags[key] for key in ("methods",) if key in flags and not method}
        hint = command_line(study.kind, typed | {"datasets": EMBEDDED}, *method)
        raise InputError(f"{error} Try: {hint}") from None
    print_report(report)
    if failures:
        click.echo(f"{failures} of the runs failed. The same command tries them again.", err=True)
        sys.exit(1)


def _show_runs(runs: pd.DataFrame) -> None:
    if runs.empty:
        click.echo("This shard holds no runs.")
        return
    shown = runs.assign(method=runs["method_title"]).drop(columns=["run_id", "method_title"])
    click.echo(shown.round({"seconds": 1}).to_string(index=False, na_rep="?"))
    seconds = runs.loc[~runs["stored"], "seconds"]
    click.echo(f"{len(runs)} runs: {len(runs) - len(seconds)} stored, {len(seconds)} to do.")
    if known := seconds.count():
        click.echo(
            f"Going by similar stored and reference runs, {known} of those to do take about "
            f"{timedelta(seconds=round(seconds.sum()))} in all, shared among the workers."
        )
