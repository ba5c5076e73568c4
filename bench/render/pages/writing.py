"""index.html and references.bib: what goes with a whole report."""

import base64
import logging
from collections.abc import Collection, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Environment, FunctionLoader, StrictUndefined

from imvc.bench.analysis.citations import bibliography
from imvc.bench.render.formats.splitting import by_group
from imvc.bench.render.formats.styling import styled_table
from imvc.bench.render.report import PAGE, Report
from imvc.bench.render.table import Table
from imvc.bench.store.run import Run

log = logging.getLogger("imvc")
_TEMPLATES = files("imvc.bench.render.pages")


class Finding(NamedTuple):
    """One of the statements with which the page of a clustering opens."""

    topic: str
    text: str
    is_warning: bool = False


def write_references(report: Report, runs: Collection[Run]) -> str:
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
        report=report, images=images, by_group=by_group, **values
    )
    report.output.write_text(PAGE, page + "\n")


def write_page(
    report: Report,
    runs: Collection[Run],
    command: str,
    studies: Sequence[str],
    heading: str = "imvc-bench report",
) -> None:
    """`studies` are the commands that listed the runs."""
    runs = list({run.id: run for run in runs}.values())
    _write(
        "index.html",
        report,
        command=command,
        studies=studies,
        heading=heading,
        verdicts=[x._replace(board=styled_table(x.board, report.options)) for x in report.verdicts],
        n_runs=len(runs),
        failures=[run for run in runs if run.status == "failed"],
        references=write_references(report, runs),
    )
    log.info("Wrote %s and references.bib", report.folder / PAGE)


def write_cluster_page(
    report: Report, sizes: Table, findings: list[Finding], account: list[str], command: str
) -> None:
    _write(
        "clusters.html", report, sizes=sizes, findings=findings, account=account, command=command
    )
    log.info("Wrote %s, which shows what was found.", report.folder / "index.html")
