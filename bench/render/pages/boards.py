"""A ranking as the page shows it: with its scores' shades, and what each score opens."""

from typing import NamedTuple

from imvc.bench.analysis.cells import Cell
from imvc.bench.analysis.ranking import Ranking
from imvc.bench.metrics import METRIC_NAMES, METRICS
from imvc.bench.plan.selection import DEFAULT_RULE
from imvc.bench.plan.values import format_settings
from imvc.bench.render.report import Verdict
from imvc.bench.render.table import Table
from imvc.datasets.catalogue import CATALOGUE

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
