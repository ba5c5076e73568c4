"""Loading table files with samples in rows, pivoting long tables and joining parts."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from imvc.datasets.errors import InputError, fold, match_name
from imvc.datasets.read_options import DatasetReadOptions
from imvc.datasets.readers import names
from imvc.datasets.readers.files import is_single_cell, table_names
from imvc.datasets.readers.names import (
    PARTS,
    is_id_heading,
    list_briefly,
    names_features,
    normalise_id,
    split_part_name,
    whole_table_key,
)
from imvc.datasets.readers.single_cell import read_single_cell
from imvc.datasets.readers.table_files import Sheet, is_prose, read_sheets, to_strings
from imvc.datasets.readers.table_layout import (
    Margins,
    find_margins,
    id_position,
    infer_orientation,
    transpose_sheet,
)
from imvc.datasets.readers.tables import DataTable, is_asked_for, to_table

_VIEW_WORDS = ("view", "omic", "omics", "modality", "assay")


def load_tables(
    paths: list[Path], options: DatasetReadOptions, array_names: Collection[str] = ()
) -> tuple[list[DataTable], list[str]]:
    """Read the files as tables. Return them, and the names of the skipped ones.

    Parameters
    ----------
    paths
        The files.
    options
        The options that say how files are read.
    array_names
        The variables of other files, which the options may name too.
    """
    called = table_names(paths)
    unread = [name for name in called.values() if options.of(name).role == "unused"]
    sheets: list[Sheet] = []
    single_cell: list[DataTable] = []
    failures: dict[str, InputError] = {}
    for path, name in called.items():
        if name in unread:
            continue
        try:
            if is_single_cell(path):
                single_cell += read_single_cell(path, options)
            else:
                read = read_sheets(path, name, options)
                sheets += [wide for sheet in read for wide in pivot_long_table(sheet)]
        except InputError as error:
            if len(paths) + len(array_names) == 1 or _is_requested(name, options):
                raise
            if is_prose(path):
                unread.append(name)
            elif options.variables:
                failures[name] = error
            else:
                raise
    for sheet in sheets:
        is_extra = len(sheets) > 1 and (names.is_document(sheet.name) or sheet.name[0] in ".~")
        if is_extra or options.of(sheet.name).role == "unused":
            unread.append(sheet.name)
    sheets = [sheet for sheet in sheets if sheet.name not in unread]
    for name, count in Counter([x.name for x in sheets] + [x.name for x in single_cell]).items():
        if count > 1:
            raise InputError(f"{count} tables are called {name}. Remove or rename all but one.")
    tables = _as_tables(sheets, options, failures) + single_cell
    if failures and not _has_all_requested(tables, array_names, options):
        raise next(iter(failures.values()))  # what is lacking may be in that file
    unread += failures
    known = list(unread)
    for table in tables:
        known += [table.name, names.split_part_name(table.name)[1]]
    for name in options.tables:
        match_name(name, dict.fromkeys(known), "table")
    names_parts = any(names.split_part_name(name)[0] for name in options.variables)
    unread = [f"{x} (unreadable: {failures[x]})" if x in failures else x for x in unread]
    if not names_parts:
        tables = stack_parts(
            tables, lambda name: not options.variables or _is_requested(name, options)
        )
    return tables, unread


def _is_requested(name: str, options: DatasetReadOptions) -> bool:
    """Return whether a table must be read: the options name it, or it is named as the labels."""
    spellings = {fold(name), fold(names.split_part_name(name)[1])}
    if spellings & set(map(fold, options.variables)) or options.of(name).role:
        return True
    return is_asked_for([name], name, options) if options.labels else names.is_label_name(name)


def _has_all_requested(
    tables: list[DataTable], array_names: Collection[str], options: DatasetReadOptions
) -> bool:
    """Return whether all that --variables and --labels name is among the tables and arrays."""
    known = set(array_names)
    for table in tables:
        known |= {table.name, names.split_part_name(table.name)[1]}
        for column in [*table.texts, *table.features]:
            known |= {column, f"{table.name}.{column}"}
    requested = filter(None, [*options.variables, options.labels])
    return set(map(fold, requested)) <= set(map(fold, known))


def _as_tables(
    sheets: list[Sheet], options: DatasetReadOptions, failures: dict[str, InputError]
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
    margins = find_margins(sheets)
    orientations = {}
    for sheet in sheets:
        try:
            others = _other_margins(sheet, margins)
            orientations[sheet.name] = infer_orientation(
                sheet, margins[sheet.name], others, options
            )
        except InputError as error:
            skip_or_raise(sheet, error)
    sheets = [sheet for sheet in sheets if sheet.name in orientations]
    transposed = [
        place for place, sheet in enumerate(sheets) if orientations[sheet.name] == "columns"
    ]
    for place in transposed:
        own = margins[sheets[place].name]
        margins[sheets[place].name] = own._replace(row_ids=own.column_ids)
    samples = set().union(*(own.row_ids for own in margins.values()))
    for place in transposed:
        sheet = sheets[place]
        # A sample's column may be full of text that is meant as numbers, such as <0.1.
        non_sample_columns = [
            x
            for x in margins[sheet.name].non_sample_columns
            if names.normalise_id(sheet.titles[x]) not in samples
        ]
        sheets[place] = transpose_sheet(sheet, non_sample_columns, options.of(sheet.name).leave_out)

    tables = []
    for sheet in sheets:
        try:
            table = _as_table(sheet, sheets, margins, orientations[sheet.name], options)
        except InputError as error:  # which matters only if the table is needed
            empty = np.zeros((0, 0), np.float32)
            table = DataTable(sheet.name, None, np.zeros(0, bool), empty, fault=str(error))
        tables.append(table)
    return tables


def _other_margins(sheet: Sheet, margins: dict[str, Margins]) -> list[Margins]:
    """Return the margins of the other tables, except this one's own train and test parts."""
    whole = names.whole_table_key(sheet.name)
    return [own for name, own in margins.items() if names.whole_table_key(name) != whole]


def _as_table(
    sheet: Sheet,
    sheets: list[Sheet],
    margins: dict[str, Margins],
    orientation: str,
    options: DatasetReadOptions,
) -> DataTable:
    """Convert a sheet with samples in rows to a table, and record how it was read."""
    reading = {"samples_in": orientation}
    is_transposed = orientation == "columns"
    if is_transposed:
        id_at = 0 if sheet.titles[0] == "id" else None
    else:
        id_at = id_position(sheet, sheets, margins, options)
        if id_at is not None and sheet.titles[id_at]:
            reading["id_column"] = sheet.titles[id_at]
    return replace(to_table(sheet, id_at, options, is_transposed), reading=reading)


def pivot_long_table(sheet: Sheet) -> list[Sheet]:
    """Pivot a long table to a sheet per view. Return any other sheet unchanged.

    Parameters
    ----------
    sheet
        The table, as columns of cells.
    """
    headings = sheet.titles
    features = [x for x in headings if names_features(x) or fold(x) == "variable"]
    samples = set(filter(is_id_heading, headings)) - {"", *features}
    values = [x for x in headings if fold(x) == "value"]
    if not (len(samples) == len(values) == 1 and features):
        return [sheet]
    import pandas as pd

    sample = samples.pop()
    feature = features[0]
    value = values[0]
    view = next((x for x in headings if fold(x) in _VIEW_WORDS), "view")
    cells = dict(zip(headings, map(to_strings, sheet.columns), strict=True))
    long = pd.DataFrame({view: sheet.name} | cells)
    long = long[long[feature] != ""]
    if long[sample].is_unique:
        return [sheet]
    for row in long[long.duplicated([view, sample, feature])][:1].to_dict("records"):
        raise InputError(
            f"{sheet.name} has two values of {row[feature]} for {row[sample]}. Keep one, or tell "
            "the views apart in a column called view."
        )
    spelt = {normalise_id(name): name for name in long[view].unique()}
    for name in set(long[view]) - set(spelt.values()):
        raise InputError(
            f"{sheet.name} has the views '{name}' and '{spelt[normalise_id(name)]}'. "
            "Spell each one way."
        )

    def as_sheet(name: str, frame: Any) -> Sheet:
        """Convert a frame that is indexed by sample to a sheet."""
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
        sheets[0].notes.append(
            f"Not used in {sheet.name}: {list_briefly(list(varies.index[varies]))}."
        )
    if not varies.all():
        sheets.append(as_sheet(f"{sheet.name} metadata", others.first().loc[:, ~varies]))
    return sheets


def stack_parts(tables: list[DataTable], is_needed: Callable[[str], bool]) -> list[DataTable]:
    """Join train, validation and test parts into one table each, in that order.

    Parameters
    ----------
    tables
        The tables that were read.
    is_needed
        Says by a table's name whether to refuse parts that do not fit. Else they stay apart.
    """
    wholes: dict[str, list[DataTable]] = {}
    for table in tables:
        wholes.setdefault(whole_table_key(table.name), []).append(table)
    result = []
    for key, parts in wholes.items():
        name = key.removesuffix("/")
        try:
            result += _stack(name, parts)
        except InputError:
            if is_needed(name):
                raise
            result += parts
    return result


def _stack(name: str, parts: list[DataTable]) -> list[DataTable]:
    """Concatenate the parts of one table, unless they repeat samples."""
    if len(parts) == 1:
        return parts
    parts = sorted(parts, key=lambda part: list(PARTS).index(str(split_part_name(part.name)[0])))
    first = parts[0]
    ids = [sample for part in parts for sample in part.ids or []]
    if len(set(ids)) < len(ids):  # the same samples, so each is a view
        return parts

    blocks = []
    notes = [f"Joined as {name}: {', '.join(part.name for part in parts)}."]
    for part in parts:
        if sorted(part.features) != sorted(first.features) or bool(part.ids) != bool(first.ids):
            raise InputError(
                f"{first.name} and {part.name} are named as parts of one table, but their columns "
                "differ. Give them the same columns, or rename them if they are two views."
            )
        if part.features == first.features:  # also right where a heading stands twice
            blocks.append(part.values)
        else:
            place = {feature: index for index, feature in enumerate(part.features)}
            blocks.append(part.values[:, [place[feature] for feature in first.features]])
        notes += part.notes
    texts = {}
    for heading in dict.fromkeys(chain.from_iterable(part.texts for part in parts)):
        pieces = [part.texts.get(heading, np.full(len(part.blank), "")) for part in parts]
        texts[heading] = np.concatenate(pieces)
    whole = replace(
        first,
        name=name,
        ids=ids or None,
        blank=np.concatenate([part.blank for part in parts]),
        values=np.vstack(blocks),
        texts=texts,
        notes=notes,
        fault=max(part.fault for part in parts),
    )
    return [whole]
