"""Joining tables into one dataset, by sample id or, without ids, by position."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress, permutations

import numpy as np

from imvc.datasets.errors import InputError, fold
from imvc.datasets.read_options import DatasetReadOptions
from imvc.datasets.readers.names import (
    is_label_name,
    is_summary,
    list_briefly,
    normalise_id,
)
from imvc.datasets.readers.raw_dataset import RawDataset
from imvc.datasets.readers.tables import DataTable, repeated_id_error
from imvc.datasets.readers.variables import as_masks
from imvc.datasets.sparse import Matrix, SparseView

_LEAST_OVERLAP = 0.05
Ids = Mapping[str, Sequence[str]]
"""The sample ids of each table, keyed by its name."""
_MOST_PARTS = 8
_MOST_LENGTHS = 4


def align_tables(
    views: list[DataTable],
    others: list[DataTable],
    masks: list[DataTable],
    options: DatasetReadOptions,
) -> RawDataset:
    """Align the tables' rows, and collect their views, metadata and mask.

    Parameters
    ----------
    views
        The tables that are views.
    others
        The tables of sample metadata.
    masks
        The table that says which views are present, if there is one.
    options
        The options that say how files are read.
    """
    found = RawDataset({}, {})
    tables = views + others + masks
    if any(table.ids for table in tables):
        tables = _by_id(tables, len(views), found, options)
    else:
        tables = _by_position(tables, found)
    first_mask = len(views) + len(others)
    others = tables[len(views) : first_mask]
    views = tables[: len(views)]
    masks = tables[first_mask:]

    headings = Counter[str]()
    for table in tables:
        headings.update({fold(heading) for heading in [*table.texts, *table.features]})
    for table in views:
        found.views[table.name] = table.values
        found.features[table.name] = table.features
    for table in others:
        for heading, column in zip(table.features, np.asarray(table.values).T, strict=True):
            found.describing[_column_name(table, heading, headings)] = column
    for table in views + others:
        for heading, column in table.texts.items():
            found.labels[_column_name(table, heading, headings)] = column
    for table in masks:
        matrix = order_mask_columns(
            list(found.views), table.features, np.nan_to_num(table.values, nan=1)
        )
        found.masks = [mask for mask in as_masks(matrix, *matrix.shape) if not mask.all()]
        found.notes.append(f"{table.name} is a mask, not a view: it says which views are present.")
    _merge_partial_labels(found)
    found.describing = found.labels | found.describing
    if found.describing:
        found.notes.append(f"Not features: {list_briefly(list(found.describing))}.")
    return found


def order_mask_columns(views: list[str], headings: list[str], matrix: np.ndarray) -> np.ndarray:
    """Order a mask's columns as the views are, if its headings name them.

    Parameters
    ----------
    views
        The views' names.
    headings
        The mask's headings.
    matrix
        The mask, with a row per sample.
    """
    names = list(map(fold, views))
    headings = list(map(fold, headings))
    is_named = names and set(names) <= set(headings)
    return matrix[:, list(map(headings.index, names))] if is_named else matrix


def _column_name(table: DataTable, column: str, headings: Counter[str]) -> str:
    """Return a name for a column that --labels cannot confuse with another table's column."""
    is_alone = len(table.texts) + len(table.features) == 1
    if column == table.name or (re.fullmatch(r"column \d+", column) and is_alone):
        return table.name
    is_repeated = headings[fold(column)] > 1
    is_qualified = is_repeated or (is_label_name(table.name) and not is_label_name(column))
    return f"{table.name}.{column}" if is_qualified else column


def _by_position(tables: list[DataTable], found: RawDataset) -> list[DataTable]:
    """Align tables without ids, which must have equally many rows.

    An empty row is a missing view if the tables then have equal lengths, and else is dropped.
    """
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
    tables: list[DataTable], n_views: int, found: RawDataset, options: DatasetReadOptions
) -> list[DataTable]:
    """Align the tables by id, giving each a row for every sample that some view has."""
    if bare := [table.name for table in tables if table.ids is None]:
        raise InputError(
            f"{', '.join(bare)} has no column of ids, and the other tables have one. Add one "
            "called id, name it with --id-column, or match rows by position with --id-column none."
        )
    listed = {table.name: list(table.ids or ()) for table in tables}
    if options.loose_ids:
        first: dict[str, str] = {}
        for name, ids in listed.items():
            listed[name] = [first.setdefault(normalise_id(sample), sample) for sample in ids]
        if fault := max(repeated_id_error(replace(x, ids=listed[x.name])) for x in tables):
            raise InputError(f"With --loose-ids: {fault}")
    if not options.trust_ids:
        check_ids(listed)
    found.ids = list(dict.fromkeys(x for table in tables[:n_views] for x in listed[table.name]))
    position = {each: row for row, each in enumerate(found.ids)}
    aligned = []
    for table in tables:
        ids = listed[table.name]
        rows = np.array([position.get(each, -1) for each in ids], dtype=int)
        if extra := list(compress(ids, rows < 0)):
            found.notes.append(
                f"These ids of {table.name} are in no view, and are left out: "
                f"{list_briefly(extra, 5)}."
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


def _merge_partial_labels(found: RawDataset) -> None:
    """Merge the text columns that several tables share, where their values agree."""
    for heading in sorted({name.rpartition(".")[2] for name in found.labels if "." in name}):
        names = [name for name in found.labels if fold(name).endswith(f".{fold(heading)}")]
        if len(names) < 2:
            continue
        copies = np.array([found.labels[name] for name in names])
        merged = copies.max(axis=0)  # any label sorts after a blank
        if ((copies == merged) | (copies == "")).all():
            for name in names:
                del found.labels[name]
            found.labels[heading] = merged


def _refuse_lookalikes(listed: Mapping[str, list[str]]) -> None:
    """Raise an InputError if two tables' ids differ only in spelling or by a suffix."""
    short = {}
    for name, ids in trim_id_suffixes(listed).items():
        short[name] = dict(zip(listed[name], ids, strict=True))
    for name, other in permutations(short, 2):
        only_here = sorted(short[name].keys() - short[other].keys())
        only_there = sorted(short[other].keys() - short[name].keys())
        twins = {normalise_id(short[other][sample]): sample for sample in only_there}
        for sample in only_here:
            if twin := twins.get(normalise_id(short[name][sample])):
                option = (
                    "--loose-ids" if normalise_id(sample) == normalise_id(twin) else "--trim-ids"
                )
                raise InputError(
                    f"{name} has the id '{sample}' where {other} has '{twin}'. Add {option} if "
                    f"both are the sample '{short[name][sample]}', or --trust-ids if they are two."
                )


def check_ids(listed: Mapping[str, list[str]]) -> None:
    """Raise an InputError for a row of totals, look-alike ids, or ids that barely overlap.

    Parameters
    ----------
    listed
        The ids of each table, keyed by its name.
    """
    for name, rows in listed.items():
        if rows and is_summary(rows[-1]):
            raise InputError(
                f"{name} ends in a row called '{rows[-1]}'. Remove it, or add --trust-ids if it "
                "is a sample."
            )
    if len(listed) < 2:
        return
    _refuse_lookalikes(listed)
    for name in listed:
        ids = set(listed[name])
        others = set().union(*(listed[other] for other in listed.keys() - {name}))
        shared = len(ids & others)
        if shared < max(1, _LEAST_OVERLAP * min(len(ids), len(others))):
            raise InputError(
                f"Only {shared} of the {len(ids)} ids of {name} are in another table: it has "
                f"'{min(ids - others, default='')}', and they have "
                f"'{min(others - ids, default='')}'. If those are features, add --samples-in "
                "columns. If it is no view, name the views with --variables. Otherwise spell the "
                "ids alike, name their column with --id-column, or add --trust-ids if these really "
                "are different samples."
            )


def _first_parts(each: str, count: int) -> str:
    """Return an id's first `count` fields, as separators delimit them."""
    return "".join(re.findall(r"[-_.\s]*[^-_.\s]+", each)[:count])


def _first_letters(each: str, length: int) -> str:
    """Cut an id to a length, but never within a number or a word: P1 is no prefix of P10."""
    edge = each[length - 1 : length + 1]
    return each if edge.isdigit() or edge.isalpha() else each[:length].rstrip("-_. ") or each


def _cuts(ids: Sequence[str]) -> Iterator[Callable[[str], str]]:
    """Yield the ways to shorten the ids: to a common length, or to their first fields."""
    for length, _ in Counter(map(len, ids)).most_common(_MOST_LENGTHS):
        if length < max(map(len, ids)):
            yield partial(_first_letters, length=length)
    most = max(len(re.split(r"[-_.\s]+", each)) for each in ids)
    for count in range(1, min(most, _MOST_PARTS)):
        yield partial(_first_parts, count=count)


def _cut(ids: Sequence[str], cut: Callable[[str], str]) -> list[str]:
    """Shorten a table's ids, except those that would then be equal."""
    short = list(map(cut, ids))
    counts = Counter(short)
    return [new if counts[new] == 1 else old for old, new in zip(ids, short, strict=True)]


def _trim_score(tables: Ids) -> tuple[int, int]:
    """Score a way of shortening: the fewest samples in all, and then the longest ids."""
    samples = {normalise_id(each) for ids in tables.values() for each in ids}
    return -len(samples), sum(len(each) for ids in tables.values() for each in ids)


def trim_id_suffixes(tables: Ids) -> Ids:
    """Return the ids without the suffix that keeps most of them apart, as in TCGA barcodes.

    If no cut matches more samples across the tables, the ids are returned unchanged.

    Parameters
    ----------
    tables
        The ids of each table, keyed by its name.
    """
    distinct = {sample for ids in tables.values() for sample in ids}
    if not distinct or any(len(set(ids)) == len(distinct) for ids in tables.values()):
        return tables  # one table has them all
    candidates = [tables]
    for cut in _cuts(list(distinct)):
        candidates.append({name: _cut(ids, cut) for name, ids in tables.items()})
    return max(candidates, key=_trim_score)
