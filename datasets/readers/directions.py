"""Which tables have a column per sample, and such a table turned round."""

from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from imvc.datasets.errors import InputError, fold
from imvc.datasets.read_options import Reading
from imvc.datasets.readers import names
from imvc.datasets.readers.sheets import BLANKS, Sheet, is_number, strings

_LEAST_SHARED, _COLUMNS_LOOKED_AT = 0.2, 20


class _Margins(NamedTuple):
    """The names along a table's two sides."""

    down: set[str]
    across: set[str]
    """Empty unless it is all numbers, and so could be turned."""
    corner: str | None


def _is_text(column: pa.Array) -> bool:
    cells = [cell for cell in strings(column[:50]) if cell.lower() not in BLANKS]
    return 2 * sum(map(is_number, cells)) < len(cells)


def _naming_columns(sheet: Sheet) -> list[int]:
    """Those that would be no samples, were the table turned. The first has the features' names."""
    headings, last = sheet.headings or [], len(sheet.columns) - 1
    ends = [i for i in range(len(headings)) if min(i, last - i) < _COLUMNS_LOOKED_AT]
    texts = [i for i in ends if _is_text(sheet.columns[i])]
    named = [i for i in ends if names.names_features(headings[i]) and _is_varied(sheet.columns[i])]
    if named and 2 * len(texts) <= len(ends):
        places = [i for i in ends if names.locates_features(headings[i])]
        named.sort(key=lambda i: i not in texts)
        return list(dict.fromkeys(named + texts + places))
    first = [0] * bool(headings and names.is_id_heading(headings[0]))
    leading = list(takewhile(lambda i: i in first + texts, range(last)))
    return leading[:1] if last in texts else leading


def _is_varied(column: pa.Array) -> bool:
    return 2 * len(set(cells := strings(column[:50]))) > len(cells)


def _margins(sheet: Sheet) -> _Margins:
    headings, naming = sheet.headings or [], _naming_columns(sheet)
    ids = [i for i, heading in enumerate(headings[:20]) if names.is_id_heading(heading)]
    ids += naming[:1] + [0] * _is_text(sheet.columns[0])
    down = {names.loosely(x) for i in set(ids) for x in strings(sheet.columns[i]) if x}
    places = [i for i in range(len(headings)) if i not in naming]
    across, corner = [headings[i] for i in places], headings[naming[0]] if naming else None
    ends = places[:_COLUMNS_LOOKED_AT] + places[-_COLUMNS_LOOKED_AT:]
    has_labels = any(map(names.is_label_name, [sheet.name, *headings]))
    is_matrix = not any(_is_text(sheet.columns[i]) for i in ends) and len(across) > 2
    if names.names_features(corner or "") and not (is_matrix or has_labels):
        down = set()  # it describes features
    if not is_matrix or has_labels or names.are_placeholders(across):
        across = []
    return _Margins(down, set(map(names.loosely, across)), corner)


def _meet(a: set[str], b: set[str]) -> bool:
    return len(a & b) >= max(2, _LEAST_SHARED * min(len(a), len(b)))


def _is_turned_alike(own: _Margins, other: _Margins) -> bool:
    """Whether the other table has these headings, over rows that it calls features."""
    return _meet(own.across, other.across) and names.names_features(other.corner or "")


def _direction(name: str, own: _Margins, others: list[_Margins], asked: str | None) -> str:
    """The samples are the names that a table shares with the most others."""
    down = sum(_meet(own.down, x.down) or _meet(own.down, x.across) for x in others)
    beside_ids = sum(_meet(own.across, x.down) for x in others)
    across = sum(_meet(own.across, x.down) or _meet(own.across, x.across) for x in others)
    if asked:  # for all but a table whose ids head the columns of the others
        return "rows" if not across and any(_meet(own.down, x.across) for x in others) else asked
    if own.down and own.down == own.across:  # distances or similarities between the samples
        return "rows"
    if own.corner is None or not own.across or down > across:
        return "columns" if beside_ids > down else "rows"
    if names.names_features(own.corner) or (beside_ids and across > down):
        return "columns"
    is_named = names.is_id_heading(own.corner) and not names.is_unnamed(own.corner)
    if not across or (is_named and down):
        return "rows"
    if not down and (not is_named or any(_is_turned_alike(own, other) for other in others)):
        return "columns"
    raise InputError(
        f"{name} has the same headings as another table, so they could be its samples or its "
        "features. Add --samples-in columns if they are samples, or else --samples-in rows."
    )


def directions(sheets: list[Sheet], options: Reading) -> dict[str, str]:
    margins, found = {sheet.name: _margins(sheet) for sheet in sheets}, {}
    for sheet in sheets:
        part, whole = names.part_of(sheet.name)
        others = [
            each
            for name, each in margins.items()
            if name != sheet.name and not (part and names.part_of(name)[1] == whole)
        ]
        asked = "rows" if options.samples_in and len(sheet.columns) <= 2 else options.samples_in
        found[sheet.name] = options.of(sheet.name).samples_in or _direction(
            sheet.name, margins[sheet.name], others, asked
        )
    return found


def transposed(sheet: Sheet, leave_out: list[str]) -> Sheet:
    naming, headings = _naming_columns(sheet), sheet.headings or [""] * len(sheet.columns)
    unwanted = set(map(fold, leave_out))
    kept = [i for i, x in enumerate(headings) if i not in naming and fold(x) not in unwanted]
    cells = pa.concat_arrays([sheet.columns[i].cast(pa.large_string()).fill_null("") for i in kept])
    n_rows = len(sheet.columns[0])
    cells = cells.take(np.arange(len(cells)).reshape(len(kept), n_rows).T.ravel())
    columns = [cells[i * len(kept) : (i + 1) * len(kept)].cast(pa.string()) for i in range(n_rows)]
    if sheet.headings is None and not _is_text(sheet.columns[0]):
        return Sheet(sheet.name, None, columns, sheet.delimiter, sheet.notes)
    first = naming[0] if naming else 0
    features = strings(sheet.columns[first]) if naming or not sheet.headings else [""] * n_rows
    features = [name or f"row {row + 1}" for row, name in enumerate(features)]
    if sheet.headings is None:
        return Sheet(sheet.name, features, [x[1:] for x in columns], sheet.delimiter, sheet.notes)
    left = [headings[i] for i in sorted(set(range(len(headings))) - {*kept, *naming[:1]})]
    notes = [f"Not samples of {sheet.name}: {names.some(left)}."] * bool(left)
    ids = pa.array([headings[i] for i in kept])
    return Sheet(
        sheet.name, ["id", *features], [ids, *columns], sheet.delimiter, sheet.notes + notes
    )
