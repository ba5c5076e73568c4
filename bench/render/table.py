"""The one table type. Numbers stay numbers, and strings plain text, until a format writes them."""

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
    """At most 60 words. The rest belongs in notes."""

    title: str
    text: str = ""

    def __str__(self) -> str:
        return f"{self.title}. {self.text}".strip()


class Value(NamedTuple):
    value: float | str | None = None
    spread: float | None = None
    emphasis: Emphasis = ""
    marks: tuple[str, ...] = ()
    """Of footnotes."""
    form: str | None = None
    """Without one it is a score, which has the decimals that the user asks for."""
    is_signed: bool = False

    def written(self, value: float | str | None) -> str:
        if value is None or (isinstance(value, float) and isnan(value)):
            return "–"
        if not isinstance(value, float):
            return str(value)
        return format(value, f"{'+' if self.is_signed else ''}z{self.form or '.2f'}")

    @property
    def text(self) -> str:
        spread = "" if self.spread is None else f" ± {self.written(self.spread)}"
        return self.written(self.value) + spread

    @property
    def is_empty(self) -> bool:
        is_absent = self.value is None or (isinstance(self.value, float) and isnan(self.value))
        return is_absent and not self.marks


class Line(NamedTuple):
    stub: tuple[str, ...]
    values: list[Value]
    marks: tuple[str, ...] = ()
    cite: str = ""
    """A BibTeX key."""
    is_set_apart: bool = False
    """By a rule above it."""


@dataclass
class Table:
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
    """By mark. One that no value or line bears is not shown."""
    cite: str = ""
    """The BibTeX key of the one method that all lines show."""
    run_ids: frozenset[str] = frozenset()

    @property
    def is_empty(self) -> bool:
        return all(value.is_empty for line in self.lines for value in line.values)

    def marks(self) -> set[str]:
        of_values = {mark for line in self.lines for value in line.values for mark in value.marks}
        return of_values.union(*(line.marks for line in self.lines))

    def all_notes(self) -> list[tuple[str, str]]:
        """Return the footnotes in use with their marks, and then the notes with none."""
        used = self.marks()
        marks = (mark for mark in self.footnotes if mark in used)
        by_text = grouped(marks, lambda mark: self.footnotes[mark].text)
        footnotes = [(",".join(sorted(own)), text) for text, own in by_text.items()]
        return footnotes + [("", note.text) for note in dict.fromkeys(self.notes)]

    def with_columns(self, indices: Sequence[int]) -> "Table":
        lines = [x._replace(values=[x.values[index] for index in indices]) for x in self.lines]
        return replace(self, columns=[self.columns[index] for index in indices], lines=lines)

    def without_empty_columns(self) -> "Table":
        columns = enumerate(zip(*(line.values for line in self.lines), strict=True))
        return self.with_columns([x for x, own in columns if not all(v.is_empty for v in own)])

    def without_first_stub(self) -> "Table":
        """For a table of one block, which its caption then names."""
        lines = [line._replace(stub=line.stub[1:]) for line in self.lines]
        return replace(self, stub=self.stub[1:], lines=lines, in_blocks=False)

    def groups(self) -> list[tuple[str, int]]:
        """Return each column group and its width."""
        return [(name, len(list(same))) for name, same in groupby(g for g, _ in self.columns)]

    def blocks(self) -> list[list[Line]]:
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
    """Return a DataFrame as it stands, with its first `stub` columns naming the lines."""
    forms = [formats.get(heading) for heading in data.columns]
    lines = []
    for record in data.itertuples(index=False):
        values = [Value(value, form=form) for value, form in zip(record, forms, strict=True)]
        lines.append(Line(tuple(value.text for value in values[:stub]), values[stub:]))
    columns = [("", heading) for heading in data.columns[stub:]]
    return Table(caption, tuple(data.columns[:stub]), columns, lines, data, list(notes))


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
