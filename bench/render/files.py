"""A table as files."""

from pathlib import Path

import pandas as pd

from imvc.bench.render.latex import to_latex
from imvc.bench.render.markdown import to_markdown
from imvc.bench.render.table import Table
from imvc.bench.store.files import atomic


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def _as_text(value: object) -> object:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe leads it."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def to_csv(data: pd.DataFrame) -> str:
    safe = data.map(_as_text).rename(columns=_as_text)
    return str(safe.to_csv(index=False, lineterminator="\n", float_format="%.6g"))


def write_table(table: Table, folder: Path, name: str) -> None:
    write_text(folder / f"{name}.md", to_markdown(table))
    write_text(folder / f"{name}.tex", to_latex(table, name))
    write_text(folder / f"{name}.csv", to_csv(table.data))
