"""A table as GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Sequence

from imvc.bench.render.table import Table, Value

_STYLES = {"": "{}", "best": "**{}**", "second": "<u>{}</u>"}


def escape(text: str) -> str:
    """Escape `text` for Markdown, and strip the spaces at its ends."""
    return escape_inline(text).strip()


def escape_inline(text: str) -> str:
    """Escape `text` for Markdown, and collapse its whitespace.

    A space at either end is kept, so the text can be a part of a sentence.
    """
    text = re.sub(r"\s+", " ", text)
    # An underscore inside a word starts no emphasis, so names such as lambda_rec stay legible.
    text = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    return html.escape(text, quote=False)


def _marks(marks: tuple[str, ...]) -> str:
    """Return footnote marks as a superscript."""
    return f"<sup>{escape(','.join(marks))}</sup>" if marks else ""


def _cell(cell: Value) -> str:
    """Return a value as Markdown, with its emphasis and marks."""
    return _STYLES[cell.emphasis].format(escape(cell.text)) + _marks(cell.marks)


def grid(part: Table) -> str:
    """Return the headings and lines of `part` as a Markdown table, without caption or notes."""
    headings = [*part.stub, *(f"{group} {name}".strip() for group, name in part.columns)]
    alignments = [":--"] * len(part.stub) + ["--:"] * len(part.columns)
    lines = [list(map(escape, headings)), alignments]
    for row in part.lines:
        *first, last = map(escape, row.stub)
        lines.append([*first, last + _marks(row.marks), *map(_cell, row.values)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _notes(notes: Sequence[tuple[str, str]]) -> list[str]:
    """Return a paragraph for each note, starting with its marks."""
    return [
        f"{_marks((marks,))} {escape(text)}" if marks else escape(text) for marks, text in notes
    ]


def to_markdown(table: Table, parts: list[Table]) -> str:
    """Return the caption of `table`, the `parts` that it was split into, and its notes."""
    paragraphs = [escape(str(table.caption)), *map(grid, parts), *_notes(table.all_notes())]
    return "\n\n".join(paragraphs) + "\n"


def notes_to_markdown(notes: Sequence[tuple[str, str]], name: str) -> str:
    """Return a page of (marks, text) `notes` to the table or figure called `name`."""
    return "\n\n".join([escape(f"Notes to {name}."), *_notes(notes)]) + "\n"
