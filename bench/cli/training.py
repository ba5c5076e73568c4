"""Turn a training command's options into a study, and run it or print its dry run."""

from typing import Any

import click
import pandas as pd

from imvc.bench import api
from imvc.bench.cli.options import exit_after
from imvc.bench.commands.messages import print_report
from imvc.bench.plan.command_lines import command_line
from imvc.bench.plan.parsing import parse_values, split_assignment
from imvc.bench.plan.study_kinds import StudyKind
from imvc.bench.run.runner import tally
from imvc.bench.run.study_runner import by_method, likely_time
from imvc.datasets.catalogue import EMBEDDED
from imvc.datasets.errors import AbsentError, InputError

_WITHOUT_DATA = (
    "  With no data or training, bench reproduce shows the HSACC paper's tables, its ablation and "
    "its figures beside ours."
)


def train(kind: StudyKind, flags: dict[str, Any]) -> None:
    """Carry out the study that the flags ask for, and print its report."""
    dry_run = flags.pop("dry_run", False)
    config = flags.pop("config", None)
    command = None
    grid = [split_assignment(text, "--grid alpha=1,10") for text in flags.pop("grid", ())]
    if grid:
        if len(dict(grid)) < len(grid) or len(grid) > 2:
            raise InputError("A sweep varies one or two parameters. Give each in one --grid.")
        flags["grids"] = [{key: parse_values(values) for key, values in grid}]
    if config is None:
        study = api.Study(kind=kind.name, **flags)
    else:
        # bench run takes a study file of any kind.
        own_kind = {} if kind.compares_methods else {"kind": kind.name}
        study = api.load_study(config, **flags, **own_kind)
        method = [flags.pop("methods")] if own_kind and "methods" in flags else []
        command = command_line(kind.name, {"config": config} | flags, *method)
    if "jobs" not in study.model_fields_set:
        study = study.model_copy(update={"jobs": "auto"})
    try:
        if dry_run:
            show_runs(api.list_runs(study))
            return
        _, report, failures = api.execute_study(study, command)
    except AbsentError as error:
        method = [] if study.traits.compares_methods else [study.methods[0].method]
        typed = {key: flags[key] for key in ("methods",) if key in flags and not method}
        hint = command_line(study.kind, typed | {"datasets": EMBEDDED}, *method)
        raise InputError(f"{error} Try: {hint}\n{_WITHOUT_DATA}") from None
    print_report(report)
    exit_after(failures)


def show_runs(runs: pd.DataFrame) -> None:
    """Print a line for each method of a dry run, and the time that they will take."""
    if runs.empty:
        click.echo("This shard holds no runs.")
        return
    click.echo(by_method(runs).to_string(index=False))
    to_do = len(runs) - runs["stored"].sum()
    click.echo(tally(len(runs), to_do, "run"))
    if to_do:
        click.echo(likely_time(runs, workers=1))
