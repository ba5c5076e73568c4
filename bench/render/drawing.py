"""A store to a report. Nothing here trains."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from imvc.bench.analysis.layout import arrange, newest_revisions
from imvc.bench.analysis.published import beside_published
from imvc.bench.analysis.reference import on_shared_seeds
from imvc.bench.analysis.selection import Filter, study_runs, table_runs
from imvc.bench.analysis.summary import with_scores
from imvc.bench.plan.commands import command_line
from imvc.bench.plan.config import load_study
from imvc.bench.plan.study import EpochRule, Folder
from imvc.bench.render.captions import caveats
from imvc.bench.render.files import file_name
from imvc.bench.render.published import published_table
from imvc.bench.render.report import Report
from imvc.bench.render.studies import add_ablation, add_sweep, add_views
from imvc.bench.render.table1 import add_table1
from imvc.bench.store.reference import reference_store
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord, read_studies
from imvc.datasets.errors import InputError, fold

log = logging.getLogger("imvc")
_DRAW = {"ablate": add_ablation, "sweep": add_sweep, "views": add_views}


class Request(Filter):
    """The options of `bench report` and `bench plot`."""

    config: Folder | None = None
    select: EpochRule | None = None
    results: Folder | None = None
    reports: Folder | None = None


class Source:
    """The stored runs and studies that a request selects."""

    def __init__(self, request: Request, reference: bool = False) -> None:
        results, reports, name = request.results, request.reports, request.config
        if request.config and request.config.is_file():
            file = load_study(request.config)
            results, reports, name = (
                results or file.results,
                reports or file.reports,
                Path(file.name or ""),
            )
        self.store = Store(results := results or Path("results"))
        self.runs = self.store.runs()
        if reference and name:
            raise InputError("A study's report shows its own runs only. Leave out --config.")
        if reference and self.runs.empty:
            log.info("%s holds no runs, so the reference runs stand alone.", results)
            self.store, reference = reference_store(), False
            self.runs = self.store.runs()
        self.studies = read_studies(self.store)
        if self.runs.empty:
            raise InputError(
                f"{results} holds no runs. Start with bench run, or correct --results."
            )
        self.study = self._named(str(name)) if name else None
        if self.study:
            self.studies = [self.study]
            self.runs = self.runs[self.runs["run_id"].isin([s["run_id"] for s in self.study.slots])]
        if self.runs.empty:
            raise InputError(
                f"No run of {name} has finished. Start it: bench run --config {request.config}"
            )
        self.beside: pd.DataFrame | None = None
        """The reference runs that may join Table 1."""
        if reference:
            self.runs, self.beside = _filtered_with_reference(self.runs, request)
        else:
            self.runs = request.apply(self.runs)
        self.select = request.select or (self.study.select if self.study else "last")
        self.folder = study_folder(
            reports or Path("reports"), self.study.name if self.study else None
        )

    def _named(self, name: str) -> StudyRecord:
        named = [study for study in self.studies if study.name]
        for study in named:
            if fold(str(study.name)) == fold(name):
                return study
        known = ", ".join(str(study.name) for study in named) or "none"
        raise InputError(
            f"The store holds no study called {name}; it has: {known}. "
            "Start one with bench run --config FILE."
        )


def _filtered_with_reference(
    own: pd.DataFrame, request: Request
) -> tuple[pd.DataFrame, pd.DataFrame]:
    store = reference_store()
    both = [own[~own["reference"]], table_runs(store.runs(), read_studies(store))]
    chosen = request.apply(pd.concat(both, ignore_index=True))
    if chosen["reference"].all():
        raise InputError("None of your own runs is selected. Name your method among --methods too.")
    return chosen[~chosen["reference"]], chosen[chosen["reference"]]


def study_folder(reports: Path, name: str | None) -> Path:
    return reports / file_name(name) if name else reports


def add_study(report: Report, runs: pd.DataFrame, study: StudyRecord, suffix: str = "") -> None:
    """A study's tables and figures, from those of its runs that are among `runs`."""
    own = with_scores(arrange(study_runs(runs, study)), study.select)
    if study.kind == "run":
        add_table1(report, own, study.select, study.command, [])
    else:
        _DRAW[study.kind](report, own, study, suffix)


def draw_report(request: Request, published: bool, reference: bool = False) -> Report:
    from imvc.bench.render.page import write_page

    source = Source(request, reference)
    options: dict[str, Any] = request.model_dump(exclude_defaults=True)
    command = command_line("report", options | {"published": published, "reference": reference})
    current, notes = (source.runs, []) if source.study else newest_revisions(source.runs)
    report, shown = Report(source.folder), current
    if not source.study:
        main = current if request.set or request.views else table_runs(current, source.studies)
        if source.beside is not None:
            main = on_shared_seeds(main, source.beside)
            shown = pd.concat([current, main[main["reference"]]], ignore_index=True)
            notes.append("Where reference runs take part, only the seeds that all have count.")
        if len(main):
            main = with_scores(arrange(main), source.select)
            add_table1(report, main, source.select, command, notes)
    drawn: set[str] = set()
    for study in source.studies:
        if study is source.study or (study.name is None and study.kind != "run"):
            suffix = _free_suffix(study, current, drawn)
            if suffix is not None:
                add_study(report, current, replace(study, select=source.select), suffix)
    if published:
        _add_published(report, current, source, command)
    if not options.keys() - {"config", "select", "results", "reports"}:
        report.include_earlier_figures()
    ids = set(current["run_id"])
    listed = [s.command for s in source.studies if any(slot["run_id"] in ids for slot in s.slots)]
    write_page(report, shown, command, list(dict.fromkeys(listed)))
    return report


def _free_suffix(study: StudyRecord, runs: pd.DataFrame, drawn: set[str]) -> str | None:
    """The newest study of a kind has the plain file names; an older one says what it was of."""
    own = study_runs(runs, study)
    if own.empty:
        return None
    grids = {" ".join(cell) for cell in own["cell"]} if "cell" in own else {""}
    subject = file_name(own["method"].iloc[0].replace(":", "_"), *own["dataset"].unique())
    for number in range(len(drawn) + 1):
        suffix = f"_{subject}" * (number > 0) + f"_{number}" * (number > 1)
        if not (names := {f"{study.kind}{suffix} {grid}" for grid in grids}) & drawn:
            break
    drawn |= names
    return suffix


def _add_published(report: Report, runs: pd.DataFrame, source: Source, command: str) -> None:
    runs = table_runs(runs, source.studies, whole=("ablate", "views"))
    pairs = beside_published(with_scores(arrange(runs), source.select)) if len(runs) else runs
    if pairs.empty:
        report.remove_table("published")
        log.warning(
            "No run has a published counterpart. Those are for the methods and datasets of the "
            "HSACC paper, as in: bench run --methods hsacc --datasets landuse_21"
        )
    else:
        table = published_table(pairs, source.select)
        table.notes += caveats(runs[runs["method"].isin(pairs["method"])])
        report.add_table("published", table, command)
