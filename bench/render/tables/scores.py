"""The table of scores: blocks of rows down, datasets × metrics across."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from imvc.bench.analysis.cells import Cell, Cells
from imvc.bench.analysis.significance import places
from imvc.bench.metrics import METRIC_NAMES, METRICS
from imvc.bench.plan.study import TableOptions
from imvc.bench.render import captions
from imvc.bench.render.footnotes import Footnotes, flags
from imvc.bench.render.table import Caption, Emphasis, Line, Table, Value
from imvc.datasets.errors import InputError

_EMPHASIS: dict[int | None, Emphasis] = {1: "best", 2: "second"}


def csv_metrics(options: TableOptions) -> list[str]:
    """Return the metrics of a CSV file: the usual three, and any others in `options`."""
    return list(dict.fromkeys([*METRICS, *options.metrics]))


def score_of(cell: Cell, metric: str) -> Value:
    """Return the mean and sd of `metric` in `cell`, or "failed" or "n/a" if no run succeeded."""
    if not cell.successes:
        return Value("failed" if cell.has_failures else "n/a")
    return Value(cell.mean(metric), cell.sd(metric))


def _numbers(cell: Cell | None, metrics: Sequence[str]) -> dict[str, Any]:
    """Return a cell's CSV fields: each metric's mean and sd, the seeds and the flags."""
    numbers: dict[str, Any] = {}
    for metric in metrics:
        numbers[METRIC_NAMES[metric]] = cell.mean(metric) if cell else None
        numbers[f"{METRIC_NAMES[metric]} sd"] = cell.sd(metric) if cell else None
    numbers = {name: float("nan") if number is None else number for name, number in numbers.items()}
    if cell is None:
        return numbers | {"seeds": 0, "flags": "not run"}
    return numbers | {"seeds": len(cell.successes), "flags": flags(cell.notes_on(metrics))}


def _refuse_unmeasured(cells: Cells, metric: str) -> None:
    """Raise InputError if some runs succeeded, but none of them has the metric."""
    if any(cell.successes for cell in cells) and not any(cell.scores(metric) for cell in cells):
        raise InputError(
            f"None of these runs has {metric}: they are older than that measure, or have no "
            "such samples. Put another first in --metrics, or make them again with --force."
        )


def score_table(
    cells: Cells,
    options: TableOptions,
    title: str,
    has_best: bool = True,
    test_marks: Mapping[tuple[Cell, str], str] = {},
) -> Table:
    """Return the table of scores, with a line for each block and row.

    Parameters
    ----------
    cells
        The cells to show.
    options
        They give the metrics and decimals, and say whether spreads are shown.
    title
        The title of the caption.
    has_best
        Whether to emphasise the highest and second highest scores.
    test_marks
        The marks of significance tests, keyed by cell and metric.
    """
    metrics = options.metrics
    _refuse_unmeasured(cells, metrics[0])
    footnotes = Footnotes()
    marks = {cell: footnotes.marks(cell.notes_on(metrics)) for cell in cells}
    emphasis: dict[tuple[Cell, str], Emphasis] = {}
    if has_best:
        for rivals in cells.rivals():
            for metric in metrics:
                for ranked, place in places(rivals, metric, options.decimals).items():
                    emphasis[ranked, metric] = _EMPHASIS.get(place, "")

    def value(cell: Cell | None, metric: str, line_marks: Sequence[str]) -> Value:
        """Return one score. A cell's first metric has those marks that its line lacks."""
        if cell is None:
            return Value()
        cell_marks = [
            mark for mark in marks[cell] if metric == metrics[0] and mark not in line_marks
        ]
        return score_of(cell, metric)._replace(
            emphasis=emphasis.get((cell, metric), ""),
            marks=(*test_marks.get((cell, metric), ""), *cell_marks),
        )

    lines = []
    records = []
    has_holdout = any(cell.first.holdout for cell in cells)
    for row_cells in cells.split(lambda cell: (cell.block, cell.row)):
        first = row_cells.cells[0]
        by_column = {
            column: row_cells.at(first.block, first.row, column) for column in cells.columns
        }
        shared = [mark for mark in marks[first] if all(mark in marks[cell] for cell in row_cells)]
        line_marks = shared if len(by_column) > 1 else []
        values = [
            value(cell, metric, line_marks) for cell in by_column.values() for metric in metrics
        ]
        lines.append(Line((first.block, first.row.name), values, tuple(line_marks), first.row.cite))
        record = {"rate": first.rate, "method": first.row.label}
        for column, cell in by_column.items():
            numbers = _numbers(cell, csv_metrics(options))
            record |= {f"{column} {name}": number for name, number in numbers.items()}
        record |= {"mask": first.first.experiment.mask, "epoch": cells.rule.short_caption}
        if has_holdout:
            record["holdout"] = first.first.holdout
        records.append(record)

    text = captions.sentences(
        captions.scores_sentence(cells, options.no_spread),
        captions.tuning_sentence(cells),
        "The highest is in bold, and the second is underlined." if emphasis else "",
    )
    notes = captions.protocol_notes(cells) + captions.seeds_notes(cells)
    return Table(
        Caption(title, text),
        ("Rate", "Method"),
        [(column, METRIC_NAMES[metric]) for column in cells.columns for metric in metrics],
        lines,
        pd.DataFrame(records),
        notes + captions.shipped_notes(cells),
        in_blocks=True,
        footnotes=footnotes,
        run_ids=frozenset(run.id for run in cells.runs),
    )
