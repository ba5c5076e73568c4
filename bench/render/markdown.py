"""A table as GitHub-flavoured Markdown."""

import html
import re

from imvc.bench.render.table import Cell, Table

_STYLES = {"": "{}", "best": "**{}**", "second": "<u>{}</u>"}


def escape(text: str) -> str:
    # An underscore inside a word starts no emphasis, so names such as lambda_rec stay legible.
    text = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return html.escape(text, quote=False)


def _cell(cell: Cell) -> str:
    marks = f"<sup>{escape(cell.marks)}</sup>" if cell.marks else ""
    return _STYLES[cell.rank].format(escape(cell.text)) + marks


def to_markdown(table: Table) -> str:
    headings = [*table.stub, *(f"{group} {name}".strip() for group, name in table.columns)]
    lines = [
        [escape(heading) for heading in headings],
        [":--"] * len(table.stub) + ["--:"] * len(table.columns),
        *([*map(escape, row.stub), *map(_cell, row.cells)] for row in table.rows),
    ]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n\n".join([escape(table.caption), grid, *map(escape, table.notes)]) + "\n"
