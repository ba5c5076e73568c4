"""Choose the figures of `bench plot`, and name their files."""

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
# For each part of a file name: a cell's short name, and its full label.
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
    """Adds each kind of figure to a report."""

    report: Report
    cells: Cells
    """The cells to draw, each of which has a successful run."""
    command: str
    every_rate: bool
    """Whether to draw a figure for each rate, and not only for the one nearest to 0.5."""
    every_row: bool
    """Whether to draw all rows, however long the legend, because the user named the methods."""
    seeds: Sequence[int] | None

    def _add(self, name: str, drawing: Drawing, cells: Cells) -> None:
        """Add a figure to the report, and record the cells that it was drawn from."""
        sources = FigureSources.of(cells, self.seeds)
        self.report.add_figure(name, drawing._replace(sources=sources), self.command)

    def _name(self, kind: str, cell: Cell, *parts: str) -> str:
        """Return a figure's file name: its kind, then these `parts` (keys of `_NAMES`)."""
        return file_name(kind, *(self._part(cell, _NAMES[part]) for part in parts))

    def _part(self, cell: Cell, names: Callable[[Cell], tuple[str, str]]) -> str:
        """Return one part of a file name: the short name, or the label if that is ambiguous."""
        short, label = names(cell)
        labels = {full for name, full in map(names, self.cells) if name == short}
        if len(labels) == 1:
            return short
        return slug(label) if len(set(map(slug, labels))) == len(labels) else label

    def _at_one_rate(self, cells: Cells, by_row: bool) -> Cells:
        """Keep the rate nearest to 0.5 for each dataset, or for each row and dataset if `by_row`.

        Keep all cells if every rate was asked for.
        """
        if self.every_rate:
            return cells
        groups = grouped(cells, lambda cell: (cell.row if by_row else None, cell.column))
        nearest: dict[Cell, float] = {}
        for group in groups.values():
            rate = min((cell.rate for cell in group), key=distance_from_half)
            nearest |= dict.fromkeys(group, rate)
        return cells.where(lambda cell: cell.rate == nearest[cell])

    def _each_cell(self, kind: str, cells: Cells) -> Iterator[tuple[str, Cell, Cells]]:
        """Yield the file name, the cell and its one-cell table, for each cell to draw."""
        for cell in self._at_one_rate(cells, by_row=True):
            yield self._name(kind, cell, "row", "column", "block"), cell, cells.only([cell])

    def convergence(self) -> None:
        """Add a figure of each cell's training curves."""
        curves = seed_curves(self.cells)
        if not curves:
            raise InputError(
                "None of these runs has curves. Run a method that trains, as in: bench run "
                "--methods hsacc. A plugin gives curves by calling fit_predict's callback."
            )
        for name, cell, alone in self._each_cell("convergence", self.cells.only(curves)):
            self._add(name, drawings.convergence(alone, curves[cell]), alone)

    def tsne(self, epochs: Sequence[int]) -> None:
        """Add a t-SNE figure of each cell at these epochs.

        Warn of each cell that cannot be drawn, and raise an InputError if none can.
        """
        errors = []
        for name, _, alone in self._each_cell("tsne", self.cells):
            try:
                drawing = drawings.tsne(alone, epochs)
            except InputError as error:
                errors.append(str(error))
            else:
                self._add(name, drawing, alone)
        if not self.report.figures:
            raise InputError("\n".join(errors))
        for message in errors:
            log.warning(message)

    def rates(self, metric: str, x: str) -> None:
        """Add a figure of `metric` against the missing rate, for each dataset and mask.

        `x` names the measure of missingness on the horizontal axis, as in `drawings.X_AXES`.
        """
        for part in self.cells.split(lambda cell: (cell.column, _protocol(cell))):
            drawn, notes = (part, []) if self.every_row else limit_to_legend(part, metric)
            drawing = drawings.rates(drawn, metric, x)
            name = self._name(f"rates_{metric}", part.cells[0], "column", "mask")
            self._add(name, drawing._replace(notes=[*notes, *drawing.notes]), part)

    def time(self, metric: str) -> None:
        """Add a figure of `metric` and training time, for each dataset and block."""
        if not comparable_times(self.cells).seconds:
            raise InputError(
                "These runs have no training time: they were imported, or stored without one. "
                "Choose others, or train them again with --force."
            )
        for rivals in self._at_one_rate(self.cells, by_row=False).rivals():
            if (times := comparable_times(rivals)).seconds:
                name = self._name(f"time_{metric}", rivals.cells[0], "column", "block")
                self._add(name, drawings.time(rivals, times, metric), rivals)
