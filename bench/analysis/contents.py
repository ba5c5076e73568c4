"""Select the cells and studies that a report or a plot shows."""

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from imvc.bench.analysis.baselines import beside, one_row_each, shipped_alone
from imvc.bench.analysis.cells import Cells, arrange
from imvc.bench.analysis.filters import Filter
from imvc.bench.analysis.notes import Kind, Note, listing
from imvc.bench.analysis.results import Entry, Results
from imvc.bench.plan.checkpoints import DEFAULT_RULE, RULES
from imvc.bench.plan.command_lines import command_line
from imvc.bench.plan.protocol import SEEDS
from imvc.bench.plan.study import EpochRule, Folder, TableOptions
from imvc.bench.plan.study_files import load_study
from imvc.bench.plan.study_kinds import VARYING
from imvc.bench.store.runs import Run
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord, recorded_files
from imvc.datasets.errors import InputError, fold

log = logging.getLogger("imvc")
_UNFINISHED = "A later command of this study is unfinished, and is left out."


class ReportRequest(Filter, TableOptions):
    """The options of `bench report` and `bench plot`."""

    config: Folder | None = None
    select: EpochRule | None = None
    reference: bool = False
    results: Folder | None = None
    reports: Folder | None = None


class Contents:
    """The stored runs and studies that a request selects.

    Attributes
    ----------
    options : TableOptions
        The request's table options, over those of the study file.
    reports : Path
        The folder for reports.
    inputs : list of Path
        The input files that the store's studies recorded, which a report must not overwrite.
    study : StudyRecord or None
        The study that --config names.
    name : str or None
        That study's name.
    results : Results
        The selected runs.
    rule : Rule
        Selects the checkpoint at which each run is scored.
    """

    def __init__(self, request: ReportRequest) -> None:
        """Read the store and apply the request. Raise an InputError if no run is selected."""
        self._request = request
        self._file = request.config if request.config and request.config.is_file() else None
        file = load_study(self._file) if self._file else None
        self.options = request.over(file or TableOptions())
        self.reports = request.reports or (file.reports if file else Path("reports"))
        folder = request.results or (file.results if file else Path("results"))
        name = file.name if file else request.config and str(request.config)

        store = Store(folder)
        results = Results.read(store)
        sources = (source for study in results.studies for source in study.sources)
        self.inputs = recorded_files(sources, store)
        self._is_reference_only = request.reference and not results.runs and not name
        if self._is_reference_only:
            log.info("%s holds no runs, so the reference runs stand alone.", folder)
            results = shipped_alone(request.seeds or SEEDS)
        if not results.runs:
            raise InputError(
                f"{folder} holds no runs. Start with bench run, or correct --results. Without "
                "training, bench reproduce shows the HSACC paper's tables and figures beside ours, "
                "and bench leaderboard the ranking of all methods."
            )

        self._notes: list[Note] = []
        self.study = self._study_named(results, name) if name else None
        self._study_change = self._changes(results, self.study).get("study", "")
        if self.study:
            results = results.of_study(self.study)
            if not results.listed_by(self.study):
                start = command_line("run", {"config": request.config})
                raise InputError(f"No run of {name} has finished. Start it: {start}")
        self._shipped: Results | None = None
        if request.reference and not self._is_reference_only:
            self._shipped = Results.shipped().where(request, beside=results.stored.values())
        others = self._shipped.stored.values() if self._shipped else ()
        results = results.where(request, beside=others)
        if not results.runs:
            raise InputError("None of your own runs is selected. Name yours among --methods too.")
        self.results = results if self.study else results.current()
        self.name = self.study.name if self.study else None
        self.rule = RULES[request.select or (self.study.select if self.study else DEFAULT_RULE)]

    @cached_property
    def _main_entries(self) -> tuple[list[Entry], list[Note]]:
        """Return the entries of Table 1 before shipped ones are added, and notes on them."""
        if self.study:
            is_in_table1 = self.study.traits.compares_methods
            listed = self.listed_by(self.study) if is_in_table1 else []
            return listed, self._notes
        names_variants = self._request.set or self._request.views
        tuned, notes = self.results.tuned(self.rule)
        entries = self.results.untuned(VARYING if names_variants else ()) + tuned
        if self._is_reference_only:
            entries = one_row_each(entries)
        return entries, notes

    @property
    def notes(self) -> list[Note]:
        """Return the notes on what Table 1 leaves out."""
        return [] if self._is_reference_only else [*self.results.notes, *self._main_entries[1]]

    @cached_property
    def table1(self) -> Cells:
        """Return the cells of Table 1, including the shipped ones under --reference."""
        entries, _ = self._main_entries
        if self._shipped and entries:
            entries = entries + self._shipped_to_add(entries, self._shipped.main(self.rule))
        return arrange(entries, self.rule, names_its_rows=self.study is not None)

    def _shipped_to_add(
        self, user_entries: Sequence[Entry], shipped: Sequence[Entry]
    ) -> list[Entry]:
        """Return the shipped entries to add. Raise an InputError if none is comparable."""
        experiments = {entry.run.experiment for entry in user_entries}
        if not any(entry.run.experiment in experiments for entry in shipped):
            raise InputError(
                "No reference run has the data, mask and rate of one of yours, and none holds "
                "samples out. `bench leaderboard` shows which there are, and "
                "`bench leaderboard YOURS` sets a method beside them."
            )
        return beside(user_entries, shipped)

    def listed_by(self, study: StudyRecord) -> list[Entry]:
        """Return a study's selected runs, marked as stale if the named study's file changed."""
        return self.results.listed_by(study, self._study_change)

    def varying_studies(self) -> list[StudyRecord]:
        """Return the ablations, sweeps and view studies that have selected runs.

        A study with a name is included only if the request names it.
        """
        return [
            study
            for study in self.results.studies
            if study.traits in VARYING and study.name == self.name and self.listed_by(study)
        ]

    def every_entry(self) -> list[Entry]:
        """Return every entry that a table or figure may show."""
        varied = [entry for study in self.varying_studies() for entry in self.listed_by(study)]
        return [entry for cell in self.table1 for entry in cell.entries] + varied

    def own_runs(self) -> list[Run]:
        """Return the user's selected runs, including trials."""
        return [] if self._is_reference_only else list(self.results.runs.values())

    def commands(self) -> list[str]:
        """Return the commands of the studies that list the user's selected runs."""
        studies = [] if self._is_reference_only else filter(self.listed_by, self.results.studies)
        return list(dict.fromkeys(study.command for study in studies))

    def untuned(self) -> Cells:
        """Return the cells that may have a published counterpart.

        They are the untuned ones, because the published runs were not tuned as ours are.
        """
        published = [kind for kind in VARYING if kind.is_published]
        return arrange(self.results.untuned(also=published), self.rule)

    def plotted(self) -> Cells:
        """Return the cells to plot, each of which has a successful run.

        They are those of Table 1. If that is empty, they are the base models of the ablations,
        sweeps and view studies, or else their variants.
        """
        cells = self.table1
        if not cells:
            entries = self.every_entry()
            bases = [entry for entry in entries if entry.slot and entry.slot.base]
            variants = [entry._replace(search=None) for entry in entries]
            cells = arrange(bases or variants, self.rule)
        if not (cells := cells.where(lambda cell: cell.successes)):
            raise InputError("None of these runs succeeded. bench report lists their errors.")
        return cells

    def _changes(self, results: Results, study: StudyRecord | None) -> dict[str, str]:
        """Describe what has changed in a study's source files, keyed by the kind of source."""
        changes = {}
        for source in study.sources if study else ():
            if change := results.staleness.change(source, self._file):
                changes[source["kind"]] = change
        return changes

    def _study_named(self, results: Results, name: str) -> StudyRecord:
        """Return the record to report of the study with this name."""
        named = [study for study in results.studies if study.name]
        records = [study for study in named if fold(str(study.name)) == fold(name)]
        if not records:
            raise InputError(
                f"The store holds no study called {name}; it has: "
                f"{listing(study.name for study in named) or 'none'}. "
                "Start one with bench run --config FILE."
            )
        # Prefer the newest, unless an edit was undone and an older one matches the files again.
        traceable = (study for study in records if study.sources or study is records[0])
        current = [study for study in traceable if not self._changes(results, study)]
        others = [study for study in records if study not in current]
        return self._first_finished(results, current + others)

    def _first_finished(self, results: Results, records: Sequence[StudyRecord]) -> StudyRecord:
        """Return the first record whose runs are all stored, or else the first record.

        So an interrupted command does not hide a finished table. Add a note if the first record is
        unfinished.
        """
        for study in records:
            if all(run_id in results.stored for run_id in study.run_ids):
                if study is not records[0]:
                    self._notes.append(Note(Kind.UNFINISHED, _UNFINISHED))
                return study
        absent = sum(run_id not in results.stored for run_id in records[0].run_ids)
        text = (
            f"This study is unfinished: {absent} of its {len(records[0].slots)} runs are not made."
        )
        self._notes.append(Note(Kind.UNFINISHED, text))
        return records[0]
