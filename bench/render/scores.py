"""The table of scores: blocks of rows down, datasets × metrics across."""

from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd

from imvc.bench.analysis.citations import row_keys
from imvc.bench.analysis.pairs import ranks
from imvc.bench.analysis.summary import PLACE, is_unpaired, remarks, summarise
from imvc.bench.plan.looks import Looks
from imvc.bench.plan.selection import METRICS, RULES
from imvc.bench.render.captions import protocol_sentence, reference_note, scores_sentence
from imvc.bench.render.footnotes import Footnotes
from imvc.bench.render.table import Cell, Row, Table
from imvc.bench.render.words import row_names

_RANKS: dict[int | None, Literal["", "best", "second"]] = {1: "best", 2: "second"}
_FLAGS = {
    "collapsed": ("†", "Collapsed: some run found too few clusters."),
    "scattered": ("§", "Some run found too many clusters."),
    "decayed": ("↓", "In some run, agreement ended far below its peak."),
    "follows_gaps": ("¶", "In some run, the clusters follow which views are missing."),
    "last_epoch_only": ("°", "Some run is at its last epoch: it was stored without checkpoints."),
    "failed": ("‡", "Some seeds failed, and are left out of the mean."),
}
_UNPAIRED = "Not all rows have the same seeds; each two are compared on those that they share."
_CSV_FIELDS = [*(m.upper() + suffix for m in METRICS for suffix in ("", " sd")), "seeds", "flags"]


def _score(cell: dict[str, Any], metric: str) -> Cell:
    if not cell["seeds"]:
        return Cell("failed" if cell["failed"] else "n/a")
    return Cell(cell[metric], cell[f"{metric}_sd"] if cell["seeds"] > 1 else None)


def _numbers(cell: dict[str, Any] | None, remarked: list[str]) -> dict[str, Any]:
    if cell is None:
        return {"seeds": 0, "flags": "not run"}
    numbers = {
        metric.upper() + suffix.replace("_", " "): cell[metric + suffix]
        for metric in METRICS
        for suffix in ("", "_sd")
    }
    flags = [flag for flag in _FLAGS if cell[flag]]
    return numbers | {"seeds": cell["seeds"], "flags": "; ".join(flags + remarked)}


def cell_marks(runs: pd.DataFrame, footnotes: Footnotes) -> dict[tuple[str, ...], list[str]]:
    """What a reader must know of each cell's runs."""
    summary, remarked, marks = summarise(runs), remarks(runs), {}
    most = summary["seeds"].max()
    for place, cell in summary.to_dict("index").items():
        flags = [_FLAGS[flag] for flag in _FLAGS if cell[flag] and cell["seeds"]]
        marks[place] = [footnotes.mark(text, symbol) for symbol, text in flags]
        marks[place] += map(footnotes.mark, remarked[place])
        if 0 < cell["seeds"] < most:
            text = f"The number of seeds, where it is below {most}."
            marks[place].append(footnotes.mark(text, str(cell["seeds"])))
    return marks


def score_table(
    runs: pd.DataFrame,
    select: str,
    looks: Looks,
    subject: str,
    ranked: bool = True,
    test_marks: Mapping[tuple[str, ...], str] = {},
) -> Table:
    """`runs` are arranged, with scores in percent. `subject` opens the caption.

    `test_marks` go by (block, row, column, metric).
    """
    summary, footnotes, keys = summarise(runs), Footnotes(), row_keys(runs)
    cells, remarked, marks = summary.to_dict("index"), remarks(runs), cell_marks(runs, footnotes)
    ranked_at, (names, tuning) = ranks(runs, looks.decimals) if ranked else {}, row_names(runs)
    columns = list(summary.index.get_level_values("column").unique().sort_values())
    lines = runs.groupby(PLACE[:2], observed=True)[["rate", "mask_protocol"]].first()

    def shown(place: tuple[str, ...], metric: str, on_row: list[str]) -> Cell:
        if place not in cells:
            return Cell()
        own = [mark for mark in marks[place] if metric == looks.metrics[0] and mark not in on_row]
        return _score(cells[place], metric)._replace(
            rank=_RANKS.get(ranked_at.get((*place, metric)), ""),
            marks=(*test_marks.get((*place, metric), ""), *own),
        )

    rows, records = [], []
    for (block, row), (rate, mask) in zip(lines.index, lines.to_numpy(), strict=True):
        places = [(block, row, column) for column in columns]
        first, *others = (marks[place] for place in places if place in marks)
        on_row = [x for x in first if len(columns) > 1 and all(x in each for each in others)]
        line = [shown(place, metric, on_row) for place in places for metric in METRICS]
        rows.append(Row((block, names[row]), line, tuple(on_row), keys[row]))
        records.append({"rate": rate, "method": row})
        for place in places:
            numbers = _numbers(cells.get(place), remarked.get(place, []))
            records[-1] |= {f"{place[2]} {name}": numbers.get(name) for name in _CSV_FIELDS}
        records[-1] |= {"mask": mask, "epoch": RULES[select].short_caption}

    scores = scores_sentence(summary["seeds"], select, looks.no_spread)
    caption = f"{subject} {scores}{tuning} {protocol_sentence(runs)}"
    if any(cell.rank for row in rows for cell in row.cells):
        caption += " The best is in bold, and the second best is underlined."
    return Table(
        caption,
        ("Rate", "Method"),
        [(column, metric.upper()) for column in columns for metric in METRICS],
        rows,
        pd.DataFrame(records),
        [*[_UNPAIRED] * is_unpaired(runs), *reference_note(runs)],
        in_blocks=True,
        footnotes=footnotes,
        run_ids=frozenset(runs["run_id"]),
    )
