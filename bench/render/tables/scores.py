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
    """A CSV file always has the usual metrics, and the others on request."""
    return list(dict.fromkeys([*METRICS, *options.metrics]))


def score_of(cell: Cell, metric: str) -> Value:
    if not cell.successes:
        return Value("failed" if cell.has_failures else "n/a")
    return Value(cell.mean(metric), cell.sd(metric))


def _numbers(cell: Cell | None, metrics: Sequence[str]) -> dict[str, Any]:
    numbers: dict[str, Any] = {}
    for metric in metrics:
        numbers[METRIC_NAMES[metric]] = cell.mean(metric) if cell else None
        numbers[f"{METRIC_NAMES[metric]} sd"] = cell.sd(metric) if cell else None
    numbers = {name: float("nan") if x is None else x for name, x in numbers.items()}
    if cell is None:
        return numbers | {"seeds": 0, "flags": "not run"}
    return numbers | {"seeds": len(cell.successes), "flags": flags(cell.notes_on(metrics))}


def _refuse_unmeasured(cells: Cells, metric: str) -> None:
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
    """Return a line for each block and row. `test_marks` go by cell and metric."""
    metrics = options.metrics
    _refuse_unmeasured(cells, metrics[0])
    footnotes = Footnotes()
    marks = {cell: footnotes.marks(cell.notes_on(metrics)) for cell in cells}
    emphasis = {
        (cell, metric): _EMPHASIS.get(place, "")
        for rivals in (cells.rivals() if has_best else ())
        for metric in metrics
        for cell, place in places(rivals, metric, options.decimals).items()
    }

    def value(cell: Cell | None, metric: str, on_line: Sequence[str]) -> Value:
        if cell is None:
            return Value()
        own = [mark for mark in marks[cell] if metric == metrics[0] and mark not in on_line]
        return score_of(cell, metric)._replace(
            emphasis=emphasis.get((cell, metric), ""),
            marks=(*test_marks.get((cell, metric), ""), *own),
        )

    lines = []
    records = []
    has_holdout = any(cell.first.holdout for cell in cells)
    for own in cells.split(lambda cell: (cell.block, cell.row)):
        first = own.cells[0]
        across = {column: own.at(first.block, first.row, column) for column in cells.columns}
        shared = [mark for mark in marks[first] if all(mark in marks[cell] for cell in own)]
        on_line = shared if len(across) > 1 else []
        values = [value(cell, metric, on_line) for cell in across.values() for metric in metrics]
        lines.append(Line((first.block, first.row.name), values, tuple(on_line), first.row.cite))
        record = {"rate": first.rate, "method": first.row.label}
        for column, cell in across.items():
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
