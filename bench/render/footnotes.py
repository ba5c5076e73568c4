"""The marks of a table, and which of its notes are printed under it."""

import re
from dataclasses import replace

from imvc.bench.render.table import Table

_LONGEST, _MOST_LETTERS = 110, 4
# Without these, a reader would take a number for more than it is.
_DOUBT = re.compile("Out of date|In doubt|chosen by the labels|without checkpoints")
_ELSEWHERE = "See the notes to this table."


class Footnotes(dict[str, str]):
    def mark(self, text: str, symbol: str | None = None) -> str:
        if symbol is None:
            letters = {known: mark for mark, known in self.items() if mark.isalpha()}
            turn, place = divmod(len(letters), 26)
            symbol = letters.get(text, chr(ord("a") + place) * (turn + 1))
        self[symbol] = text
        return symbol


def is_doubt(text: str) -> bool:
    return bool(_DOUBT.search(text))


def for_print(table: Table) -> tuple[Table, list[str]]:
    """The table with a few short notes, and the notes that it refers to."""

    def is_long(text: str) -> bool:
        return len(text) > _LONGEST and not is_doubt(text)

    used = {mark: text for mark, text in table.footnotes.items() if mark in table.marks()}
    letters = [mark for mark, text in used.items() if mark.isalpha() and not is_doubt(text)]
    moved = {m: t for m, t in used.items() if is_long(t) or m in letters[_MOST_LETTERS:]}
    apart = replace(table, footnotes=moved, notes=list(filter(is_long, table.notes)))
    notes = [note for note in table.notes if not is_long(note)]
    notes += [_ELSEWHERE] * bool(apart.notes and not moved)
    footnotes = {mark: text for mark, text in used.items() if mark not in moved}
    footnotes |= dict.fromkeys(moved, _ELSEWHERE)
    return replace(table, footnotes=footnotes, notes=notes), apart.all_notes()
