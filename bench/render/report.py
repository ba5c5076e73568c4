"""A folder of tables and figures, each with the command that made it."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from glob import escape
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from imvc.bench.analysis.cells import Cell
from imvc.bench.analysis.figure_sources import FigureSources
from imvc.bench.analysis.ranking import Ranking
from imvc.bench.analysis.results import Entry
from imvc.bench.plan.run_spec import digest
from imvc.bench.plan.study import TableOptions
from imvc.bench.plugins.fingerprints import fingerprint
from imvc.bench.render import figures
from imvc.bench.render.drawings import Drawing
from imvc.bench.render.footnotes import for_print
from imvc.bench.render.latex import (
    UNPRINTABLE,
    figure_to_latex,
    notes_to_latex,
    to_latex,
    unprintable,
)
from imvc.bench.render.markdown import notes_to_markdown, to_markdown
from imvc.bench.render.output_folder import OutputFolder
from imvc.bench.render.page_layout import TEXT_WIDTH, lay_out
from imvc.bench.render.safe_text import to_csv
from imvc.bench.render.table import Table, styled_table

log = logging.getLogger("imvc")
PAGE = "index.html"
_MOST_LINES_TO_READ = 500


class TableItem(NamedTuple):
    table: Table
    command: str
    is_detail: bool
    """For looking up: not printed, and folded on the page."""
    files: Sequence[str]


class Verdict(NamedTuple):
    """Who is best at one rate, or in one category of the leaderboard."""

    name: str
    sentences: Sequence[str]
    warnings: Sequence[str]
    ranking: Ranking


class FigureItem(NamedTuple):
    """Its record in `captions/`, by which a later command knows it."""

    caption: str
    command: str
    basis: FigureSources | None = None
    title: str = ""
    notes: Sequence[str] = ()
    picture: str = ""
    """A hash of all that the picture depends on."""


@dataclass
class Report:
    """Add to it within a `with` block."""

    output: OutputFolder
    options: TableOptions = field(default_factory=TableOptions)
    tables: dict[str, TableItem] = field(default_factory=dict)
    figures: dict[str, FigureItem] = field(default_factory=dict)
    data: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The numbers of every table and figure, by name."""
    verdicts: list[Verdict] = field(default_factory=list)
    """What the page and the terminal open with."""
    cells: list[Cell] = field(default_factory=list)
    """Those of its tables, whose failed trials the page lists."""
    names_files: bool = True
    """Whether it says which files it writes."""
    text_width: float = TEXT_WIDTH
    """The points that a LaTeX table may span."""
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

    def add_table(
        self, name: str, table: Table | None, command: str, is_detail: bool = False
    ) -> None:
        """Write a table in every format. With nothing to show, only move an earlier one aside."""
        self.retire_table(name)
        if table is None or table.is_empty:
            return
        if is_detail and len(table.lines) > _MOST_LINES_TO_READ:
            self._add_data_alone(name, table, command)
            return
        table = styled_table(table, self.options)
        printed, notes = for_print(table)
        layout = lay_out(printed, self.text_width)
        if table.run_ids:
            self._replace_record(name, table.run_ids, command)
        self.write_latex(f"{name}.tex", to_latex(printed, name, layout))
        self.output.write_text(f"{name}.md", to_markdown(printed, layout.parts))
        self.output.write_text(f"{name}.csv", to_csv(table.data))
        files = [f"{name}.{suffix}" for suffix in ("tex", "md", "csv")]
        if notes:
            files += self._write_notes(name, notes, "Table", name)
        self.tables[name] = TableItem(table, command, is_detail, files)
        self.data[name] = table.data
        also = f" and {name}_notes.{{md,tex}}" if notes else ""
        self._say("Wrote %s.{md,tex,csv}%s", self.folder / name, also)

    def _add_data_alone(self, name: str, table: Table, command: str) -> None:
        self.output.write_text(f"{name}.csv", to_csv(table.data))
        self.tables[name] = TableItem(replace(table, lines=[]), command, True, [f"{name}.csv"])
        self.data[name] = table.data
        self._say("Wrote %s.csv", self.folder / name)

    def _write_notes(
        self, stem: str, notes: Sequence[tuple[str, str]], kind: str, name: str
    ) -> list[str]:
        self.write_latex(f"{stem}_notes.tex", notes_to_latex(notes, kind, name))
        self.output.write_text(f"{stem}_notes.md", notes_to_markdown(notes, name))
        return [f"{stem}_notes.tex", f"{stem}_notes.md"]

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
            endings = (".json", ".tex", "_notes.tex", "_notes.md")
            captions = [f"captions/{name}{ending}" for ending in endings]
            self.output.retire([f"{name}.pdf", f"{name}.png", *captions])

    def _say(self, message: str, *values: object) -> None:
        if self.names_files:
            log.info(message, *values)

    def _say_once(self, subject: str, message: str) -> None:
        if subject not in self._said:
            log.warning(message)
        self._said.add(subject)

    def write_latex(self, name: str, latex: str) -> None:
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

    def add_figure(self, name: str, drawing: Drawing, command: str) -> None:
        """Write a figure with its caption and notes. An unchanged one is not drawn again."""
        caption = drawing.caption
        settings = [version("imvc-bench"), fingerprint(Path("matplotlibrc"))]
        picture = digest([str(caption), drawing.data.to_csv(float_format="%.6g"), settings])
        files = [f"{name}.pdf", f"{name}.png"]
        earlier = self._figure_record(name)
        self.retire_figures(escape(name))
        if earlier and earlier.picture == picture and self.output.keep(files):
            self._say("Kept %s.{pdf,png}, which is unchanged.", self.folder / name)
        else:
            if letters := figures.style.save(drawing.draw(), self.output, name):
                self._say_once("fonts", figures.style.NO_GLYPHS.format(letters))
                picture = ""
            self._say("Wrote %s.{pdf,png}", self.folder / name)
        notes = list(dict.fromkeys(drawing.notes))
        serious = [note.text for note in notes if note.kind.is_serious]
        latex = figure_to_latex(name, str(caption), serious, drawing.is_wide)
        self.write_latex(f"captions/{name}.tex", latex)
        if others := [("", note.text) for note in notes if not note.kind.is_serious]:
            self._write_notes(f"captions/{name}", others, "Figure", name)
        texts = [note.text for note in notes]
        item = FigureItem(str(caption), command, drawing.sources, caption.title, texts, picture)
        record = item._asdict() | {"basis": drawing.sources and drawing.sources._asdict()}
        self.output.write_text(f"captions/{name}.json", json.dumps(record))
        self.figures[name] = item
        self.data.setdefault(name, drawing.data)

    def _figure_record(self, name: str) -> FigureItem | None:
        try:
            item = FigureItem(**json.loads((self.folder / f"captions/{name}.json").read_bytes()))
            sources = FigureSources(**item.basis) if isinstance(item.basis, dict) else None
            return item._replace(basis=sources, title=item.title or name)
        except (OSError, ValueError, TypeError):
            return None

    def include_earlier_figures(self, entries: Sequence[Entry]) -> None:
        """Add those that other commands left here, and retire those that these no longer give."""
        retired = self.output.retired()
        for path in sorted(self.folder.glob("*.png")):
            record = self.folder / "captions" / f"{path.stem}.json"
            if path.stem in self.figures or path.name in retired or not record.exists():
                continue
            item = self._figure_record(path.stem) or FigureItem("", "bench plot")
            if item.basis and item.basis.still_hold(entries):
                self.figures[path.stem] = item
            else:
                log.warning("%s may be out of date. To draw it again: %s", path, item.command)
                self.retire_figures(escape(path.stem))

    def name_earlier_tables(self) -> None:
        for path in sorted(self.folder.glob("*.tex")):
            is_earlier = path.stem not in self.tables and path.name not in self.output.retired()
            if is_earlier and path.with_suffix(".csv").exists():
                log.warning("%s is not part of this report, and may be out of date.", path)


class Written(NamedTuple):
    """A command's report, and how many of its runs failed."""

    report: Report
    failures: int = 0
