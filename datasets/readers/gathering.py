"""A user's files as tables, each with its samples in rows."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from imvc.datasets.errors import InputError, fold, match_name
from imvc.datasets.read_options import Reading
from imvc.datasets.readers import names
from imvc.datasets.readers.annotated import read_annotated
from imvc.datasets.readers.directions import direction_of, transposed
from imvc.datasets.readers.ids import id_position
from imvc.datasets.readers.kinds import is_annotated, table_names
from imvc.datasets.readers.margins import Margins, margins_of
from imvc.datasets.readers.reshaping import pivoted, stacked
from imvc.datasets.readers.sheets import Sheet, read_sheets
from imvc.datasets.readers.tables import Table, is_asked_for, to_table
from imvc.datasets.readers.text import is_prose


def tables_of(
    paths: list[Path], options: Reading, array_names: Collection[str] = ()
) -> tuple[list[Table], list[str]]:
    """Read the files as tables. Return them, and the names of the skipped ones.

    `array_names` are the variables of other files, which the options may name too.
    """
    called = table_names(paths)
    unread = [name for name in called.values() if options.of(name).role == "unused"]
    sheets: list[Sheet] = []
    annotated: list[Table] = []
    failures: dict[str, InputError] = {}
    for path, name in called.items():
        if name in unread:
            continue
        try:
            if is_annotated(path):
                annotated += read_annotated(path, options)
            else:
                sheets += [x for own in read_sheets(path, name, options) for x in pivoted(own)]
        except InputError as error:
            if len(paths) + len(array_names) == 1 or _is_requested(name, options):
                raise
            if is_prose(path):
                unread.append(name)
            elif options.variables:
                failures[name] = error
            else:
                raise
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
    tables = _as_tables(sheets, options, failures) + annotated
    if failures and not _has_all_requested(tables, array_names, options):
        raise next(iter(failures.values()))  # what is lacking may be in that file
    unread += failures
    for name in options.tables:
        known = [*unread, *(x for t in tables for x in (t.name, names.part_of(t.name)[1]))]
        match_name(name, dict.fromkeys(known), "table")
    names_parts = any(names.part_of(name)[0] for name in options.variables)
    unread = [f"{x} (unreadable: {failures[x]})" if x in failures else x for x in unread]
    if not names_parts:
        tables = stacked(tables, lambda name: not options.variables or _is_requested(name, options))
    return tables, unread


def _is_requested(name: str, options: Reading) -> bool:
    """Return whether a table must be read: the options name it, or it is named as the labels."""
    spellings = {fold(name), fold(names.part_of(name)[1])}
    if spellings & set(map(fold, options.variables)) or options.of(name).role:
        return True
    return is_asked_for([name], name, options) if options.labels else names.is_label_name(name)


def _has_all_requested(tables: list[Table], array_names: Collection[str], options: Reading) -> bool:
    """Return whether all that --variables and --labels name is among the tables and arrays."""
    known = set(array_names)
    for table in tables:
        known |= {table.name, names.part_of(table.name)[1]}
        for column in [*table.texts, *table.features]:
            known |= {column, f"{table.name}.{column}"}
    requested = filter(None, [*options.variables, options.labels])
    return set(map(fold, requested)) <= set(map(fold, known))


def _as_tables(
    sheets: list[Sheet], options: Reading, failures: dict[str, InputError]
) -> list[Table]:
    """Convert the sheets to tables. Record in `failures` the faulty ones that may be skipped."""

    def skip_or_raise(sheet: Sheet, error: InputError) -> None:
        """Record the error of a sheet that --variables leaves out, and raise any other's."""
        if not options.variables or _is_requested(sheet.name, options):
            raise error
        failures[sheet.name] = error

    for sheet in sheets:
        if not sum(map(len, sheet.columns)):
            fault = f"{sheet.name} has no rows of data. Remove it, or save it again."
            skip_or_raise(sheet, InputError(fault))
    sheets = [sheet for sheet in sheets if sheet.name not in failures]
    margins = margins_of(sheets)
    ways = {}
    for sheet in sheets:
        try:
            others = _beside(sheet, margins)
            ways[sheet.name] = direction_of(sheet, margins[sheet.name], others, options)
        except InputError as error:
            skip_or_raise(sheet, error)
    sheets = [sheet for sheet in sheets if sheet.name in ways]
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
