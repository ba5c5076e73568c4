"""Studies and reports from end to end: the functions behind the commands."""

import logging
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd

from imvc.bench.analysis.contents import Contents, Request
from imvc.bench.analysis.currency import Currency
from imvc.bench.analysis.filters import study_runs
from imvc.bench.analysis.places import arrange
from imvc.bench.analysis.summary import with_scores
from imvc.bench.analysis.tuning import settled
from imvc.bench.plan.commands import command_line
from imvc.bench.plan.config import load_study
from imvc.bench.plan.looks import Metric
from imvc.bench.plan.planner import Plan, plan
from imvc.bench.plan.selection import DEFAULT_RULE, RULES
from imvc.bench.plan.study import Epochs, Study
from imvc.bench.render.drawing import add_study, draw_report, reports_folder
from imvc.bench.render.folder import Report
from imvc.bench.render.notices import say_what_was_found
from imvc.bench.render.page import write_page, write_references
from imvc.bench.run.dry_run import likely_time, listed_runs
from imvc.bench.run.runner import make_runs
from imvc.bench.store.contingency import contingency_of
from imvc.bench.store.naming import stored_name
from imvc.bench.store.provenance import source_record
from imvc.bench.store.reference import shipped_runs
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord, write_study
from imvc.datasets.errors import InputError, match_name

__all__ = [
    "Study",
    "list_runs",
    "load_contingency",
    "load_runs",
    "load_study",
    "plot",
    "report",
    "run_study",
]

log = logging.getLogger("imvc")
_INNER_COLUMNS = ["base", "varied", "row", "search", "old_code", "old_data", "age"]


class Outcome(NamedTuple):
    runs: pd.DataFrame
    report: Report
    failures: int


def _plan(study: Study) -> Plan:
    planned = plan(study, partial(stored_name, Store(study.results)))
    for remark in planned.remarks:
        log.info(remark)
    return planned


def list_runs(study: Study) -> pd.DataFrame:
    """The study's runs, which are stored, and their likely seconds. Nothing is written."""
    planned = _plan(study)
    return listed_runs(study, planned, study_record(study, planned))


def run_study(study: Study | str | Path) -> pd.DataFrame:
    """Make the study's missing runs and write its report. Returns its runs, failed ones too."""
    if isinstance(study, Study):
        return carry_out(study).runs
    return carry_out(load_study(study), command_line("run", {"config": study})).runs


def carry_out(study: Study, command: str | None = None) -> Outcome:
    planned = _plan(study)
    store = Store(study.results, repairs=True)
    inputs = [file for origin in planned.origins for file in origin.files]
    report = Report(reports_folder(study.reports, study.name, inputs), study)
    record = study_record(study, planned, command)
    store.ensure_writable()
    save_study = partial(write_study, store, record)

    has_said_time = False

    def say_time(workers: int) -> None:
        """Once, for the trials and the runs that follow them."""
        nonlocal has_said_time
        if not has_said_time:
            log.info(likely_time(listed_runs(study, planned, record), workers))
        has_said_time = True

    failed: set[str] = set()
    decided = record
    if planned.trials:
        failed = make_runs(planned.trials, study, store, save_study, say_time, are_trials=True)
        decided = settled(record, store.runs())
    if (second := planned.filling(decided.slots)) or not planned.trials:
        failed |= make_runs(second, study, store, save_study, say_time)
    runs = Currency(store, [record]).marked(store.runs())
    record = settled(record, runs)
    shown = study_runs(runs, record)
    failures = len(failed & {slot["run_id"] for slot in record.slots})  # a failed trial only loses
    own = shown.drop(columns=_INNER_COLUMNS, errors="ignore")
    if study.shard:
        log.info("When all shards are done, bench report draws the tables.")
        return Outcome(own, report, failures)
    say_what_was_found(with_scores(arrange(shown), study.select))
    with report:
        add_study(report, runs, record)
        if study.name:
            report.include_earlier_figures(shown)
            write_page(report, own, record.command, [])
        elif study.cite:
            write_references(report, own)
    return Outcome(own, report, failures)


def study_record(study: Study, planned: Plan, command: str | None = None) -> StudyRecord:
    return StudyRecord(
        study.kind,
        study.name,
        command or _command(study, planned),
        planned.slots,
        study.names_its_rows,
        study.select,
        study.metric,
        planned.searches,
        [source_record(origin, Store(study.results)) for origin in planned.origins],
    )


def _command(study: Study, planned: Plan) -> str:
    options = study.model_dump(exclude_unset=True)
    if study.names_its_rows or len(study.grids) > 1:  # more than flags can say
        local = {"data_dir", "results", "reports", "scheduler"}
        return (
            f"imvc.bench.run_study(Study(**{study.model_dump(exclude_unset=True, exclude=local)}))"
        )
    options["datasets"] = study.datasets or list(
        {spec.dataset: None for spec in planned.runs | planned.trials}
    )
    options["methods"] = [row.method for row in study.methods]
    options.pop("kind", None)
    arguments = options.pop("methods") if study.kind != "run" else []
    return command_line(study.kind, options, *arguments)


def load_runs(results: str | Path = "results") -> pd.DataFrame:
    """Every stored run, one per row, with the columns of the parquet files."""
    return Store(results).runs()


def load_contingency(
    run_id: str, results: str | Path = "results", select: str = DEFAULT_RULE
) -> pd.DataFrame:
    """Return a stored or shipped run's table of classes against clusters.

    It has a row for each `label` and `cluster` that share a sample, with the numbers of such
    samples that are `complete` and `incomplete`. `select` names the checkpoint.
    """
    rule = RULES[match_name(select, RULES, "epoch rule")]
    own = Store(results)
    found = [runs[runs["run_id"] == run_id] for runs in (own.runs(), shipped_runs().runs())]
    if all(runs.empty for runs in found):
        raise InputError(f"Neither {results} nor the shipped runs hold a run {run_id}.")
    run = pd.concat(found).iloc[0]
    # A shipped run with this id may have trained along another path than the user's.
    table = contingency_of(shipped_runs() if run["reference"] else own, run, rule)
    if table is None:
        raise InputError(f"Run {run_id} was stored without its clusters. --force makes it again.")
    return table


def report(
    *, published: bool = False, reference: bool = False, **options: Any
) -> dict[str, pd.DataFrame]:
    """`bench report`, with its options. Returns each table's and figure's numbers by name."""
    return draw_report(Request(reference=reference, **options), published).data


class _PlotRequest(Request):
    metric: Metric = "acc"
    epochs: Epochs = []
    x: Literal["rate", "incomplete", "missing"] = "rate"


def plot(kind: str, **options: Any) -> dict[str, pd.DataFrame]:
    """`bench plot KIND`, with its options. Returns each figure's numbers by name."""
    from imvc.bench.render.plots import Plots

    kind = match_name(kind, ("convergence", "tsne", "rates", "time"), "plot")
    request = _PlotRequest(**options)
    contents = Contents(request)
    runs = contents.plotted()
    command = command_line(f"plot {kind}", request.model_dump(exclude_defaults=True))
    plots = Plots(
        Report(reports_folder(contents.reports, contents.name, inputs=[])),
        contents.store,
        runs,
        command,
        contents.select,
        bool(request.rates),
        request.seeds,
    )
    with plots.report:
        if kind == "convergence":
            plots.convergence()
        elif kind == "tsne":
            plots.tsne(request.epochs)
        elif kind == "rates":
            plots.rates(request.metric, request.x)
        else:
            plots.time(request.metric)
    return plots.report.data
