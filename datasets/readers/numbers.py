"""Columns of text as numbers, however a spreadsheet wrote them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imvc.datasets.errors import InputError
from imvc.datasets.readers.sheets import BLANKS, Sheet

_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"


def _grouped(mark: str, decimal: str) -> str:
    """Numbers whose thousands are set apart by `mark`."""
    return rf"^[-+−]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{decimal}]\d*)?$"


def decimal_mark(sheet: Sheet, columns: list[pa.Array]) -> str:
    """From the values that only one reading fits. Refuses a table with no such value."""
    texts = [column for column in columns if pa.types.is_string(column.type)]
    doubtful = {}
    for mark, other in (",.", ".,"):
        for column in texts:
            marked = column.filter(pc.match_substring(column, mark))
            if not len(marked):
                continue
            marked = marked.filter(
                pc.match_substring_regex(marked, r"(?i)^[-+−]?[\d.,]*\d(e[-+]?\d+)?$")
            )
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
