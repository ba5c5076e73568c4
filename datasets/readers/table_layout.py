"""Along which side of a table the samples lie, and which column holds their ids."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imvc.datasets.errors import InputError, fold
from imvc.datasets.platforms import shell_quote
from imvc.datasets.read_options import Reading
from imvc.datasets.readers import names
from imvc.datasets.readers.names import is_id_heading, is_unnamed
from imvc.datasets.readers.table_files import BLANKS, Sheet, is_number, strings

_COLUMNS_LOOKED_AT = 20
_FEWEST_SAMPLES = 3
_LEAST_SHARED = 0.2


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


def _meet(a: set[str], b: set[str]) -> bool:
    return len(a & b) >= max(2, _LEAST_SHARED * min(len(a), len(b)))


def _sharing(side: set[str], others: list[Margins]) -> int:
    return sum(_meet(side, other.down) or _meet(side, other.across) for other in others)


def direction_of(sheet: Sheet, own: Margins, others: list[Margins], options: Reading) -> str:
    """The samples are the names that a table shares with the most others."""
    down = _sharing(own.down, others)
    across = _sharing(own.across, others)
    if said := options.of(sheet.name).samples_in:
        return said
    if options.samples_in:
        # It is meant for the matrices, and not for a table that describes their columns.
        heads_others = any(_meet(own.down, other.across) for other in others)
        is_exempt = len(sheet.columns) <= 2 or (heads_others and not across)
        return "rows" if is_exempt else options.samples_in
    if not own.across or down > across or own.down == own.across:  # the last are distances
        return "rows"
    their_samples = (other.across if other.lists_features else other.down for other in others)
    if own.lists_features or (across > down and any(_meet(own.across, x) for x in their_samples)):
        return "columns"
    if not across or 0 not in own.naming:
        return "rows"
    # Two tables may share their headings either way, so the first heading must bear the rest out.
    corner = sheet.titles[0]
    says_rows = names.is_id_heading(corner) and not names.is_unnamed(corner)
    if says_rows == bool(down):
        return "rows" if down else "columns"
    raise InputError(
        f"{sheet.name} has the same headings as another table, so they could be its samples or its "
        "features. Add --samples-in columns if they are samples, or else --samples-in rows."
    )


def transposed(sheet: Sheet, naming: list[int], leave_out: list[str]) -> Sheet:
    """`naming` are the columns that are no samples."""
    unwanted = set(map(fold, leave_out))
    kept = [i for i, x in enumerate(sheet.titles) if i not in naming and fold(x) not in unwanted]
    cells = pa.concat_arrays([sheet.columns[i].cast(pa.large_string()).fill_null("") for i in kept])
    n_rows = len(sheet.columns[0])
    cells = cells.take(np.arange(len(cells)).reshape(len(kept), n_rows).T.ravel())
    columns = [cells[i * len(kept) : (i + 1) * len(kept)].cast(pa.string()) for i in range(n_rows)]
    features = strings(sheet.columns[naming[0]]) if naming else [""] * n_rows
    features = [name or f"row {row + 1}" for row, name in enumerate(features)]
    left = [sheet.titles[i] for i in sorted(set(range(len(sheet.columns))) - {*kept, *naming[:1]})]
    notes = sheet.notes + [f"Not samples of {sheet.name}: {names.some(left)}."] * bool(left)
    if sheet.headings is None:
        return Sheet(sheet.name, features if naming else None, columns, sheet.delimiter, notes)
    ids = pa.array([sheet.headings[i] for i in kept])
    return Sheet(sheet.name, ["id", *features], [ids, *columns], sheet.delimiter, notes)


def id_position(
    sheet: Sheet, sheets: list[Sheet], margins: Mapping[str, Margins], options: Reading
) -> int | None:
    """The sheets have their samples in rows."""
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
    """The column whose names the other tables have too. Wide tables count most, as views are."""
    columns = margins[sheet.name].columns
    others = [(len(x.columns), margins[x.name].down) for x in sheets if x is not sheet]
    merits = {}
    for place, own in columns.items():
        shared = sum(width * len(own & theirs) for width, theirs in others)
        is_named = is_id_heading(sheet.titles[place])
        counts_rows = is_unnamed(sheet.titles[place]) and not holds_names(sheet.columns[place])
        if shared or is_named or place == 0 or not others:  # and so no mere remark
            merits[place] = (shared > 0, not counts_rows, shared, is_named)
    best = [place for place, merit in merits.items() if merit == max(merits.values())]
    rivals = [place for place in best if columns[place] != columns[best[0]]]
    if rivals and is_id_heading(sheet.titles[best[0]]):
        choices = " or ".join(f"--id-column {shell_quote(sheet.titles[place])}" for place in best)
        raise InputError(
            f"In {sheet.name}, more than one column could hold the ids. Add {choices}."
        )
    return min(best, default=None)
