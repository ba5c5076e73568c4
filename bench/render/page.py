"""index.html and references.bib: what goes with a whole report."""

import base64
import logging
import re
from importlib.resources import files
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, FunctionLoader, StrictUndefined

from imvc.bench.analysis.citations import bibliography
from imvc.bench.plan.commands import rerun_command
from imvc.bench.render.folder import PAGE, Report
from imvc.bench.render.splitting import by_group
from imvc.bench.render.table import Table

log = logging.getLogger("imvc")
_TEMPLATES = files("imvc.bench.render.templates")


class Finding(NamedTuple):
    """One of the statements with which the page of a clustering opens."""

    topic: str
    text: str
    is_warning: bool = False


def _heading(caption: str) -> str:
    """Each caption opens with a title."""
    return re.sub(r" \([^()]{25,}\)", "", re.split(r"\.(?: |$)", caption, maxsplit=1)[0])


def write_references(report: Report, runs: pd.DataFrame) -> str:
    report.output.write_text("references.bib", references := bibliography(runs))
    return references


def _write(template: str, report: Report, **values: Any) -> None:
    """One page that needs no other file."""
    environment = Environment(
        loader=FunctionLoader(lambda name: (_TEMPLATES / name).read_text("utf-8")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    images = {
        name: base64.b64encode((report.folder / f"{name}.png").read_bytes()).decode()
        for name in report.figures
    }
    page = environment.get_template(template).render(
        report=report, images=images, heading=_heading, by_group=by_group, **values
    )
    report.output.write_text(PAGE, page + "\n")


def write_page(report: Report, runs: pd.DataFrame, command: str, studies: list[str]) -> None:
    """`studies` are the commands that listed the runs."""
    failed = runs[runs["status"] == "failed"].drop_duplicates("run_id")
    _write(
        "index.html",
        report,
        command=command,
        studies=studies,
        n_runs=runs["run_id"].nunique(),
        failures=[run | {"command": rerun_command(run)} for run in failed.to_dict("records")],
        references=write_references(report, runs),
    )
    log.info("Wrote %s and references.bib", report.folder / "index.html")


def write_cluster_page(
    report: Report, sizes: Table, findings: list[Finding], account: list[str], command: str
) -> None:
    _write(
        "clusters.html", report, sizes=sizes, findings=findings, account=account, command=command
    )
    log.info("Wrote %s, which shows what was found.", report.folder / "index.html")
