"""A cell is one method on one dataset, mask and rate. Tests and tables take only cells."""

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

MOST_LINES = 8
Mask = tuple[int, str]
"""A seed, and the hash of the mask that it gave."""
_FINDINGS = {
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
    label: str
    """In CSV files and options."""
    name: str
    """In print."""
    method: str
    is_tuned: bool
    cite: str
    """A BibTeX key, or nothing."""


@dataclass(frozen=True, eq=False)
class Cell:
    block: str
    row: TableRow
    column: str
    entries: Sequence[Entry]
    """One for each seed, in their order."""
    rule: Rule

    @cached_property
    def runs(self) -> list[Run]:
        return [entry.run for entry in self.entries]

    @cached_property
    def successes(self) -> list[Run]:
        return [run for run in self.runs if run.is_ok]

    @property
    def first(self) -> Run:
        """Any of its runs tells what they share."""
        return self.runs[0]

    @property
    def rate(self) -> float:
        return self.first.experiment.rate

    @cached_property
    def search(self) -> Search | None:
        return next((entry.search for entry in self.entries if entry.search), None)

    @property
    def slot(self) -> Slot:
        """Of a cell that a study listed."""
        return next(entry.slot for entry in self.entries if entry.slot)

    @property
    def changes(self) -> Mapping[str, Any]:
        return labelling.asked_changes(self.entries[0])

    @property
    def place(self) -> str:
        return f"{self.row.label} on {self.column} at rate {self.block}"

    @property
    def has_failures(self) -> bool:
        return any(run.status == "failed" for run in self.runs)

    def scores(self, metric: str) -> dict[Mask, float]:
        """Return the successes' scores in percent, by the mask that each met."""
        measured = ((run, run.at(self.rule).scores) for run in self.successes)
        return {(run.seed, run.mask_hash): x[metric] for run, x in measured if metric in x}

    def mean(self, metric: str) -> float | None:
        return mean_of(self.scores(metric).values())

    def sd(self, metric: str) -> float | None:
        """Return the sample standard deviation over seeds, or None for fewer than two."""
        scores = list(self.scores(metric).values())
        if len(scores) < 2:
            return None
        mean = fsum(scores) / len(scores)
        return sqrt(fsum((score - mean) ** 2 for score in scores) / (len(scores) - 1))

    def notes_on(self, metrics: Iterable[str]) -> list[Note]:
        """Return its notes, and one more if some of its seeds lack one of these measures."""
        lacking = [x for x in metrics if 0 < len(self.scores(x)) < len(self.successes)]
        if not lacking:
            return self.notes
        names = ", ".join(METRIC_NAMES[metric] for metric in lacking)
        text = f"Only over the seeds that have it, since older runs lack it: {names}."
        return [*self.notes, Note(Kind.UNMEASURED, text)]

    @cached_property
    def notes(self) -> list[Note]:
        found = {kind for run in self.successes for kind in self._findings(run)}
        if self.has_failures:
            found.add(Kind.FAILED)
        notes = [Note(kind, text) for kind, text in _FINDINGS.items() if kind in found]
        notes += [note for entry in self.entries for note in _notes_of(entry)]
        return list(dict.fromkeys(notes + self._notes_of_search()))

    def _findings(self, run: Run) -> Iterator[Kind]:
        shown = run.at(self.rule)
        if shown.clusters_found and shown.clusters_found != run.n_classes:
            yield Kind.COLLAPSED if shown.clusters_found < run.n_classes else Kind.SCATTERED
        # Where the labels chose the checkpoint, they have judged it already.
        if not self.rule.reads_labels and has_decayed(shown, run.at(PEAK)):
            yield Kind.DECAYED
        if follows_gaps(shown):
            yield Kind.FOLLOWS_GAPS
        if is_in_warm_up(run, shown):
            yield Kind.IN_WARM_UP
        if run.lacks(self.rule):
            yield Kind.LAST_EPOCH_ONLY

    def _notes_of_search(self) -> list[Note]:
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


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fsum(known) / len(known) if known else None


def _notes_of(entry: Entry) -> Iterator[Note]:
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
    """Then the rows' names mark those that are not tuned."""

    def __iter__(self) -> Iterator[Cell]:
        return iter(self.cells)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def runs(self) -> list[Run]:
        return [run for cell in self for run in cell.runs]

    @cached_property
    def _by_place(self) -> dict[tuple[str, TableRow, str], Cell]:
        return {(cell.block, cell.row, cell.column): cell for cell in self}

    def at(self, block: str, row: TableRow, column: str) -> Cell | None:
        return self._by_place.get((block, row, column))

    def only(self, cells: Iterable[Cell]) -> Self:
        """Return these of its cells, which must be in its order."""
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
        return self.only(filter(is_kept, self))

    def split(self, key: Callable[[Cell], Any]) -> list[Self]:
        return [self.only(cells) for cells in grouped(self, key).values()]

    def blocks(self) -> dict[str, Self]:
        return {part.cells[0].block: part for part in self.split(lambda cell: cell.block)}

    def rivals(self) -> list[Self]:
        """Return the cells of each rate and dataset."""
        order = {column: place for place, column in enumerate(self.columns)}
        blocks = (block.split(lambda cell: cell.column) for block in self.blocks().values())
        return [x for parts in blocks for x in sorted(parts, key=lambda x: order[x.columns[0]])]


def distance_from_half(rate: float) -> float:
    """Figures prefer the rate nearest to 0.5; of two as near, the higher."""
    return abs(rate - 0.5001)


def arrange(entries: Sequence[Entry], rule: Rule, names_its_rows: bool = False) -> Cells:
    """Return the cells of a table of methods. A study that names its rows labels its own."""
    columns = labelling.column_labels([entry.run for entry in entries])
    rows = labelling.row_labels(entries, columns)
    if names_its_rows:
        rows = labelling.with_study_labels(entries, rows)
    return arrange_at(entries, rule, rows, columns)


def arrange_at(
    entries: Sequence[Entry], rule: Rule, rows: Sequence[RowLabel], columns: Sequence[Label]
) -> Cells:
    """Return the cells, given each entry's row and column."""
    blocks = labelling.block_labels([entry.run for entry in entries])
    places: dict[tuple[Label, RowLabel, Label], dict[Mask, Entry]] = {}
    for entry, place in zip(entries, zip(blocks, rows, columns, strict=True), strict=True):
        seeds = places.setdefault(place, {})
        mask = entry.run.seed, entry.run.mask_hash
        if mask not in seeds or entry.search:
            seeds[mask] = entry
    examples = {label: entry.run for label, entry in zip(rows, entries, strict=True)}
    names, is_rule = labelling.printed_names({x: run.method for x, run in examples.items()})
    named = {
        label: TableRow(label.text, names[label], run.method, label.is_tuned, citation_key(run))
        for label, run in sorted(examples.items())
    }
    cells = [
        Cell(block.text, named[row], column.text, [seeds[mask] for mask in sorted(seeds)], rule)
        for (block, row, column), seeds in sorted(places.items())
    ]
    column_texts = [label.text for label in sorted(set(columns))]
    return Cells(cells, rule, list(named.values()), column_texts, is_rule)


def limit_to_legend(cells: Cells, metric: str, keep: str = "") -> tuple[Cells, list[Note]]:
    """Keep the rows that a legend has room for: the method to `keep`, the user's own, lines
    before lone points, and then the highest."""

    def merit(own: list[Cell]) -> tuple[float, ...]:
        is_users = not all(run.is_shipped for cell in own for run in cell.runs)
        rates = len({cell.rate for cell in own})
        mean = mean_of(cell.mean(metric) for cell in own) or 0
        return own[0].row.method == keep, is_users, min(rates, 2), mean

    ranked = sorted(grouped(cells, lambda cell: cell.row).values(), key=merit, reverse=True)
    if not (others := [own[0].row for own in ranked[MOST_LINES:]]):
        return cells, []
    text = f"Only {MOST_LINES} methods are drawn. Left out: {listing(row.name for row in others)}."
    return cells.where(lambda cell: cell.row not in others), [Note(Kind.LEFT_OUT, text)]
