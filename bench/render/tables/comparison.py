"""Table 1, and the tests behind its marks."""

from collections.abc import Sequence

import pandas as pd

from imvc.bench.analysis.cells import Cells, TableRow
from imvc.bench.analysis.notes import Kind, Note, grouped, listing
from imvc.bench.analysis.significance import FEWEST_SEEDS, LEVEL, Comparison, compare
from imvc.bench.metrics import METRIC_NAMES
from imvc.bench.plan.study import TableOptions
from imvc.bench.render import captions
from imvc.bench.render.footnotes import Footnotes, flags
from imvc.bench.render.table import Caption, Table, plain_table
from imvc.bench.render.tables.scores import csv_metrics, score_table

_TOO_FEW = f"With fewer than {FEWEST_SEEDS} shared seeds, no difference is tested or claimed"


def comparisons(cells: Cells, options: TableOptions, named: TableRow | None) -> list[Comparison]:
    metrics = csv_metrics(options)
    return [x for own in cells.rivals() for metric in metrics for x in compare(own, metric, named)]


def _mark(comparison: Comparison) -> str:
    if not comparison.is_tested:
        return ""
    if not comparison.differs:
        return "≈"
    return "+" if comparison.below < 0 else ""


def _untested(tests: Sequence[Comparison]) -> str:
    """Name the cells that no test reaches: by block, by dataset, and then by row."""
    parts = []
    has_blocks = len({each.cell.block for each in tests}) > 1
    for block, own in grouped(tests, lambda each: each.cell.block).items():
        at_rate = f" at rate {block}" if has_blocks else ""
        by_column = grouped(own, lambda each: each.cell.column)
        whole = [name for name, same in by_column.items() if not any(x.is_tested for x in same)]
        items = [f"any row on {listing(whole)}"] if whole else []
        rest = (each for each in own if each.cell.column not in whole)
        by_place: dict[str, list[str]] = {}
        for row, same in grouped(rest, lambda each: each.cell.row).items():
            if columns := [each.cell.column for each in same if not each.is_tested]:
                where = "" if len(columns) == len(same) else f" on {listing(columns)}"
                by_place.setdefault(where, []).append(row.name)
        items += [listing(names) + where for where, names in by_place.items()]
        parts += [item + at_rate for item in items]
    return "; ".join(parts)


def comparison_table(
    cells: Cells, options: TableOptions, tests: Sequence[Comparison], named: TableRow | None
) -> Table:
    tests = [each for each in tests if each.metric in options.metrics]
    marks = {(each.cell, each.metric): _mark(each) for each in tests}
    table = score_table(cells, options, "Clustering with missing views", test_marks=marks)
    rival = named.name if named else "the highest"
    table.footnotes = {
        "≈": Note(Kind.TEST, f"Cannot be told apart from {rival}."),
        "+": Note(Kind.TEST, f"Better than {rival}, on the seeds that both have."),
        **table.footnotes,
    }
    notes = []
    if tests and not any(each.is_tested for each in tests):
        notes.append(f"{_TOO_FEW}.")
    elif tests and not options.no_marks:
        untested = _untested(tests)
        notes.append(
            f"{'Tested scores' if untested else 'Scores'} with no test mark are worse than {rival} "
            f"(t-tests paired by mask, with Holm's correction, at {LEVEL})."
        )
        if untested:
            notes.append(f"{_TOO_FEW} for {untested}.")
    table.notes[:0] = [Note(Kind.TEST, text) for text in notes]
    table.notes += captions.settings_notes(cells)
    return table


def tests_table(
    cells: Cells, options: TableOptions, tests: Sequence[Comparison], named: TableRow | None
) -> Table | None:
    if not any(each.is_tested for each in tests):
        return None
    data = pd.DataFrame(
        {
            "Rate": each.cell.block,
            "Dataset": each.cell.column,
            "Metric": METRIC_NAMES[each.metric],
            "Best": each.rival.label,
            "Method": each.cell.row.label,
            "Seeds": each.seeds,
            "Below the best": each.below,
            "95% low": each.below - each.margin,
            "95% high": each.below + each.margin,
            "p": each.p,
            "p (Holm)": each.p_holm,
        }
        for each in tests
    )
    caption = Caption(
        f"Each method against {named.name if named else 'the highest mean'}",
        f"Differences are in points, over the shared masks, {cells.rule.caption}.",
    )
    note = Note(
        Kind.TEST,
        "The two-sided paired t-tests borrow some of their error from the other methods, and "
        "Holm's correction covers each rate, dataset and metric. The intervals are not corrected.",
    )
    shown = data.rename(columns={"Best": "Against", "Below the best": "Below it"})
    table = plain_table(caption, shown, 5, [note], formats={"p": ".2g", "p (Holm)": ".2g"})
    notes = [_notes_of_both(cells, each) for each in tests]
    table.footnotes = footnotes = Footnotes()
    table.lines = [
        line._replace(marks=footnotes.marks(own))
        for line, own, each in zip(table.lines, notes, tests, strict=True)
        if each.metric in options.metrics and each.seeds
    ]
    table.data = data.assign(flags=list(map(flags, notes)))
    table.in_blocks = True
    return table


def _notes_of_both(cells: Cells, comparison: Comparison) -> list[Note]:
    cell = comparison.cell
    pair = filter(None, [cell, cells.at(cell.block, comparison.rival, cell.column)])
    return [x for each in pair for x in each.notes_on([comparison.metric]) if x.kind.is_serious]
