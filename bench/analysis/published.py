"""Match our cells with the published results of the same experiment."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from imvc.bench.analysis.cells import Cell, Cells
from imvc.bench.analysis.notes import grouped
from imvc.bench.published import TABLE2_TERMS, Published, read_published


class Counterpart(NamedTuple):
    """One of our cells, and a published result of the same experiment."""

    cell: Cell
    changes: Mapping[str, Any]
    """Our changes to the preset, apart from the loss terms that both leave out."""
    published: Published


def counterparts(cells: Cells) -> list[Counterpart]:
    """Return each match between a cell and a published row, in the order of the columns.

    Cells with held-out samples have none, since no published run held samples out.
    """
    by_key = grouped(
        read_published(), lambda row: (row.dataset, row.method, row.views, row.without)
    )
    matches = []
    for cell in cells.where(lambda cell: cell.successes and not cell.first.holdout):
        run = cell.first
        weights = TABLE2_TERMS if run.method == "hsacc" else {}
        absent = {term: name for term, name in weights.items() if run.overrides.get(name) == 0}
        changes = {
            name: value for name, value in run.overrides.items() if name not in absent.values()
        }
        for published in by_key.get((run.dataset, run.method, run.views, tuple(absent)), ()):
            if published.rate in (None, cell.rate):
                matches.append(Counterpart(cell, changes, published))
    return sorted(matches, key=lambda match: cells.columns.index(match.cell.column))
