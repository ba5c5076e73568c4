"""A user's files as tables with their samples in rows, also from long tables and parts."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from imvc.datasets.errors import InputError, fold, match_name
from imvc.datasets.read_options import Reading
from imvc.datasets.readers import names
from imvc.datasets.readers.files import is_annotated, table_names
from imvc.datasets.readers.names import (
    PARTS,
    is_id_heading,
    loosely,
    names_features,
    part_of,
    some,
    whole_of,
)
from imvc.datasets.readers.single_cell import read_annotated
from imvc.datasets.readers.table_files import Sheet, is_prose, read_sheets, strings
from imvc.datasets.readers.table_layout import (
    Margins,
    direction_of,
    id_position,
    margins_of,
    transposed,
)
from imvc.datasets.readers.tables import DataTable, is_asked_for, to_table

_VIEW_WORDS = ("view", "omic", "omics", "modality", "assay")


def tables_of(
    paths: list[Path], options: Reading, array_names: Collection[str] = ()
) -> tuple[list[DataTable], list[str]]:
    """Read the files as tables. Return them, and the names of the skipped ones.

    `array_names` are the variables of other files, which the options may name too.
    """
    called = table_names(paths)
    unread = [name for name in called.values() if options.of(name).role == "unused"]
    sheets: list[Sheet] = []
    annotated: list[DataTable] = []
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


def _has_all_requested(
    tables: list[DataTable], array_names: Collection[str], options: Reading
) -> bool:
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
) -> list[DataTable]:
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
            table = DataTable(sheet.name, None, np.zeros(0, bool), empty, fault=str(error))
        tables.append(table)
    return tables


def _beside(sheet: Sheet, margins: dict[str, Margins]) -> list[Margins]:
    """Those of the other tables. Its own train and test parts say nothing of its samples."""
    whole = names.whole_of(sheet.name)
    return [own for name, own in margins.items() if names.whole_of(name) != whole]


def _as_table(
    sheet: Sheet, sheets: list[Sheet], margins: dict[str, Margins], way: str, options: Reading
) -> DataTable:
    reading = {"samples_in": way}
    if is_turned := way == "columns":
        id_at = 0 if sheet.titles[0] == "id" else None
    else:
        id_at = id_position(sheet, sheets, margins, options)
        if id_at is not None and sheet.titles[id_at]:
            reading["id_column"] = sheet.titles[id_at]
    return replace(to_table(sheet, id_at, options, is_turned), reading=reading)


def pivoted(sheet: Sheet) -> list[Sheet]:
    """A sheet per view, where the headings say that each row is one measurement."""
    headings = sheet.titles
    features = [x for x in headings if names_features(x) or fold(x) == "variable"]
    samples = set(filter(is_id_heading, headings)) - {"", *features}
    values = [x for x in headings if fold(x) == "value"]
    if not (len(samples) == len(values) == 1 and features):
        return [sheet]
    import pandas as pd

    sample, feature, value = samples.pop(), features[0], values[0]
    view = next((x for x in headings if fold(x) in _VIEW_WORDS), "view")
    cells = dict(zip(headings, map(strings, sheet.columns), strict=True))
    long = pd.DataFrame({view: sheet.name} | cells)
    long = long[long[feature] != ""]
    if long[sample].is_unique:
        return [sheet]
    for row in long[long.duplicated([view, sample, feature])][:1].to_dict("records"):
        raise InputError(
            f"{sheet.name} has two values of {row[feature]} for {row[sample]}. Keep one, or tell "
            "the views apart in a column called view."
        )
    spelt = {loosely(name): name for name in long[view].unique()}
    for name in set(long[view]) - set(spelt.values()):
        raise InputError(
            f"{sheet.name} has the views '{name}' and '{spelt[loosely(name)]}'. Spell each one way."
        )

    def as_sheet(name: str, frame: Any) -> Sheet:
        columns = [pa.array(x, pa.string()) for x in (frame.index, *frame.to_numpy().T)]
        return Sheet(name, [sample, *frame.columns], columns, sheet.delimiter)

    sheets = []
    for name, own in long.groupby(view, sort=False):
        wide = own.pivot(index=sample, columns=feature, values=value)
        wide = wide.loc[own[sample].unique(), own[feature].unique()]
        sheets.append(as_sheet(name, wide.fillna("")))
    sheets[0].notes.append(f"{sheet.name} is a long table, and was pivoted.")
    others = long.drop(columns=[view, feature, value]).groupby(sample, sort=False)
    varies = (others.nunique() > 1).any()
    if varies.any():
        sheets[0].notes.append(f"Not used in {sheet.name}: {some(list(varies.index[varies]))}.")
    if not varies.all():
        sheets.append(as_sheet(f"{sheet.name} metadata", others.first().loc[:, ~varies]))
    return sheets


def stacked(tables: list[DataTable], is_needed: Callable[[str], bool]) -> list[DataTable]:
    """Join train, validation and test parts into one table each, in that order.

    Parts that do not fit together are refused if their table `is_needed`, and else stay apart.
    """
    wholes: dict[str, list[DataTable]] = {}
    for table in tables:
        wholes.setdefault(whole_of(table.name), []).append(table)
    joined = []
    for key, parts in wholes.items():
        name = key.removesuffix("/")
        try:
            joined += _stack(name, parts)
        except InputError:
            if is_needed(name):
                raise
            joined += parts
    return joined


def _stack(name: str, parts: list[DataTable]) -> list[DataTable]:
    if len(parts) == 1:
        return parts
    first, *_ = parts = sorted(parts, key=lambda x: list(PARTS).index(str(part_of(x.name)[0])))
    ids, blocks = [each for part in parts for each in part.ids or []], []
    if len(set(ids)) < len(ids):  # the same samples, so each is a view
        return parts
    for part in parts:
        if sorted(part.features) != sorted(first.features) or (not part.ids) != (not first.ids):
            raise InputError(
                f"{first.name} and {part.name} are named as parts of one table, and have other "
                "columns. Give them the same columns, or rename them if they are two views."
            )
        place = {feature: index for index, feature in enumerate(part.features)}
        is_alike = part.features == first.features  # as they may be with a heading twice
        order = slice(None) if is_alike else [place[x] for x in first.features]
        blocks.append(part.values[:, order])
    texts = {
        column: np.concatenate([x.texts.get(column, np.full(len(x.blank), "")) for x in parts])
        for column in dict.fromkeys(chain(*(part.texts for part in parts)))
    }
    notes = [f"Joined as {name}: {', '.join(part.name for part in parts)}."]
    return [
        replace(
            first,
            name=name,
            ids=ids or None,
            blank=np.concatenate([part.blank for part in parts]),
            values=np.vstack(blocks),
            texts=texts,
            notes=notes + [note for part in parts for note in part.notes],
            fault=max(part.fault for part in parts),
        )
    ]
