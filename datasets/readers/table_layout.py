"""The layout of a table: whether samples are in rows or columns, and where their ids are."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imvc.datasets.errors import InputError, fold
from imvc.datasets.platforms import shell_quote
from imvc.datasets.read_options import DatasetReadOptions
from imvc.datasets.readers import names
from imvc.datasets.readers.names import is_id_heading, is_unnamed
from imvc.datasets.readers.table_files import BLANKS, Sheet, is_number, to_strings

_COLUMNS_LOOKED_AT = 20
_FEWEST_SAMPLES = 3
_LEAST_SHARED = 0.2


class Margins(NamedTuple):
    """The names along a table's sides, any list of which could be its samples.

    They are normalised by `normalise_id`.
    """

    columns: dict[int, set[str]]
    """The names in each column that could hold ids, keyed by its position."""
    row_ids: set[str]
    """The sample ids, if samples are in rows."""
    column_ids: set[str]
    """The sample ids, if samples are in columns. Empty if they cannot be."""
    non_sample_columns: list[int]
    """The columns that are not samples in that case. The first names the features."""
    lists_features: bool
    """Whether a heading says that the rows are features."""


def is_text(column: pa.Array) -> bool:
    """Return whether most of a column's first cells are not numbers.

    Parameters
    ----------
    column
        The column's cells.
    """
    cells = [cell for cell in to_strings(column[:50]) if cell.lower() not in BLANKS]
    return 2 * sum(map(is_number, cells)) < len(cells)


def _matching(column: pa.Array, pattern: str) -> int:
    """Count the cells that match a regular expression."""
    return int(pc.sum(pc.match_substring_regex(column, pattern), min_count=0).as_py())


def holds_names(column: pa.Array) -> bool:
    """Return whether a column's cells are mostly distinct, and are text or zero-padded.

    Parameters
    ----------
    column
        The column's cells.
    """
    column = column.cast(pa.string())
    column = column.filter(pc.invert(pc.is_in(pc.utf8_lower(column), pa.array(BLANKS))))
    is_words = 2 * _matching(column, r"(?i)[^-+−\d.,e' ]") > len(column)
    is_varied = 2 * pc.count_distinct(column).as_py() > len(column)
    return is_varied and (is_words or _matching(column, r"^0\d+$") > 0)


def holds_serial_numbers(column: pa.Array) -> bool:
    """Return whether a column holds distinct whole numbers.

    Parameters
    ----------
    column
        The column's cells.
    """
    column = column.cast(pa.string())
    column = column.filter(pc.not_equal(column, ""))
    return bool(_matching(column, r"^\d+$") == pc.count_distinct(column).as_py() == len(column) > 0)


def _has_labels(sheet: Sheet) -> bool:
    """Return whether a sheet, or one of its columns, is named as the labels."""
    return any(map(names.is_label_name, [sheet.name, *sheet.titles]))


def find_margins(sheets: list[Sheet]) -> dict[str, Margins]:
    """Return the margins of each sheet, keyed by its name.

    Parameters
    ----------
    sheets
        All sheets of the dataset.
    """
    # Where proteins have labels, they are the samples.
    labelled = {fold(title) for sheet in filter(_has_labels, sheets) for title in sheet.titles}
    return {sheet.name: _margins(sheet, labelled) for sheet in sheets}


def _margins(sheet: Sheet, labelled: Collection[str]) -> Margins:
    """Return a sheet's margins. `labelled` holds the headings of the sheets with labels."""
    titles = sheet.titles
    cells = sheet.columns
    places = range(len(cells))
    outer = sorted({*places[:_COLUMNS_LOOKED_AT], *places[-_COLUMNS_LOOKED_AT:]})
    with_names = {i for i in outer if holds_names(cells[i])}
    with_id_heading = {
        i for i in places if names.is_id_heading(titles[i]) and (titles[i] or i == 0)
    }
    id_candidates = {}
    for place in sorted(with_id_heading | with_names):
        id_candidates[place] = set(map(names.normalise_id, to_strings(cells[place]))) - {""}

    # Columns that list features, under a heading such as "gene".
    with_feature_heading = [i for i in outer if names.names_features(titles[i])]
    serial = [0] if holds_serial_numbers(cells[0]) else []
    feature_lists = []
    for place in [*sorted(with_names), *serial]:
        if place in with_feature_heading and fold(titles[place]) not in labelled:
            feature_lists.append(place)

    non_samples = sorted({i for i in outer if is_text(cells[i])} | (with_id_heading & {0}))
    id_places = set(id_candidates)
    if feature_lists:
        coordinates = [i for i in outer if names.locates_features(titles[i])]
        non_samples = feature_lists + non_samples + with_feature_heading + coordinates
        non_samples = list(dict.fromkeys(non_samples))
        id_places = {i for i in with_id_heading if not names.is_unnamed(titles[i])}

    header = [title for i, title in enumerate(sheet.headings or []) if i not in non_samples]
    if len(header) < _FEWEST_SAMPLES or _has_labels(sheet) or names.are_placeholders(header):
        header = []
    return Margins(
        columns=id_candidates,
        row_ids=set().union(*(id_candidates[place] for place in id_places)),
        column_ids=set(map(names.normalise_id, header)) - {""},
        non_sample_columns=non_samples,
        lists_features=bool(feature_lists),
    )


def _overlap(a: set[str], b: set[str]) -> bool:
    """Return whether two sets of names overlap enough to list the same things."""
    return len(a & b) >= max(2, _LEAST_SHARED * min(len(a), len(b)))


def _count_overlapping(side: set[str], others: list[Margins]) -> int:
    """Count the other tables that have these names along either side."""
    return sum(
        _overlap(side, other.row_ids) or _overlap(side, other.column_ids) for other in others
    )


def infer_orientation(
    sheet: Sheet, own: Margins, others: list[Margins], options: DatasetReadOptions
) -> str:
    """Return "rows" or "columns": the side whose names the most other tables share.

    Parameters
    ----------
    sheet
        The table, as columns of cells.
    own
        The sheet's margins.
    others
        The margins of the other sheets.
    options
        The options that say how files are read.
    """
    row_ids = _count_overlapping(own.row_ids, others)
    column_ids = _count_overlapping(own.column_ids, others)
    if requested := options.of(sheet.name).samples_in:
        return requested
    if options.samples_in:
        # It is meant for the matrices, and not for a table that describes their columns.
        heads_others = any(_overlap(own.row_ids, other.column_ids) for other in others)
        is_exempt = len(sheet.columns) <= 2 or (heads_others and not column_ids)
        return "rows" if is_exempt else options.samples_in
    if (
        not own.column_ids or row_ids > column_ids or own.row_ids == own.column_ids
    ):  # or a distance matrix
        return "rows"
    their_samples = (
        other.column_ids if other.lists_features else other.row_ids for other in others
    )
    if own.lists_features or (
        column_ids > row_ids and any(_overlap(own.column_ids, x) for x in their_samples)
    ):
        return "columns"
    if not column_ids or 0 not in own.non_sample_columns:
        return "rows"
    # Two tables may share their headings either way, so the corner cell has to agree.
    corner = sheet.titles[0]
    says_rows = names.is_id_heading(corner) and not names.is_unnamed(corner)
    if says_rows == bool(row_ids):
        return "rows" if row_ids else "columns"
    raise InputError(
        f"{sheet.name} has the same headings as another table, so they could be its samples or its "
        "features. Add --samples-in columns if they are samples, or else --samples-in rows."
    )


def transpose_sheet(sheet: Sheet, non_sample_columns: list[int], leave_out: list[str]) -> Sheet:
    """Transpose a sheet whose samples are in columns.

    Parameters
    ----------
    sheet
        The table, as columns of cells.
    non_sample_columns
        The positions of the columns that are not samples. The first names the features.
    leave_out
        The headings that the card leaves out.
    """
    unwanted = set(map(fold, leave_out))
    kept = [
        i
        for i, x in enumerate(sheet.titles)
        if i not in non_sample_columns and fold(x) not in unwanted
    ]
    cells = pa.concat_arrays([sheet.columns[i].cast(pa.large_string()).fill_null("") for i in kept])
    n_rows = len(sheet.columns[0])
    cells = cells.take(np.arange(len(cells)).reshape(len(kept), n_rows).T.ravel())
    columns = [cells[i * len(kept) : (i + 1) * len(kept)].cast(pa.string()) for i in range(n_rows)]
    features = (
        to_strings(sheet.columns[non_sample_columns[0]]) if non_sample_columns else [""] * n_rows
    )
    features = [name or f"row {row + 1}" for row, name in enumerate(features)]
    used = {*kept, *non_sample_columns[:1]}
    left = [title for i, title in enumerate(sheet.titles) if i not in used]
    notes = list(sheet.notes)
    if left:
        notes.append(f"Not samples of {sheet.name}: {names.list_briefly(left)}.")
    if sheet.headings is None:
        return Sheet(
            sheet.name, features if non_sample_columns else None, columns, sheet.delimiter, notes
        )
    ids = pa.array([sheet.headings[i] for i in kept])
    return Sheet(sheet.name, ["id", *features], [ids, *columns], sheet.delimiter, notes)


def id_position(
    sheet: Sheet, sheets: list[Sheet], margins: Mapping[str, Margins], options: DatasetReadOptions
) -> int | None:
    """Return the position of a sheet's id column, or None if it has none.

    Parameters
    ----------
    sheet
        The sheet, with samples in rows.
    sheets
        All sheets of the dataset, with samples in rows.
    margins
        The margins of each sheet, keyed by its name.
    options
        The options that say how files are read.
    """
    titles = list(map(fold, sheet.titles))
    own = options.of(sheet.name).id_column
    if asked := own or options.id_column:
        if fold(asked) in titles:
            return titles.index(fold(asked))
        if fold(asked) == "none":
            return None
        if own or not any(fold(asked) in map(fold, each.titles) for each in sheets):
            raise InputError(f"{sheet.name} has no column '{asked}'. Correct --id-column.")
    if len(sheet.columns) < 2:
        return None
    if (place := _most_shared(sheet, sheets, margins)) is not None:
        return place
    is_common = {fold(each.titles[0]) for each in sheets} == {titles[0]} and len(sheets) > 1
    if is_common and sheet.headings and holds_serial_numbers(sheet.columns[0]):
        raise InputError(
            f"Every table starts with '{sheet.titles[0]}', which could be the ids or a feature. "
            f"Add --id-column {shell_quote(sheet.titles[0])} or --id-column none."
        )
    return None


def _most_shared(sheet: Sheet, sheets: list[Sheet], margins: Mapping[str, Margins]) -> int | None:
    """Return the id candidate that the other tables share most, weighted by their widths."""
    columns = margins[sheet.name].columns
    others = [(len(x.columns), margins[x.name].row_ids) for x in sheets if x is not sheet]
    merits = {}
    for place, own in columns.items():
        shared = sum(width * len(own & theirs) for width, theirs in others)
        is_named = is_id_heading(sheet.titles[place])
        counts_rows = is_unnamed(sheet.titles[place]) and not holds_names(sheet.columns[place])
        if shared or is_named or place == 0 or not others:  # which rules out free text
            merits[place] = (shared > 0, not counts_rows, shared, is_named)
    best = [place for place, merit in merits.items() if merit == max(merits.values())]
    rivals = [place for place in best if columns[place] != columns[best[0]]]
    if rivals and is_id_heading(sheet.titles[best[0]]):
        choices = " or ".join(f"--id-column {shell_quote(sheet.titles[place])}" for place in best)
        raise InputError(
            f"In {sheet.name}, more than one column could hold the ids. Add {choices}."
        )
    return min(best, default=None)
