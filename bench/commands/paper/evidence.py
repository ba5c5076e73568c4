"""The cells that a paper shows: the author's, and the rivals' beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from imvc.bench.analysis.baselines import beside, one_row_each
from imvc.bench.analysis.cells import Cell, Cells, TableRow, arrange_at, distance_from_half
from imvc.bench.analysis.citations import FAMILIES, MethodFacts, facts_of
from imvc.bench.analysis.labelling import column_labels, row_labels, with_study_labels
from imvc.bench.analysis.results import Entry, Results
from imvc.bench.analysis.variants import Variants, variants_of
from imvc.bench.commands.paper.anonymity import ShortNames
from imvc.bench.commands.paper.field import Field, shipped_entries
from imvc.bench.plan.checkpoints import RULES
from imvc.bench.plan.study import Study
from imvc.bench.store.reference import shipped_runs
from imvc.bench.store.runs import Run
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord
from imvc.datasets.errors import InputError


@dataclass(frozen=True)
class Lineup:
    """The author's method and its rivals, in one table or figure."""

    cells: Cells
    """By family and year, with the author's row last."""
    field: Mapping[str, str]
    """The title of each rival that belongs here, whether or not it has runs, by method."""

    @property
    def own(self) -> TableRow:
        """Return the author's row."""
        return self.cells.rows[-1]

    @property
    def own_cells(self) -> Cells:
        """Return the cells of the author's row."""
        return self.cells.where(lambda cell: cell.row == self.own)

    def rivals_of(self, own: Cell) -> list[Cell]:
        """Return the other cells of the same rate and dataset."""
        cells = (self.cells.at(own.block, row, own.column) for row in self.cells.rows[:-1])
        return [cell for cell in cells if cell]

    def absent_from(self, own: Cell) -> list[str]:
        """Return the titles of the rivals that have no run at a cell's rate and dataset."""
        present = {cell.row.method for cell in self.rivals_of(own)}
        return [title for method, title in self.field.items() if method not in present]


@dataclass(frozen=True)
class Evidence:
    """All that the paper's text, tables and figures are drawn from."""

    study: Study
    main: Lineup
    everyone: Lineup
    """The main table's methods, and those of the appendix."""
    rates: Lineup
    holdout: Lineup | None
    ablation: Variants | None
    sweeps: Sequence[Variants]
    first_dataset: str
    """The column of the dataset that the author named first."""

    @property
    def name(self) -> str:
        """Return the name of the author's method."""
        return self.main.own.label

    @property
    def focus(self) -> Cell:
        """Return the author's cell that the close-ups are of."""
        first = [cell for cell in self.main.own_cells if cell.column == self.first_dataset]
        return min(first, key=lambda cell: distance_from_half(cell.rate))

    @property
    def at_focus_rate(self) -> Cells:
        """Return the main table's cells under the mask and rate of that cell."""
        return self.main.cells.blocks()[self.focus.block]

    @property
    def runs(self) -> list[Run]:
        """Return the runs of every method and dataset that the paper names."""
        return self.everyone.cells.runs + self.rates.cells.runs


def facts_of_cell(cell: Cell) -> MethodFacts:
    """Return the family, venue and year of a cell's method."""
    return facts_of(cell.first.method, cell.first.extra.citation)


def line_up(
    own: Sequence[Entry], rivals: Sequence[Entry], field: Mapping[str, str], study: Study
) -> Lineup:
    """Arrange the entries by family and year, with the author's last."""
    label = study.methods[0].label
    labelled = [
        entry._replace(slot=replace(entry.slot, label=label or entry.run.title))
        for entry in own
        if entry.slot
    ]
    entries = [*rivals, *labelled]
    # The table of datasets says which views are used.
    columns = column_labels([entry.run for entry in entries], marks_views=False)
    labels = with_study_labels(entries, row_labels(entries, columns))
    cells = arrange_at(entries, RULES[study.select], labels, columns, marks_untuned=True)
    facts = {cell.row: facts_of_cell(cell) for cell in cells}
    *others, own_row = cells.rows
    others.sort(key=lambda row: (FAMILIES.index(facts[row].family), facts[row].year or 0))
    rows = [*others, own_row]
    in_order = [
        cell
        for block in cells.blocks().values()
        for cell in sorted(block, key=lambda cell: rows.index(cell.row))
    ]
    return Lineup(replace(cells, cells=in_order, rows=rows), field)


def gather(
    study: Study, field: Field, records: Mapping[str, StudyRecord], names: ShortNames
) -> Evidence:
    """Read the runs of the paper's studies, whose `records` are given by name."""
    results = Results.read(Store(study.results))
    listed = {name: _current_entries(results, record, names) for name, record in records.items()}
    shipped = shipped_entries(study)
    titles = {run.method: run.title for run in shipped_runs().values()}

    def trained(name: str) -> list[Entry]:
        """Return a study's rivals. They keep their slots only if those hold the author's labels."""
        if name not in records:
            return []
        if records[name].names_its_rows:
            return listed[name]
        return [entry._replace(slot=None) for entry in listed[name]]

    trained_titles = {entry.run.method: entry.run.title for entry in trained("main_rivals")}

    def lineup(name: str, rivals: list[Entry], from_shipped: Sequence[str]) -> Lineup:
        wanted = set(from_shipped) - {entry.run.method for entry in rivals}
        offered = [entry for entry in shipped if entry.run.method in wanted]
        taken = one_row_each(beside(listed[name], offered))
        everyone = {method: titles[method] for method in from_shipped} | trained_titles
        return line_up(listed[name], [*taken, *rivals], everyone, study)

    def varied(name: str) -> list[Variants]:
        if name not in records:
            return []
        slots = [entry.slot for entry in listed[name] if entry.slot]
        record = replace(records[name], slots=slots)
        return variants_of(record, listed[name], RULES[study.select], marks_views=False)

    main = lineup("main", trained("main_rivals"), field.shipped)
    on_panels = {entry.run.experiment for entry in listed["rates"]}
    curves = trained("rates_rivals") or trained("main_rivals")
    curves = [entry for entry in curves if entry.run.experiment in on_panels]
    holdout = None
    if "holdout" in records:
        holdout = lineup("holdout", trained("holdout_rivals"), field.shipped)
    first_run = listed["main"][0].run
    return Evidence(
        study=study,
        main=main,
        everyone=lineup("main", trained("main_rivals"), [*field.shipped, *field.further]),
        rates=lineup("rates", curves, field.shipped),
        holdout=holdout,
        ablation=next(iter(varied("ablation")), None),
        sweeps=varied("sweep"),
        first_dataset=next(cell.column for cell in main.own_cells if first_run in cell.runs),
    )


def _current_entries(results: Results, record: StudyRecord, names: ShortNames) -> list[Entry]:
    """Return a study's entries without their paths. Refuse any that an edit has made stale."""
    entries = results.listed_by(record)
    for entry in entries:
        if entry.change:
            raise edited_meanwhile(f"A run of {entry.run.title} is out of date: {entry.change}")
    return list(map(names.in_entry, entries))


def edited_meanwhile(cause: str) -> InputError:
    """Return the error for a paper whose runs are not all of the same code and data."""
    return InputError(
        f"{cause}, while this command ran. A paper shows one model throughout, so its folder is "
        "left as it was. Type the same command again."
    )
