"""Find the stored runs that correspond to each table and figure of the HSACC paper.

The shipped study files say what the paper ran. A stand-in is used until the real dataset has runs.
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
"""The missing rate of every experiment but Table 1."""
FIGURE3_STUDIES = ("figures3_4", "figure3_noisy_mnist")
FIGURE4_DATASETS = ("caltech101_20", "noisy_mnist", "landuse_21")
FURTHER_ABLATION = "landuse_21"
"""A real dataset, on which anyone can repeat Table 2."""
TABLE1_STAND_INS = {"noisy_mnist_10k"}
"""The stand-ins that Table 1 accepts, because they follow their dataset's recipe.

The rebuilt Caltech101-20 is not one: it has other features altogether.
"""
TIMED_ON = "landuse_21"


@dataclass(frozen=True)
class Reproduction:
    """The stored runs that repeat the paper's experiments."""

    sources: Sequence[Results]
    """The stores to search, with the user's first."""
    rule: Rule
    datasets: Collection[str] = ()
    """The real datasets to show, or empty for all. Likewise `methods` and `seeds`."""
    methods: Collection[str] = ()
    seeds: Collection[int] = ()

    def shows(self, dataset: str, method: str = "hsacc") -> bool:
        """Return whether a dataset and a method are selected. A stand-in counts as its dataset."""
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
    def _untuned(self) -> dict[tuple[str, str, str, float], list[Entry]]:
        """Return the selected untuned entries on usual data, by method, dataset, mask and rate."""
        entries = (entry for results in self.sources for entry in results.untuned())
        selected = (entry for entry in entries if self._is_wanted(entry.run))
        usual = (entry for entry in selected if _has_usual_data(entry.run))
        return grouped(usual, lambda entry: _run_key(entry.run))

    def cell(self, method: str, dataset: str, rate: float, released: bool = False) -> Cell | None:
        """Return a cell of Table 1, under our protocol or under HSACC's `released` one."""
        mask, rule = self._protocol(shipped_study("table1_released" if released else "table1"))
        entries = _one_version(self._untuned.get((method, dataset, mask, rate), []))
        return arrange(entries, rule).cells[0] if entries else None

    def _protocol(self, study: Study) -> tuple[str, Rule]:
        """Return a study's mask and checkpoint rule. If it sets no rule, use the request's."""
        rule = RULES[study.select] if "select" in study.model_fields_set else self.rule
        return study.mask or "sample", rule

    @property
    def table1_methods(self) -> list[str]:
        """Return the selected methods of Table 1, in the order of its study file."""
        names = (row.method for row in shipped_study("table1").methods)
        return [name for name in names if not self.methods or name in self.methods]

    @cached_property
    def table1_datasets(self) -> list[str]:
        """Return the selected datasets of Table 1.

        One without runs is followed by its stand-in, if Table 1 accepts that and it has runs.
        """
        study = shipped_study("table1")
        with_runs = {dataset for _, dataset, _, _ in self._untuned}
        shown = []
        for name in expand_names(study.datasets):
            if not self.datasets or name in self.datasets:
                shown.append(name)
                stand_in = STAND_INS.get(name)
                if name not in with_runs and stand_in in with_runs & TABLE1_STAND_INS:
                    shown.append(str(stand_in))
        return shown

    def varied(self, name: str, dataset: str | None = None) -> list[Variants]:
        """Return the tables of a shipped ablation, sweep or view study; none if it has no runs.

        They are on `dataset`, which defaults to the study's first, or else on its stand-in.
        """
        study = shipped_study(name)
        real = dataset or study.datasets[0]
        for each in filter(None, [real, STAND_INS.get(real)]):
            if tables := self._varied_on(study, each):
                return tables
        return []

    def _varied_on(self, study: Study, dataset: str) -> list[Variants]:
        """Return a study's tables from the stored HSACC runs on one dataset."""
        mask, rule = self._protocol(study)
        key = ("hsacc", dataset, mask, RATE)
        listed = []
        for results in self.sources:
            for record in results.studies:
                if record.kind != study.kind or record.searches:
                    continue
                for entry in results.listed_by(record):
                    matches = self._is_wanted(entry.run) and _run_key(entry.run) == key
                    if matches and _is_listed_by(study, entry):
                        listed.append((record, entry))
        if not (entries := _one_version([entry for _, entry in listed])):
            return []
        records = list(dict.fromkeys(record for record, _ in listed))
        slots = [slot for record in records for slot in record.slots]
        # Runs at their last epoch do not compare with others at their best checkpoint.
        if any(entry.run.lacks(rule) for entry in entries):
            rule = LAST
        return variants_of(replace(records[0], slots=slots, names_its_rows=False), entries, rule)

    def _real_or_stand_in(self, dataset: str, panels: Sequence[int] = ()) -> Cell | None:
        """Return HSACC's cell on a dataset, or else on its stand-in, or None.

        The cell must have a successful run, and embeddings or t-SNE points at the epochs in
        `panels`.
        """
        for name in filter(None, [dataset, STAND_INS.get(dataset)]):
            cell = self.cell("hsacc", name, RATE)
            if cell and cell.successes and (not panels or has_panels(cell, panels)):
                return cell
        return None

    def figure3(self) -> dict[str, tuple[Cell | None, list[int]]]:
        """Return, by the paper's dataset, the cell that has its snapshots, and their epochs."""
        studies = (shipped_study(name) for name in FIGURE3_STUDIES)
        epochs_by_dataset = {study.datasets[0]: study.snapshots for study in studies}
        return {
            dataset: (self._real_or_stand_in(dataset, epochs), epochs)
            for dataset, epochs in epochs_by_dataset.items()
            if self.shows(dataset)
        }

    def figure4(self) -> dict[str, Cell | None]:
        """Return the cell of each selected dataset of Figure 4, or None where there is none."""
        return {name: self._real_or_stand_in(name) for name in FIGURE4_DATASETS if self.shows(name)}


@cache
def published_table(number: int) -> list[Published]:
    """Return the published rows of one of the paper's tables."""
    return [row for row in read_published() if row.source == f"HSACC paper, Table {number}"]


def other_changes(entry: Entry) -> Mapping[str, Any]:
    """Return a run's changes to the preset, apart from those that its study varies."""
    varied = entry.slot.varied if entry.slot else ()
    return {name: value for name, value in entry.run.overrides.items() if name not in varied}


def is_faithful(cell: Cell) -> bool:
    """Return whether a cell repeats the paper's experiment: the real data, and the preset."""
    return not CATALOGUE[cell.first.dataset].stands_in_for and not other_changes(cell.entries[0])


def _one_version(entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries of one version of the settings, code and data, so they can be averaged.

    A version with the unchanged preset is preferred, and then the first, which is the user's if
    there are any.
    """

    def version(entry: Entry) -> tuple[str, ...]:
        """Return an entry's changes to the preset, its revision and its data hash."""
        # A view study's data has one hash for each number of views.
        data = "" if entry.slot and entry.slot.n_views else entry.run.experiment.data_hash
        return to_json(other_changes(entry)), entry.run.revision, data

    versions = grouped(entries, version).values()
    return min(versions, key=lambda same: bool(other_changes(same[0])), default=[])


def _run_key(run: Run) -> tuple[str, str, str, float]:
    """Return a run's method, dataset, mask and rate."""
    return run.method, run.dataset, run.experiment.mask, run.experiment.rate


def _has_usual_data(run: Run) -> bool:
    """Return whether a run is on its dataset's usual views, without preparation."""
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
