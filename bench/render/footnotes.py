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
# Limits on the notes that are printed under a table. Lengths are in characters.
_MAX_LENGTHS = {Kind.DETAIL: 110, Kind.REMARK: 110}
_DEFAULT_MAX_LENGTH = 320
_MAX_REMARKS = 4
_SEE_NOTES = detail("See the notes to this table.")


class Footnotes(dict[str, Note]):
    """A table's footnotes, keyed by mark. It assigns the marks as notes are added."""

    def __init__(self) -> None:
        """Start with no footnotes."""
        self._letters: dict[Note, str] = {}

    def mark(self, note: Note) -> str:
        """Add `note` and return its mark: its kind's symbol, or else a letter (a to z, aa, ...)."""
        if not (mark := _SYMBOLS.get(note.kind)):
            cycle, index = divmod(len(self._letters), len(ascii_lowercase))
            mark = self._letters.setdefault(note, ascii_lowercase[index] * (cycle + 1))
        self[mark] = note
        return mark

    def marks(self, notes: Iterable[Note]) -> tuple[str, ...]:
        """Add `notes` and return their marks, without repeats."""
        return tuple(dict.fromkeys(map(self.mark, notes)))

    def adopt(self, table: Table) -> Table:
        """Add the footnotes of `table`, and return a copy that uses their new marks.

        Tables on one page share their letters in this way.
        """

        def renamed(marks: Iterable[str]) -> tuple[str, ...]:
            """Return the marks with their letters reassigned. Symbols are the same everywhere."""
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
    """Return `notes` as a CSV field: a word for each that has a symbol, else its sentence."""
    words = (_FLAGS.get(note.kind, note.text) for note in notes)
    return "; ".join(dict.fromkeys(words))


def _is_long(note: Note) -> bool:
    """Return whether a note is too long to print under its table. A serious one never is."""
    limit = _MAX_LENGTHS.get(note.kind, _DEFAULT_MAX_LENGTH)
    return not note.kind.is_serious and len(note.text) > limit


def for_print(table: Table) -> tuple[Table, list[tuple[str, str]]]:
    """Move the long notes of `table`, and its surplus remarks, to a separate list.

    Return the table with its serious and its short notes, and the (marks, text) of the moved notes,
    to which it now refers.
    """
    marks = table.marks()
    used = {mark: note for mark, note in table.footnotes.items() if mark in marks}
    remarks = [mark for mark, note in used.items() if note.kind is Kind.REMARK]
    surplus = remarks[_MAX_REMARKS:]
    moved = {mark: note for mark, note in used.items() if _is_long(note) or mark in surplus}
    separate = replace(table, footnotes=moved, notes=list(filter(_is_long, table.notes)))
    notes = [note for note in table.notes if not _is_long(note)]
    if separate.notes and not moved:
        notes.append(_SEE_NOTES)
    footnotes = {mark: note for mark, note in used.items() if mark not in moved}
    footnotes |= dict.fromkeys(moved, _SEE_NOTES)
    return replace(table, footnotes=footnotes, notes=notes), separate.all_notes()
