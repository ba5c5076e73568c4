"""A folder of tables and figures, each with the command that made it."""

import json
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from imvc.bench.analysis.basis import Basis, still_holds
from imvc.bench.plan.looks import Looks
from imvc.bench.render.fitting import lay_out
from imvc.bench.render.footnotes import for_print
from imvc.bench.render.latex import figure_to_latex, notes_to_latex, to_latex
from imvc.bench.render.latex_text import UNPRINTABLE, unprintable
from imvc.bench.render.markdown import notes_to_markdown, to_markdown
from imvc.bench.render.safe_text import to_csv
from imvc.bench.render.styling import styled_table
from imvc.bench.render.table import Table
from imvc.bench.store.files import ensure_writable, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger("imvc")


class TableItem(NamedTuple):
    table: Table
    command: str
    is_detail: bool
    """For looking up: not printed, and folded on the page."""


class Standing(NamedTuple):
    """Who is best at one rate."""

    rate: str
    sentences: list[str]
    board: Table


class FigureItem(NamedTuple):
    caption: str
    command: str
    basis: Basis | None = None


@dataclass
class Report:
    folder: Path
    looks: Looks = field(default_factory=Looks)
    option: str = "--reports"
    """The flag that chooses the folder."""
    tables: dict[str, TableItem] = field(default_factory=dict)
    figures: dict[str, FigureItem] = field(default_factory=dict)
    data: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The numbers of every table and figure, by name."""
    standings: list[Standing] = field(default_factory=list)
    """What the page opens with."""
    _said: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        ensure_writable(self.folder, self.option)

    def add_table(self, name: str, table: Table, command: str, is_detail: bool = False) -> None:
        table = styled_table(table, self.looks)
        printed, notes = for_print(table)
        layout = lay_out(printed)
        if table.run_ids:
            self._replace_record(name, table.run_ids, command)
        write_text(self.folder / f"{name}.md", to_markdown(printed, layout.parts))
        self._write_latex(self.folder / f"{name}.tex", to_latex(printed, name, layout))
        write_text(self.folder / f"{name}.csv", to_csv(table.data))
        self._remove(f"{name}_notes", "md", "tex")
        if notes:
            write_text(self.folder / f"{name}_notes.md", notes_to_markdown(notes, name))
            self._write_latex(self.folder / f"{name}_notes.tex", notes_to_latex(notes, name))
        self.tables[name], self.data[name] = TableItem(table, command, is_detail), table.data
        also = f" and {name}_notes.{{md,tex}}" * bool(notes)
        log.info("Wrote %s.{md,tex,csv}%s", self.folder / name, also)

    def remove_table(self, name: str) -> None:
        """So that what an earlier report wrote does not pass for part of this one."""
        self._remove(name, "md", "tex", "csv")
        self._remove(f"{name}_notes", "md", "tex")

    def remove_figures(self, pattern: str) -> None:
        for record in self.folder.glob(f"captions/{pattern}.json"):
            self._remove(record.stem, "pdf", "png")
            self._remove(f"captions/{record.stem}", "json", "tex")

    def _remove(self, name: str, *suffixes: str) -> None:
        for suffix in suffixes:
            (self.folder / f"{name}.{suffix}").unlink(missing_ok=True)

    def _say_once(self, subject: str, message: str) -> None:
        if subject not in self._said:
            log.warning(message)
        self._said.add(subject)

    def _write_latex(self, path: Path, latex: str) -> None:
        if letters := unprintable(latex):
            advice = UNPRINTABLE.format(letters)
            self._say_once("latex", f"{path}: {advice}")
            latex = f"% {advice}\n{latex}"
        write_text(path, latex)

    def _replace_record(self, name: str, run_ids: frozenset[str], command: str) -> None:
        """Says how to get back a table whose runs the new one does not all show."""
        path = self.folder / "captions" / "tables" / f"{name}.json"
        with suppress(OSError, ValueError, KeyError, TypeError):
            old = json.loads(path.read_bytes())
            if old["command"] != command and set(old["runs"]) - run_ids:
                log.warning(
                    "This replaces a %s of other runs, which stay in the store. To get it back: %s",
                    name,
                    old["command"],
                )
        write_text(path, json.dumps({"command": command, "runs": sorted(run_ids)}))

    def add_figure(
        self,
        name: str,
        figure: "Figure",
        caption: str,
        command: str,
        data: pd.DataFrame,
        basis: Basis | None = None,
    ) -> None:
        from imvc.bench.render.figures.style import NO_GLYPHS, save

        if letters := save(figure, self.folder, name):
            self._say_once("fonts", NO_GLYPHS.format(letters))
        latex = figure_to_latex(name, caption, figure.get_figwidth())
        self._write_latex(self.folder / "captions" / f"{name}.tex", latex)
        self.figures[name] = FigureItem(caption, command, basis)
        self.data.setdefault(name, data)
        write_text(
            self.folder / "captions" / f"{name}.json", json.dumps(self.figures[name]._asdict())
        )
        log.info("Wrote %s.{pdf,png}", self.folder / name)

    def include_earlier_figures(self, runs: pd.DataFrame) -> None:
        """Those that other commands left in the folder, marked unless `runs` still give them."""
        for path in sorted(self.folder.glob("*.png")):
            record = self.folder / "captions" / f"{path.stem}.json"
            if path.stem in self.figures or not record.exists():
                continue
            try:
                item = FigureItem(**json.loads(record.read_bytes()))
                holds = item.basis is not None and still_holds(item.basis, runs)
            except (ValueError, TypeError, KeyError):
                item, holds = FigureItem("", "bench plot"), False
            if not holds:
                cause = (
                    "its runs have changed" if item.basis else "nothing says which runs it shows"
                )
                log.warning("%s is out of date: %s. Draw it again: %s", path, cause, item.command)
                warning = f"OUT OF DATE ({cause}; the command below draws it again):"
                item = item._replace(caption=f"{warning} {item.caption}")
            self.figures[path.stem] = item

    def name_earlier_tables(self) -> None:
        for path in sorted(self.folder.glob("*.tex")):
            if path.stem not in self.tables and path.with_suffix(".csv").exists():
                log.warning("%s is not part of this report, and may be out of date.", path)
