"""What docs/reproduction.md asks of the shipped store, beyond the claims. Scores are ACC."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from imvc.bench.analysis.cells import Cell
from imvc.bench.analysis.reproduction import RATE, published_table
from imvc.bench.analysis.results import Results
from imvc.bench.analysis.variants import variants_of
from imvc.bench.commands.reproduce.folder import ReproductionRequest
from imvc.bench.plan.checkpoints import LAST
from imvc.bench.render.footnotes import Footnotes
from imvc.bench.render.table import Caption, Line, Table, Value
from imvc.datasets.catalogue import BOARD, CATALOGUE, dataset_title

# The paper's method under both protocols, and the two that it builds on.
_EXCERPT = [
    ("COMP", "comp", False),
    ("DCP", "dcp", False),
    ("HSACC", "hsacc", False),
    ("HSACC, as released", "hsacc", True),
]


class Findings:
    def __init__(self) -> None:
        self.results = Results.shipped()
        self.reproduction = ReproductionRequest().over(self.results)

    def table1(self) -> Iterator[tuple[Cell, float]]:
        """Yield each cell of the paper's Table 1 that was run, and its distance from the paper."""
        for row in published_table(1):
            if cell := self.reproduction.cell(row.method, row.dataset, row.rate or 0):
                yield cell, (cell.mean("acc") or 0) - row.scores["acc"]

    def hsacc_rows(self) -> Iterator[dict[str, Any]]:
        """Yield HSACC at rate 0.5 under both protocols, beside the paper and our own method."""
        for row in (x for x in published_table(1) if (x.method, x.rate) == ("hsacc", RATE)):
            cells = {
                "ours": self.reproduction.cell("hsacc", row.dataset, RATE),
                "released": self.reproduction.cell("hsacc", row.dataset, RATE, released=True),
                "concur": self.reproduction.cell("concur", row.dataset, RATE),
            }
            if cells["ours"]:
                means = {name: cell and cell.mean("acc") for name, cell in cells.items()}
                yield {"dataset": cells["ours"].column, "paper": row.scores["acc"], **means}

    def excerpt(self) -> Table:
        """Return a few rows of Table 1 at rate 0.5, on the real datasets that have runs."""
        at_rate = [row for row in published_table(1) if row.rate == RATE]
        published = {(row.method, row.dataset): row.scores["acc"] for row in at_rate}
        datasets = [
            name
            for name in dict.fromkeys(row.dataset for row in at_rate)
            if self.reproduction.cell("hsacc", name, RATE)
        ]
        footnotes = Footnotes()
        lines = []
        for title, method, is_released in _EXCERPT:
            values = []
            for dataset in datasets:
                cell = self.reproduction.cell(method, dataset, RATE, is_released)
                ours = Value(cell.mean("acc") if cell else None, form=".1f")
                serious = [note for note in cell.notes if note.kind.is_serious] if cell else []
                text = f"{ours.text} ({published[method, dataset]:.1f})"
                values.append(Value(text, marks=footnotes.marks(serious)))
            lines.append(Line((title,), values))
        columns = [("", dataset_title(name)) for name in datasets]
        caption = Caption("Table 1")
        return Table(caption, ("Method",), columns, lines, pd.DataFrame(), footnotes=footnotes)

    def on_large_data(self) -> Iterator[list[Cell]]:
        """Yield Table 1's cells on each dataset larger than the board's, the highest ACC first."""
        largest = max(CATALOGUE[name].n_samples for name in BOARD)
        for dataset in self.reproduction.table1_datasets:
            methods = self.reproduction.table1_methods
            cells = (self.reproduction.cell(method, dataset, RATE) for method in methods)
            scored = [cell for cell in cells if cell and cell.successes]
            if scored and CATALOGUE[dataset].n_samples > largest:
                yield sorted(scored, key=lambda cell: -(cell.mean("acc") or 0))

    def comp_by_batch_size(self) -> dict[int, Cell]:
        sweeps = (x for x in self.results.studies if x.traits.varies_parameters)
        tables = (y for x in sweeps for y in variants_of(x, self.results.listed_by(x), LAST))
        cells = (cell for table in tables if table.method == "comp" for cell in table.cells)
        return {cell.first.params["batch_size"]: cell for cell in cells}

    def loss_sizes(self) -> pd.Series:
        """Return the largest size of each weighted term of HSACC on LandUse-21, at any epoch."""
        cell = self.reproduction.cell("hsacc", "landuse_21", RATE)
        assert cell is not None
        losses = cell.first.store.history([run.id for run in cell.runs]).query("kind == 'loss'")
        return losses["value"].abs().groupby(losses["name"]).max()
