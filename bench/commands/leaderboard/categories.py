"""Rank the leaderboard: on all data, by kind and size of data, by metric, and by cost."""

from collections.abc import Iterator
from typing import NamedTuple

from imvc.bench.analysis.cells import Cells, TableRow
from imvc.bench.analysis.notes import grouped, in_words
from imvc.bench.analysis.ranking import Ranking, rank
from imvc.bench.metrics import METRIC_NAMES, METRICS
from imvc.datasets.catalogue import CATALOGUE
from imvc.datasets.errors import InputError

ALL_DATA = "All data"
SMALLER_HALF = "Smaller half"
LARGER_HALF = "Larger half"
_QUICK_SECONDS = 10


class Category(NamedTuple):
    """A ranking on a part of the board, or by another metric."""

    ranking: Ranking
    scope: str
    """A sentence on which part of the board it covers, or an empty string."""


class _Subset(NamedTuple):
    """The cells of a category, before they are ranked."""

    name: str
    cells: Cells
    scope: str = ""
    metric: str = ""
    """The metric to rank by, or an empty string for that of the whole board."""


def categories(
    cells: Cells, against: TableRow | None = None, metric: str = "acc"
) -> dict[str, Category]:
    """Rank the whole board, and then each category that differs from it.

    Parameters
    ----------
    cells : Cells
        The cells of one rate and mask, on datasets of the catalogue.
    against : TableRow, optional
        The method that the others are tested against.
    metric : str
        The metric of every category except those by metric.
    """
    is_shipped = any(run.is_shipped for cell in cells if cell.row == against for run in cell.runs)
    newcomer = None if is_shipped else against
    whole = rank(cells, metric, against, newcomer)
    if whole is None:
        raise InputError("The leaderboard has no runs on these datasets. Choose others.")
    by_metric = [_Subset(f"By {METRIC_NAMES[name]}", cells, metric=name) for name in METRICS]
    found = {ALL_DATA: Category(whole, "")}
    for subset in (*_by_kind(cells), *_by_size(cells), *by_metric, _quick(cells, whole)):
        ranked_by = subset.metric or metric
        if len(subset.cells) == len(cells) and ranked_by == metric:
            continue
        if ranking := rank(subset.cells, ranked_by, against, newcomer):
            found[subset.name] = Category(ranking, subset.scope)
    return found


def _by_kind(cells: Cells) -> Iterator[_Subset]:
    """Yield the cells of each kind of data, the commonest kind first."""
    kinds = grouped(cells, lambda cell: CATALOGUE[cell.first.dataset].domain)
    subsets = [_Subset(kind.capitalize(), cells.only(same)) for kind, same in kinds.items()]
    yield from sorted(subsets, key=lambda subset: (-len(subset.cells.columns), subset.name))


def _by_size(cells: Cells) -> Iterator[_Subset]:
    """Yield the cells of the smaller and of the larger half of the datasets, by their samples."""
    sizes = {cell.column: cell.first.n_samples for cell in cells}
    small_first = sorted(cells.columns, key=sizes.__getitem__)
    middle = len(small_first) // 2
    if middle < 2:
        return
    for name, half in ((SMALLER_HALF, small_first[:middle]), (LARGER_HALF, small_first[middle:])):
        scope = f"These datasets have {sizes[half[0]]:,} to {sizes[half[-1]]:,} samples."
        yield _Subset(name, cells.only(cell for cell in cells if cell.column in half), scope)


def _quick(cells: Cells, whole: Ranking) -> _Subset:
    """Return the cells of the methods whose typical run is quick, and name those with no time."""
    seconds = {each.row: each.typical_seconds for each in (*whole.ranked, *whole.unranked)}
    quick = {
        row for row, typical in seconds.items() if typical is not None and typical < _QUICK_SECONDS
    }
    scope = (
        f"These methods take under {_QUICK_SECONDS} seconds on their median dataset, and may take "
        "far longer on the largest."
    )
    if untimed := [row.name for row, typical in seconds.items() if typical is None]:
        scope += f" Left out, for having no time on a processor: {in_words(untimed)}."
    return _Subset(f"Under {_QUICK_SECONDS} s", cells.where(lambda cell: cell.row in quick), scope)
