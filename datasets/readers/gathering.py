"""A user's files as tables, each with its samples in rows."""

from collections import Counter
from pathlib import Path

import numpy as np

from imvc.datasets.errors import InputError, fold, match_name
from imvc.datasets.read_options import Reading
from imvc.datasets.readers import names
from imvc.datasets.readers.annotated import read_annotated
from imvc.datasets.readers.directions import directions, transposed
from imvc.datasets.readers.ids import id_position
from imvc.datasets.readers.kinds import is_annotated, table_names
from imvc.datasets.readers.reshaping import pivoted, stacked
from imvc.datasets.readers.sheets import Sheet, read_sheets, strings
from imvc.datasets.readers.tables import Table, to_table


def tables_of(paths: list[Path], options: Reading) -> tuple[list[Table], list[str]]:
    """And the names of those that were not read."""
    called = table_names(paths)
    unread = [name for name in called.values() if options.of(name).role == "unused"]
    paths = [path for path in paths if called[path] not in unread]
    plain = [path for path in paths if not is_annotated(path)]
    sheets = [sheet for path in plain for sheet in read_sheets(path, called[path], options)]
    sheets = [each for sheet in sheets for each in pivoted(sheet)]
    unread += [
        sheet.name
        for sheet in sheets
        if options.of(sheet.name).role == "unused"
        or (len(sheets) > 1 and (names.is_document(sheet.name) or sheet.name[0] in ".~"))
    ]
    sheets = [sheet for sheet in sheets if sheet.name not in unread]
    for sheet in sheets:
        if not sheet.columns or not len(sheet.columns[0]):
            raise InputError(f"{sheet.name} has no rows of data. Remove it, or save it again.")
    ways = directions(sheets, options)
    sheets = [
        transposed(x, options.of(x.name).leave_out) if ways[x.name] == "columns" else x
        for x in sheets
    ]
    tables = []
    unread += [
        sheet.name
        for sheet in sheets
        if ways[sheet.name] == "rows" and _describes_features(sheet, sheets, options)
    ]
    sheets = [sheet for sheet in sheets if sheet.name not in unread]
    for sheet in sheets:
        try:
            tables.append(_as_table(sheet, sheets, ways[sheet.name], options))
        except InputError as error:  # which matters only if the table is needed
            empty = np.zeros((0, 0), np.float32)
            tables.append(Table(sheet.name, None, np.zeros(0, bool), empty, fault=str(error)))
    tables += [x for path in paths if path not in plain for x in read_annotated(path, options)]
    for name, count in Counter(table.name for table in tables).items():
        if count > 1:
            raise InputError(f"{count} tables are called {name}. Remove or rename all but one.")
    for name in options.tables:
        known = [*unread, *(x for t in tables for x in (t.name, names.part_of(t.name)[1]))]
        match_name(name, dict.fromkeys(known), "table")
    names_parts = any(names.part_of(name)[0] for name in options.variables)
    return tables if names_parts else stacked(tables), unread


def _describes_features(sheet: Sheet, sheets: list[Sheet], options: Reading) -> bool:
    first = set(strings(sheet.columns[0]))
    is_asked = options.of(sheet.name).role or fold(sheet.name) in map(fold, options.variables)
    headings = [x.headings or [] for x in sheets if x is not sheet]
    is_listed = any(
        2 * len(first.intersection(x[1:])) > len(first) > 2 and not names.are_placeholders(x[1:])
        for x in headings
    )
    # Distances between the samples have the same names along both sides.
    own_headings = set(map(names.loosely, sheet.headings or []))
    is_shared = set(map(names.loosely, first)) <= own_headings or any(
        first & set(strings(x.columns[0]))
        for x in sheets
        if x is not sheet and len(x.columns) > len(sheet.columns)
    )
    return is_listed and not (is_asked or is_shared or names.is_label_name(sheet.name))


def _as_table(sheet: Sheet, sheets: list[Sheet], way: str, options: Reading) -> Table:
    if is_turned := way == "columns":
        id_at = 0 if (sheet.headings or [""])[0] == "id" else None
    else:
        id_at = id_position(sheet, sheets, options)
    table = to_table(sheet, id_at, options, is_turned)
    table.reading = {"samples_in": way}
    if not is_turned and id_at is not None and sheet.headings and sheet.headings[id_at]:
        table.reading["id_column"] = sheet.headings[id_at]
    return table
