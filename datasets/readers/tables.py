"""Parsing a sheet into a table of ids, numeric features and text columns."""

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
from imvc.datasets.read_options import DatasetReadOptions
from imvc.datasets.readers.leaks import FEWEST_ROWS, counts_rows
from imvc.datasets.readers.names import is_label_name, is_summary, list_briefly
from imvc.datasets.readers.table_files import BLANKS, Sheet, to_strings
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
_BATCH_CELLS = 2**18
_FEWEST_STEPS = 100  # float32 steps that a feature must span


@dataclass
class DataTable:
    """A parsed table with samples in rows: its ids, its features and its text columns."""

    name: str
    ids: list[str] | None
    blank: np.ndarray
    """True for each row that is empty."""
    values: Any
    """An array, or the SparseView of a file that holds one."""
    features: list[str] = field(default_factory=list)
    texts: dict[str, np.ndarray] = field(default_factory=dict)
    """The columns that are not features, as text. Blanks are empty strings."""
    notes: list[str] = field(default_factory=list)
    reading: dict[str, str] = field(default_factory=dict)
    """How the table was read, in the keys of a card."""
    has_header: bool = True
    fault: str = ""
    """The error to raise if the table is used as a view."""
    malformed: list[str] = field(default_factory=list)
    """The text columns that hold numbers in a format that is refused."""

    def take(self, rows: np.ndarray) -> "DataTable":
        """Return the table with the selected rows only.

        Parameters
        ----------
        rows
            True for each row to keep.
        """
        if rows.all():
            return self
        ids = self.ids and [self.ids[row] for row in np.flatnonzero(rows)]
        texts = {name: column[rows] for name, column in self.texts.items()}
        return replace(self, ids=ids, blank=self.blank[rows], values=self.values[rows], texts=texts)


def is_asked_for(called: Iterable[str], table: str, options: DatasetReadOptions) -> bool:
    """Return whether --labels gives one of these names, alone or as `table.name`.

    Parameters
    ----------
    called
        The names of a column, or of several.
    table
        The name of their table.
    options
        The options that say how files are read.
    """
    if not options.labels:
        return False
    return fold(options.labels).removeprefix(f"{fold(table)}.") in map(fold, called)


def _is_label_column(called: list[str], numbers: np.ndarray) -> bool:
    """Return whether a column is named as the labels, and holds no fractions."""
    if len(called) == 1 and fold(called[0]).rstrip("0123456789") == "y":
        return False  # among several columns, as likely a coordinate
    is_named = any(map(is_label_name, called))
    return is_named and np.array_equal(numbers, numbers.round(), equal_nan=True)


def _could_be_classes(column: pa.Array) -> bool:
    """Return whether a column's values recur enough to be classes."""
    return len(column) < FEWEST_ROWS or 2 * pc.count_distinct(column).as_py() <= len(column)


def _is_category(numbers: np.ndarray, texts: pa.Array) -> bool:
    """Return whether a mix of numbers and text is categorical, as layers 1, 2/3 and 5 are.

    Its texts then recur, unlike typing errors.
    """
    return holds_codes(numbers) and pc.count_distinct(texts).as_py() < len(texts)


def _parsed(columns: list[pa.Array], decimal: str) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield each column's numbers, text mask, float32 values and whether it was standardised."""
    for batch, count in in_batches(columns):
        numbers, is_text = (x.reshape(count, -1) for x in to_numbers(batch, decimal))
        narrow, lost = to_float32(numbers.T)
        yield from zip(numbers, is_text, narrow.T, lost, strict=True)


def to_table(
    sheet: Sheet, id_at: int | None, options: DatasetReadOptions, is_transposed: bool = False
) -> DataTable:
    """Parse a sheet's columns into features and text, leaving out row numbers.

    Parameters
    ----------
    sheet
        The sheet, with samples in rows.
    id_at
        The position of its id column, if it has one.
    options
        The options that say how files are read.
    is_transposed
        Whether the file has its samples in columns.
    """
    headings = sheet.titles
    table_options = options.of(sheet.name)
    n = len(sheet.columns[0])
    known = [
        x for x in table_options.leave_out if not is_transposed or fold(x) in map(fold, headings)
    ]
    unwanted = {match_name(name, headings, f"column of {sheet.name}") for name in known}
    kept = {match_name(name, headings, f"column of {sheet.name}") for name in table_options.keep}
    places = [i for i, heading in enumerate(headings) if i != id_at and heading not in unwanted]
    columns = [sheet.columns[i] for i in places]
    ids = None if id_at is None else to_strings(sheet.columns[id_at])
    decimal = table_options.decimal or decimal_mark(sheet, columns)
    table = DataTable(sheet.name, ids, np.ones(n, bool), np.empty((len(places), n), np.float32))
    remarks = defaultdict[str, list[str]](list)
    # A column also goes by the name of a table that it alone fills.
    aliases = [sheet.name] if len(places) == 1 else []
    line = "row" if is_transposed else "column"
    parsed = zip(places, _parsed(columns, decimal), strict=True)
    for place, (numbers, is_text, narrow, lost) in parsed:
        heading = headings[place]
        column = sheet.columns[place]
        is_number = ~np.isnan(numbers)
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
        fault = ""
        if not is_meant_as_text:
            fault = _number_format_error(table, f"{line} '{heading}'", column, is_text, is_number)
        table.fault = table.fault or fault
        if is_meant_as_text or is_text.sum() > is_number.sum():
            table.texts[heading] = np.array(to_strings(column), dtype=object)
            if fault:
                table.malformed.append(heading)
        elif not is_number.any():
            remarks["hold no value, and are left out"] += [heading] if heading else []
        elif heading not in kept and counts_rows(numbers, heading):
            remarks["count the rows, and are left out (a card can `keep` them)"].append(heading)
            continue
        else:
            table.values[len(table.features)] = narrow
            table.features.append(heading)
            remarks[FLATTENED] += [heading] if lost else []
        table.blank &= ~(is_number | is_text)
    if is_transposed and is_summary(last := headings[-1]) and last not in kept | unwanted:
        table.fault = (
            f"{sheet.name} ends in a row called '{last}'. Remove it, or name it in a card's "
            "`leave_out` or `keep`."
        )
    remarks["are left out, as the card says"] = sorted(unwanted)
    table.values = table.values[: len(table.features)].T
    table.has_header = sheet.headings is not None
    table.notes = list(sheet.notes)
    for remark, affected in remarks.items():
        if affected:
            table.notes.append(f"In {sheet.name}, these {remark}: {list_briefly(affected)}.")
    return table if ids is None else _drop_rows_without_id(table, ids)


def _number_format_error(
    table: DataTable, called: str, column: pa.Array, is_text: np.ndarray, is_number: np.ndarray
) -> str:
    """Return the error for a numeric column with malformed cells, or else an empty string."""
    if not is_text.any():
        return ""
    where = f"In {table.name}, {called} holds"
    row = int(is_text.argmax())
    remedy = f"or list {called} in a card's `leave_out`."
    if is_text.sum() <= is_number.sum():
        sample = f"sample {table.ids[row]}" if table.ids else f"row {row + 1}"
        return (
            f"{where} '{column[row]}' for {sample}, which is not a number. Correct that cell, "
            f"leave it empty, {remedy}"
        )
    formatted_number = r"^[-+(]?[$€£¥<>]? ?[-+]?([\d.,' ]| -)*\d[  ]?[-%€)]?$"
    if pc.all(pc.match_substring_regex(column.filter(is_text), formatted_number)).as_py():
        return (
            f"{where} values such as '{column[row]}'. Save them as plain numbers with one decimal "
            f"mark, one to a cell, {remedy}"
        )
    return ""


def _drop_rows_without_id(table: DataTable, ids: list[str]) -> DataTable:
    """Drop the empty rows without an id, and refuse a row that has values but no id."""
    has_id = np.array([bool(each) for each in ids], dtype=bool)
    nameless = ~has_id & ~table.blank
    if nameless.any():
        raise InputError(
            f"In {table.name}, row {nameless.argmax() + 1} has values but no id. Give it one."
        )
    return table.take(has_id)


def repeated_id_error(table: DataTable) -> str:
    """Return the error for a table's most repeated id, or else an empty string.

    Parameters
    ----------
    table
        The table to check.
    """
    if not table.ids:
        return ""
    sample, count = Counter(table.ids).most_common(1)[0]
    if count == 1:
        return ""
    message = (
        f"In {table.name}, the id '{sample}' appears in {count} rows. Keep one row per sample, "
        "name the column of ids with --id-column, or leave the table out with --variables."
    )
    if table.texts:
        message += (
            " If each row is one measurement, pivot it to a row per sample, or name its columns "
            "sample, feature, value and view."
        )
    return message


def _grouped(mark: str, decimal: str) -> str:
    """Return a regular expression for numbers whose thousands are separated by `mark`."""
    return rf"^[-+−]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{decimal}]\d*)?$"


def decimal_mark(sheet: Sheet, columns: list[pa.Array]) -> str:
    """Infer the decimal mark from the values that only one reading fits, or ask for it.

    Parameters
    ----------
    sheet
        The table, as columns of cells.
    columns
        The sheet's columns that may hold numbers.
    """
    texts = [column for column in columns if pa.types.is_string(column.type)]
    doubtful = {}
    for mark, other in ((",", "."), (".", ",")):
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
    """Return whether a column holds dates that look like numbers, such as 01.03.2021.

    Parameters
    ----------
    column
        The column's cells.
    is_filled
        True for each cell that is not blank.
    """
    rows = np.flatnonzero(is_filled)
    if len(rows) < _FEWEST_DATES:
        return False
    # Two cells rule out nearly every column, and a table may have tens of thousands.
    if not any(_DATE.match(str(column[row].as_py())) for row in rows[[0, -1]]):
        return False
    is_date = pc.match_substring_regex(column.cast(pa.string()), _DATE.pattern)
    return bool(pc.sum(is_date).as_py() >= _LEAST_SHARE_OF_DATES * len(rows))


def in_batches(columns: list[pa.Array]) -> Iterator[tuple[pa.Array, int]]:
    """Yield neighbouring columns of one type, concatenated, with their count.

    Omics tables have too many columns to parse one by one.

    Parameters
    ----------
    columns
        Columns of equal length.
    """
    size = max(1, _BATCH_CELLS // max(1, len(columns[0]))) if columns else 1
    for _, group in groupby(columns, key=lambda column: column.type):
        alike = list(group)
        for start in range(0, len(alike), size):
            batch = alike[start : start + size]
            yield pa.concat_arrays(batch), len(batch)


def to_float32(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Convert values to float32, standardising the columns that it would flatten.

    Return the converted values, and which columns were standardised.

    Parameters
    ----------
    values
        An N×d array of numbers.
    """
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        narrow = values.astype(np.float32, copy=False)  # too large: refused later, as infinite
        if values.dtype.itemsize < 4 or values.dtype == np.float32:
            return narrow, np.zeros(values.shape[1], dtype=bool)
        top = np.nanmax(values, axis=0).astype(float)
        bottom = np.nanmin(values, axis=0)
        size = np.maximum(abs(top), abs(bottom.astype(float)))
        span = top - bottom
        # Below the first bound, the differences are themselves rounding.
        flat = (span > 1e-13 * size) & ((span < _FEWEST_STEPS * 6e-8 * size) | (size < 1e-36))
        lost = flat.copy()
        lost[flat] = (np.nan_to_num(narrow[:, flat]) != np.nan_to_num(values[:, flat])).any(axis=0)
        scaled = (values[:, lost] - bottom[lost]) / span[lost]
        narrow[:, lost] = (scaled - np.nanmean(scaled, axis=0)) / np.nanstd(scaled, axis=0)
    return narrow, lost


def to_numbers(column: pa.Array, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """Parse a column. Return its numbers, with NaN for blanks and text, and where the text is.

    Parameters
    ----------
    column
        The column's cells.
    decimal
        The decimal mark, "." or ",".
    """
    if not pa.types.is_string(column.type):
        return column.to_numpy(zero_copy_only=False), np.zeros(len(column), dtype=bool)
    text = pc.utf8_lower(column)
    thousands = ("." if decimal == "," else ",") + "' \u00a0\u202f"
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
