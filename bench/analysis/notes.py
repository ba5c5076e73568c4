"""What a reader must be told. A note's kind decides where it shows; no code reads its sentence."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from enum import Enum, auto
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


class Kind(Enum):
    # Without these, a reader would take a number for more than it is.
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
        """Whether it shows in every format and under every flag."""
        return self.value <= Kind.VERDICT.value


class Note(NamedTuple):
    kind: Kind
    text: str


def detail(text: str) -> Note:
    return Note(Kind.DETAIL, text)


def listing(items: Iterable[object]) -> str:
    """Return `a, b, c`, each once."""
    return ", ".join(dict.fromkeys(map(str, items)))


def in_words(items: Iterable[object]) -> str:
    """Return `a, b and c`. Repeats stay, since the items may be figures."""
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    return f"one {noun}" if count == 1 else f"{count} {noun}s"


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """Return the items by key, both in their order of appearance."""
    groups: dict[Key, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
