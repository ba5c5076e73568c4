"""A user's files as tables, each with its samples in rows."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from imvc.datasets.errors import InputError, match_name
from imvc.datasets.read_options import Reading
from imvc.datasets.readers import names
from imvc.datasets.readers.annotated import read_annotated
from imvc.datasets.readers.directions import direction_of, transposed
from imvc.datasets.readers.ids import id_position
from imvc.datasets.readers.kinds import is_annotated, table_names
from imvc.datasets.readers.margins import Margins, margins_of
from imvc.datasets.readers.reshaping import pivoted, stacked
from imvc.datasets.readers.sheets import Sheet, read_sheets
from imvc.datasets.readers.tables import Table, to_table


def tables_of(paths: list[Path], options: Reading) -> tuple[list[Table], list[str]]:
    """And the names of those that were not read."""
    called = table_names(paths)
    unread = [name for name in called.values() if options.of(name).role == "unused"]
    sheets: list[Sheet] = []
    annotated: list[Table] = []
    for path in (path for path in paths if called[path] not in unread):
        if is_annotated(path):
            annotated += read_annotated(path, options)
        else:
            sheets += [x for own in read_sheets(path, called[path], options) for x in pivoted(own)]
    unread += [
        sheet.name
        for sheet in sheets
        if options.of(sheet.name).role == "unused"
        or (len(sheets) > 1 and (names.is_document(sheet.name) or sheet.name[0] in ".~"))
    ]
    sheets = [sheet for sheet in sheets if sheet.name not in unread]
    for name, count in Counter([x.name for x in sheets] + [x.name for x in annotated]).items():
        if count > 1:
            raise InputError(f"{count} tables are called {name}. Remove or rename all but one.")
    tables = _as_tables(sheets, options) + annotated
    for name in options.tables:
        known = [*unread, *(x for t in tables for x in (t.name, names.part_of(t.name)[1]))]
        match_name(name, dict.fromkeys(known), "table")
    names_parts = any(names.part_of(name)[0] for name in options.variables)
    return tables if names_parts else stacked(tables), unread


def _as_tables(sheets: list[Sheet], options: Reading) -> list[Table]:
    for sheet in sheets:
        if not sum(map(len, sheet.columns)):
            raise InputError(f"{sheet.name} has no rows of data. Remove it, or save it again.")
    margins = margins_of(sheets)
    ways = {x.name: direction_of(x, margins[x.name], _beside(x, margins), options) for x in sheets}
    turned = [place for place, sheet in enumerate(sheets) if ways[sheet.name] == "columns"]
    for place in turned:
        own = margins[sheets[place].name]
        margins[sheets[place].name] = own._replace(down=own.across)
    samples = set().union(*(own.down for own in margins.values()))
    for place in turned:
        sheet = sheets[place]
        # A sample's column may be full of text that is meant as numbers, such as <0.1.
        naming = [
            x for x in margins[sheet.name].naming if names.loosely(sheet.titles[x]) not in samples
        ]
        sheets[place] = transposed(sheet, naming, options.of(sheet.name).leave_out)

    tables = []
    for sheet in sheets:
        try:
            table = _as_table(sheet, sheets, margins, ways[sheet.name], options)
        except InputError as error:  # which matters only if the table is needed
            empty = np.zeros((0, 0), np.float32)
            table = Table(sheet.name, None, np.zeros(0, bool), empty, fault=str(error))
        tables.append(table)
    return tables


def _beside(sheet: Sheet, margins: dict[str, Margins]) -> list[Margins]:
    """Those of the other tables. Its own train and test parts say nothing of its samples."""
    whole = names.whole_of(sheet.name)
    return [own for name, own in margins.items() if names.whole_of(name) != whole]


def _as_table(
    sheet: Sheet, sheets: list[Sheet], margins: dict[str, Margins], way: str, options: Reading
) -> Table:
    reading = {"samples_in": way}
    if is_turned := way == "columns":
        id_at = 0 if sheet.titles[0] == "id" else None
    else:
        id_at = id_position(sheet, sheets, margins, options)
        if id_at is not None and sheet.titles[id_at]:
            reading["id_column"] = sheet.titles[id_at]
    return replace(to_table(sheet, id_at, options, is_turned), reading=reading)
