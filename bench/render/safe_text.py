"""File names and CSV text that are safe to write to disk."""

import hashlib
import re

import pandas as pd


def file_name(*parts: object) -> str:
    """Join `parts` into a name that any file system and LaTeX accept.

    A name that had to be altered ends in a hash, so that different texts get different names.
    """
    text = "_".join(map(str, parts))
    safe = re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-.")[:80]
    if safe == text:
        return text
    suffix = hashlib.sha256(text.encode()).hexdigest()[:6]
    return f"{safe}-{suffix}".lstrip("-")


def slug(text: str) -> str:
    """Return a label's words as a plain file name. Two labels may get the same."""
    return "_".join(re.findall(r"[a-z0-9.]+", text.lower())) or "_"


def starts_like_formula(value: object) -> bool:
    """Return whether `value` is text that a spreadsheet would run as a formula."""
    return isinstance(value, str) and value.startswith(tuple("=+-@\t\r"))


def _as_text(value: object) -> object:
    """Put an apostrophe before text that starts like a formula, so no spreadsheet runs it."""
    return f"'{value}" if starts_like_formula(value) else value


def to_csv(data: pd.DataFrame) -> str:
    """Return `data` as CSV text, with six significant digits and no live formulas."""
    safe = data.rename(columns=_as_text)
    for position, dtype in enumerate(data.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, data.iloc[:, position].map(_as_text))
    return str(safe.to_csv(index=False, lineterminator="\n", float_format="%.6g"))
