"""The table type that every output format writes.

Numbers stay numbers, and strings stay plain text, until a format writes them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from math import isnan
from typing import Literal, NamedTuple

import pandas as pd

from imvc.bench.analysis.notes import Note, grouped
from imvc.bench.plan.study import TableOptions

Emphasis = Literal["", "best", "second"]


class Caption(NamedTuple):
    """The title and text of a table or figure.

    It has at most 60 words. The rest belongs in notes.
    """

    title: str
    text: str = ""

    def __str__(self) -> str:
        return f"{self.title}. {self.text}".strip()


class Value(NamedTuple):
    """One entry of a table: a number or a text, with its spread, emphasis and marks."""

    value: float | str | None = None
    spread: float | None = None
    emphasis: Emphasis = ""
    marks: tuple[str, ...] = ()
    """The marks of its footnotes."""
    form: str | None = None
    """A format specification. A score has none, and gets the decimals that the user asks for."""
    is_signed: bool = False

    def written(self, value: float | str | None) -> str:
        """Format `value` in this entry's number format. None and NaN become a dash."""
        if value is None or (isinstance(value, float) and isnan(value)):
            return "–"
        if not isinstance(value, float):
            return str(value)
        return format(value, f"{'+' if self.is_signed else ''}z{self.form or '.2f'}")

    @property
    def text(self) -> str:
        """The formatted value, followed by its spread if it has one."""
        spread = "" if self.spread is None else f" ± {self.written(self.spread)}"
        return self.written(self.value) + spread

    @property
    def is_empty(self) -> bool:
        """Whether the entry has neither a value nor a mark."""
        is_absent = self.value is None or (isinstance(self.value, float) and isnan(self.value))
        return is_absent and not self.marks


class Line(NamedTuple):
    """One row of a table: its stub (the texts that name it), and its values."""

    stub: tuple[str, ...]
    values: list[Value]
    marks: tuple[str, ...] = ()
    cite: str = ""
    """A BibTeX key."""
    is_set_apart: bool = False
    """Whether a horizontal rule is drawn above it."""


@dataclass
class Table:
    """A table with its caption, its notes and the numbers of its CSV file."""

    caption: Caption
    stub: tuple[str, ...]
    """The headings of the columns that name a line."""
    columns: list[tuple[str, str]]
    """(group, heading) of each other column. Neighbours with one group share a heading above."""
    lines: list[Line]
    data: pd.DataFrame
    """The same content as numbers: the CSV file, and what Python callers get."""
    notes: list[Note] = field(default_factory=list)
    in_blocks: bool = False
    """Neighbouring lines with the same first stub form a block, which shows it once."""
    footnotes: Mapping[str, Note] = field(default_factory=dict)
    """The footnotes, keyed by mark. One whose mark no value or line has is not shown."""
    cite: str = ""
    """The BibTeX key of the one method that all lines show."""
    run_ids: frozenset[str] = frozenset()

    @property
    def is_empty(self) -> bool:
        """Whether every value is empty."""
        return all(value.is_empty for line in self.lines for value in line.values)

    def marks(self) -> set[str]:
        """Return the footnote marks that the lines and their values use."""
        used: set[str] = set()
        for line in self.lines:
            used.update(line.marks)
            for value in line.values:
                used.update(value.marks)
        return used

    def all_notes(self) -> list[tuple[str, str]]:
        """Return (marks, text) for each footnote in use, and then for each unmarked note."""
        used = self.marks()
        marks = (mark for mark in self.footnotes if mark in used)
        by_text = grouped(marks, lambda mark: self.footnotes[mark].text)
        footnotes = [(",".join(sorted(same_text)), text) for text, same_text in by_text.items()]
        return footnotes + [("", note.text) for note in dict.fromkeys(self.notes)]

    def with_columns(self, indices: Sequence[int]) -> "Table":
        """Return a copy that shows only the columns at `indices`, in that order."""
        lines = [
            line._replace(values=[line.values[index] for index in indices]) for line in self.lines
        ]
        return replace(self, columns=[self.columns[index] for index in indices], lines=lines)

    def without_empty_columns(self) -> "Table":
        """Return a copy without the columns whose values are all empty."""
        columns = zip(*(line.values for line in self.lines), strict=True)
        filled = []
        for index, values in enumerate(columns):
            if not all(value.is_empty for value in values):
                filled.append(index)
        return self.with_columns(filled)

    def without_first_stub(self) -> "Table":
        """Return a copy without the first stub column.

        Use it for a table of one block, which the caption then names.
        """
        lines = [line._replace(stub=line.stub[1:]) for line in self.lines]
        return replace(self, stub=self.stub[1:], lines=lines, in_blocks=False)

    def groups(self) -> list[tuple[str, int]]:
        """Return each column group's name and its number of columns."""
        names = [group for group, _ in self.columns]
        return [(name, len(list(repeats))) for name, repeats in groupby(names)]

    def blocks(self) -> list[list[Line]]:
        """Return the lines of each block. A table that is not `in_blocks` is one block."""
        if not self.in_blocks:
            return [self.lines]
        return [list(lines) for _, lines in groupby(self.lines, key=lambda line: line.stub[0])]


def plain_table(
    caption: Caption,
    data: pd.DataFrame,
    stub: int,
    notes: Sequence[Note] = (),
    formats: Mapping[str, str] = {},
) -> Table:
    """Return a table that shows a DataFrame unchanged.

    Parameters
    ----------
    caption, notes
        The table's caption and unmarked notes.
    data
        The rows, and the columns under their headings.
    stub
        How many of the first columns name the lines.
    formats
        Format specifications, keyed by column heading.
    """
    forms = [formats.get(heading) for heading in data.columns]
    lines = []
    for record in data.itertuples(index=False):
        values = [Value(value, form=form) for value, form in zip(record, forms, strict=True)]
        lines.append(Line(tuple(value.text for value in values[:stub]), values[stub:]))
    columns = [("", heading) for heading in data.columns[stub:]]
    return Table(caption, tuple(data.columns[:stub]), columns, lines, data, list(notes))


def styled_table(table: Table, options: TableOptions) -> Table:
    """Return a copy of `table` with the user's `options` applied to its lines.

    They set the decimals, spreads, marks and citations. The table's `data` is unchanged.
    """

    def kept(marks: tuple[str, ...]) -> tuple[str, ...]:
        """Return the marks to show. Those of serious notes stay even under `no_marks`."""
        if not options.no_marks:
            return marks
        return tuple(mark for mark in marks if table.footnotes[mark].kind.is_serious)

    def styled_value(value: Value) -> Value:
        """Apply the options to one value."""
        return value._replace(
            spread=None if options.no_spread else value.spread,
            marks=kept(value.marks),
            form=value.form or f".{options.decimals}f",
        )

    def styled_line(line: Line) -> Line:
        """Apply the options to one line and its values."""
        return line._replace(
            values=list(map(styled_value, line.values)),
            marks=kept(line.marks),
            cite=line.cite if options.cite else "",
        )

    return replace(table, lines=list(map(styled_line, table.lines)))
