"""Build a report: choose the tables and figures of each kind of study, and name their files."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from imvc.bench.analysis.cells import Cells, TableRow
from imvc.bench.analysis.contents import Contents, ReportRequest
from imvc.bench.analysis.figure_sources import FigureSources
from imvc.bench.analysis.filters import Filter
from imvc.bench.analysis.notes import Note
from imvc.bench.analysis.published import counterparts
from imvc.bench.analysis.ranking import Ranking, rankings
from imvc.bench.analysis.reproduction import Reproduction
from imvc.bench.analysis.variants import Variants, term_effects, variants_of
from imvc.bench.plan.command_lines import command_line
from imvc.bench.plugins.references import named_row
from imvc.bench.render import captions, drawings
from imvc.bench.render.drawings import Drawing
from imvc.bench.render.html import write_page
from imvc.bench.render.output_folder import OutputFolder
from imvc.bench.render.report import Report, Verdict
from imvc.bench.render.safe_text import file_name, slug
from imvc.bench.render.tables import comparison, variants as variant_tables
from imvc.bench.render.tables.published import published_table
from imvc.bench.render.tables.ranking import ranks_table, summary_table
from imvc.bench.render.tables.reproduction import paper_tables
from imvc.bench.render.tables.scores import csv_metrics
from imvc.bench.render.tables.trials import tuning_table
from imvc.bench.render.verdict import verdict_sentences

log = logging.getLogger("imvc")
_TABLES = (
    *("table1", "table1_tests", "table1_ranks", "tuning", "summary", "published*"),
    *("table2", "table2_*", "table3", "table3_*", "sweep_*"),
)


def draw_report(request: ReportRequest, published: bool) -> Report:
    """Write every table and figure that the request selects, and the page. Train nothing.

    With `published`, also compare the runs with the published results.
    """
    contents = Contents(request)
    typed = request.model_dump(exclude_defaults=True)
    command = command_line("report", typed | {"published": published})
    table1 = contents.table1
    output = reports_folder(contents.reports, contents.name, contents.inputs)
    with Report(output, contents.options, names_files=not request.reference) as report:
        if table1:
            add_comparison(report, table1, command, contents.notes)
        else:
            for note in contents.notes:
                log.warning(note.text)
        for study in contents.varying_studies():
            listed = contents.listed_by(study)
            if len(listed) < len(study.slots) or contents.rule.name != study.select:
                # The study's own command would give a different table.
                study = replace(study, command=command)
            for variants in variants_of(study, listed, contents.rule):
                add_variants(report, variants)
        if published:
            _add_published(report, contents, command)
        entries = contents.every_entry()
        if not typed.keys() & Filter.model_fields.keys():
            report.include_earlier_figures(entries)
            report.name_earlier_tables()
        runs = [*contents.own_runs(), *(entry.run for entry in entries)]
        write_page(report, runs, command, contents.commands())
    return report


def reports_folder(reports: Path, name: str | None, inputs: Sequence[Path]) -> OutputFolder:
    """Return the output folder of a report, which is a subfolder if the study has a `name`.

    Refuse a folder that is itself an input. Only the CSV files of a report could be `inputs`.
    """
    path = reports / file_name(name) if name else reports
    output = OutputFolder(path, "--reports", [f"{table}.csv" for table in _TABLES], inputs)
    output.refuse_data_folders(inputs)
    return output


def add_comparison(report: Report, cells: Cells, command: str, notes: Sequence[Note] = ()) -> None:
    """Add Table 1, its tests, its trials and the verdict across datasets."""
    options = report.options
    named = _row_named(options.against, cells)
    tests = comparison.comparisons(cells, options, named)
    table = comparison.comparison_table(cells, options, tests, named)
    table.notes += notes
    report.add_table("table1", table, command)
    report.cells += cells

    by_metric = {metric: rankings(cells, metric, named) for metric in csv_metrics(options)}
    report.verdicts += map(verdict_of, by_metric[options.metrics[0]])
    across_datasets = {}
    for metric, of_metric in by_metric.items():
        across_datasets[metric] = [ranking for ranking in of_metric if len(ranking.datasets) > 1]
    main_rankings = across_datasets[options.metrics[0]]
    details = {
        "table1_tests": comparison.tests_table(cells, options, tests, named),
        "table1_ranks": ranks_table(across_datasets, options.metrics) if main_rankings else None,
        "tuning": tuning_table(cells),
    }
    for name, detail in details.items():
        report.add_table(name, detail, command, is_detail=True)
    report.add_table("summary", summary_table(main_rankings) if main_rankings else None, command)
    report.retire_figures("summary*")
    if main_rankings:
        report.add_figure("summary", drawings.standings(main_rankings[0]), command)
        if main_rankings[0].can_test:
            report.add_figure("summary_ranks", drawings.differences(main_rankings[0]), command)


def _row_named(typed: str | None, cells: Cells) -> TableRow | None:
    """Return the row that a typed name refers to, or None if no name was typed."""
    if typed is None:
        return None
    label = named_row(typed, {cell.row.label: cell.first.spellings for cell in cells})
    return next(row for row in cells.rows if row.label == label)


def verdict_of(ranking: Ranking) -> Verdict:
    """Return a ranking's verdict, with the serious warnings that must accompany it."""
    warnings = captions.warnings(ranking.cells, [ranking.metric])
    warnings += captions.unequal_tuning(ranking.cells)
    serious = [note.text for note in warnings if note.kind.is_serious]
    return Verdict(f"Rate {ranking.block}", verdict_sentences(ranking), serious, ranking)


def add_variants(report: Report, variants: Variants) -> None:
    """Add an ablation, a view study or one grid of a sweep."""
    kind = variants.study.traits
    name = _free_name(report, variants)
    report.cells += variants.cells
    if kind.varies_terms:
        _add_ablation(report, variants, name)
    elif kind.varies_parameters:
        _add_sweep(report, variants, name)
    else:
        table = variant_tables.views_table(variants, report.options)
        report.add_table(name, table, variants.study.command)


def _free_name(report: Report, variants: Variants) -> str:
    """Return a file name for a study's table that the report does not use yet.

    The newest study of a kind gets the plain name. An older one adds its method and datasets, and
    then a number.
    """
    kind = variants.study.traits
    end = variants.varied if kind.varies_parameters else []
    datasets = dict.fromkeys(cell.first.dataset for cell in variants.cells)
    subject = file_name(variants.method.replace(":", "_"), *datasets)
    numbered = [[subject, str(number)] for number in range(2, len(report.tables) + 3)]
    names = (file_name(kind.table, *middle, *end) for middle in [[], [subject], *numbered])
    return next(name for name in names if name not in report.tables)


def _add_ablation(report: Report, variants: Variants, name: str) -> None:
    """Add an ablation's table and, if they can be measured, the effects of its loss terms."""
    command = variants.study.command
    report.add_table(name, variant_tables.ablation_table(variants, report.options), command)
    name = f"{name}_effects"
    effects = list(term_effects(variants.cells, csv_metrics(report.options)))
    report.retire_figures(f"{name}*")
    if not any(effect.gain.seeds for effect in effects):
        report.retire_table(name)
        return
    table = variant_tables.effects_table(variants, effects, report.options.metrics)
    report.add_table(name, table, command)
    for figure, part in _each_figure(name, variants.cells):
        _add_figure(report, figure, drawings.effects(variants, table, part), part, command)


def _add_sweep(report: Report, variants: Variants, name: str) -> None:
    """Add the table and the figures of one grid of a sweep."""
    command = variants.study.command
    report.add_table(name, variant_tables.sweep_table(variants, report.options), command)
    for ending in ("", "_heatmap", "_bars"):
        report.retire_figures(name + ending)
    for figure, part in _each_figure(name, variants.cells):
        for ending, drawing in drawings.sweeps(variants, part).items():
            _add_figure(report, figure + ending, drawing, part, command)


def _each_figure(name: str, cells: Cells) -> Iterator[tuple[str, Cells]]:
    """Yield a file name and the cells for each dataset and block that has a successful run."""
    parts = cells.rivals()
    slugs = [slug(f"{name} {part.columns[0]} {part.cells[0].block}") for part in parts]
    for part, short_name in zip(parts, slugs, strict=True):
        if not any(cell.successes for cell in part):
            continue
        if len(parts) == 1:
            yield name, part
        elif slugs.count(short_name) == 1:
            yield short_name, part
        else:
            yield file_name(name, part.columns[0], part.cells[0].block), part


def _add_figure(report: Report, name: str, drawing: Drawing, cells: Cells, command: str) -> None:
    """Add a figure, and record the cells and seeds that it was drawn from."""
    sources = FigureSources.of(cells, sorted({run.seed for run in cells.runs}))
    report.add_figure(name, drawing._replace(sources=sources), command)


def _add_published(report: Report, contents: Contents, command: str) -> None:
    """Add the tables that compare the runs with published results. Warn if none matches."""
    pairs = counterparts(contents.untuned())
    report.add_table("published", published_table(pairs, report.options.metrics), command)
    for name, table in paper_tables(Reproduction([contents.results], contents.rule)).items():
        has_runs = table is not None and table.run_ids
        report.add_table(f"published_{name}", table if has_runs else None, command, is_detail=True)
    if pairs:
        return
    log.warning(
        "No run has a published counterpart. Those are for the methods and datasets of the "
        "HSACC paper, as in: bench run --methods hsacc --datasets landuse_21"
    )
