"""The method against its rivals: the main table, the ranking, and the missing views."""

from collections.abc import Sequence

import pandas as pd

from imvc.bench.analysis.cells import Cell, Cells, mean_of
from imvc.bench.analysis.notes import Kind, Note, counted, in_words, listing
from imvc.bench.analysis.ranking import rank
from imvc.bench.analysis.significance import Comparison as Test
from imvc.bench.analysis.statistics import FEWEST_SEEDS
from imvc.bench.paper.document import Document
from imvc.bench.paper.evidence import Evidence
from imvc.bench.paper.studies import MOST_PANELS
from imvc.bench.plan.selection import METRIC_NAMES
from imvc.bench.render import captions, figures, plots
from imvc.bench.render.drawing import Drawing
from imvc.bench.render.table import Caption, Line, Table, Value
from imvc.bench.render.tables.comparison import comparison_table, comparisons, tests_table
from imvc.bench.render.tables.ranking import summary_table
from imvc.bench.render.verdict import place_sentences

_HALVES = ("acc_complete", "acc_incomplete")


def _lead(cells: Cells, own: Cell | None, metric: str, decimals: int) -> tuple[float, Cell] | None:
    """Over the rival with the highest mean, between the numbers as they are printed."""
    if own is None or (mean := own.mean(metric)) is None:
        return None
    rivals = (x for x in cells if (x.block, x.column) == (own.block, own.column) and x is not own)
    means = {cell: theirs for cell in rivals if (theirs := cell.mean(metric)) is not None}
    if not means:
        return None
    best = max(means, key=means.__getitem__)
    return round(mean, decimals) - round(means[best], decimals), best


def _main_table(evidence: Evidence, tests: Sequence[Test]) -> Table:
    cells = evidence.main.cells
    own = evidence.main.own
    options = evidence.study
    table = comparison_table(cells, options, tests, own)
    lines = []
    for block in table.blocks():
        *rivals, last = block
        rate = last.stub[0]
        leads = [
            _lead(cells, cells.at(rate, own, column), metric, options.decimals)
            for column in cells.columns
            for metric in options.metrics
        ]
        lines += [*rivals, last._replace(is_set_apart=bool(rivals))]
        if any(leads):
            values = [Value(lead and lead[0], is_signed=True) for lead in leads]
            lines.append(Line((rate, "Lead over best rival"), values))
    table.lines = lines
    return table


def _findings(evidence: Evidence, tests: Sequence[Test]) -> list[str]:
    metric = evidence.study.metrics[0]
    digits = evidence.study.decimals
    cells = evidence.at_focus_rate
    own = [cell for cell in cells if cell.row == evidence.main.own]
    leads = {cell: lead for cell in own if (lead := _lead(cells, cell, metric, digits))}
    if not leads:
        return []
    ahead = sum(points > 0 for points, _ in leads.values())
    texts = [
        f"At rate {evidence.focus.block}, {evidence.name} has the highest mean "
        f"{METRIC_NAMES[metric]} on {ahead or 'none'} of the {counted(len(leads), 'dataset')}."
        if len(leads) > 1
        else ""
    ]
    ends = sorted(leads, key=lambda cell: -leads[cell][0])
    gaps = [
        f"{abs(points):.{digits}f} points {'below' if points < 0 else 'above'} "
        f"{rival.row.name} on {cell.column}"
        for cell in (ends if len(ends) <= 3 else [ends[0], ends[-1]])
        for points, rival in [leads[cell]]
    ]
    span = in_words(gaps) if len(ends) <= 3 else f"between {in_words(gaps)}"
    texts.append(f"Against the best rival, its {METRIC_NAMES[metric]} is {span}.")
    tested = [x for x in tests if x.metric == metric and x.is_tested and x.cell in cells.cells]
    if tested:
        better = sum(each.differs and each.below > 0 for each in tested)
        worse = sum(each.differs and each.below < 0 for each in tested)
        texts.append(
            f"Of the {len(tested)} comparisons with a rival on a dataset that share "
            f"{FEWEST_SEEDS} seeds or more, it is significantly better in {better} and worse in "
            f"{worse}; the other {len(tested) - better - worse} are undecided."
        )
    return texts


def add_comparison(document: Document, evidence: Evidence) -> None:
    cells = evidence.main.cells
    own = evidence.main.own
    document.heading("Comparison")
    tests = comparisons(cells, evidence.study, own)
    table = document.table("table1", _main_table(evidence, tests))
    details = tests_table(cells, evidence.study, tests, own)
    document.report.add_table("table1_tests", details, document.command, is_detail=True)
    document.say(table, captions.sentences(" gives the scores.", *_findings(evidence, tests)))

    ranking = rank(evidence.at_focus_rate, evidence.study.metrics[0], own)
    if ranking is None or len(ranking.datasets) < 2:
        document.left_out["ranking"] = "it needs rivals on two datasets or more"
        return
    summary = summary_table([ranking], has_verdicts=False).without_first_stub()
    # The main table has each row's seeds and notes already.
    summary = summary.with_columns([i for i, x in enumerate(summary.columns) if x[1] != "Seeds"])
    ranks = document.table("ranking", summary)
    document.say(ranks, " ranks the methods across datasets. ", " ".join(place_sentences(ranking)))


def _only_some(cells: Cells, evidence: Evidence, why: str) -> tuple[Cells, list[Note]]:
    """Keep the rows that a legend has room for, and name the main table's rows that are lacking."""
    drawn, notes = plots.fewest_lines(cells, "acc", keep=evidence.main.own.method)
    present = {row.method for row in cells.rows}
    if lacking := [row.name for row in evidence.main.cells.rows if row.method not in present]:
        notes.append(Note(Kind.SEEDS, f"Left out, since {why}: {listing(lacking)}."))
    return drawn, notes


def _rates(document: Document, evidence: Evidence) -> None:
    scored = evidence.rates.cells.where(lambda cell: cell.successes)
    lines = scored.split(lambda cell: (cell.row, cell.column))
    long = {cell for line in lines if len(line) > 1 for cell in line}
    own = [x for x in scored if x in long and x.row == evidence.rates.own]
    if not own:
        document.left_out["rates"] = "the method has scores at one missing rate only"
        return
    why = "they have no runs at other rates"
    cells, notes = _only_some(scored.where(long.__contains__), evidence, why)
    drawing = plots.rates(cells, "acc")
    figure = document.figure("rates", drawing._replace(notes=[*notes, *drawing.notes]))
    line = [cell for cell in own if cell.column == own[0].column]
    first = [x for x in own if x.column == evidence.focus.column] or line
    low = first[0]
    high = first[-1]
    document.say(
        figure,
        f" follows ACC as more samples lose a view. On {low.column}, that of {evidence.name} goes "
        f"from {low.mean('acc'):.1f} at rate {low.rate:g} to {high.mean('acc'):.1f} at rate "
        f"{high.rate:g}.",
    )


def _completeness(document: Document, evidence: Evidence) -> None:
    columns = evidence.rates.cells.columns[:MOST_PANELS]
    measured = evidence.at_focus_rate.where(
        lambda cell: cell.column in columns and all(cell.scores(x) for x in _HALVES)
    )
    own = [cell for cell in measured if cell.row == evidence.main.own]
    if not own:
        document.left_out["completeness"] = "it needs both complete and incomplete samples"
        return
    cells, notes = _only_some(measured, evidence, "their stored runs lack these measures")
    in_order = (cell for row in cells.rows for cell in cells if cell.row == row)
    points = pd.DataFrame(plots.point(cell, _HALVES) for cell in in_order)
    caption = Caption(
        f"ACC on the incomplete samples against ACC on the complete ones, at rate {own[0].block}",
        "Both use the one matching of all samples. A method on the grey line loses nothing by a "
        "missing view.",
    )
    drawing = Drawing(
        caption,
        points,
        lambda: figures.comparison.completeness_figure(points, cells.columns),
        [*notes, *captions.warnings(cells, _HALVES)],
        is_wide=len(cells.columns) > 1,
    )
    complete, incomplete = (mean_of(cell.mean(half) for cell in own) for half in _HALVES)
    document.say(
        document.figure("completeness", drawing),
        f" scores the two kinds of sample apart. On {in_words(x.column for x in own)}, "
        f"{evidence.name} has a mean ACC of {complete:.1f} on the complete samples, and of "
        f"{incomplete:.1f} on those that lack a view.",
    )


def add_missing_views(document: Document, evidence: Evidence) -> None:
    with document.under("Missing views"):
        _rates(document, evidence)
        _completeness(document, evidence)
