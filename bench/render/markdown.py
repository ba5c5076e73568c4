"""A table as GitHub-flavoured Markdown."""

import html
import re

from imvc.bench.render.table import Cell, Table

_STYLES = {"": "{}", "best": "**{}**", "second": "<u>{}</u>"}


def escape(text: str) -> str:
    # An underscore inside a word starts no emphasis, so names such as lambda_rec stay legible.
    text = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
    return html.escape(text, quote=False)


def _marks(marks: tuple[str, ...]) -> str:
    return f"<sup>{escape(','.join(marks))}</sup>" if marks else ""


def _cell(cell: Cell) -> str:
    return _STYLES[cell.rank].format(escape(cell.text)) + _marks(cell.marks)


def grid(part: Table) -> str:
    headings = [*part.stub, *(f"{group} {name}".strip() for group, name in part.columns)]
    lines = [list(map(escape, headings)), [":--"] * len(part.stub) + ["--:"] * len(part.columns)]
    for row in part.rows:
        *first, last = map(escape, row.stub)
        lines.append([*first, last + _marks(row.marks), *map(_cell, row.cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def to_markdown(table: Table, parts: list[Table]) -> str:
    notes = map(escape, table.all_notes())
    return "\n\n".join([escape(table.caption), *map(grid, parts), *notes]) + "\n"


def notes_to_markdown(notes: list[str], name: str) -> str:
    return "\n\n".join(map(escape, [f"Notes to {name}.", *notes])) + "\n"
