"""The role of each table: a view, sample metadata, the mask, or unused."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from imvc.datasets.errors import InputError, Question, fold, match_name
from imvc.datasets.read_options import DatasetReadOptions
from imvc.datasets.readers import names
from imvc.datasets.readers.joining import align_tables, trim_id_suffixes
from imvc.datasets.readers.leaks import FEWEST_ROWS
from imvc.datasets.readers.names import describes_samples
from imvc.datasets.readers.raw_dataset import RawDataset
from imvc.datasets.readers.tables import DataTable, is_asked_for, repeated_id_error
from imvc.datasets.readers.variables import as_labels, holds_codes, is_binary

_WIDEST_DESCRIPTION = 30
_WIDEST_NAMED_DESCRIPTION = 100
_WIDEST_MIXED_DESCRIPTION = 1000
_LEAST_SHARE_TO_ASK = 0.2
_MOST_FEATURE_FACTS = 6


class ColumnCounts(NamedTuple):
    """How many columns of each kind a table has."""

    name: str
    features: int
    codes: int
    """How many of the numeric columns hold codes: a few distinct whole numbers."""
    texts: int
    mixes_codes_and_measurements: bool = False

    @property
    def coded(self) -> float:
        """Return the share of the columns that hold codes or text."""
        return (self.codes + self.texts) / max(self.features + self.texts, 1)


class Role(NamedTuple):
    """A table's likeliest role, and any doubt about it."""

    likeliest: str
    doubt: str = ""
    """Why the values do not settle the role. Empty if they do."""
    alternative: str = ""
    """The other role that it may have."""


def _mixes_codes_and_measurements(values: np.ndarray, texts: int) -> bool:
    """Return whether many columns hold codes or text, and others hold what no count can be."""
    values = values[~np.isnan(values).all(axis=1)].astype(float)
    codes = texts
    measurements = 0
    for column in values.T:
        if holds_codes(column):
            codes += np.nanmax(column) > np.nanmin(column)  # a gene that is never seen is no code
        elif (column != column.round()).any():  # a fraction or a gap
            measurements += 1
    return bool(measurements and codes >= _LEAST_SHARE_TO_ASK * (values.shape[1] + texts))


def count_columns(name: str, values: Any, texts: int = 0) -> ColumnCounts:
    """Count the kinds of column in a table.

    Parameters
    ----------
    name
        The table's name.
    values
        Its numeric columns, with samples in rows.
    texts
        The number of its text columns.
    """
    width = values.shape[1]
    if not isinstance(values, np.ndarray) or width > _WIDEST_MIXED_DESCRIPTION:
        return ColumnCounts(name, width, 0, texts)
    is_mixed = _mixes_codes_and_measurements(values, texts)
    if width > _WIDEST_NAMED_DESCRIPTION:
        return ColumnCounts(name, width, 0, texts, is_mixed)
    if width > 1 and len(values) > max(width, FEWEST_ROWS) and as_labels(values) is not None:
        return ColumnCounts(name, 1, 1, texts)  # one column of codes, as a column per class
    codes = sum(holds_codes(column.astype(float), any_count=width == 1) for column in values.T)
    return ColumnCounts(name, width, codes, texts, is_mixed)


def infer_role(own: ColumnCounts, every: Collection[ColumnCounts]) -> Role:
    """Infer a table's role from its values. Where its name disagrees, report a doubt.

    Parameters
    ----------
    own
        The table's content.
    every
        The contents of all tables and matrices, to compare widths with.
    """
    if own.features == own.codes <= 1:
        return Role("describes")
    is_named = describes_samples(own.name)
    is_narrow = any(other.features >= 2 * own.features for other in every)
    is_mostly_text = own.texts > 1 and own.coded >= 0.5
    if is_mostly_text and (is_named or is_narrow):
        return Role("describes")
    widest = _WIDEST_NAMED_DESCRIPTION if is_named and own.coded else _WIDEST_DESCRIPTION
    if own.features > widest:
        if own.mixes_codes_and_measurements and any(x.features > own.features for x in every):
            doubt = "holds both codes and measurements, as sample metadata does"
            return Role("describes", doubt, "view")
        return Role("view")
    is_mixed = own.coded >= _LEAST_SHARE_TO_ASK
    if is_named:
        doubt = "is named like sample metadata, but holds measurements as a view does"
        if is_mixed:
            return Role("describes")
        return Role("describes", doubt, "view") if is_narrow else Role("view", doubt, "describes")
    if is_mostly_text or (is_narrow and is_mixed):
        doubt = (
            f"is narrow, and {own.codes + own.texts} of its {own.features + own.texts} columns "
            "hold codes or text, as in sample metadata"
        )
        return Role("describes", doubt, "view")
    return Role("view")


def join_tables(
    listed: list[DataTable], unread: list[str], options: DatasetReadOptions
) -> RawDataset:
    """Assign each table its role, and join those that are used.

    Parameters
    ----------
    listed
        The tables that were read.
    unread
        The names of the tables that were skipped, for the notes.
    options
        The options that say how files are read.
    """
    if options.trim_ids:
        ids = trim_id_suffixes({table.name: table.ids or [] for table in listed})
        listed = [replace(table, ids=list(ids[table.name]) or None) for table in listed]
    tables = {table.name: table for table in listed}
    chosen = [match_name(name, tables, "table") for name in options.variables]
    roles = assign_roles(listed, options) if len(listed) > 1 else dict.fromkeys(tables, "view")
    chosen = chosen or [name for name, role in roles.items() if role == "view"]
    views = [tables[name] for name in chosen]
    for view in views:
        if fault := repeated_id_error(view) or view.fault:
            raise InputError(fault)
    if not min((len(view.features) for view in views), default=0):
        raise InputError(
            "A view needs a table with columns of numbers, and none was found. Name the views "
            "with --variables, or check --header and --decimal."
        )
    rest = [table for table in listed if table.name not in chosen]
    masks = [x for x in rest if roles[x.name] == "mask" and len(x.features) == len(views) > 1]
    masks = masks[:1] if options.mask_file is None else []
    others = [_with_one_hot(x) for x in rest if roles[x.name] in ("view", "describes")]
    if options.variables:
        others = _without_left_out(others, views, roles, options)
    others = [table for table in others if _should_join(table, views, options)]
    if not (options.labels or any(_offers_labels(x, options) for x in views + others)):
        views = _without_shared_column(views, options)

    found = align_tables(views, others, masks, options)
    found.notes = [note for table in views + others for note in table.notes] + found.notes
    if bare := [table.name for table in views + others if not table.has_header]:
        found.notes.append(f"No header row (--header yes changes that): {', '.join(bare)}.")
    used = {table.name for table in views + others + masks}
    unused = [table for table in listed if table.name not in used]
    if left_out := unread + [table.name for table in unused]:
        found.notes.append(f"Not used: {', '.join(left_out)}.")
    found.notes += filter(None, (table.fault or repeated_id_error(table) for table in unused))
    for table in views:
        found.readings[table.name] = table.reading | {"role": "view"}
    for table in others:
        found.readings[table.name] = table.reading | {"role": "describes"}
    found.readings |= {table.name: {"role": "unused"} for table in unused}
    return found


def assign_roles(
    tables: Sequence[DataTable], options: DatasetReadOptions, beside: Sequence[ColumnCounts] = ()
) -> dict[str, str]:
    """Return each table's role, or raise a Question if one is ambiguous.

    Parameters
    ----------
    tables
        The tables that were read.
    options
        The options that say how files are read.
    beside
        The contents of the matrices in array files.
    """
    contents = {table.name: _content(table, options) for table in tables}
    roles = {}
    for table in tables:
        role = infer_role(contents[table.name], [*contents.values(), *beside])
        if requested := options.of(table.name).role or table.reading.get("role"):
            role = Role(requested)
        elif _is_mask(table, tables):
            role = Role("mask")
        elif _lists_features(table, tables):
            # A wide one may be a view whose samples are in columns, under other spellings.
            doubt = "lists another table's features, and has as many numbers as a view might"
            role = Role("unused", doubt if len(table.features) > _MOST_FEATURE_FACTS else "")
        elif table.fault and (role.doubt or not table.features):
            # Its values cannot decide. As a view, it reports its fault.
            role = Role("describes" if names.describes_samples(table.name) else "view")
        roles[table.name] = role
    if not options.variables:
        ask_about(roles)
    return {name: role.likeliest for name, role in roles.items()}


def ask_about(roles: Mapping[str, Role]) -> None:
    """Raise a Question about the tables whose role is in doubt, if there are any.

    Parameters
    ----------
    roles
        Each table's role, keyed by its name.
    """
    if doubted := {name: role for name, role in roles.items() if role.doubt}:
        doubts = " ".join(f"{name} {role.doubt}." for name, role in doubted.items())
        likeliest = {name: role.likeliest for name, role in doubted.items()}
        others = {name: role.alternative for name, role in doubted.items() if role.alternative}
        raise Question(doubts, likeliest, others)


def _content(table: DataTable, options: DatasetReadOptions) -> ColumnCounts:
    """Count a table's columns, ignoring its labels and taking malformed numbers as features."""
    texts = [x for x in table.texts if not _holds_labels([x], table, options)]
    content = count_columns(table.name, table.values, len(texts) - len(table.malformed))
    return content._replace(features=content.features + len(table.malformed))


def _is_mask(table: DataTable, tables: Sequence[DataTable]) -> bool:
    """Return whether a table is binary, and is named as a mask or headed by the tables' names."""
    lists_tables = set(map(fold, table.features)) <= {fold(each.name) for each in tables}
    is_named = names.is_mask_name(table.name) or lists_tables
    return is_named and len(tables) > 2 and is_binary(table.values)


def _lists_features(table: DataTable, tables: Sequence[DataTable]) -> bool:
    """Return whether a table's ids are another table's features, and not also its samples."""
    ids = set(table.ids or ())
    listed = [x for x in tables if 2 * len(ids.intersection(x.features)) > len(ids)]
    listed = [x for x in listed if not names.are_placeholders(x.features)]
    return bool(listed) and all(ids.isdisjoint(other.ids or ()) for other in listed)


def _holds_labels(called: list[str], table: DataTable, options: DatasetReadOptions) -> bool:
    """Return whether one of the names is a label name, or is what --labels gives."""
    return any(map(names.is_label_name, called)) or is_asked_for(called, table.name, options)


def _offers_labels(table: DataTable, options: DatasetReadOptions) -> bool:
    """Return whether a table, or one of its text columns, is named as the labels."""
    return _holds_labels([table.name, *table.texts], table, options)


def _names_labels(called: list[str], table: DataTable, options: DatasetReadOptions) -> bool:
    """Return whether one of a table's names is what --labels gives, or else a name for classes."""
    if options.labels:
        return is_asked_for(called, table.name, options)
    return any(map(names.names_classes, called))


def _without_left_out(
    others: list[DataTable],
    views: list[DataTable],
    roles: Mapping[str, str],
    options: DatasetReadOptions,
) -> list[DataTable]:
    """Drop the views that --variables leaves out, unless only they can supply the labels."""
    descriptions = [table for table in others if roles[table.name] == "describes"]
    sources = []
    for table in others:
        if _names_labels([table.name, *table.texts, *table.features], table, options):
            sources.append(table.name)
    in_views = any(_names_labels(list(view.texts), view, options) for view in views)
    if in_views:  # then metadata on other samples is not needed for its labels either
        return [x for x in descriptions if x.name not in sources or _shares_samples(x, views)]
    if any(table.name in sources for table in descriptions):
        return descriptions
    return [table for table in others if roles[table.name] == "describes" or table.name in sources]


def _should_join(table: DataTable, views: list[DataTable], options: DatasetReadOptions) -> bool:
    """Return whether a table that is not a view should be joined to the views.

    One that holds the labels, or that a card calls metadata, is always joined, or refused.
    """
    is_needed = _offers_labels(table, options) or options.of(table.name).role == "describes"
    fault = repeated_id_error(table) if len(table.blank) else table.fault
    if is_needed and fault:
        raise InputError(fault)
    if is_needed or fault:
        return not fault
    return _shares_samples(table, views)


def _shares_samples(table: DataTable, views: list[DataTable]) -> bool:
    """Return whether a table has some of the views' ids or, without ids, as many rows."""
    if table.ids:
        ids = {names.normalise_id(each) for view in views for each in view.ids or []}
        return not ids.isdisjoint(map(names.normalise_id, table.ids))
    lengths = {n for view in views for n in (len(view.blank), (~view.blank).sum())}
    return not views[0].ids and bool({len(table.blank), (~table.blank).sum()} & lengths)


def _as_text(numbers: np.ndarray) -> np.ndarray:
    """Format whole numbers as text, with an empty string for NaN."""
    return np.array(["" if np.isnan(x) else f"{x:.0f}" for x in numbers], dtype=object)


def _with_one_hot(table: DataTable) -> DataTable:
    """Convert a label table with a column per class to a single text column."""
    classes = as_labels(table.values)
    if classes is None or table.texts or not names.is_label_name(table.name):
        return table
    texts = {table.name: _as_text(classes.astype(float))}
    return replace(table, texts=texts, features=[], values=table.values[:, :0])


def _is_shared(views: list[DataTable], end: int) -> bool:
    """Return whether every view has the same class-like codes in column `end`."""
    cells = []
    for view in views:
        for sample, value in zip(view.ids or count(), view.values[:, end], strict=False):
            if not np.isnan(value):
                cells.append((sample, value))
    by_sample = dict(cells)
    views_agree = len(set(cells)) == len(by_sample)
    views_overlap = len(cells) - len(by_sample) >= FEWEST_ROWS
    if not (views_agree and views_overlap):
        return False
    column = np.array(list(by_sample.values()))
    return holds_codes(column, any_count=True) and bool(np.ptp(column))


def _without_shared_column(views: list[DataTable], options: DatasetReadOptions) -> list[DataTable]:
    """Move a first or last column of codes that all views share to the label candidates."""
    if not all(isinstance(x.values, np.ndarray) and len(x.features) > 1 for x in views):
        return views
    for end, rest, place in ((-1, slice(-1), "last"), (0, slice(1, None), "first")):
        is_kept = any(view.features[end] in options.of(view.name).keep for view in views)
        if not is_kept and _is_shared(views, end):
            name, *others = {view.features[end] for view in views}
            name = f"{place} column" if others or name.isdigit() else name
            return [
                replace(
                    view,
                    values=view.values[:, rest],
                    features=view.features[rest],
                    texts=view.texts | {name: _as_text(view.values[:, end])},
                )
                for view in views
            ]
    return views
