"""Ids that are other tables' ids with a suffix, as long TCGA barcodes are."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from imvc.datasets.readers.names import loosely

Ids = Mapping[str, Sequence[str]]
"""By table."""
_MOST_PARTS = 8
_MOST_LENGTHS = 4


def _first_parts(each: str, count: int) -> str:
    return "".join(re.findall(r"[-_.\s]*[^-_.\s]+", each)[:count])


def _first_letters(each: str, length: int) -> str:
    """Never within a number or a word: P1 is no part of P10."""
    edge = each[length - 1 : length + 1]
    return each if edge.isdigit() or edge.isalpha() else each[:length].rstrip("-_. ") or each


def _cuts(ids: Sequence[str]) -> Iterator[Callable[[str], str]]:
    for length, _ in Counter(map(len, ids)).most_common(_MOST_LENGTHS):
        if length < max(map(len, ids)):
            yield partial(_first_letters, length=length)
    most = max(len(re.split(r"[-_.\s]+", each)) for each in ids)
    for count in range(1, min(most, _MOST_PARTS)):
        yield partial(_first_parts, count=count)


def _cut(ids: Sequence[str], cut: Callable[[str], str]) -> list[str]:
    """Two samples of one table never become one."""
    short = list(map(cut, ids))
    counts = Counter(short)
    return [new if counts[new] == 1 else old for old, new in zip(ids, short, strict=True)]


def _merit(tables: Ids) -> tuple[int, int]:
    """The fewest samples in all, and then the least cut off."""
    samples = {loosely(each) for ids in tables.values() for each in ids}
    return -len(samples), sum(len(each) for ids in tables.values() for each in ids)


def trimmed(tables: Ids) -> Ids:
    """Return the ids under the one cut that joins the most of them; as they are, if none does."""
    every = [each for ids in tables.values() for each in ids]
    distinct = set(every)
    if not every or any(len(set(ids)) == len(distinct) for ids in tables.values()):
        return tables  # one table has them all
    cut = (
        {name: _cut(ids, each) for name, ids in tables.items()} for each in _cuts(list(distinct))
    )
    return max([tables, *cut], key=_merit)
