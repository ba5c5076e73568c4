"""The pages of a report and of a clustering, and references.bib."""

import base64
import logging
from collections.abc import Collection, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FunctionLoader, StrictUndefined

from imvc.bench.analysis.cells import Cell
from imvc.bench.analysis.citations import bibliography
from imvc.bench.analysis.notes import Kind
from imvc.bench.analysis.ranking import Ranking
from imvc.bench.metrics import METRIC_NAMES, METRICS
from imvc.bench.plan.checkpoints import DEFAULT_RULE
from imvc.bench.plan.parsing import format_settings
from imvc.bench.render.footnotes import Footnotes
from imvc.bench.render.page_layout import by_group
from imvc.bench.render.report import PAGE, Report, Verdict
from imvc.bench.render.table import Table, styled_table
from imvc.bench.render.tables.ranking import board_table
from imvc.bench.store.runs import Run
from imvc.datasets.catalogue import CATALOGUE

log = logging.getLogger("imvc")


_FAINTEST = 20  # points below a dataset's best, from where a score has no shade


class Score(NamedTuple):
    cell: Cell
    shade: float
    """From 1, for the best on its dataset, to 0."""


class Board(NamedTuple):
    verdict: Verdict
    table: Table
    datasets: dict[str, list[str]]
    """The lines under each dataset's heading: its kind, if that is known, and its size."""
    scores: list[dict[str, Score]]
    """For each line of the table, by dataset."""


class CellDetails(NamedTuple):
    number: int
    title: str
    metrics: list[str]
    seeds: list[tuple[int, list[float | None], str]]
    """Each seed with its scores, or else with why it has none."""
    settings: str
    notes: list[str]
    command: str


def board_of(verdict: Verdict, table: Table) -> Board:
    """Return a verdict with its `board_table`, and what the page adds to that."""
    ranking = verdict.ranking
    datasets = {cell.column: _about_dataset(cell) for cell in ranking.cells}
    return Board(verdict, table, datasets, _scores(ranking))


def _about_dataset(cell: Cell) -> list[str]:
    """Return the kind and the size of a cell's dataset."""
    listed = CATALOGUE.get(cell.first.dataset)
    size = f"n = {cell.first.n_samples:,}"
    return [listed.domain, size] if listed else [size]


def _scores(ranking: Ranking) -> list[dict[str, Score]]:
    """Return each standing's cells, shaded by how near they are to their dataset's best."""
    means = {cell: cell.mean(ranking.metric) for cell in ranking.cells}
    shades: dict[Cell, float] = {}
    for rivals in ranking.cells.rivals():
        known = {cell: mean for cell in rivals if (mean := means[cell]) is not None}
        best = max(known.values(), default=0)
        shades |= {cell: max(0, 1 - (best - mean) / _FAINTEST) for cell, mean in known.items()}
    return [
        {cell.column: Score(cell, round(shades.get(cell, 0), 2)) for cell in standing.cells}
        for standing in (*ranking.ranked, *ranking.unranked)
    ]


def details_of(cell: Cell, number: int, shown: list[str]) -> CellDetails:
    """Return what a click on a score opens.

    Parameters
    ----------
    cell : Cell
    number : int
        Tells it from the page's other cells.
    shown : list of str
        The page's metrics, which join the usual three.
    """
    metrics = list(dict.fromkeys([*METRICS, *shown]))
    seeds = []
    for run in cell.runs:
        scores = run.at(cell.rule).scores if run.is_ok else {}
        status = "failed" if run.status == "failed" else "n/a"
        problem = "" if run.is_ok else f"{status}: {run.error}"
        seeds.append((run.seed, [scores.get(metric) for metric in metrics], problem))
    select = None if cell.rule.name == DEFAULT_RULE else cell.rule.name
    return CellDetails(
        number=number,
        title=f"{cell.row.name} on {cell.column}, at rate {cell.block}",
        metrics=[METRIC_NAMES[metric] for metric in metrics],
        seeds=seeds,
        settings=_settings(cell),
        notes=[note.text for note in cell.notes],
        command=cell.first.command(seeds=[run.seed for run in cell.runs], select=select),
    )


def _settings(cell: Cell) -> str:
    """Say which settings a cell's runs have, and how those were chosen."""
    search = cell.search
    if search and search.winner is not None and search.is_final and cell.successes:
        trial = f"Trial {search.winner + 1} of {len(search.trials)}"
        return f"{trial} won, without labels: {format_settings(search.winning.values)}"
    changes = format_settings(cell.first.overrides)
    return f"Changed from the defaults: {changes}" if changes else "The method's own settings."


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
