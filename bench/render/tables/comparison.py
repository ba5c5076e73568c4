"""The main comparison of methods (Table 1), and the significance tests behind its marks."""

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
    """Test the methods at each rate and dataset, on each metric of the CSV file.

    Parameters
    ----------
    cells
        The cells to compare.
    options
        They give the metrics.
    named
        The row that the others are tested against, or None for the highest mean.
    """
    metrics = csv_metrics(options)
    tests: list[Comparison] = []
    for rivals in cells.rivals():
        for metric in metrics:
            tests += compare(rivals, metric, named)
    return tests


def _mark(comparison: Comparison) -> str:
    """Return a test's mark: ≈ if not significant, + if better than the rival, or else none."""
    if not comparison.is_tested:
        return ""
    if not comparison.differs:
        return "≈"
    return "+" if comparison.below < 0 else ""


def _untested(tests: Sequence[Comparison]) -> str:
    """List the cells that were not tested: by block, by dataset, and then by row."""
    parts = []
    has_blocks = len({test.cell.block for test in tests}) > 1
    for block, block_tests in grouped(tests, lambda test: test.cell.block).items():
        at_rate = f" at rate {block}" if has_blocks else ""
        by_column = grouped(block_tests, lambda test: test.cell.column)
        untested_columns = []
        for column, same in by_column.items():
            if not any(test.is_tested for test in same):
                untested_columns.append(column)
        items = [f"any row on {listing(untested_columns)}"] if untested_columns else []
        rest = (test for test in block_tests if test.cell.column not in untested_columns)
        by_place: dict[str, list[str]] = {}
        for row, same in grouped(rest, lambda test: test.cell.row).items():
            if columns := [test.cell.column for test in same if not test.is_tested]:
                where = "" if len(columns) == len(same) else f" on {listing(columns)}"
                by_place.setdefault(where, []).append(row.name)
        items += [listing(names) + where for where, names in by_place.items()]
        parts += [item + at_rate for item in items]
    return "; ".join(parts)


def comparison_table(
    cells: Cells, options: TableOptions, tests: Sequence[Comparison], named: TableRow | None
) -> Table:
    """Return the table of scores, with the marks and notes of the significance tests.

    Parameters
    ----------
    cells, options, named
        As for `comparisons`.
    tests
        What `comparisons` returned.
    """
    tests = [test for test in tests if test.metric in options.metrics]
    marks = {(test.cell, test.metric): _mark(test) for test in tests}
    table = score_table(cells, options, "Clustering with missing views", test_marks=marks)
    rival = named.name if named else "the highest"
    table.footnotes = {
        "≈": Note(Kind.TEST, f"Cannot be told apart from {rival}."),
        "+": Note(Kind.TEST, f"Better than {rival}, on the seeds that both have."),
        **table.footnotes,
    }
    notes = []
    if tests and not any(test.is_tested for test in tests):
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
    """Return the table of each test's difference, interval and p-value, or None without tests.

    The arguments are those of `comparison_table`.
    """
    if not any(test.is_tested for test in tests):
        return None
    data = pd.DataFrame(
        {
            "Rate": test.cell.block,
            "Dataset": test.cell.column,
            "Metric": METRIC_NAMES[test.metric],
            "Best": test.rival.label,
            "Method": test.cell.row.label,
            "Seeds": test.seeds,
            "Below the best": test.below,
            "95% low": test.below - test.margin,
            "95% high": test.below + test.margin,
            "p": test.p,
            "p (Holm)": test.p_holm,
        }
        for test in tests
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
    notes = [_notes_of_both(cells, test) for test in tests]
    footnotes = Footnotes()
    table.footnotes = footnotes
    table.lines = [
        line._replace(marks=footnotes.marks(test_notes))
        for line, test_notes, test in zip(table.lines, notes, tests, strict=True)
        if test.metric in options.metrics and test.seeds
    ]
    table.data = data.assign(flags=list(map(flags, notes)))
    table.in_blocks = True
    return table


def _notes_of_both(cells: Cells, comparison: Comparison) -> list[Note]:
    """Return the serious notes of the two cells that a test compares."""
    cell = comparison.cell
    pair = filter(None, [cell, cells.at(cell.block, comparison.rival, cell.column)])
    notes = [note for compared in pair for note in compared.notes_on([comparison.metric])]
    return [note for note in notes if note.kind.is_serious]
