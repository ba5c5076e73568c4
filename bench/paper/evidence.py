"""The cells that a paper shows: the author's, and the rivals' beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from imvc.bench.analysis.baselines import beside, one_row_each
from imvc.bench.analysis.cells import Cell, Cells, Row, arrange, distance_from_half
from imvc.bench.analysis.results import Entry, Results
from imvc.bench.analysis.variants import Variants, variants_of
from imvc.bench.plan.protocol import METHODS
from imvc.bench.plan.selection import RULES
from imvc.bench.plan.study import Study
from imvc.bench.store.run import Run
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord


@dataclass(frozen=True)
class Comparison:
    cells: Cells
    own: Row
    """The last row."""
    absent: Sequence[str]
    """The rivals that have no run for it."""

    @property
    def own_cells(self) -> Cells:
        return self.cells.where(lambda cell: cell.row == self.own)


@dataclass(frozen=True)
class Evidence:
    study: Study
    main: Comparison
    rates: Comparison
    ablation: Variants | None
    sweeps: Sequence[Variants]
    first_dataset: str

    @property
    def name(self) -> str:
        return self.main.own.label

    @property
    def focus(self) -> Cell:
        """The author's cell that the close-ups are of."""
        first = [x for x in self.main.own_cells if x.first.dataset == self.first_dataset]
        return min(first, key=lambda cell: distance_from_half(cell.rate))

    @property
    def at_focus_rate(self) -> Cells:
        """The main table's cells under the mask and rate of that cell."""
        return self.main.cells.blocks()[self.focus.block]

    @property
    def runs(self) -> list[Run]:
        return self.main.cells.runs + self.rates.cells.runs


def gather(study: Study, records: Mapping[str, StudyRecord]) -> Evidence:
    """`records` are those of the paper's studies, by name."""
    rule = RULES[study.select]
    results = Results.read(Store(study.results))
    listed = {name: results.listed_by(record) for name, record in records.items()}
    shipped = Results.shipped()
    titles = {run.method: run.title for run in shipped.runs.values()}
    offered = [
        entry
        for entry in shipped.main(rule)
        if entry.run.seed in study.seeds and entry.run.method != listed["main"][0].run.method
    ]

    def comparison(name: str) -> Comparison:
        own = listed[name]
        rivals = listed.get(f"{name}_rivals")
        absent = []
        if rivals is None:
            rivals = one_row_each(beside(own, offered))
            present = {entry.run.method for entry in (*own, *rivals)}
            absent = [titles.get(method, method) for method in METHODS if method not in present]
        cells = arrange([*map(as_rival, rivals), *map(labelled, own)], rule, names_its_rows=True)
        return Comparison(cells, cells.rows[-1], absent)

    def as_rival(entry: Entry) -> Entry:
        is_named = "main_rivals" in records and records["main_rivals"].names_its_rows
        return entry if is_named else entry._replace(slot=None)

    def labelled(entry: Entry) -> Entry:
        assert entry.slot is not None
        return entry._replace(
            slot=replace(entry.slot, label=study.methods[0].label or entry.run.title)
        )

    def varied(name: str) -> list[Variants]:
        return variants_of(records[name], listed[name], rule) if name in records else []

    return Evidence(
        study,
        comparison("main"),
        comparison("rates"),
        next(iter(varied("ablation")), None),
        varied("sweep"),
        listed["main"][0].run.dataset,
    )
