"""Which stored runs answer to each table and figure of the HSACC paper.

The shipped study files say what the paper ran. A stand-in serves until the real dataset has runs.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from imvc.bench.analysis.cells import Cell, arrange
from imvc.bench.analysis.embedding import has_panels
from imvc.bench.analysis.labelling import has_unusual_views
from imvc.bench.analysis.notes import grouped
from imvc.bench.analysis.results import Entry, Results
from imvc.bench.analysis.variants import Variants, variants_of
from imvc.bench.plan.checkpoints import LAST, RULES, Rule
from imvc.bench.plan.run_spec import to_json
from imvc.bench.plan.study import Study
from imvc.bench.plan.study_files import shipped_study
from imvc.bench.published import Published, read_published
from imvc.bench.store.runs import Run
from imvc.datasets.catalogue import CATALOGUE, STAND_INS, expand_names

RATE = 0.5
"""Of all but Table 1."""
FIGURE3_STUDIES = ("figures3_4", "figure3_noisy_mnist")
FIGURE4_DATASETS = ("caltech101_20", "noisy_mnist", "landuse_21")
FURTHER_ABLATION = "landuse_21"
"""A real dataset, on which anyone can repeat Table 2."""
TABLE1_STAND_INS = {"noisy_mnist_10k"}
"""It follows its dataset's recipe. The rebuilt Caltech101-20 has other features altogether."""
TIMED_ON = "landuse_21"


@cache
def published_table(number: int) -> list[Published]:
    return [row for row in read_published() if row.source == f"HSACC paper, Table {number}"]


def other_changes(entry: Entry) -> Mapping[str, Any]:
    """Return a run's changes to the preset, apart from those that its study varies."""
    varied = entry.slot.varied if entry.slot else ()
    return {name: value for name, value in entry.run.overrides.items() if name not in varied}


def is_faithful(cell: Cell) -> bool:
    """Return whether a cell repeats the paper's experiment: the real data, and the preset."""
    return not CATALOGUE[cell.first.dataset].stands_in_for and not other_changes(cell.entries[0])


def _one_version(entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries that may be averaged: the preset's if it has any, and the user's first."""

    def version(entry: Entry) -> tuple[str, ...]:
        # A view study's data has one hash for each number of views.
        data = "" if entry.slot and entry.slot.n_views else entry.run.experiment.data_hash
        return to_json(other_changes(entry)), entry.run.revision, data

    versions = grouped(entries, version).values()
    return min(versions, key=lambda own: bool(other_changes(own[0])), default=[])


@dataclass(frozen=True)
class Reproduction:
    sources: Sequence[Results]
    """The user's runs come first."""
    rule: Rule
    datasets: Collection[str] = ()
    """Narrows it to these real datasets, if there are any. Likewise `methods` and `seeds`."""
    methods: Collection[str] = ()
    seeds: Collection[int] = ()

    def shows(self, dataset: str, method: str = "hsacc") -> bool:
        real = CATALOGUE[dataset].stands_in_for or dataset
        has_dataset = not self.datasets or real in self.datasets
        return has_dataset and (not self.methods or method in self.methods)

    def _is_wanted(self, run: Run) -> bool:
        """Return whether a run is selected, and scores all samples as the paper does."""
        if run.holdout:
            return False
        is_shown = run.dataset in CATALOGUE and self.shows(run.dataset, run.method)
        return is_shown and (not self.seeds or run.seed in self.seeds)

    @cached_property
    def _plain(self) -> dict[tuple[str, str, str, float], list[Entry]]:
        entries = (entry for results in self.sources for entry in results.untuned())
        usual = (x for x in entries if self._is_wanted(x.run) and _has_usual_data(x.run))
        return grouped(usual, lambda x: (x.run.method, x.run.dataset, *x.run.experiment[2:4]))

    def cell(self, method: str, dataset: str, rate: float, released: bool = False) -> Cell | None:
        """Return a cell of Table 1, under our protocol or under HSACC's `released` one."""
        mask, rule = self._protocol(shipped_study("table1_released" if released else "table1"))
        entries = _one_version(self._plain.get((method, dataset, mask, rate), []))
        return arrange(entries, rule).cells[0] if entries else None

    def _protocol(self, study: Study) -> tuple[str, Rule]:
        rule = RULES[study.select] if "select" in study.model_fields_set else self.rule
        return study.mask or "sample", rule

    @property
    def table1_methods(self) -> list[str]:
        names = (row.method for row in shipped_study("table1").methods)
        return [name for name in names if not self.methods or name in self.methods]

    @cached_property
    def table1_datasets(self) -> list[str]:
        """The paper's datasets. One without runs is followed by its stand-in, if that has some."""
        study = shipped_study("table1")
        with_runs = {dataset for _, dataset, _, _ in self._plain}
        shown = []
        for name in expand_names(study.datasets):
            if not self.datasets or name in self.datasets:
                shown.append(name)
                stand_in = STAND_INS.get(name)
                if name not in with_runs and stand_in in with_runs & TABLE1_STAND_INS:
                    shown.append(str(stand_in))
        return shown

    def varied(self, name: str, dataset: str | None = None) -> list[Variants]:
        """Return the tables of a shipped ablation, sweep or view study, or none without runs."""
        study = shipped_study(name)
        real = dataset or study.datasets[0]
        for each in filter(None, [real, STAND_INS.get(real)]):
            if tables := self._varied_on(study, each):
                return tables
        return []

    def _varied_on(self, study: Study, dataset: str) -> list[Variants]:
        mask, rule = self._protocol(study)
        listed = [
            (record, entry)
            for results in self.sources
            for record in results.studies
            if record.kind == study.kind and not record.searches
            for entry in results.listed_by(record)
            if self._is_wanted(run := entry.run)
            and (run.method, run.dataset, *run.experiment[2:4]) == ("hsacc", dataset, mask, RATE)
            and _is_listed_by(study, entry)
        ]
        if not (entries := _one_version([entry for _, entry in listed])):
            return []
        records = list(dict.fromkeys(record for record, _ in listed))
        slots = [slot for record in records for slot in record.slots]
        # Runs at their last epoch do not compare with others at their best checkpoint.
        if any(entry.run.lacks(rule) for entry in entries):
            rule = LAST
        return variants_of(replace(records[0], slots=slots, names_its_rows=False), entries, rule)

    def _real_or_stand_in(self, dataset: str, panels: Sequence[int] = ()) -> Cell | None:
        for name in filter(None, [dataset, STAND_INS.get(dataset)]):
            cell = self.cell("hsacc", name, RATE)
            if cell and cell.successes and (not panels or has_panels(cell, panels)):
                return cell
        return None

    def figure3(self) -> dict[str, tuple[Cell | None, list[int]]]:
        """Return, by the paper's dataset, the cell that has its snapshots, and their epochs."""
        studies = (shipped_study(name) for name in FIGURE3_STUDIES)
        epochs = {study.datasets[0]: study.snapshots for study in studies}
        return {
            x: (self._real_or_stand_in(x, own), own) for x, own in epochs.items() if self.shows(x)
        }

    def figure4(self) -> dict[str, Cell | None]:
        return {x: self._real_or_stand_in(x) for x in FIGURE4_DATASETS if self.shows(x)}


def _has_usual_data(run: Run) -> bool:
    return not has_unusual_views(run) and not run.preparation


def _is_listed_by(study: Study, entry: Entry) -> bool:
    """Return whether a variant is one of the study's, and not of the user's own grid or views."""
    assert entry.slot is not None
    if count := entry.slot.n_views:
        return count in study.counts and entry.run.views == tuple(range(count))
    cell = entry.slot.cell or {}
    grids = (grid for grid in study.grids if list(grid) == list(cell))
    is_on_grid = any(all(cell[name] in grid[name] for name in grid) for grid in grids)
    return _has_usual_data(entry.run) and (is_on_grid or not study.grids)
