"""A table as --metrics, --decimals, --no-spread, --no-marks and --cite ask for it."""

from dataclasses import replace
from itertools import groupby

from imvc.bench.plan.looks import Looks
from imvc.bench.plan.selection import METRICS
from imvc.bench.render.footnotes import is_doubt
from imvc.bench.render.table import Cell, Row, Table

_METRICS = [metric.upper() for metric in METRICS]


def styled_table(table: Table, looks: Looks) -> Table:
    """Its `data` stays whole."""
    table = _with_metrics(table, [metric.upper() for metric in looks.metrics])

    def kept(marks: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(m for m in marks if not looks.no_marks or is_doubt(table.footnotes[m]))

    def styled(cell: Cell) -> Cell:
        return cell._replace(
            spread=None if looks.no_spread else cell.spread,
            marks=kept(cell.marks),
            form=cell.form.replace(".2f", f".{looks.decimals}f"),
        )

    rows = [
        Row(row.stub, list(map(styled, row.cells)), kept(row.marks), row.cite * looks.cite)
        for row in table.rows
    ]
    return replace(table, rows=rows)


def _with_metrics(table: Table, wanted: list[str]) -> Table:
    indices: list[int] = []
    for _, group in groupby(enumerate(table.columns), key=lambda column: column[1][0]):
        own = {heading: index for index, (_, heading) in group}
        indices += [index for heading, index in own.items() if heading not in _METRICS]
        indices += [own[metric] for metric in wanted if metric in own]
    table = table.with_columns(indices)
    if "Metric" in table.stub:
        table.rows = [row for row in table.rows if row.stub[table.stub.index("Metric")] in wanted]
    return table
