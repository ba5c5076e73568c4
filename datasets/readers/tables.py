"""One table with its samples in rows: its ids, its numbers, and its other columns."""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imvc.datasets.errors import InputError, fold, match_name
from imvc.datasets.read_options import Reading
from imvc.datasets.readers.leaks import FEWEST_ROWS, counts_rows
from imvc.datasets.readers.names import is_label_name, is_summary, some
from imvc.datasets.readers.table_files import BLANKS, Sheet, strings
from imvc.datasets.readers.variables import holds_codes

FLATTENED = "were standardised, since float32 would flatten them"
_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_DAY = r"(0?[1-9]|[12]\d|3[01])"
_MONTH = r"(0?[1-9]|1[0-2])"
_YEAR = r"(19|20)\d\d"
# Only the forms that could pass for numbers. 2021-03-01 and 1/3/2021 are text anyway.
_DATE_FORMS = (
    rf"{_DAY}\. ?{_DAY}\. ?({_YEAR}|\d\d)",
    rf"{_YEAR}\. ?{_MONTH}\. ?{_DAY}",
    rf"(0[1-9]|1[0-2])\.{_YEAR}",
    rf"{_YEAR}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\.0)?",
)
_DATE = re.compile(f"^({'|'.join(_DATE_FORMS)})$")
_LEAST_SHARE_OF_DATES = 0.8
_FEWEST_DATES = 3
_BATCH_CELLS, _FEWEST_STEPS = 2**18, 100


@dataclass
class DataTable:
    name: str
    ids: list[str] | None
    blank: np.ndarray
    """The rows with nothing in them."""
    values: Any
    """An array, or the SparseView of a file that holds one."""
    features: list[str] = field(default_factory=list)
    texts: dict[str, np.ndarray] = field(default_factory=dict)
    """Columns that are no features. Blanks are empty strings."""
    notes: list[str] = field(default_factory=list)
    reading: dict[str, str] = field(default_factory=dict)
    """How it was taken, in the keys of a card."""
    has_header: bool = True
    fault: str = ""
    """Why it cannot be a view."""
    misspelt: list[str] = field(default_factory=list)
    """Of the texts, those that are meant as numbers."""

    def take(self, rows: np.ndarray) -> "DataTable":
        if rows.all():
            return self
        ids = self.ids and [self.ids[row] for row in np.flatnonzero(rows)]
        texts = {name: column[rows] for name, column in self.texts.items()}
        return replace(self, ids=ids, blank=self.blank[rows], values=self.values[rows], texts=texts)


def is_asked_for(called: Iterable[str], table: str, options: Reading) -> bool:
    """Whether --labels gives one of these names, perhaps behind the table's."""
    if not options.labels:
        return False
    return fold(options.labels).removeprefix(f"{fold(table)}.") in map(fold, called)


def _is_label_column(called: list[str], numbers: np.ndarray) -> bool:
    if len(called) == 1 and fold(called[0]).rstrip("0123456789") == "y":
        return False  # among several columns, as likely a coordinate
    is_named = any(map(is_label_name, called))
    return is_named and np.array_equal(numbers, numbers.round(), equal_nan=True)


def _could_be_classes(column: pa.Array) -> bool:
    return len(column) < FEWEST_ROWS or 2 * pc.count_distinct(column).as_py() <= len(column)


def _is_category(numbers: np.ndarray, texts: pa.Array) -> bool:
    """As layers 1, 2/3 and 5 are. A slip of the hand stands once."""
    return holds_codes(numbers) and pc.count_distinct(texts).as_py() < len(texts)


def _parsed(columns: list[pa.Array], decimal: str) -> Iterator[tuple[np.ndarray, ...]]:
    """Of each: its numbers, where its text is, its float32 form, and if that was standardised."""
    for batch, count in in_batches(columns):
        numbers, is_text = (x.reshape(count, -1) for x in to_numbers(batch, decimal))
        narrow, lost = narrowed(numbers.T)
        yield from zip(numbers, is_text, narrow.T, lost, strict=True)


def to_table(
    sheet: Sheet, id_at: int | None, options: Reading, is_turned: bool = False
) -> DataTable:
    headings = sheet.titles
    own, n = options.of(sheet.name), len(sheet.columns[0])
    known = [x for x in own.leave_out if not is_turned or fold(x) in map(fold, headings)]
    unwanted = {match_name(name, headings, f"column of {sheet.name}") for name in known}
    kept = {match_name(name, headings, f"column of {sheet.name}") for name in own.keep}
    places = [i for i, heading in enumerate(headings) if i != id_at and heading not in unwanted]
    columns = [sheet.columns[i] for i in places]
    ids = None if id_at is None else strings(sheet.columns[id_at])
    decimal = own.decimal or decimal_mark(sheet, columns)
    table = DataTable(sheet.name, ids, np.ones(n, bool), np.empty((len(places), n), np.float32))
    remarks = defaultdict[str, list[str]](list)
    # A column also goes by the name of a table that it alone fills.
    aliases = [sheet.name] if len(places) == 1 else []
    line = "row" if is_turned else "column"
    parsed = zip(places, _parsed(columns, decimal), strict=True)
    for place, (numbers, is_text, narrow, lost) in parsed:
        heading, column, is_number = headings[place], sheet.columns[place], ~np.isnan(numbers)
        called = [heading, *aliases]
        # A feature may share the labels' heading.
        is_asked = is_asked_for(called, sheet.name, options) and heading not in table.texts
        if sheet.headings is None and not aliases:  # every such view has a "column 1" too
            is_asked = is_asked and np.array_equal(numbers, numbers.round(), equal_nan=True)
        may_be_dates = heading not in kept or is_text.any()
        is_meant_as_text = (
            (is_asked and _could_be_classes(column))
            or (may_be_dates and holds_dates(column, is_number | is_text))
            or (heading not in kept and _is_label_column(called, numbers))
            or (is_text.any() and _is_category(numbers, column.filter(is_text)))
        )
        fault = (
            ""
            if is_meant_as_text
            else _fault(table, f"{line} '{heading}'", column, is_text, is_number)
        )
        table.fault = table.fault or fault
        if is_meant_as_text or is_text.sum() > is_number.sum():
            table.texts[heading] = np.array(strings(column), dtype=object)
            if fault:
                table.misspelt.append(heading)
        elif not is_number.any():
            remarks["hold no value, and are left out"] += [heading] * bool(heading)
        elif heading not in kept and counts_rows(numbers, heading):
            remarks["count the rows, and are left out (a card can `keep` them)"].append(heading)
            continue
        else:
            table.values[len(table.features)] = narrow
            table.features.append(heading)
            remarks[FLATTENED] += [heading] * bool(lost)
        table.blank &= ~(is_number | is_text)
    if is_turned and is_summary(last := headings[-1]) and last not in kept | unwanted:
        table.fault = (
            f"{sheet.name} ends in a row called '{last}'. Remove it, or name it in a card's "
            "`leave_out` or `keep`."
        )
    remarks["are left out, as the card says"] = sorted(unwanted)
    table.values = table.values[: len(table.features)].T
    table.notes, table.has_header = list(sheet.notes), sheet.headings is not None
    table.notes += [
        f"In {sheet.name}, these {what}: {some(x)}." for what, x in remarks.items() if x
    ]
    return table if ids is None else _with_sound_ids(table, ids)


def _fault(
    table: DataTable, called: str, column: pa.Array, is_text: np.ndarray, is_number: np.ndarray
) -> str:
    """Of a column that is meant as numbers, which would otherwise be left out as text."""
    if not is_text.any():
        return ""
    where, row = f"In {table.name}, {called} holds", int(is_text.argmax())
    way_out = f"or list {called} in a card's `leave_out`."
    if is_text.sum() <= is_number.sum():
        sample = f"sample {table.ids[row]}" if table.ids else f"row {row + 1}"
        return (
            f"{where} '{column[row]}' for {sample}, which is not a number. Correct that cell, "
            f"leave it empty, {way_out}"
        )
    dressed = r"^[-+(]?[$€£¥<>]? ?[-+]?([\d.,' ]| -)*\d[  ]?[-%€)]?$"
    if pc.all(pc.match_substring_regex(column.filter(is_text), dressed)).as_py():
        return (
            f"{where} values such as '{column[row]}'. Save them as plain numbers with one decimal "
            f"mark, one to a cell, {way_out}"
        )
    return ""


def _with_sound_ids(table: DataTable, ids: list[str]) -> DataTable:
    has_id = np.array([bool(each) for each in ids], dtype=bool)
    if (nameless := ~has_id & ~table.blank).any():
        raise InputError(
            f"In {table.name}, row {nameless.argmax() + 1} has values but no id. Give it one."
        )
    return table.take(has_id)


def repeated_id(table: DataTable) -> str:
    """The refusal, if there is one."""
    each, count = (Counter(table.ids).most_common(1) or [("", 0)])[0]
    pivot = (
        " If each row is one measurement, pivot it to a row per sample, or head its columns "
        "sample, feature, value and view."
    )
    return (
        f"In {table.name}, the id '{each}' stands in {count} rows. Keep one row per sample, name "
        f"the column of ids with --id-column, or leave the table out with --variables."
        f"{pivot * bool(table.texts)}"
    ) * (count > 1)


def _grouped(mark: str, decimal: str) -> str:
    """Numbers whose thousands are set apart by `mark`."""
    return rf"^[-+−]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{decimal}]\d*)?$"


def decimal_mark(sheet: Sheet, columns: list[pa.Array]) -> str:
    """Infer the decimal mark from the values that only one reading fits, or ask for it."""
    texts = [column for column in columns if pa.types.is_string(column.type)]
    doubtful = {}
    for mark, other in (",.", ".,"):
        for column, _ in in_batches(texts):
            marked = column.filter(pc.match_substring(column, mark))
            if not len(marked):
                continue
            marked = marked.filter(
                pc.match_substring_regex(marked, r"(?i)^[-+−]?[\d.,]*\d(e[-+]?\d+)?$")
            )
            marked = marked.filter(pc.invert(pc.match_substring_regex(marked, _DATE.pattern)))
            sure = pc.match_substring_regex(marked, rf"[{mark}]\d+((?i)e[-+]?\d+)?$")
            sure = pc.and_not(sure, pc.match_substring_regex(marked, _grouped(mark, other)))
            if pc.any(sure).as_py():
                return mark
            if len(marked):
                doubtful[mark] = marked[0].as_py()
    value = doubtful.get(",") or (doubtful.get(".") if sheet.delimiter == ";" else None)
    if value:
        raise InputError(
            f"In {sheet.name}, '{value}' could have a decimal mark or a thousands mark. Say which "
            "is the decimal mark: --decimal . or --decimal ,"
        )
    return "."


def holds_dates(column: pa.Array, is_filled: np.ndarray) -> bool:
    """Return whether a column holds dates that look like numbers, as 01.03.2021 and 20210301 do."""
    rows = np.flatnonzero(is_filled)
    if len(rows) < _FEWEST_DATES:
        return False
    # Two cells rule out nearly every column, and a table may have tens of thousands.
    if not any(_DATE.match(str(column[row].as_py())) for row in rows[[0, -1]]):
        return False
    is_date = pc.match_substring_regex(column.cast(pa.string()), _DATE.pattern)
    return bool(pc.sum(is_date).as_py() >= _LEAST_SHARE_OF_DATES * len(rows))


def in_batches(columns: list[pa.Array]) -> Iterator[tuple[pa.Array, int]]:
    """Neighbours of one type, end to end, and their count: omics tables have too many to loop."""
    size = max(1, _BATCH_CELLS // max(1, len(columns[0]))) if columns else 1
    for _, group in groupby(columns, key=lambda column: column.type):
        alike = list(group)
        for start in range(0, len(alike), size):
            yield pa.concat_arrays(batch := alike[start : start + size]), len(batch)


def narrowed(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """N×d values as float32, and the columns that had to be standardised to survive that."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        narrow = values.astype(np.float32, copy=False)  # too large: refused later, as infinite
        if values.dtype.itemsize < 4 or values.dtype == np.float32:
            return narrow, np.zeros(values.shape[1], dtype=bool)
        top, bottom = np.nanmax(values, axis=0).astype(float), np.nanmin(values, axis=0)
        size, span = np.maximum(abs(top), abs(bottom.astype(float))), top - bottom
        # Below the first bound, the differences are themselves rounding.
        flat = (span > 1e-13 * size) & ((span < _FEWEST_STEPS * 6e-8 * size) | (size < 1e-36))
        lost = flat.copy()
        lost[flat] = (np.nan_to_num(narrow[:, flat]) != np.nan_to_num(values[:, flat])).any(axis=0)
        scaled = (values[:, lost] - bottom[lost]) / span[lost]
        narrow[:, lost] = (scaled - np.nanmean(scaled, axis=0)) / np.nanstd(scaled, axis=0)
    return narrow, lost


def to_numbers(column: pa.Array, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The values, with NaN for blanks and for text; and where the text is."""
    if not pa.types.is_string(column.type):
        return column.to_numpy(zero_copy_only=False), np.zeros(len(column), dtype=bool)
    text, thousands = pc.utf8_lower(column), (",."[decimal == ","]) + "' \u00a0\u202f"
    blank = pc.is_in(text, pa.array(BLANKS))
    if decimal == "," or not pc.all(pc.or_(blank, pc.match_substring_regex(text, _NUMBER))).as_py():
        ungrouped = pc.replace_substring_regex(text, f"[{thousands}]", "")
        text = pc.if_else(
            pc.match_substring_regex(text, _grouped(thousands, decimal)), ungrouped, text
        )
        # Beside decimal commas, a point that groups no thousands is a fault and must not parse.
        changes = [(".", "·"), (",", ".")] if decimal == "," else []
        for old, new in [*changes, ("−", "-"), ("true", "1"), ("false", "0")]:
            text = pc.replace_substring(text, old, new)
    is_number = pc.match_substring_regex(text, _NUMBER)
    values = pc.if_else(is_number, pc.utf8_ltrim(text, "+"), None).cast(pa.float64())
    is_text = pc.invert(pc.or_(is_number, blank))
    return values.to_numpy(zero_copy_only=False), is_text.to_numpy(zero_copy_only=False)
