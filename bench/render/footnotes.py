"""A table's notes: their marks, and which of them are printed under it."""

from collections.abc import Iterable
from dataclasses import replace
from string import ascii_lowercase

from imvc.bench.analysis.notes import Kind, Note, detail
from imvc.bench.render.table import Table

_SYMBOLS = {
    Kind.COLLAPSED: "†",
    Kind.SCATTERED: "§",
    Kind.DECAYED: "↓",
    Kind.FOLLOWS_GAPS: "¶",
    Kind.IN_WARM_UP: "*",
    Kind.LAST_EPOCH_ONLY: "°",
    Kind.FAILED: "‡",
}
# Users' scripts read these in CSV files, so they never change.
_FLAGS = {
    Kind.COLLAPSED: "collapsed",
    Kind.SCATTERED: "scattered",
    Kind.DECAYED: "decayed",
    Kind.FOLLOWS_GAPS: "follows_gaps",
    Kind.IN_WARM_UP: "in_warm_up",
    Kind.LAST_EPOCH_ONLY: "last_epoch_only",
    Kind.FAILED: "failed",
}


class Footnotes(dict[str, Note]):
    """By mark."""

    def __init__(self) -> None:
        self._letters: dict[Note, str] = {}

    def mark(self, note: Note) -> str:
        if not (mark := _SYMBOLS.get(note.kind)):
            turn, place = divmod(len(self._letters), len(ascii_lowercase))
            mark = self._letters.setdefault(note, ascii_lowercase[place] * (turn + 1))
        self[mark] = note
        return mark

    def marks(self, notes: Iterable[Note]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self.mark, notes)))

    def adopt(self, table: Table) -> Table:
        """Return a table under these footnotes' letters, so that tables on one page share them."""

        def renamed(marks: Iterable[str]) -> tuple[str, ...]:
            """Return the marks with their letters replaced. A symbol has one meaning already."""
            return tuple(self.mark(table.footnotes[x]) if x.isalpha() else x for x in marks)

        lines = []
        for line in table.lines:
            marks = renamed(line.marks)
            values = [value._replace(marks=renamed(value.marks)) for value in line.values]
            lines.append(line._replace(marks=marks, values=values))
        used = table.marks()
        old = [mark for mark in table.footnotes if mark in used]
        footnotes = {new: table.footnotes[x] for new, x in zip(renamed(old), old, strict=True)}
        self.update(footnotes)
        return replace(table, lines=lines, footnotes=footnotes)


def flags(notes: Iterable[Note]) -> str:
    """Return notes as a CSV file has them: a word for those with a symbol, or the sentence."""
    words = (_FLAGS.get(note.kind, note.text) for note in notes)
    return "; ".join(dict.fromkeys(words))


_LONGEST = {Kind.DETAIL: 110, Kind.REMARK: 110}
_LONGEST_OF_OTHERS = 320
_MOST_REMARKS = 4
_ELSEWHERE = detail("See the notes to this table.")


def _is_long(note: Note) -> bool:
    return not note.kind.is_serious and len(note.text) > _LONGEST.get(note.kind, _LONGEST_OF_OTHERS)


def for_print(table: Table) -> tuple[Table, list[tuple[str, str]]]:
    """Return the table with its serious and its short notes, and the notes that it refers to."""
    marks = table.marks()
    used = {mark: note for mark, note in table.footnotes.items() if mark in marks}
    remarks = [mark for mark, note in used.items() if note.kind is Kind.REMARK]
    moved = {x: note for x, note in used.items() if _is_long(note) or x in remarks[_MOST_REMARKS:]}
    apart = replace(table, footnotes=moved, notes=list(filter(_is_long, table.notes)))
    notes = [note for note in table.notes if not _is_long(note)]
    if apart.notes and not moved:
        notes.append(_ELSEWHERE)
    footnotes = {mark: note for mark, note in used.items() if mark not in moved}
    footnotes |= dict.fromkeys(moved, _ELSEWHERE)
    return replace(table, footnotes=footnotes, notes=notes), apart.all_notes()
