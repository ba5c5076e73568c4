"""The one table type. All its strings are plain text; each format escapes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

import pandas as pd


class Cell(NamedTuple):
    text: str
    rank: Literal["", "best", "second"] = ""
    marks: str = ""
    """Footnote marks, set as a superscript."""


class Row(NamedTuple):
    stub: tuple[str, ...]
    cells: list[Cell]


@dataclass
class Table:
    caption: str
    stub: tuple[str, ...]
    """The headings of the columns that name a row."""
    columns: list[tuple[str, str]]
    """(group, heading) of each other column. Neighbours with one group share a heading above."""
    rows: list[Row]
    data: pd.DataFrame
    """The same content as numbers: the CSV file, and what Python callers get."""
    notes: list[str] = field(default_factory=list)
    in_blocks: bool = False
    """Neighbouring rows with the same first stub form a block, which shows it once."""

    def groups(self) -> list[tuple[str, int]]:
        """Each column group and its width."""
        return [(name, len(list(same))) for name, same in groupby(g for g, _ in self.columns)]

    def blocks(self) -> list[list[Row]]:
        if not self.in_blocks:
            return [self.rows]
        return [list(rows) for _, rows in groupby(self.rows, key=lambda row: row.stub[0])]


def plain_table(
    caption: str,
    data: pd.DataFrame,
    stub: int,
    notes: Sequence[str] = (),
    formats: Mapping[str, str] = {},
) -> Table:
    """A DataFrame as it stands, with its first `stub` columns naming the rows."""

    def text(heading: str, value: object) -> str:
        if pd.isna(value):
            return "–"
        return format(value, formats.get(heading, "z.2f") if isinstance(value, float) else "")

    lines = [list(map(text, data.columns, line)) for line in data.itertuples(index=False)]
    rows = [Row(tuple(line[:stub]), [Cell(value) for value in line[stub:]]) for line in lines]
    columns = [("", heading) for heading in data.columns[stub:]]
    return Table(caption, tuple(data.columns[:stub]), columns, rows, data, list(notes))
