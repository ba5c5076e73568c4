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
_TEMPLATES = files("imvc.bench.render.pages")
_DOTS_PER_INCH = 300
_SHADE_RANGE = 20  # points below a dataset's best, from where a score has no shade


class _Score(NamedTuple):
    """A cell on the board, with the shade of its background."""

    cell: Cell
    shade: float
    """From 1, for the best on its dataset, to 0."""


class _Board(NamedTuple):
    """A ranking as the page shows it, with each method's score on each dataset."""

    verdict: Verdict
    table: Table
    datasets: dict[str, list[str]]
    """The lines under each dataset's heading: its kind, if that is known, and its size."""
    scores: list[dict[str, _Score]]
    """For each line of the table, by dataset."""


class _CellDetails(NamedTuple):
    """The content of the dialog that a click on a score opens."""

    number: int
    title: str
    metrics: list[str]
    seeds: list[tuple[int, list[float | None], str]]
    """Each seed with its scores, or else with why it has none."""
    settings: str
    notes: list[str]
    command: str


class Finding(NamedTuple):
    """One of the statements with which the page of a clustering opens."""

    topic: str
    text: str
    is_warning: bool = False


class _Image(NamedTuple):
    """A PNG file, encoded for embedding in the page."""

    base64: str
    inches: float
    """Its printed width, for which its fonts are sized."""


def _board(verdict: Verdict, table: Table) -> _Board:
    """Combine a verdict and its `board_table` with the datasets' headings and the shades."""
    ranking = verdict.ranking
    datasets = {cell.column: _about_dataset(cell) for cell in ranking.cells}
    return _Board(verdict, table, datasets, _shaded_scores(ranking))


def _about_dataset(cell: Cell) -> list[str]:
    """Return the kind and the size of a cell's dataset."""
    listed = CATALOGUE.get(cell.first.dataset)
    size = f"n = {cell.first.n_samples:,}"
    return [listed.domain, size] if listed else [size]


def _shaded_scores(ranking: Ranking) -> list[dict[str, _Score]]:
    """Return each standing's cells, shaded by how near they are to their dataset's best."""
    means = {cell: cell.mean(ranking.metric) for cell in ranking.cells}
    shades: dict[Cell, float] = {}
    for rivals in ranking.cells.rivals():
        known = {cell: mean for cell in rivals if (mean := means[cell]) is not None}
        best = max(known.values(), default=0)
        shades |= {cell: max(0, 1 - (best - mean) / _SHADE_RANGE) for cell, mean in known.items()}
    return [
        {cell.column: _Score(cell, round(shades.get(cell, 0), 2)) for cell in standing.cells}
        for standing in (*ranking.ranked, *ranking.unranked)
    ]


def _cell_details(cell: Cell, number: int, shown: list[str]) -> _CellDetails:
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
    return _CellDetails(
        number=number,
        title=f"{cell.row.name} on {cell.column}, at rate {cell.block}",
        metrics=[METRIC_NAMES[metric] for metric in metrics],
        seeds=seeds,
        settings=_settings_sentence(cell),
        notes=[note.text for note in cell.notes],
        command=cell.first.command(seeds=[run.seed for run in cell.runs], select=select),
    )


def _settings_sentence(cell: Cell) -> str:
    """Describe which settings a cell's runs have, and how those were chosen."""
    search = cell.search
    if search and search.winner is not None and search.is_final and cell.successes:
        trial = f"Trial {search.winner + 1} of {len(search.trials)}"
        return f"{trial} won, without labels: {format_settings(search.winning.values)}"
    changes = format_settings(cell.first.overrides)
    return f"Changed from the defaults: {changes}" if changes else "The method's own settings."


def _image(path: Path) -> _Image:
    """Return a figure's PNG file, ready to embed."""
    content = path.read_bytes()
    pixels = int.from_bytes(content[16:20])  # where a PNG's header has the width
    return _Image(base64.b64encode(content).decode(), round(pixels / _DOTS_PER_INCH, 2))


def _render_page(template: str, report: Report, footnotes: Footnotes, **values: Any) -> None:
    """Write a self-contained index.html. Its tables take their letters from `footnotes`."""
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


def write_references(report: Report, runs: Collection[Run]) -> str:
    """Write the citations for `runs` to references.bib of `report`, and return the text."""
    references = bibliography(runs)
    report.output.write_text("references.bib", references)
    return references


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
        The runs that it shows.
    command : str
        The command that draws the page.
    studies : sequence of str
        The commands that listed the runs.
    heading : str
        The page's heading, if it has no verdict.
    """
    runs = list({run.id: run for run in runs}.values())
    footnotes = Footnotes()
    boards = []
    for verdict in report.verdicts:
        table = styled_table(board_table(verdict.ranking), report.options)
        boards.append(_board(verdict, footnotes.adopt(table)))
    cells = dict.fromkeys(cell for verdict in report.verdicts for cell in verdict.ranking.cells)
    metrics = report.options.metrics
    _render_page(
        "index.html",
        report,
        footnotes,
        command=command,
        studies=studies,
        heading=heading,
        boards=boards,
        details={cell: _cell_details(cell, number, metrics) for number, cell in enumerate(cells)},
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
    """Write the index.html of a clustering.

    Parameters
    ----------
    report
        With its tables and figures added.
    sizes
        The table of cluster sizes, whose title heads the page.
    findings
        The statements with which the page opens.
    account
        The lines that say what data was read.
    command
        The command that made the clustering.
    """
    values = {"sizes": sizes, "findings": findings, "account": account, "command": command}
    _render_page("clusters.html", report, Footnotes(), **values)
    log.info("Wrote %s, which shows what was found.", report.folder / "index.html")
