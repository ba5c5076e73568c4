"""Our cells beside the published ones that describe the same experiment."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from imvc.bench.analysis.cells import Cell, Cells
from imvc.bench.analysis.notes import grouped
from imvc.bench.published import TABLE2_TERMS, Published, read_published


class Counterpart(NamedTuple):
    cell: Cell
    changes: Mapping[str, Any]
    """Ours, apart from the loss terms that both leave out."""
    published: Published


def counterparts(cells: Cells) -> list[Counterpart]:
    """Return the published rows of the cells. None of them held samples out."""
    by_key = grouped(read_published(), lambda x: (x.dataset, x.method, x.views, x.without))
    found = []
    for cell in cells.where(lambda cell: cell.successes and not cell.first.holdout):
        run = cell.first
        weights = TABLE2_TERMS if run.method == "hsacc" else {}
        absent = {term: name for term, name in weights.items() if run.overrides.get(name) == 0}
        changes = {k: value for k, value in run.overrides.items() if k not in absent.values()}
        for published in by_key.get((run.dataset, run.method, run.views, tuple(absent)), ()):
            if published.rate in (None, cell.rate):
                found.append(Counterpart(cell, changes, published))
    return sorted(found, key=lambda each: cells.columns.index(each.cell.column))
