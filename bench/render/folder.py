"""A folder of tables and figures, each with the command that made it."""

import json
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from glob import escape
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import pandas as pd

from imvc.bench.analysis.basis import Basis, still_holds
from imvc.bench.plan.looks import Looks
from imvc.bench.render.fitting import lay_out
from imvc.bench.render.footnotes import for_print
from imvc.bench.render.latex import figure_to_latex, notes_to_latex, to_latex
from imvc.bench.render.latex_text import UNPRINTABLE, unprintable
from imvc.bench.render.markdown import notes_to_markdown, to_markdown
from imvc.bench.render.output import OutputFolder
from imvc.bench.render.safe_text import to_csv
from imvc.bench.render.styling import styled_table
from imvc.bench.render.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger("imvc")
PAGE = "index.html"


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
    """Add to it within a `with` block."""

    output: OutputFolder
    looks: Looks = field(default_factory=Looks)
    tables: dict[str, TableItem] = field(default_factory=dict)
    figures: dict[str, FigureItem] = field(default_factory=dict)
    data: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The numbers of every table and figure, by name."""
    standings: list[Standing] = field(default_factory=list)
    """What the page opens with."""
    _said: set[str] = field(default_factory=set)

    @property
    def folder(self) -> Path:
        return self.output.path

    def __enter__(self) -> Self:
        self.output.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        # The page shows the other files as they were when it was written.
        changed = [*self.output.replaced, *self.output.retired()]
        is_shown = any(not name.startswith("captions/") for name in changed)
        if is_shown and self.output.has_written(PAGE):
            self.output.retire([PAGE])
        self.output.__exit__(*error)

    def add_table(self, name: str, table: Table, command: str, is_detail: bool = False) -> None:
        table = styled_table(table, self.looks)
        printed, notes = for_print(table)
        layout = lay_out(printed)
        self.retire_table(name)
        if table.run_ids:
            self._replace_record(name, table.run_ids, command)
        self.output.write_text(f"{name}.md", to_markdown(printed, layout.parts))
        self._write_latex(f"{name}.tex", to_latex(printed, name, layout))
        self.output.write_text(f"{name}.csv", to_csv(table.data))
        if notes:
            self.output.write_text(f"{name}_notes.md", notes_to_markdown(notes, name))
            self._write_latex(f"{name}_notes.tex", notes_to_latex(notes, name))
        self.tables[name] = TableItem(table, command, is_detail)
        self.data[name] = table.data
        also = f" and {name}_notes.{{md,tex}}" if notes else ""
        log.info("Wrote %s.{md,tex,csv}%s", self.folder / name, also)

    def retire_table(self, name: str) -> None:
        """Move an earlier table aside unless it is added again, so that it passes for no new one.

        One that an earlier release wrote is in no manifest, and is known by its three formats.
        """
        formats = [f"{name}.{suffix}" for suffix in ("md", "tex", "csv")]
        files = [*formats, f"{name}_notes.md", f"{name}_notes.tex"]
        is_unlisted_table = all(
            (self.folder / file).is_file() and not self.output.has_written(file) for file in formats
        )
        self.output.retire(x for x in files if is_unlisted_table or self.output.has_written(x))

    def retire_figures(self, pattern: str) -> None:
        """As `retire_table`, for the figures whose names match. They are known by their records."""
        for record in self.folder.glob(f"captions/{pattern}.json"):
            name = record.stem
            captions = [f"captions/{name}.json", f"captions/{name}.tex"]
            self.output.retire([f"{name}.pdf", f"{name}.png", *captions])

    def _say_once(self, subject: str, message: str) -> None:
        if subject not in self._said:
            log.warning(message)
        self._said.add(subject)

    def _write_latex(self, name: str, latex: str) -> None:
        if letters := unprintable(latex):
            advice = UNPRINTABLE.format(letters)
            self._say_once("latex", f"{self.folder / name}: {advice}")
            latex = f"% {advice}\n{latex}"
        self.output.write_text(name, latex)

    def _replace_record(self, name: str, run_ids: frozenset[str], command: str) -> None:
        """Says how to get back a table whose runs the new one does not all show."""
        record = f"captions/tables/{name}.json"
        with suppress(OSError, ValueError, KeyError, TypeError):
            old = json.loads((self.folder / record).read_bytes())
            if old["command"] != command and set(old["runs"]) - run_ids:
                log.warning(
                    "This replaces a %s of other runs, which stay in the store. To get it back: %s",
                    name,
                    old["command"],
                )
        self.output.write_text(record, json.dumps({"command": command, "runs": sorted(run_ids)}))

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

        if letters := save(figure, self.output, name):
            self._say_once("fonts", NO_GLYPHS.format(letters))
        latex = figure_to_latex(name, caption, figure.get_figwidth())
        self._write_latex(f"captions/{name}.tex", latex)
        self.figures[name] = FigureItem(caption, command, basis)
        self.data.setdefault(name, data)
        self.output.write_text(f"captions/{name}.json", json.dumps(self.figures[name]._asdict()))
        log.info("Wrote %s.{pdf,png}", self.folder / name)

    def include_earlier_figures(self, runs: pd.DataFrame) -> None:
        """Add those that other commands left here, and retire those that `runs` no longer give."""
        retired = self.output.retired()
        for path in sorted(self.folder.glob("*.png")):
            record = self.folder / "captions" / f"{path.stem}.json"
            if path.stem in self.figures or path.name in retired or not record.exists():
                continue
            try:
                item = FigureItem(**json.loads(record.read_bytes()))
                holds = item.basis is not None and still_holds(item.basis, runs)
            except (ValueError, TypeError, KeyError):
                item, holds = FigureItem("", "bench plot"), False
            if holds:
                self.figures[path.stem] = item
            else:
                log.warning("%s may be out of date. To draw it again: %s", path, item.command)
                self.retire_figures(escape(path.stem))

    def name_earlier_tables(self) -> None:
        for path in sorted(self.folder.glob("*.tex")):
            is_earlier = path.stem not in self.tables and path.name not in self.output.retired()
            if is_earlier and path.with_suffix(".csv").exists():
                log.warning("%s is not part of this report, and may be out of date.", path)
