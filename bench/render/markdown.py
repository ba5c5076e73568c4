"""A table as GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Sequence

from imvc.bench.render.table import Table, Value

_STYLES = {"": "{}", "best": "**{}**", "second": "<u>{}</u>"}


def escape(text: str) -> str:
    return escape_inline(text).strip()


def escape_inline(text: str) -> str:
    """For a part of a sentence, which keeps a space at either end."""
    text = re.sub(r"\s+", " ", text)
    # An underscore inside a word starts no emphasis, so names such as lambda_rec stay legible.
    text = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return html.escape(text, quote=False)


def _marks(marks: tuple[str, ...]) -> str:
    return f"<sup>{escape(','.join(marks))}</sup>" if marks else ""


def _cell(cell: Value) -> str:
    return _STYLES[cell.emphasis].format(escape(cell.text)) + _marks(cell.marks)


def grid(part: Table) -> str:
    headings = [*part.stub, *(f"{group} {name}".strip() for group, name in part.columns)]
    lines = [list(map(escape, headings)), [":--"] * len(part.stub) + ["--:"] * len(part.columns)]
    for row in part.lines:
        *first, last = map(escape, row.stub)
        lines.append([*first, last + _marks(row.marks), *map(_cell, row.values)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _notes(notes: Sequence[tuple[str, str]]) -> list[str]:
    return [
        f"{_marks((marks,))} {escape(text)}" if marks else escape(text) for marks, text in notes
    ]


def to_markdown(table: Table, parts: list[Table]) -> str:
    paragraphs = [escape(str(table.caption)), *map(grid, parts), *_notes(table.all_notes())]
    return "\n\n".join(paragraphs) + "\n"


def notes_to_markdown(notes: Sequence[tuple[str, str]], name: str) -> str:
    return "\n\n".join([escape(f"Notes to {name}."), *_notes(notes)]) + "\n"
