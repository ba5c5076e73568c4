"""Notes for the reader of a table or figure, and helpers for wording and grouping.

A note's kind decides where it is shown. No code parses its text.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from enum import Enum, auto
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")
_Key = TypeVar("_Key", bound=Hashable)


class Kind(Enum):
    """What a note is about. The kinds up to VERDICT are serious, so their order matters."""

    # Always shown: without these, a reader would trust a number too much.
    FAILED = auto()
    NOT_APPLICABLE = auto()
    STALE = auto()
    DOUBT = auto()
    CAVEAT = auto()
    LAST_EPOCH_ONLY = auto()
    UNMEASURED = auto()
    NOT_TUNED = auto()
    FAILED_TRIALS = auto()
    UNEQUAL_TUNING = auto()
    UNFINISHED = auto()
    BY_LABELS = auto()
    HELD_OUT = auto()
    VERDICT = auto()
    # These may be hidden.
    COLLAPSED = auto()
    SCATTERED = auto()
    DECAYED = auto()
    FOLLOWS_GAPS = auto()
    IN_WARM_UP = auto()
    REMARK = auto()
    TEST = auto()
    SEEDS = auto()
    TIMES = auto()
    LEFT_OUT = auto()
    """Rows or datasets that a figure or a ranking lacks."""
    SHIPPED = auto()
    """Which runs are the reference runs, and of which version."""
    DETAIL = auto()

    @property
    def is_serious(self) -> bool:
        """Return whether such a note is shown in every format and under every flag."""
        return self.value <= Kind.VERDICT.value


class Note(NamedTuple):
    """A remark that accompanies a table or figure."""

    kind: Kind
    text: str


def detail(text: str) -> Note:
    """Return a note of the kind DETAIL, which may be hidden."""
    return Note(Kind.DETAIL, text)


def listing(items: Iterable[object]) -> str:
    """Join the items as `a, b, c`, without duplicates."""
    return ", ".join(dict.fromkeys(map(str, items)))


def in_words(items: Iterable[object]) -> str:
    """Join the items as `a, b and c`. Duplicates are kept, since the items may be numbers."""
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in `one seed` or `3 seeds`."""
    return f"one {noun}" if count == 1 else f"{count} {noun}s"


def grouped(items: Iterable[Item], key: Callable[[Item], _Key]) -> dict[_Key, list[Item]]:
    """Group the items by key. Keys and items keep their order of appearance."""
    groups: dict[_Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
