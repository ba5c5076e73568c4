"""Columns of text as numbers, however a spreadsheet wrote them."""

import re
import warnings
from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imvc.datasets.errors import InputError
from imvc.datasets.readers.sheets import BLANKS, Sheet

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
