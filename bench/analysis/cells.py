"""Group runs into cells, which are the only input of tests and tables.

A cell is one method on one dataset, mask and rate.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import fsum, sqrt
from typing import Any, NamedTuple, Self

from imvc.bench.analysis import labelling
from imvc.bench.analysis.citations import citation_key
from imvc.bench.analysis.labelling import Label, RowLabel
from imvc.bench.analysis.notes import Kind, Note, grouped, listing
from imvc.bench.analysis.results import Entry
from imvc.bench.analysis.troubles import follows_gaps, has_decayed, is_in_warm_up
from imvc.bench.metrics import METRIC_NAMES
from imvc.bench.plan.checkpoints import PEAK, Rule
from imvc.bench.plan.slots import Search, Slot
from imvc.bench.store.runs import Run

_MAX_LEGEND_ROWS = 8
Mask = tuple[int, str]
"""A seed, and the hash of the mask that it gave."""
_FINDING_TEXTS = {
    Kind.COLLAPSED: "Collapsed: some run found too few clusters.",
    Kind.SCATTERED: "Some run found too many clusters.",
    Kind.DECAYED: "In some run, agreement ended far below its peak.",
    Kind.FOLLOWS_GAPS: "In some run, the clusters follow which views are missing.",
    Kind.IN_WARM_UP: (
        "Some run is shown in the warm-up, before its predictors train. There COMP and DCP are "
        "the same algorithm."
    ),
    Kind.LAST_EPOCH_ONLY: "Some run is at its last epoch: it was stored without checkpoints.",
    Kind.FAILED: "Some seeds failed, and are left out of the mean.",
}
_PRESET_WON = {
    "authors": "The authors' own preset won the tuning; they chose it by the labels.",
    "own": "The method's own preset for this dataset won the tuning; labels may have chosen it.",
}


class TableRow(NamedTuple):
    """A row of a table: one method, or one variant of it."""

    label: str
    """Its name in CSV files and options."""
    name: str
    """Its name in printed tables and figures."""
    method: str
    is_tuned: bool
    cite: str
    """The method's BibTeX key, or an empty string."""


@dataclass(frozen=True, eq=False)
class Cell:
    """The runs of one method on one dataset, mask and rate, over the seeds."""

    block: str
    row: TableRow
    column: str
    entries: Sequence[Entry]
    """One entry per seed, sorted by seed."""
    rule: Rule
    """The rule that selects the checkpoint at which each run is scored."""

    @cached_property
    def runs(self) -> list[Run]:
        """Return the runs, whatever their status."""
        return [entry.run for entry in self.entries]

    @cached_property
    def successes(self) -> list[Run]:
        """Return the runs that succeeded."""
        return [run for run in self.runs if run.is_ok]

    @property
    def first(self) -> Run:
        """Return the first run, from which to read what all the runs share."""
        return self.runs[0]

    @property
    def rate(self) -> float:
        """Return the missing rate."""
        return self.first.experiment.rate

    @cached_property
    def search(self) -> Search | None:
        """Return the search that chose the settings, or None if there was none."""
        return next((entry.search for entry in self.entries if entry.search), None)

    @property
    def slot(self) -> Slot:
        """Return the slot of the first entry that has one. A study must have listed the cell."""
        return next(entry.slot for entry in self.entries if entry.slot)

    @property
    def changes(self) -> Mapping[str, Any]:
        """Return the user's changes to the defaults, without those that tuning chose."""
        return labelling.asked_changes(self.entries[0])

    @property
    def place(self) -> str:
        """Return the row, dataset and rate in words, for messages."""
        return f"{self.row.label} on {self.column} at rate {self.block}"

    @property
    def has_failures(self) -> bool:
        """Return whether any run failed."""
        return any(run.status == "failed" for run in self.runs)

    def scores(self, metric: str) -> dict[Mask, float]:
        """Return the successful runs' scores in percent, keyed by seed and mask hash."""
        by_mask = {}
        for run in self.successes:
            measured = run.at(self.rule).scores
            if metric in measured:
                by_mask[run.seed, run.mask_hash] = measured[metric]
        return by_mask

    def mean(self, metric: str) -> float | None:
        """Return the mean score over seeds, or None if there is no score."""
        return mean_of(self.scores(metric).values())

    def sd(self, metric: str) -> float | None:
        """Return the sample standard deviation over seeds, or None for fewer than two."""
        scores = list(self.scores(metric).values())
        if len(scores) < 2:
            return None
        mean = fsum(scores) / len(scores)
        return sqrt(fsum((score - mean) ** 2 for score in scores) / (len(scores) - 1))

    def notes_on(self, metrics: Iterable[str]) -> list[Note]:
        """Return the cell's notes, plus one if only some seeds have one of these metrics."""
        lacking = [name for name in metrics if 0 < len(self.scores(name)) < len(self.successes)]
        if not lacking:
            return self.notes
        names = ", ".join(METRIC_NAMES[metric] for metric in lacking)
        text = f"Only over the seeds that have it, since older runs lack it: {names}."
        return [*self.notes, Note(Kind.UNMEASURED, text)]

    @cached_property
    def notes(self) -> list[Note]:
        """Return the notes on the cell's runs and on its search, without duplicates."""
        found = {kind for run in self.successes for kind in self._findings(run)}
        if self.has_failures:
            found.add(Kind.FAILED)
        notes = [Note(kind, text) for kind, text in _FINDING_TEXTS.items() if kind in found]
        notes += [note for entry in self.entries for note in _notes_of(entry)]
        return list(dict.fromkeys(notes + self._notes_of_search()))

    def _findings(self, run: Run) -> Iterator[Kind]:
        """Yield the kind of each warning that applies to a successful run."""
        shown = run.at(self.rule)
        if shown.clusters_found and shown.clusters_found != run.n_classes:
            yield Kind.COLLAPSED if shown.clusters_found < run.n_classes else Kind.SCATTERED
        # A checkpoint that was selected by the labels needs no check by agreement.
        if not self.rule.reads_labels and has_decayed(shown, run.at(PEAK)):
            yield Kind.DECAYED
        if follows_gaps(shown):
            yield Kind.FOLLOWS_GAPS
        if is_in_warm_up(run, shown):
            yield Kind.IN_WARM_UP
        if run.lacks(self.rule):
            yield Kind.LAST_EPOCH_ONLY

    def _notes_of_search(self) -> list[Note]:
        """Return notes on failed trials, and on a preset that won the search."""
        if self.search is None or not self.successes:
            return []
        if self.search.has_failed:
            text = f"Not tuned: all {len(self.search.trials)} trials failed, so the preset stands."
            return [Note(Kind.NOT_TUNED, text)]
        notes = []
        if failed := sum(outcome.status == "failed" for outcome in self.search.outcomes):
            text = f"{failed} of its {len(self.search.trials)} trials failed, and could not win."
            notes.append(Note(Kind.FAILED_TRIALS, text))
        if self.search.has_kept_preset and self.first.preset in _PRESET_WON:
            notes.append(Note(Kind.REMARK, _PRESET_WON[self.first.preset]))
        return notes


def _notes_of(entry: Entry) -> Iterator[Note]:
    """Yield the notes that an entry carries: remarks, caveats, staleness and the like."""
    run = entry.run
    for remark in run.remarks:
        yield Note(Kind.REMARK, f"{remark[:1].upper()}{remark[1:].rstrip('.')}.")
    if run.extra.caveat:
        yield Note(Kind.CAVEAT, run.extra.caveat)
    if entry.change:
        yield Note(Kind.STALE, f"Out of date: {entry.change}. Run its command again.")
    if run.doubt:
        yield Note(Kind.DOUBT, run.doubt)
    if run.status == "unsupported":
        yield Note(Kind.NOT_APPLICABLE, f"Not applicable: {run.error.rstrip('.')}.")


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of one table, in the order of its blocks, rows and columns."""

    cells: Sequence[Cell]
    rule: Rule
    rows: Sequence[TableRow]
    columns: Sequence[str]
    most_rows_are_tuned: bool = False
    """If true, the row names mark the untuned rows instead of the tuned ones."""

    def __iter__(self) -> Iterator[Cell]:
        """Iterate over the cells."""
        return iter(self.cells)

    def __len__(self) -> int:
        """Return the number of cells."""
        return len(self.cells)

    @property
    def runs(self) -> list[Run]:
        """Return the runs of all cells."""
        return [run for cell in self for run in cell.runs]

    @cached_property
    def _by_place(self) -> dict[tuple[str, TableRow, str], Cell]:
        """Return the cells, keyed by block, row and column."""
        return {(cell.block, cell.row, cell.column): cell for cell in self}

    def at(self, block: str, row: TableRow, column: str) -> Cell | None:
        """Return the cell at this position, or None if it is empty."""
        return self._by_place.get((block, row, column))

    def only(self, cells: Iterable[Cell]) -> Self:
        """Return a table of only these cells, which must be in this table's order."""
        kept = list(cells)
        rows = {cell.row for cell in kept}
        columns = {cell.column for cell in kept}
        return replace(
            self,
            cells=kept,
            rows=[row for row in self.rows if row in rows],
            columns=[column for column in self.columns if column in columns],
        )

    def where(self, is_kept: Callable[[Cell], object]) -> Self:
        """Return a table of the cells that satisfy a predicate."""
        return self.only(filter(is_kept, self))

    def split(self, key: Callable[[Cell], Any]) -> list[Self]:
        """Return one table for each value of `key`, in order of first appearance."""
        return [self.only(cells) for cells in grouped(self, key).values()]

    def blocks(self) -> dict[str, Self]:
        """Return one table per block, keyed by the block's label."""
        return {part.cells[0].block: part for part in self.split(lambda cell: cell.block)}

    def rivals(self) -> list[Self]:
        """Return one table per block and dataset: the cells that can be compared."""
        position = {column: index for index, column in enumerate(self.columns)}
        tables: list[Self] = []
        for block in self.blocks().values():
            by_column = block.split(lambda cell: cell.column)
            tables += sorted(by_column, key=lambda table: position[table.columns[0]])
        return tables


def arrange(entries: Sequence[Entry], rule: Rule, names_its_rows: bool = False) -> Cells:
    """Arrange entries into a table with a row per method and a column per dataset.

    Parameters
    ----------
    entries : sequence of Entry
        The runs to show.
    rule : Rule
        Selects the checkpoint at which each run is scored.
    names_its_rows : bool
        Whether an entry with a slot takes the row label that its study gave it.
    """
    columns = labelling.column_labels([entry.run for entry in entries])
    rows = labelling.row_labels(entries, columns)
    if names_its_rows:
        rows = labelling.with_study_labels(entries, rows)
    return arrange_at(entries, rule, rows, columns)


def arrange_at(
    entries: Sequence[Entry],
    rule: Rule,
    rows: Sequence[RowLabel],
    columns: Sequence[Label],
    marks_untuned: bool = False,
) -> Cells:
    """Arrange entries into a table, given each entry's row and column.

    Where two entries of a cell share a seed and a mask, one with a search is preferred.
    `marks_untuned` is that of `printed_names`.
    """
    blocks = labelling.block_labels([entry.run for entry in entries])
    places: dict[tuple[Label, RowLabel, Label], dict[Mask, Entry]] = {}
    for entry, place in zip(entries, zip(blocks, rows, columns, strict=True), strict=True):
        seeds = places.setdefault(place, {})
        mask = entry.run.seed, entry.run.mask_hash
        if mask not in seeds or entry.search:
            seeds[mask] = entry
    examples = {label: entry.run for label, entry in zip(rows, entries, strict=True)}
    methods = {label: run.method for label, run in examples.items()}
    names, most_rows_are_tuned = labelling.printed_names(methods, marks_untuned)
    table_rows = {
        label: TableRow(label.text, names[label], run.method, label.is_tuned, citation_key(run))
        for label, run in sorted(examples.items())
    }
    cells = []
    for (block, row, column), seeds in sorted(places.items()):
        in_seed_order = [seeds[mask] for mask in sorted(seeds)]
        cells.append(Cell(block.text, table_rows[row], column.text, in_seed_order, rule))
    column_texts = [label.text for label in sorted(set(columns))]
    return Cells(cells, rule, list(table_rows.values()), column_texts, most_rows_are_tuned)


def limit_to_legend(cells: Cells, metric: str, keep: str = "") -> tuple[Cells, list[Note]]:
    """Return the rows that a legend has room for, and a note on any that are left out.

    The method to `keep` has priority, then the user's rows, then rows with several rates, and then
    those with the highest mean `metric`.
    """

    def priority(row_cells: list[Cell]) -> tuple[float, ...]:
        """Return a sort key that is higher for a row that should be drawn."""
        has_user_runs = not all(run.is_shipped for cell in row_cells for run in cell.runs)
        n_rates = len({cell.rate for cell in row_cells})
        mean = mean_of(cell.mean(metric) for cell in row_cells) or 0
        return row_cells[0].row.method == keep, has_user_runs, min(n_rates, 2), mean

    ranked = sorted(grouped(cells, lambda cell: cell.row).values(), key=priority, reverse=True)
    left_out = [row_cells[0].row for row_cells in ranked[_MAX_LEGEND_ROWS:]]
    if not left_out:
        return cells, []
    names = listing(row.name for row in left_out)
    text = f"Only {_MAX_LEGEND_ROWS} methods are drawn. Left out: {names}."
    return cells.where(lambda cell: cell.row not in left_out), [Note(Kind.LEFT_OUT, text)]


def mean_of(values: Iterable[float | None]) -> float | None:
    """Return the mean of the values that are not None, or None if there are none."""
    known = [value for value in values if value is not None]
    return fsum(known) / len(known) if known else None


def distance_from_half(rate: float) -> float:
    """Return a sort key that puts the rate nearest to 0.5 first, and the higher on a tie.

    Figures prefer that rate.
    """
    return abs(rate - 0.5001)
