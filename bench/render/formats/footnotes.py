"""Which of a table's notes are printed under it, and which go to its notes file."""

from dataclasses import replace

from imvc.bench.analysis.notes import Kind, Note, detail
from imvc.bench.render.table import Table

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
