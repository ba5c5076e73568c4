"""What a report or a plot holds: the stored runs and studies that a request selects."""

import logging
from pathlib import Path

import pandas as pd

from imvc.bench.analysis.baselines import below_study, beside, comparable
from imvc.bench.analysis.currency import Currency, current, out_of_date
from imvc.bench.analysis.filters import Filter, study_runs, table_runs
from imvc.bench.analysis.places import arrange
from imvc.bench.analysis.published import beside_published
from imvc.bench.analysis.summary import with_scores
from imvc.bench.analysis.tuning import settled_studies
from imvc.bench.plan.config import load_study
from imvc.bench.plan.looks import Looks
from imvc.bench.plan.selection import DEFAULT_RULE, PEAK, RULES
from imvc.bench.plan.study import EpochRule, Folder
from imvc.bench.store.provenance import recorded_files
from imvc.bench.store.reference import Stack, shipped_stores
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord
from imvc.datasets.errors import InputError, fold

log = logging.getLogger("imvc")
_VARYING = ("ablate", "sweep", "views")


class Request(Filter, Looks):
    """The options of `bench report` and `bench plot`."""

    config: Folder | None = None
    select: EpochRule | None = None
    reference: bool = False
    results: Folder | None = None
    reports: Folder | None = None


class Contents:
    def __init__(self, request: Request) -> None:
        results, reports, name = request.results, request.reports, request.config
        self._file, self.looks = name if name and name.is_file() else None, request.over(Looks())
        if self._file:
            file = load_study(self._file)
            results, reports = results or file.results, reports or file.reports
            name, self.looks = Path(file.name or ""), request.over(file)
        self.store = Store(results := results or Path("results"))
        self.runs, shipped = self.store.runs(), shipped_stores() if request.reference else []
        self.studies = settled_studies(self.store, self.runs)
        self.inputs = recorded_files(self.studies, self.store)
        self._stand_alone = bool(shipped) and self.runs.empty and not name
        theirs = [study for store in shipped for study in settled_studies(store, store.runs())]
        self._every_study, self._currency = (
            self.studies + theirs,
            Currency(self.store, self.studies),
        )
        own_ids = self.runs["run_id"]
        if shipped:
            self.store = Stack([self.store, *shipped])
            self.runs = self.store.runs()
        if self._stand_alone:
            log.info("%s holds no runs, so the reference runs stand alone.", results)
            self.studies, own_ids = theirs, self.runs["run_id"]
        if own_ids.empty:
            raise InputError(
                f"{results} holds no runs. Start with bench run, or correct --results."
            )
        self.runs = self._currency.marked(self.runs)
        self.study = self._named(str(name)) if name else None
        if self.study:
            self.studies, own_ids = [self.study], [slot["run_id"] for slot in self.study.slots]
            changes = pd.Series(self._changes(self.study).get("study", ""), self.runs.index)
            self.runs = out_of_date(self.runs, changes.where(self.runs["run_id"].isin(own_ids), ""))
            self.runs = self.runs[self.runs["run_id"].isin(own_ids) | self.runs["reference"]]
        if not self.runs["run_id"].isin(own_ids).any():
            raise InputError(
                f"No run of {name} has finished. Start it: bench run --config {request.config}"
            )
        if not shipped:
            self.runs = self.runs[self.runs["run_id"].isin(own_ids)]
        self.runs = request.apply(self.runs)
        self.runs, self.notes = (self.runs, []) if self.study else current(self.runs)
        self._offered = self.runs if shipped and not self._stand_alone else None
        self.runs = self.runs[self.runs["run_id"].isin(own_ids)]
        if self.runs.empty:
            raise InputError("None of your own runs is selected. Name yours among --methods too.")
        self.select = request.select or (self.study.select if self.study else DEFAULT_RULE)
        self.reports = reports or Path("reports")
        self.name = self.study.name if self.study else None
        self._names_variants = bool(request.set or request.views)

    def _main(self) -> pd.DataFrame:
        """The runs of Table 1, with the shipped ones that stand beside them."""
        if self.study:
            own = study_runs(self.runs, self.study) if self.study.kind == "run" else self.runs[:0]
        else:
            own = table_runs(self.runs, self.studies, _VARYING if self._names_variants else ())
        if self._stand_alone:
            return comparable(own, RULES[self.select] is PEAK)
        if self._offered is None or own.empty:
            return own
        offered = table_runs(self._offered, self._every_study)
        others = beside(own, offered[offered["reference"]])
        return (
            below_study(own, others) if self.study else pd.concat([own, others], ignore_index=True)
        )

    def _scored(self, runs: pd.DataFrame) -> pd.DataFrame:
        return with_scores(arrange(runs), self.select) if len(runs) else runs

    def shown(self) -> pd.DataFrame:
        """Every run that some table or figure may show."""
        if self.study:
            own = study_runs(self.runs, self.study)
        else:
            own = table_runs(self.runs, self.studies, _VARYING)
        return own if self._offered is None else pd.concat([own, self._main()], ignore_index=True)

    def table1(self) -> pd.DataFrame:
        return self._scored(self._main())

    def studies_with_tables(self) -> list[StudyRecord]:
        varying = [study for study in self.studies if study.kind != "run"]
        return self._with_runs([study for study in varying if study.name == self.name])

    def commands(self) -> list[str]:
        """Those that listed the runs."""
        return list(dict.fromkeys(study.command for study in self._with_runs(self.studies)))

    def beside_published(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The pairs of our cell and a published one, and the runs of their methods."""
        runs = self._scored(table_runs(self.runs, self.studies, whole=("ablate", "views")))
        runs = runs[runs["search"].isna()] if len(runs) else runs  # theirs are not tuned like ours
        pairs = beside_published(runs)
        return pairs, runs[runs["method"].isin(pairs["method"])]

    def plotted(self) -> pd.DataFrame:
        runs = main if len(main := self._main()) else self.runs
        if not (succeeded := runs["status"] == "ok").any():
            raise InputError("None of these runs succeeded. bench report lists their errors.")
        return self._scored(runs[succeeded])

    def _with_runs(self, studies: list[StudyRecord]) -> list[StudyRecord]:
        ids = set(self.runs["run_id"])
        return [study for study in studies if any(slot["run_id"] in ids for slot in study.slots)]

    def _changes(self, study: StudyRecord) -> dict[str, str]:
        changes = ((x["kind"], self._currency.change(x, self._file)) for x in study.sources)
        return {kind: change for kind, change in changes if change}

    def _named(self, name: str) -> StudyRecord:
        named = [study for study in self.studies if study.name]
        if records := [study for study in named if fold(str(study.name)) == fold(name)]:
            # The newest, unless an edit was undone and an older one is of today's files again.
            current_ones = (
                x for x in records if (x.sources or x is records[0]) and not self._changes(x)
            )
            return next(current_ones, records[0])
        known = ", ".join(dict.fromkeys(str(study.name) for study in named)) or "none"
        raise InputError(
            f"The store holds no study called {name}; it has: {known}. "
            "Start one with bench run --config FILE."
        )
