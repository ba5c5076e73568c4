"""Names and cells that are safe to write to disk."""

import hashlib
import re

import pandas as pd


def file_name(*parts: object) -> str:
    """A name that any file system and LaTeX take. Different texts get different names."""
    text = "_".join(map(str, parts))
    safe = re.sub(r"[^A-Za-z0-9_.-]+", "-", text).strip("-.")[:80]
    return (
        text
        if safe == text
        else f"{safe}-{hashlib.sha256(text.encode()).hexdigest()[:6]}".lstrip("-")
    )


def slug(text: str) -> str:
    """Return a label's words as a plain file name. Two labels may get the same."""
    return "_".join(re.findall(r"[a-z0-9.]+", text.lower())) or "_"


def starts_like_formula(value: object) -> bool:
    return isinstance(value, str) and value.startswith(tuple("=+-@\t\r"))


def _as_text(value: object) -> object:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe leads it."""
    return f"'{value}" if starts_like_formula(value) else value


def to_csv(data: pd.DataFrame) -> str:
    safe = data.rename(columns=_as_text)
    for place, kind in enumerate(data.dtypes):
        if kind.kind == "O":
            safe.isetitem(place, data.iloc[:, place].map(_as_text))
    return str(safe.to_csv(index=False, lineterminator="\n", float_format="%.6g"))
