"""What docs/reproduction.md asks of the shipped store, beyond the claims. Scores are ACC."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from imvc.bench.analysis.cells import Cell
from imvc.bench.analysis.reproduction import RATE, published_table
from imvc.bench.analysis.results import Results
from imvc.bench.analysis.variants import variants_of
from imvc.bench.plan.selection import LAST
from imvc.bench.reproduction.writing import ReproductionRequest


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

    def comp_by_batch_size(self) -> dict[int, Cell]:
        sweeps = (x for x in self.results.studies if x.kind == "sweep")
        tables = (y for x in sweeps for y in variants_of(x, self.results.listed_by(x), LAST))
        cells = (cell for table in tables if table.method == "comp" for cell in table.cells)
        return {cell.first.params["batch_size"]: cell for cell in cells}

    def loss_sizes(self) -> pd.Series:
        """Return the largest size of each weighted term of HSACC on LandUse-21, at any epoch."""
        cell = self.reproduction.cell("hsacc", "landuse_21", RATE)
        assert cell is not None
        losses = cell.first.store.history([run.id for run in cell.runs]).query("kind == 'loss'")
        return losses["value"].abs().groupby(losses["name"]).max()
