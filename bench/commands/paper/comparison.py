"""The method against its rivals: the main table, the ranking, missing views and new samples."""

from collections.abc import Sequence

import pandas as pd

from imvc.bench.analysis.cells import Cell, Cells, limit_to_legend
from imvc.bench.analysis.citations import PLUGIN
from imvc.bench.analysis.notes import Kind, Note, grouped, in_words
from imvc.bench.analysis.ranking import rank
from imvc.bench.analysis.significance import Comparison
from imvc.bench.commands.paper import findings
from imvc.bench.commands.paper.document import Document, Float, Piece
from imvc.bench.commands.paper.evidence import Evidence, Lineup, facts_of_cell
from imvc.bench.commands.paper.field import RANDOM
from imvc.bench.metrics import METRIC_NAMES
from imvc.bench.plan.study import Study, TableOptions
from imvc.bench.render import captions, drawings, figures
from imvc.bench.render.drawings import Drawing
from imvc.bench.render.page_layout import WIDE_TEXT_WIDTH, lay_out
from imvc.bench.render.table import Caption, Line, Table, Value, styled_table
from imvc.bench.render.tables.comparison import comparison_table, comparisons, tests_table
from imvc.bench.render.tables.ranking import summary_table
from imvc.bench.render.tables.scores import score_table


def _printed_options(lineup: Lineup, study: Study) -> TableOptions:
    """Return the options of a table of scores: as many metrics as leave it in one piece."""
    if "metrics" in study.model_fields_set:
        return study
    options = study
    while len(options.metrics) > 1:
        table = styled_table(_scores(lineup, options, "")[0], options)
        if len(lay_out(table, WIDE_TEXT_WIDTH).parts) == 1:
            break
        options = options.model_copy(update={"metrics": options.metrics[:-1]})
    return options


def _lead_line(lineup: Lineup, rate: str, options: TableOptions) -> list[Value]:
    """Return the method's lead in each column of a block."""
    values = []
    for column in lineup.cells.columns:
        own = lineup.cells.at(rate, lineup.own, column)
        for metric in options.metrics:
            lead = own and findings.lead_of(lineup, own, metric, options.decimals)
            values.append(Value(lead.points if lead else None, is_signed=True))
    return values


def _by_family(table: Table, lineup: Lineup, options: TableOptions, has_leads: bool) -> Table:
    """Put a table of scores in blocks by family, with each rival's venue and year."""
    rates = list(lineup.cells.blocks())
    rows = grouped(lineup.cells, lambda cell: (cell.block, cell.row)).values()
    lines = []
    for line, (cell, *_) in zip(table.lines, rows, strict=True):
        facts = facts_of_cell(cell)
        is_own = cell.row == lineup.own
        family = "Other" if facts.family == PLUGIN else facts.family
        block = "Proposed" if is_own else family
        if len(rates) > 1:
            block = f"{cell.block}, {block.lower()}"
        name = cell.row.name
        if facts.venue and facts.year and not is_own:
            name += f" ({facts.venue}’{facts.year % 100:02})"
        lines.append(line._replace(stub=(block, name)))
        leads = _lead_line(lineup, cell.block, options) if is_own and has_leads else []
        if not all(lead.is_empty for lead in leads):
            lines.append(Line((block, "Lead over best rival"), leads))
    table.lines = lines
    table.notes += findings.absences(lineup, lineup.own_cells)
    if len(options.metrics) == 1:  # which the caption then names, and not every column
        table.columns = [("", dataset) for dataset, _ in table.columns]
        title = f"{table.caption.title} ({METRIC_NAMES[options.metrics[0]]})"
        table.caption = table.caption._replace(title=title)
    if len(rates) == 1:
        table.stub = ("", "Method")
        table.caption = table.caption._replace(title=f"{table.caption.title} at rate {rates[0]}")
    return table


def _scores(lineup: Lineup, options: TableOptions, title: str) -> tuple[Table, list[Comparison]]:
    """Return a lineup's table of scores, and the tests behind its marks."""
    tests = comparisons(lineup.cells, options, lineup.own)
    table = comparison_table(lineup.cells, options, tests, lineup.own)
    table.caption = table.caption._replace(title=title)
    return _by_family(table, lineup, options, has_leads=True), tests


def _add_scores(
    document: Document, name: str, title: str, lineup: Lineup, options: TableOptions
) -> tuple[Float, list[str]]:
    """Add a table of scores, with its tests as files. Return it, and what it shows."""
    table, tests = _scores(lineup, options, title)
    details = tests_table(lineup.cells, options, tests, lineup.own)
    document.report.add_table(f"{name}_tests", details, document.command, is_detail=True)
    sentences = findings.standing(lineup, options)
    sentences += findings.significance(tests, options.metrics[0])
    return document.table(name, table), sentences


def _main_table(document: Document, evidence: Evidence) -> None:
    """Add the main table and, in the appendix, the methods and metrics that it leaves out."""
    options = _printed_options(evidence.main, evidence.study)
    title = "Clustering with missing views"
    table, sentences = _add_scores(document, "table1", title, evidence.main, options)
    pieces: list[Piece] = [table, captions.sentences(" gives the scores.", *sentences)]
    everyone = evidence.everyone
    more = []
    if len(everyone.cells) > len(evidence.main.cells):
        more.append("the benchmark's further methods")
    if options.metrics != evidence.study.metrics:
        more.append(
            in_words(
                METRIC_NAMES[metric] for metric in evidence.study.metrics[len(options.metrics) :]
            )
        )
    if more:
        whole = score_table(everyone.cells, evidence.study, "All methods and measures")
        whole = _by_family(whole, everyone, evidence.study, has_leads=False)
        beaten = findings.beaten_in_appendix(evidence.main, everyone, options)
        pieces += [
            " ",
            document.table("all_scores", whole, in_appendix=True),
            captions.sentences(f" in the appendix adds {', and '.join(more)}.", *beaten),
        ]
    document.say(*pieces)


def _ranking(document: Document, evidence: Evidence) -> None:
    """Add the ranking across datasets, at each rate."""
    main = evidence.main
    blocks = main.cells.blocks().values()
    found = (rank(block, evidence.study.metrics[0], main.own) for block in blocks)
    rankings = [each for each in found if each and each.is_named and len(each.datasets) > 1]
    if not rankings:
        document.left_out["ranking"] = "it needs rivals on two datasets or more"
        return
    table = summary_table(rankings, has_verdicts=False)
    if len(rankings) == 1:
        table = table.without_first_stub()
    # The main table has each row's seeds already.
    kept = [place for place, (_, heading) in enumerate(table.columns) if heading != "Seeds"]
    table = table.with_columns(kept)
    table.notes += findings.absences(main, main.own_cells)
    sentences = [sentence for ranking in rankings for sentence in findings.place(ranking)]
    ranks = document.table("ranking", table)
    document.say(ranks, captions.sentences(" ranks the methods across datasets.", *sentences))


def _held_out(document: Document, lineup: Lineup, options: TableOptions, share: float) -> None:
    """Add the scores on samples that no method was fitted on."""
    title = "Clustering of held-out samples"
    table, sentences = _add_scores(document, "holdout", title, lineup, options)
    document.say(
        table,
        captions.sentences(
            f" scores a random {100 * share:g}% of the samples, which each method assigns to "
            "clusters after it is tuned and fitted on the others.",
            *sentences,
        ),
        lead="Held-out samples",
    )


def add_comparison(document: Document, evidence: Evidence, holdout: float | None) -> None:
    """Add the subsection that compares the method with its rivals."""
    document.heading("Comparison")
    _main_table(document, evidence)
    _ranking(document, evidence)
    if evidence.holdout and holdout:
        _held_out(
            document, evidence.holdout, _printed_options(evidence.holdout, evidence.study), holdout
        )


def _drawn(lineup: Lineup, usable: Sequence[Cell]) -> tuple[Cells, list[Note]]:
    """Return the usable cells that a figure has room for, and notes that name all that it lacks."""
    field = {method: title for method, title in lineup.field.items() if method != RANDOM}
    wanted = lineup.cells.where(lambda cell: cell.row == lineup.own or cell.row.method in field)
    cells, notes = limit_to_legend(
        wanted.where(set(usable).__contains__), "acc", keep=lineup.own.method
    )
    notes = [note._replace(kind=Kind.UNMEASURED) for note in notes]
    crowded_out = {cell.row.method for cell in usable} - {row.method for row in cells.rows}
    present = {(cell.row.method, cell.column) for cell in usable}
    lacking: dict[str, list[str]] = {}
    for method, title in {**field, lineup.own.method: lineup.own.name}.items():
        columns = [column for column in wanted.columns if (method, column) not in present]
        if columns and method not in crowded_out:
            where = "" if columns == wanted.columns else f" on {in_words(columns)}"
            lacking.setdefault(where, []).append(title)
    if lacking:
        parts = "; ".join(", ".join(titles) + where for where, titles in lacking.items())
        notes.append(Note(Kind.UNMEASURED, f"Left out, for want of such scores: {parts}."))
    return cells, notes


def _rates(document: Document, lineup: Lineup, main: Lineup) -> None:
    """Add the figure of ACC against the missing rate, for the rows of the `main` table."""
    # A rival's untuned runs would understate one that the table shows tuned.
    in_table = {(row.method, row.is_tuned) for row in main.cells.rows}
    scored = lineup.cells.where(
        lambda cell: cell.successes and (cell.row.method, cell.row.is_tuned) in in_table
    )
    lines = scored.split(lambda cell: (cell.row, cell.column))
    usable = [cell for line in lines if len(line) > 1 for cell in line]
    own = [cell for cell in usable if cell.row == lineup.own]
    if not own:
        document.left_out["rates"] = "the method has scores at one missing rate only"
        return
    cells, notes = _drawn(lineup, usable)
    gaps = lineup.cells.where(lambda cell: cell.row in cells.rows and not cell.successes)
    drawing = drawings.rates(cells, "acc")
    drawing = drawing._replace(notes=[*notes, *captions.warnings(gaps), *drawing.notes])
    line = [cell for cell in lineup.own_cells if cell.column == own[0].column]
    document.say(
        document.figure("rates", drawing),
        captions.sentences(" follows ACC as more samples lose a view.", *findings.rate_trend(line)),
    )


def _completeness(document: Document, evidence: Evidence) -> None:
    """Add the figure of ACC on the complete samples against that on the incomplete ones."""
    panels = evidence.rates.cells.columns
    on_panels = evidence.at_focus_rate.where(lambda cell: cell.column in panels)
    lineup = Lineup(on_panels, evidence.main.field)
    usable = [cell for cell in on_panels if all(map(cell.scores, findings.HALVES))]
    own = [cell for cell in usable if cell.row == lineup.own]
    if not own:
        document.left_out["completeness"] = "it needs both complete and incomplete samples"
        return
    cells, notes = _drawn(lineup, usable)
    points = pd.DataFrame(drawings.point(cell, findings.HALVES) for cell in cells)
    caption = Caption(
        f"ACC on the incomplete samples against ACC on the complete ones, at rate {own[0].block}",
        "Both use the one matching of all samples. A method on the grey line loses nothing by a "
        "missing view.",
    )
    drawing = Drawing(
        caption,
        points,
        lambda: figures.comparison.completeness_figure(points, cells.columns),
        [*notes, *captions.warnings(cells, findings.HALVES)],
        is_wide=len(cells.columns) > 1,
    )
    figure = document.figure("completeness", drawing)
    document.say(figure, " scores the two kinds of sample apart. ", findings.halves(own))


def add_missing_views(document: Document, evidence: Evidence) -> None:
    """Add the subsection on what missing views cost."""
    with document.under("Missing views"):
        _rates(document, evidence.rates, evidence.main)
        _completeness(document, evidence)
