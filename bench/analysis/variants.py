"""Arrange the cells of an ablation, a sweep or a view study, and measure loss terms' effects."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, count
from typing import Any, NamedTuple

import numpy as np

from imvc.bench.analysis.cells import Cells, arrange_at
from imvc.bench.analysis.labelling import Label, RowLabel, column_labels, dataset_order
from imvc.bench.analysis.notes import grouped
from imvc.bench.analysis.results import Entry
from imvc.bench.analysis.significance import Estimate, by_mask, t_estimate
from imvc.bench.plan.checkpoints import Rule
from imvc.bench.plan.parsing import format_settings
from imvc.bench.plan.slots import Slot
from imvc.bench.store.studies import StudyRecord
from imvc.datasets.catalogue import dataset_title


class Variants(NamedTuple):
    """One table of an ablation, a sweep or a view study."""

    study: StudyRecord
    title: str
    """The method's title."""
    cells: Cells
    places: Mapping[str, Mapping[str, Any]]
    """The headings and values that name each row, keyed by the row's label."""

    @property
    def method(self) -> str:
        """Return the stored name of the method that is varied."""
        return self.cells.rows[0].method

    @property
    def varied(self) -> list[str]:
        """Return the names of the parameters that the study varies."""
        return list(dict.fromkeys(name for cell in self.cells for name in cell.slot.varied))


class Effect(NamedTuple):
    """The gain in one metric from adding one loss term, in one block and on one dataset."""

    block: str
    column: str
    term: str
    metric: str
    gain: Estimate


def variants_of(
    study: StudyRecord, entries: Sequence[Entry], rule: Rule, marks_views: bool = True
) -> list[Variants]:
    """Return one table for an ablation or a view study, and one for each grid of a sweep."""
    every = {format_settings(_place(slot)): _place(slot) for slot in study.slots}
    labels = {}
    places = {}
    numbers = count(1)
    for order, (key, place) in enumerate(every.items()):
        text = key
        if study.traits.varies_terms:
            text = place.get("Model") or f"M-{next(numbers)}"
        labels[key] = RowLabel((order,), text, text, is_tuned=False)
        places[text] = {"Model": text, **place} if study.traits.varies_terms else place

    def table(table_entries: Sequence[Entry]) -> Variants:
        """Arrange the entries of one table."""
        slots = [entry.slot for entry in table_entries if entry.slot]
        runs = [entry.run for entry in table_entries]
        rows = [labels[format_settings(_place(slot))] for slot in slots]
        columns = column_labels(runs, marks_views)
        if study.traits.varies_views:
            datasets = [run.dataset for run in runs]
            columns = [Label((dataset_order(name),), dataset_title(name)) for name in datasets]
        title = slots[0].label if study.names_its_rows else runs[0].title
        return Variants(study, title, arrange_at(table_entries, rule, rows, columns), places)

    if study.traits.varies_terms:
        return [table(entries)] if entries else []
    by_grid = grouped(entries, lambda entry: tuple(_place(entry.slot)) if entry.slot else ())
    return list(map(table, by_grid.values()))


def _place(slot: Slot) -> Mapping[str, Any]:
    """Return the headings and values that name a slot's row."""
    if slot.terms is not None:
        ticks = {term.upper(): is_kept for term, is_kept in slot.terms.items()}
        return {**(slot.cell or {}), **ticks}
    return slot.cell or {"Views": slot.n_views}


def term_effects(cells: Cells, metrics: Sequence[str]) -> Iterator[Effect]:
    """Yield the gain from adding each loss term, averaged over the non-empty subsets of the others.

    Subsets are not independent samples, so each seed gives one average and the interval is over
    seeds. A seed counts only if all the runs of its average succeeded.
    """
    of_terms = cells.where(lambda cell: not cell.slot.cell)  # leaves out the named variants
    for rivals in of_terms.rivals():
        first = rivals.cells[0]
        by_subset = {}
        for cell in rivals:
            is_kept = cell.slot.terms or {}
            by_subset[frozenset(term for term in is_kept if is_kept[term])] = cell
        terms = list(first.slot.terms or {})
        if len(terms) < 2:
            continue
        for term in terms:
            others = [other for other in terms if other != term]
            sizes = range(1, len(terms))
            without = [frozenset(kept) for size in sizes for kept in combinations(others, size)]
            subsets = [*without, *(kept | {term} for kept in without)]
            for metric in metrics:
                scores = [
                    by_subset[subset].scores(metric) if subset in by_subset else {}
                    for subset in subsets
                ]
                before, after = np.hsplit(by_mask(scores), 2)
                gains = (after - before).mean(axis=1)
                gain = t_estimate(gains[~np.isnan(gains)].tolist())
                yield Effect(first.block, first.column, term, metric, gain)
