"""Which tables have a column per sample, and such a table turned round."""

import numpy as np
import pyarrow as pa

from imvc.datasets.errors import InputError, fold
from imvc.datasets.read_options import Reading
from imvc.datasets.readers import names
from imvc.datasets.readers.margins import Margins
from imvc.datasets.readers.sheets import Sheet, strings

_LEAST_SHARED = 0.2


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
