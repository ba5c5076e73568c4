"""The one table type. Numbers stay numbers, and strings plain text, until a format writes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal, NamedTuple

import pandas as pd


class Cell(NamedTuple):
    value: float | str | None = None
    spread: float | None = None
    rank: Literal["", "best", "second"] = ""
    marks: tuple[str, ...] = ()
    """Of footnotes."""
    form: str = "z.2f"

    def written(self, value: float | str | None) -> str:
        if pd.isna(value):
            return "–"
        return format(value, self.form if isinstance(value, float) else "")

    @property
    def text(self) -> str:
        spread = "" if self.spread is None else f" ± {self.written(self.spread)}"
        return self.written(self.value) + spread

    @property
    def is_empty(self) -> bool:
        return bool(pd.isna(self.value)) and not self.marks


class Row(NamedTuple):
    stub: tuple[str, ...]
    cells: list[Cell]
    marks: tuple[str, ...] = ()
    cite: str = ""
    """A BibTeX key."""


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
    footnotes: dict[str, str] = field(default_factory=dict)
    """By mark. One that no cell or row bears is not shown."""
    cite: str = ""
    """The BibTeX key of the one method that all rows show."""
    run_ids: frozenset[str] = frozenset()

    def marks(self) -> set[str]:
        of_cells = {mark for row in self.rows for cell in row.cells for mark in cell.marks}
        return of_cells.union(*(row.marks for row in self.rows))

    def all_notes(self) -> list[str]:
        used, by_text = self.marks(), dict[str, list[str]]()
        for mark, text in self.footnotes.items():
            if mark in used:
                by_text.setdefault(text, []).append(mark)
        return [f"[{','.join(sorted(x))}] {text}" for text, x in by_text.items()] + self.notes

    def with_columns(self, indices: Sequence[int]) -> "Table":
        rows = [row._replace(cells=[row.cells[index] for index in indices]) for row in self.rows]
        return replace(self, columns=[self.columns[index] for index in indices], rows=rows)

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
    forms, rows = [formats.get(heading, Cell().form) for heading in data.columns], []
    for line in data.itertuples(index=False):
        cells = [Cell(value, form=form) for value, form in zip(line, forms, strict=True)]
        rows.append(Row(tuple(cell.text for cell in cells[:stub]), cells[stub:]))
    columns = [("", heading) for heading in data.columns[stub:]]
    return Table(caption, tuple(data.columns[:stub]), columns, rows, data, list(notes))
