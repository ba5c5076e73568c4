"""`bench plot`: which figures a request gives, and their file names."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from imvc.bench.analysis.cells import Cell, Cells, distance_from_half, limit_to_legend
from imvc.bench.analysis.curves import seed_curves
from imvc.bench.analysis.figure_sources import FigureSources
from imvc.bench.analysis.notes import grouped
from imvc.bench.analysis.timing import comparable_times
from imvc.bench.render import drawings
from imvc.bench.render.drawings import Drawing
from imvc.bench.render.report import Report
from imvc.bench.render.safe_text import file_name, slug
from imvc.datasets.errors import InputError

log = logging.getLogger("imvc")
_NAMES: dict[str, Callable[[Cell], tuple[str, str]]] = {
    "row": lambda cell: (cell.row.method.replace(":", "_"), cell.row.label),
    "column": lambda cell: (cell.first.dataset, cell.column),
    "block": lambda cell: (_with_holdout(f"{cell.rate:g}", cell), cell.block),
    "mask": lambda cell: (_protocol(cell), _protocol(cell)),
}


def _with_holdout(name: str, cell: Cell) -> str:
    """Return a part of a file's name, with the cell's held-out share if it has one."""
    return f"{name}_holdout{cell.first.holdout:.12g}" if cell.first.holdout else name


def _protocol(cell: Cell) -> str:
    """Return the name of what the cells of one curve share: the mask and the held-out share."""
    return _with_holdout(cell.first.experiment.mask, cell)


@dataclass
class Plotting:
    report: Report
    cells: Cells
    """Each has a success."""
    command: str
    every_rate: bool
    """A figure for each rate, and not only for the one nearest to 0.5."""
    every_row: bool
    """The user named the methods, so a legend takes them all."""
    seeds: Sequence[int] | None

    def _add(self, name: str, drawing: Drawing, own: Cells) -> None:
        sources = FigureSources.of(own, self.seeds)
        self.report.add_figure(name, drawing._replace(sources=sources), self.command)

    def _name(self, kind: str, cell: Cell, *parts: str) -> str:
        """Each part is a short name, or the table's label where that would not tell two apart."""
        return file_name(kind, *(self._part(cell, _NAMES[part]) for part in parts))

    def _part(self, cell: Cell, names: Callable[[Cell], tuple[str, str]]) -> str:
        short, label = names(cell)
        labels = {other for own, other in map(names, self.cells) if own == short}
        if len(labels) == 1:
            return short
        return slug(label) if len(set(map(slug, labels))) == len(labels) else label

    def _at_one_rate(self, cells: Cells, by_row: bool) -> Cells:
        if self.every_rate:
            return cells
        groups = grouped(cells, lambda cell: (cell.row if by_row else None, cell.column))
        nearest = {
            cell: min((each.rate for each in own), key=distance_from_half)
            for own in groups.values()
            for cell in own
        }
        return cells.where(lambda cell: cell.rate == nearest[cell])

    def _each_cell(self, kind: str, cells: Cells) -> Iterator[tuple[str, Cell, Cells]]:
        for cell in self._at_one_rate(cells, by_row=True):
            yield self._name(kind, cell, "row", "column", "block"), cell, cells.only([cell])

    def convergence(self) -> None:
        curves = seed_curves(self.cells)
        if not curves:
            raise InputError(
                "None of these runs has curves. Run a method that trains, as in: bench run "
                "--methods hsacc. A plugin gives curves by calling fit_predict's callback."
            )
        for name, cell, own in self._each_cell("convergence", self.cells.only(curves)):
            self._add(name, drawings.convergence(own, curves[cell]), own)

    def tsne(self, epochs: Sequence[int]) -> None:
        faults = []
        for name, _, own in self._each_cell("tsne", self.cells):
            try:
                drawing = drawings.tsne(own, epochs)
            except InputError as error:
                faults.append(str(error))
            else:
                self._add(name, drawing, own)
        if not self.report.figures:
            raise InputError("\n".join(faults))
        for fault in faults:
            log.warning(fault)

    def rates(self, metric: str, x: str) -> None:
        for own in self.cells.split(lambda cell: (cell.column, _protocol(cell))):
            drawn, notes = (own, []) if self.every_row else limit_to_legend(own, metric)
            drawing = drawings.rates(drawn, metric, x)
            name = self._name(f"rates_{metric}", own.cells[0], "column", "mask")
            self._add(name, drawing._replace(notes=[*notes, *drawing.notes]), own)

    def time(self, metric: str) -> None:
        if not comparable_times(self.cells).seconds:
            raise InputError(
                "These runs have no training time: they were imported, or stored without one. "
                "Choose others, or train them again with --force."
            )
        for own in self._at_one_rate(self.cells, by_row=False).rivals():
            if (times := comparable_times(own)).seconds:
                name = self._name(f"time_{metric}", own.cells[0], "column", "block")
                self._add(name, drawings.time(own, times, metric), own)
