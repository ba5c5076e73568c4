"""The functions behind the commands: run a study, load its runs, and draw reports and plots."""

import logging
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pandas as pd

from imvc.bench.analysis.cells import Cells, arrange
from imvc.bench.analysis.contents import Contents, ReportRequest
from imvc.bench.analysis.results import Entry, Results
from imvc.bench.analysis.variants import variants_of
from imvc.bench.commands import messages
from imvc.bench.commands.plot import Plotting
from imvc.bench.commands.report import add_comparison, add_variants, draw_report, reports_folder
from imvc.bench.plan.checkpoints import DEFAULT_RULE, RULES
from imvc.bench.plan.command_lines import command_line
from imvc.bench.plan.planner import Plan
from imvc.bench.plan.study import Epochs, MainMetric, Study
from imvc.bench.plan.study_files import load_study
from imvc.bench.render.html import write_page, write_references
from imvc.bench.render.report import Report
from imvc.bench.run.study_runner import StudyRunner, listed_runs
from imvc.bench.store.contingency import stored_tables
from imvc.bench.store.reference import shipped_runs
from imvc.bench.store.runs import read_runs
from imvc.bench.store.store import Store
from imvc.datasets.errors import InputError, match_name

log = logging.getLogger("imvc")


class StudyResult(NamedTuple):
    """A finished study's entries, its report, and its number of failures."""

    entries: list[Entry]
    report: Report
    failures: int


class _PlotRequest(ReportRequest):
    """The options of `bench plot`."""

    metric: MainMetric = "acc"
    epochs: Epochs = []
    x: Literal["rate", "incomplete", "missing"] = "rate"


def list_runs(study: Study) -> pd.DataFrame:
    """Return a study's trials and runs without making them, as `--dry-run` counts them.

    Each row says whether the run is `stored`, and its likely `seconds`. Nothing is written.

    Parameters
    ----------
    study
        The study whose runs are listed.
    """
    return listed_runs(StudyRunner(study).rounds())


def run_study(study: Study | str | Path) -> pd.DataFrame:
    """Make a study's missing runs, write its report, and return its runs, failed ones too.

    Parameters
    ----------
    study
        A `Study`, the path of a study file, or the name of a shipped one.
    """
    command = None
    if not isinstance(study, Study):
        command = command_line("run", {"config": study})
        study = load_study(study)
    entries = execute_study(study, command).entries
    slots = pd.DataFrame(
        {"run_id": run.id, "label": slot.label, "terms": slot.terms, "cell": slot.cell}
        for run, _, _, slot in entries
        if slot
    )
    runs = Store(study.results).runs()
    if not entries:
        return runs[:0]
    return slots.dropna(axis=1, how="all").merge(runs, on="run_id")


def execute_study(study: Study, command: str | None = None) -> StudyResult:
    """Make a study's missing runs, and write its report, which quotes `command`."""
    runner = StudyRunner(study)
    planned = runner.plan
    output = reports_folder(study.reports, study.name, planned.inputs)
    command = command or runner.command
    before = _stored_plugin_cells(study, planned)
    record, failures = runner.make(command)
    entries = runner.entries(record)
    report = Report(output, study)
    if study.shard:
        log.info("When all shards are done, bench report draws the tables.")
        return StudyResult(entries, report, failures)

    rule = RULES[study.select]
    untuned = planned.methods if study.tune == 1 else []
    could_tune = [method.name for method in untuned if method.contract.declares_search_space]
    with report:
        if study.traits.compares_methods:
            cells = arrange(entries, rule, study.names_its_rows)
            messages.log_findings(cells, could_tune)
            messages.log_edit_effects(before, cells)
            add_comparison(report, cells, command)
        else:
            for variants in variants_of(record, entries, rule):
                messages.log_findings(variants.cells, could_tune)
                add_variants(report, variants)
        runs = [entry.run for entry in entries]
        if study.name:
            report.include_earlier_figures(entries)
            write_page(report, runs, command, [])
        elif study.cite:
            write_references(report, runs)
    return StudyResult(entries, report, failures)


def _stored_plugin_cells(study: Study, planned: Plan) -> Cells:
    """Return the cells that the store holds for the study's plugins, before training."""
    rule = RULES[study.select]
    plugins = {method.name for method in planned.methods if method.reference or method.file}
    if not plugins:
        return arrange([], rule)
    results = Results.read(Store(study.results))
    plugin_runs = (run for run in results.runs.values() if run.method in plugins)
    current = results.keeping(plugin_runs).current()
    return arrange(current.main(rule), rule)


def load_runs(results: str | Path = "results") -> pd.DataFrame:
    """Return every stored run, one per row, with the columns of the parquet files.

    A further column, `kind`, says what each is for: `run` or `tuned` in Table 1, a `trial`, or a
    variant that only an `ablate`, `sweep` or `views` study asked for. A run with `--holdout` has
    `held_out_` before that word, as in `held_out_run`.

    Parameters
    ----------
    results
        The store's folder.
    """
    store = Store(results)
    runs = store.runs()
    kinds = runs["run_id"].map(Results.read(store).kinds)
    return runs.assign(kind=kinds.mask(runs["holdout"] > 0, kinds.map("held_out_{}".format)))


def load_contingency(
    run_id: str, results: str | Path = "results", select: str = DEFAULT_RULE
) -> pd.DataFrame:
    """Return a stored or shipped run's contingency table of classes against clusters.

    It has a row for each `label` and `cluster` that share a sample, with the numbers of such
    samples that are `complete` and `incomplete`.

    Parameters
    ----------
    run_id
        The run's id, as `load_runs` lists it.
    results
        The store's folder. The shipped runs are searched after it.
    select
        The rule that selects the checkpoint: `agreement`, `last` or `best`.
    """
    rule = RULES[match_name(select, RULES, "epoch rule")]
    run = read_runs(Store(results)).get(run_id)
    if run is None or run.is_shipped:
        run = shipped_runs().get(run_id, run)
    if run is None:
        raise InputError(f"Neither {results} nor the shipped runs hold a run {run_id}.")
    if not run.is_ok or (table := stored_tables(run.store, [run]).get((run, rule))) is None:
        raise InputError(f"Run {run_id} was stored without its clusters. --force makes it again.")
    return table


def report(
    *, published: bool = False, reference: bool = False, **options: Any
) -> dict[str, pd.DataFrame]:
    """Draw the report of `bench report`, and return each table's and figure's numbers by name.

    Parameters
    ----------
    published
        Whether to also compare our scores with the published ones.
    reference
        Whether to add the shipped runs of the same data, masks and rates.
    **options
        The command's other options, as in `rates=[0.5]`.
    """
    return draw_report(ReportRequest(reference=reference, **options), published).data


def plot(kind: str, **options: Any) -> dict[str, pd.DataFrame]:
    """Draw the figures of `bench plot`, and return each one's numbers by name.

    Parameters
    ----------
    kind
        `convergence`, `tsne`, `rates` or `time`.
    **options
        The command's options, as in `metric="nmi"`.
    """
    kind = match_name(kind, ("convergence", "tsne", "rates", "time"), "plot")
    request = _PlotRequest(**options)
    contents = Contents(request)
    plotting = Plotting(
        cells=contents.plotted(),
        report=Report(reports_folder(contents.reports, contents.name, inputs=[])),
        command=command_line(f"plot {kind}", request.model_dump(exclude_defaults=True)),
        every_rate=bool(request.rates),
        every_row=bool(request.methods),
        seeds=request.seeds,
    )
    with plotting.report:
        if kind == "convergence":
            plotting.convergence()
        elif kind == "tsne":
            plotting.tsne(request.epochs)
        elif kind == "rates":
            plotting.rates(request.metric, request.x)
        else:
            plotting.time(request.metric)
    return plotting.report.data
