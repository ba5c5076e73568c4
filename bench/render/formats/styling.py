"""A table as --decimals, --no-spread, --no-marks and --cite ask for it."""

from dataclasses import replace

from imvc.bench.plan.table_options import TableOptions
from imvc.bench.render.table import Line, Table, Value


def styled_table(table: Table, options: TableOptions) -> Table:
    """Its `data` stays whole."""

    def kept(marks: tuple[str, ...]) -> tuple[str, ...]:
        if not options.no_marks:
            return marks
        return tuple(mark for mark in marks if table.footnotes[mark].kind.is_serious)

    def styled_value(value: Value) -> Value:
        return value._replace(
            spread=None if options.no_spread else value.spread,
            marks=kept(value.marks),
            form=value.form or f".{options.decimals}f",
        )

    def styled_line(line: Line) -> Line:
        return line._replace(
            values=list(map(styled_value, line.values)),
            marks=kept(line.marks),
            cite=line.cite if options.cite else "",
        )

    return replace(table, lines=list(map(styled_line, table.lines)))
