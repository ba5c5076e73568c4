"""A store to a report. Nothing here trains."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from imvc.bench.analysis.contents import Contents, Request
from imvc.bench.analysis.filters import Filter, study_runs
from imvc.bench.analysis.places import arrange
from imvc.bench.analysis.summary import with_scores
from imvc.bench.plan.commands import command_line
from imvc.bench.render.captions import caveats
from imvc.bench.render.folder import Report
from imvc.bench.render.output import OutputFolder
from imvc.bench.render.page import write_page
from imvc.bench.render.published_table import published_table
from imvc.bench.render.safe_text import file_name
from imvc.bench.render.study_tables import add_ablation, add_sweep, add_views
from imvc.bench.render.table1 import add_table1
from imvc.bench.store.studies import StudyRecord

log = logging.getLogger("imvc")
_DRAW = {"ablate": add_ablation, "sweep": add_sweep, "views": add_views}
_TABLES = (
    *("table1", "table1_tests", "table1_ranks", "tuning", "summary", "published"),
    *("table2", "table2_*", "table3", "table3_*", "sweep_*"),
)


def reports_folder(reports: Path, name: str | None, inputs: Sequence[Path]) -> OutputFolder:
    """Where a study's report goes. Of a report's files, only the CSV ones could be inputs."""
    path = reports / file_name(name) if name else reports
    output = OutputFolder(path, "--reports", [f"{table}.csv" for table in _TABLES], inputs)
    output.refuse_data_folders(inputs)
    return output


def add_study(report: Report, runs: pd.DataFrame, study: StudyRecord, suffix: str = "") -> None:
    """A study's tables and figures, from those of its runs that are among `runs`."""
    own = with_scores(arrange(study_runs(runs, study)), study.select)
    if study.kind == "run":
        add_table1(report, own, study.select, study.command, [])
    else:
        _DRAW[study.kind](report, own, study, suffix)


def draw_report(request: Request, published: bool) -> Report:
    contents = Contents(request)
    options: dict[str, Any] = request.model_dump(exclude_defaults=True)
    command = command_line("report", options | {"published": published})
    output = reports_folder(contents.reports, contents.name, contents.inputs)
    drawn: set[str] = set()
    with Report(output, contents.looks) as report:
        if len(main := contents.table1()):
            add_table1(report, main, contents.select, command, contents.notes)
        for study in contents.studies_with_tables():
            suffix = _free_suffix(study, contents.runs, drawn)
            add_study(report, contents.runs, replace(study, select=contents.select), suffix)
        if published:
            _add_published(report, contents, command)
        if not options.keys() & Filter.model_fields.keys():
            report.include_earlier_figures(contents.shown())
            report.name_earlier_tables()
        write_page(report, pd.concat([contents.runs, main]), command, contents.commands())
    return report


def _free_suffix(study: StudyRecord, runs: pd.DataFrame, drawn: set[str]) -> str:
    """The newest study of a kind has the plain file names; an older one says what it was of."""
    own = study_runs(runs, study)
    grids = {" ".join(cell) for cell in own["cell"]} if "cell" in own else {""}
    subject = file_name(own["method"].iloc[0].replace(":", "_"), *own["dataset"].unique())
    for number in range(len(drawn) + 1):
        suffix = f"_{subject}" * (number > 0) + f"_{number}" * (number > 1)
        if not (names := {f"{study.kind}{suffix} {grid}" for grid in grids}) & drawn:
            break
    drawn |= names
    return suffix


def _add_published(report: Report, contents: Contents, command: str) -> None:
    pairs, runs = contents.beside_published()
    if pairs.empty:
        report.retire_table("published")
        log.warning(
            "No run has a published counterpart. Those are for the methods and datasets of the "
            "HSACC paper, as in: bench run --methods hsacc --datasets landuse_21"
        )
    else:
        table = published_table(pairs, contents.select, report.looks.metrics[0])
        table.notes += caveats(runs)
        report.add_table("published", table, command)
