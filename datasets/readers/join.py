"""Tables as one dataset, joined by sample id or, without ids, by position."""

import re
from collections import Counter
from dataclasses import replace
from itertools import compress

import numpy as np

from imvc.datasets.errors import InputError, fold
from imvc.datasets.read_options import Reading
from imvc.datasets.readers.found import Found
from imvc.datasets.readers.ids import check_spelling
from imvc.datasets.readers.names import is_label_name, loosely, some
from imvc.datasets.readers.presence import as_masks
from imvc.datasets.readers.tables import Table, repeated_id
from imvc.datasets.sparse import Matrix, SparseView


def joined(views: list[Table], others: list[Table], masks: list[Table], options: Reading) -> Found:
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


def _column_name(table: Table, column: str, headings: Counter[str]) -> str:
    """Return a name for a column that --labels cannot confuse with another table's column."""
    is_alone = len(table.texts) + len(table.features) == 1
    if column == table.name or (re.fullmatch(r"column \d+", column) and is_alone):
        return table.name
    is_repeated = headings[fold(column)] > 1
    is_qualified = is_repeated or is_label_name(table.name) > is_label_name(column)
    return f"{table.name}.{column}" if is_qualified else column


def _by_position(tables: list[Table], found: Found) -> list[Table]:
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


def _by_id(tables: list[Table], n_views: int, found: Found, options: Reading) -> list[Table]:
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
