"""Tables as one dataset, joined by sample id or, without ids, by position."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, permutations

import numpy as np

from imvc.datasets.errors import InputError, fold
from imvc.datasets.read_options import Reading
from imvc.datasets.readers.found import Found
from imvc.datasets.readers.names import (
    is_label_name,
    is_summary,
    loosely,
    some,
)
from imvc.datasets.readers.tables import DataTable, repeated_id
from imvc.datasets.readers.variables import as_masks
from imvc.datasets.sparse import Matrix, SparseView

_LEAST_OVERLAP = 0.05
Ids = Mapping[str, Sequence[str]]
"""By table."""
_MOST_PARTS = 8
_MOST_LENGTHS = 4


def joined(
    views: list[DataTable], others: list[DataTable], masks: list[DataTable], options: Reading
) -> Found:
    found, tables = Found({}, {}), views + others + masks
    if any(table.ids for table in tables):
        tables = _by_id(tables, len(views), found, options)
    else:
        tables = _by_position(tables, found)
    for table in tables[: len(views)]:
        found.views[table.name] = table.values
        found.features[table.name] = table.features
    headings = Counter[str]()
    for table in tables:
        headings.update({fold(heading) for heading in [*table.texts, *table.features]})
    for table in tables[len(views) : len(views) + len(others)]:
        numbers = zip(table.features, np.asarray(table.values).T, strict=True)
        found.describing |= {_column_name(table, x, headings): own for x, own in numbers}
    for table in tables[: len(views) + len(others)]:
        found.labels |= {_column_name(table, x, headings): own for x, own in table.texts.items()}
    for table in tables[len(views) + len(others) :]:
        matrix = in_order_of(list(found.views), table.features, np.nan_to_num(table.values, nan=1))
        found.masks = [x for x in as_masks(matrix, *matrix.shape) if not x.all()]
        found.notes.append(f"{table.name} is no view: it says which views are present.")
    _merge_partial_labels(found)
    found.describing = found.labels | found.describing
    if found.describing:
        found.notes.append(f"Not features: {some(list(found.describing))}.")
    return found


def in_order_of(views: list[str], headings: list[str], matrix: np.ndarray) -> np.ndarray:
    """A mask's columns by the views' names, where it has those."""
    names, headings = list(map(fold, views)), list(map(fold, headings))
    is_named = names and set(names) <= set(headings)
    return matrix[:, list(map(headings.index, names))] if is_named else matrix


def _column_name(table: DataTable, column: str, headings: Counter[str]) -> str:
    """Return a name for a column that --labels cannot confuse with another table's column."""
    is_alone = len(table.texts) + len(table.features) == 1
    if column == table.name or (re.fullmatch(r"column \d+", column) and is_alone):
        return table.name
    is_repeated = headings[fold(column)] > 1
    is_qualified = is_repeated or is_label_name(table.name) > is_label_name(column)
    return f"{table.name}.{column}" if is_qualified else column


def _by_position(tables: list[DataTable], found: Found) -> list[DataTable]:
    """An empty row is a missing view if the tables line up with it, and else a stray line."""
    if len({len(table.blank) for table in tables}) == 1:
        filled = ~np.all([table.blank for table in tables], axis=0)
        tables = [table.take(filled) for table in tables]
    else:
        tables = [table.take(~table.blank) for table in tables]
    if len({len(table.blank) for table in tables}) > 1:
        lengths = ", ".join(f"{table.name} {len(table.blank)}" for table in tables)
        raise InputError(
            f"The tables have no ids, and unequal numbers of rows: {lengths}. Give each a column "
            "called id, name the views with --variables, or add --samples-in columns if each "
            "sample is a column."
        )
    if len(tables) > 1:
        found.notes.append("The tables have no ids, so their rows are matched by position.")
    return tables


def _by_id(
    tables: list[DataTable], n_views: int, found: Found, options: Reading
) -> list[DataTable]:
    """Each table with a row for every sample that some view has."""
    if bare := [table.name for table in tables if table.ids is None]:
        raise InputError(
            f"{', '.join(bare)} has no column of ids, and the other tables have one. Add one "
            "called id, name it with --id-column, or match rows by position with --id-column none."
        )
    listed = {table.name: list(table.ids or ()) for table in tables}
    if options.loose_ids:
        first: dict[str, str] = {}
        listed = {k: [first.setdefault(loosely(x), x) for x in ids] for k, ids in listed.items()}
        if fault := max(repeated_id(replace(x, ids=listed[x.name])) for x in tables):
            raise InputError(f"With --loose-ids: {fault}")
    if not options.trust_ids:
        check_spelling(listed)
    found.ids = list(dict.fromkeys(x for table in tables[:n_views] for x in listed[table.name]))
    position = {each: row for row, each in enumerate(found.ids)}
    aligned = []
    for table in tables:
        ids = listed[table.name]
        rows = np.array([position.get(each, -1) for each in ids], dtype=int)
        if extra := list(compress(ids, rows < 0)):
            found.notes.append(
                f"These ids of {table.name} are in no view, and are left out: {some(extra, 5)}."
            )
        table = table.take(rows >= 0)
        rows = rows[rows >= 0]
        values: Matrix
        if isinstance(table.values, SparseView):
            values = table.values.placed(rows, len(position))
        else:
            values = np.full((len(position), len(table.features)), np.nan, np.float32)
            values[rows] = table.values
        texts = {name: np.full(len(position), "", object) for name in table.texts}
        for name, column in table.texts.items():
            texts[name][rows] = column
        aligned.append(replace(table, values=values, texts=texts))
    return aligned


def _merge_partial_labels(found: Found) -> None:
    """Each view's table may carry the labels of its own samples."""
    for column in sorted({name.rpartition(".")[2] for name in found.labels if "." in name}):
        names = [name for name in found.labels if fold(name).endswith(f".{fold(column)}")]
        if len(names) > 1:
            merged = (copies := np.array([found.labels[name] for name in names])).max(axis=0)
            if ((copies == merged) | (copies == "")).all():
                found.labels = {k: v for k, v in found.labels.items() if k not in names}
                found.labels[column] = merged


def _refuse_lookalikes(listed: Mapping[str, list[str]]) -> None:
    """Ids of two tables that differ only in their spelling, or by a suffix."""
    short = {
        name: dict(zip(listed[name], ids, strict=True)) for name, ids in trimmed(listed).items()
    }
    for (name, ids), (other, its) in permutations(short.items(), 2):
        twins = {loosely(its[each]): each for each in sorted(its.keys() - ids.keys())}
        for one in sorted(ids.keys() - its.keys()):
            if twin := twins.get(loosely(ids[one])):
                option = "--loose-ids" if loosely(one) == loosely(twin) else "--trim-ids"
                raise InputError(
                    f"{name} has the id '{one}' where {other} has '{twin}'. Add {option} if both "
                    f"are the sample '{ids[one]}', or --trust-ids if they are two."
                )


def check_spelling(listed: Mapping[str, list[str]]) -> None:
    """Of the ids of each table."""
    for name, each in listed.items():
        if each and is_summary(each[-1]):
            raise InputError(
                f"{name} ends in a row called '{each[-1]}'. Remove it, or add --trust-ids if it "
                "is a sample."
            )
    if len(listed) < 2:
        return
    _refuse_lookalikes(listed)
    for name in listed:
        ids = set(listed[name])
        others = set().union(*(listed[other] for other in listed.keys() - {name}))
        if (shared := len(ids & others)) < max(1, _LEAST_OVERLAP * min(len(ids), len(others))):
            raise InputError(
                f"Only {shared} of the {len(ids)} ids of {name} are in another table: it has "
                f"'{min(ids - others, default='')}', and they have "
                f"'{min(others - ids, default='')}'. If those are features, add --samples-in "
                "columns. If it is no view, name the views with --variables. Otherwise spell the "
                "ids alike, name their column with --id-column, or add --trust-ids if these really "
                "are different samples."
            )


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
