"""index.html and references.bib: what goes with a whole report."""

import base64
import logging
from collections.abc import Collection, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FunctionLoader, StrictUndefined

from imvc.bench.analysis.citations import bibliography
from imvc.bench.analysis.notes import Kind
from imvc.bench.render.formats.splitting import by_group
from imvc.bench.render.formats.styling import styled_table
from imvc.bench.render.marks import Footnotes
from imvc.bench.render.pages.boards import board_of, details_of
from imvc.bench.render.report import PAGE, Report
from imvc.bench.render.table import Table
from imvc.bench.render.tables.ranking import board_table
from imvc.bench.store.run import Run

log = logging.getLogger("imvc")
_TEMPLATES = files("imvc.bench.render.pages")
_DOTS_PER_INCH = 300


class Finding(NamedTuple):
    """One of the statements with which the page of a clustering opens."""

    topic: str
    text: str
    is_warning: bool = False


class Image(NamedTuple):
    base64: str
    inches: float
    """Its width in print, which its type is sized for."""


def write_references(report: Report, runs: Collection[Run]) -> str:
    report.output.write_text("references.bib", references := bibliography(runs))
    return references


def _image(path: Path) -> Image:
    """Return a figure's PNG file, ready to embed."""
    content = path.read_bytes()
    pixels = int.from_bytes(content[16:20])  # where a PNG's header has the width
    return Image(base64.b64encode(content).decode(), round(pixels / _DOTS_PER_INCH, 2))


def _write(template: str, report: Report, footnotes: Footnotes, **values: Any) -> None:
    """Write one page that needs no other file. Its tables take their letters from `footnotes`."""
    environment = Environment(
        loader=FunctionLoader(lambda name: (_TEMPLATES / name).read_text("utf-8")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shown = {name: footnotes.adopt(item.table) for name, item in report.tables.items()}
    page = environment.get_template(template).render(
        report=report,
        page_tables=shown,
        parts={name: by_group(table) for name, table in shown.items()},
        images={name: _image(report.folder / f"{name}.png") for name in report.figures},
        **values,
    )
    report.output.write_text(PAGE, page + "\n")


def write_page(
    report: Report,
    runs: Collection[Run],
    command: str,
    studies: Sequence[str],
    heading: str = "imvc-bench report",
) -> None:
    """Write index.html and references.bib.

    Parameters
    ----------
    report : Report
        With its tables, figures and verdicts added.
    runs : collection of Run
        Those that it shows.
    command : str
        The one that draws the page.
    studies : sequence of str
        The commands that listed the runs.
    heading : str
        Of a page without a verdict.
    """
    runs = list({run.id: run for run in runs}.values())
    footnotes = Footnotes()
    boards = []
    for verdict in report.verdicts:
        table = styled_table(board_table(verdict.ranking), report.options)
        boards.append(board_of(verdict, footnotes.adopt(table)))
    cells = dict.fromkeys(cell for verdict in report.verdicts for cell in verdict.ranking.cells)
    metrics = report.options.metrics
    _write(
        "index.html",
        report,
        footnotes,
        command=command,
        studies=studies,
        heading=heading,
        boards=boards,
        details={cell: details_of(cell, number, metrics) for number, cell in enumerate(cells)},
        n_runs=len(runs),
        failures=[run for run in runs if run.status == "failed"],
        failed_trials=[
            (cell.place, note.text)
            for cell in report.cells
            for note in cell.notes
            if note.kind in (Kind.FAILED_TRIALS, Kind.NOT_TUNED)
        ],
        references=write_references(report, runs),
    )
    log.info("Wrote %s and references.bib", report.folder / PAGE)


def write_cluster_page(
    report: Report, sizes: Table, findings: list[Finding], account: list[str], command: str
) -> None:
    """Write the page of a clustering. `account` says what was read."""
    values = {"sizes": sizes, "findings": findings, "account": account, "command": command}
    _write("clusters.html", report, Footnotes(), **values)
    log.info("Wrote %s, which shows what was found.", report.folder / "index.html")
