"""The marks that stand for notes in a table. None is a number, which would pass for a citation."""

from collections.abc import Iterable
from string import ascii_lowercase

from imvc.bench.analysis.notes import Kind, Note

_SYMBOLS = {
    Kind.COLLAPSED: "†",
    Kind.SCATTERED: "§",
    Kind.DECAYED: "↓",
    Kind.FOLLOWS_GAPS: "¶",
    Kind.IN_WARM_UP: "*",
    Kind.LAST_EPOCH_ONLY: "°",
    Kind.FAILED: "‡",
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


def flags(notes: Iterable[Note]) -> str:
    """Return notes as a CSV file has them: a word for those with a symbol, or the sentence."""
    words = (note.kind.name.lower() if note.kind in _SYMBOLS else note.text for note in notes)
    return "; ".join(dict.fromkeys(words))
