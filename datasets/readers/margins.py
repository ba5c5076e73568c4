"""The names along a table's sides, any list of which could be its samples."""

from collections.abc import Collection
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from imvc.datasets.errors import fold
from imvc.datasets.readers import names
from imvc.datasets.readers.sheets import BLANKS, Sheet, is_number, strings

_COLUMNS_LOOKED_AT = 20
_FEWEST_SAMPLES = 3


class Margins(NamedTuple):
    """Names are in their loose form."""

    columns: dict[int, set[str]]
    """The columns that could hold ids, by place."""
    down: set[str]
    """The samples, if they are in rows."""
    across: set[str]
    """The samples, if they are in columns. Empty if they cannot be."""
    naming: list[int]
    """The columns that would then be no samples. The first would name the features."""
    lists_features: bool
    """Whether a heading says that the rows are features."""


def is_text(column: pa.Array) -> bool:
    cells = [cell for cell in strings(column[:50]) if cell.lower() not in BLANKS]
    return 2 * sum(map(is_number, cells)) < len(cells)


def _matching(column: pa.Array, pattern: str) -> int:
    return int(pc.sum(pc.match_substring_regex(column, pattern), min_count=0).as_py())


def holds_names(column: pa.Array) -> bool:
    """Mostly different from each other, and text or padded with zeros."""
    column = column.cast(pa.string())
    column = column.filter(pc.invert(pc.is_in(pc.utf8_lower(column), pa.array(BLANKS))))
    is_words = 2 * _matching(column, r"(?i)[^-+−\d.,e' ]") > len(column)
    is_varied = 2 * pc.count_distinct(column).as_py() > len(column)
    return is_varied and (is_words or _matching(column, r"^0\d+$") > 0)


def holds_serial_numbers(column: pa.Array) -> bool:
    """Whole numbers, none twice."""
    column = column.cast(pa.string())
    column = column.filter(pc.not_equal(column, ""))
    return bool(_matching(column, r"^\d+$") == pc.count_distinct(column).as_py() == len(column) > 0)


def _has_labels(sheet: Sheet) -> bool:
    return any(map(names.is_label_name, [sheet.name, *sheet.titles]))


def margins_of(sheets: list[Sheet]) -> dict[str, Margins]:
    # Where proteins have labels, they are the samples.
    labelled = {fold(title) for sheet in filter(_has_labels, sheets) for title in sheet.titles}
    return {sheet.name: _margins(sheet, labelled) for sheet in sheets}


def _margins(sheet: Sheet, labelled: Collection[str]) -> Margins:
    titles, cells = sheet.titles, sheet.columns
    places = range(len(cells))
    ends = sorted({*places[:_COLUMNS_LOOKED_AT], *places[-_COLUMNS_LOOKED_AT:]})
    worded = {i for i in ends if holds_names(cells[i])}
    named = {i for i in places if names.is_id_heading(titles[i]) and (titles[i] or i == 0)}
    columns = {i: set(map(names.loosely, strings(cells[i]))) - {""} for i in sorted(named | worded)}

    of_features = [i for i in ends if names.names_features(titles[i])]
    first = [0] if holds_serial_numbers(cells[0]) else []
    listing = [i for i in [*sorted(worded), *first] if i in of_features]
    listing = [i for i in listing if fold(titles[i]) not in labelled]
    naming = sorted({i for i in ends if is_text(cells[i])} | (named & {0}))
    ids = set(columns)
    if listing:
        locating = [i for i in ends if names.locates_features(titles[i])]
        naming = list(dict.fromkeys(listing + naming + of_features + locating))
        ids = {i for i in named if not names.is_unnamed(titles[i])}

    across = [title for i, title in enumerate(sheet.headings or []) if i not in naming]
    if len(across) < _FEWEST_SAMPLES or _has_labels(sheet) or names.are_placeholders(across):
        across = []
    down = set().union(*(columns[i] for i in ids))
    return Margins(columns, down, set(map(names.loosely, across)) - {""}, naming, bool(listing))
