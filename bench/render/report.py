"""A folder of tables and figures, each with the command that made it."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from glob import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, Self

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
_MAX_DETAIL_LINES = 500


class _TableItem(NamedTuple):
    """A table of a report, with the command that made it and the names of its files."""

    table: Table
    command: str
    is_detail: bool
    """Whether it is only for look-up: it is not printed, and is collapsed on the page."""
    files: Sequence[str]


class Verdict(NamedTuple):
    """The conclusion on which method is best, at one rate or in one leaderboard category."""

    name: str
    sentences: Sequence[str]
    warnings: Sequence[str]
    ranking: Ranking


class _FigureItem(NamedTuple):
    """A figure of a report. Its record in `captions/` lets a later command recognise it."""

    caption: str
    command: str
    sources: FigureSources | None = None
    title: str = ""
    notes: Sequence[str] = ()
    picture_hash: str = ""
    """A hash of all that the picture depends on."""

    def to_record(self) -> dict[str, Any]:
        """Return the JSON record. Later releases read its keys, so they never change."""
        basis = None
        if self.sources is not None:
            basis = {
                "cells": self.sources.cells,
                "seeds": self.sources.seeds,
                "content": self.sources.content,
            }
        return {
            "caption": self.caption,
            "command": self.command,
            "basis": basis,
            "title": self.title,
            "notes": self.notes,
            "picture": self.picture_hash,
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        """Return the figure that a JSON record describes. An older record may lack some keys."""
        caption = record["caption"]
        basis = record.get("basis")
        sources = None
        if isinstance(basis, dict):
            sources = FigureSources(basis["cells"], basis["seeds"], basis["content"])
        return cls(
            caption,
            record["command"],
            sources,
            record.get("title", ""),
            record.get("notes", ()),
            record.get("picture", ""),
        )


@dataclass
class Report:
    """The tables and figures that one command writes to an output folder.

    Add them within a `with` block, which locks the folder.
    """

    output: OutputFolder
    options: TableOptions = field(default_factory=TableOptions)
    tables: dict[str, _TableItem] = field(default_factory=dict)
    figures: dict[str, _FigureItem] = field(default_factory=dict)
    data: dict[str, pd.DataFrame] = field(default_factory=dict)
    """The numbers of every table and figure, by name."""
    verdicts: list[Verdict] = field(default_factory=list)
    """The conclusions that the page and the terminal show first."""
    cells: list[Cell] = field(default_factory=list)
    """The cells of its tables. The page lists their failed trials."""
    names_files: bool = True
    """Whether to log the name of each table and figure that is written."""
    text_width: float = TEXT_WIDTH
    """The width that a LaTeX table may span, in points."""
    _warned_about: set[str] = field(default_factory=set)

    @property
    def folder(self) -> Path:
        """The path of the output folder."""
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
        """Write a table as LaTeX, Markdown and CSV.

        Parameters
        ----------
        name
            The name of its files, without the suffix.
        table
            If it is None or empty, an earlier table of that name is only moved aside.
        command
            The command that makes it again.
        is_detail
            Whether it is only for look-up. A very long such table is written as CSV alone.
        """
        self.retire_table(name)
        if table is None or table.is_empty:
            return
        if is_detail and len(table.lines) > _MAX_DETAIL_LINES:
            self._add_csv_only(name, table, command)
            return
        table = styled_table(table, self.options)
        printed, notes = for_print(table)
        layout = lay_out(printed, self.text_width)
        if table.run_ids:
            self._write_table_record(name, table.run_ids, command)
        self.write_latex(f"{name}.tex", to_latex(printed, name, layout))
        self.output.write_text(f"{name}.md", to_markdown(printed, layout.parts))
        self.output.write_text(f"{name}.csv", to_csv(table.data))
        files = [f"{name}.{suffix}" for suffix in ("tex", "md", "csv")]
        if notes:
            files += self._write_notes(name, notes, "Table", name)
        self.tables[name] = _TableItem(table, command, is_detail, files)
        self.data[name] = table.data
        also = f" and {name}_notes.{{md,tex}}" if notes else ""
        self._log_file("Wrote %s.{md,tex,csv}%s", self.folder / name, also)

    def _add_csv_only(self, name: str, table: Table, command: str) -> None:
        """Write a table as CSV alone, and list it on the page without its lines."""
        self.output.write_text(f"{name}.csv", to_csv(table.data))
        self.tables[name] = _TableItem(replace(table, lines=[]), command, True, [f"{name}.csv"])
        self.data[name] = table.data
        self._log_file("Wrote %s.csv", self.folder / name)

    def _write_notes(
        self, stem: str, notes: Sequence[tuple[str, str]], kind: str, name: str
    ) -> list[str]:
        """Write the notes to a table or figure as LaTeX and Markdown. Return the file names."""
        self.write_latex(f"{stem}_notes.tex", notes_to_latex(notes, kind, name))
        self.output.write_text(f"{stem}_notes.md", notes_to_markdown(notes, name))
        return [f"{stem}_notes.tex", f"{stem}_notes.md"]

    def retire_table(self, name: str) -> None:
        """Move the earlier table `name` aside at the end, unless it is added again.

        It could otherwise be mistaken for a new one. A table that an earlier release wrote is in no
        manifest, and is recognised by having all three formats.
        """
        formats = [f"{name}.{suffix}" for suffix in ("md", "tex", "csv")]
        files = [*formats, f"{name}_notes.md", f"{name}_notes.tex"]
        is_unlisted_table = all(
            (self.folder / file).is_file() and not self.output.has_written(file) for file in formats
        )
        self.output.retire(
            path for path in files if is_unlisted_table or self.output.has_written(path)
        )

    def retire_figures(self, pattern: str) -> None:
        """Move the figures matching a glob `pattern` aside at the end, unless added again.

        They are recognised by their records in `captions/`.
        """
        for record in self.folder.glob(f"captions/{pattern}.json"):
            name = record.stem
            endings = (".json", ".tex", "_notes.tex", "_notes.md")
            captions = [f"captions/{name}{ending}" for ending in endings]
            self.output.retire([f"{name}.pdf", f"{name}.png", *captions])

    def _log_file(self, message: str, *values: object) -> None:
        """Log a message about a written file, if `names_files` is set."""
        if self.names_files:
            log.info(message, *values)

    def _warn_once(self, subject: str, message: str) -> None:
        """Log a warning, unless there has been one on this subject."""
        if subject not in self._warned_about:
            log.warning(message)
        self._warned_about.add(subject)

    def write_latex(self, name: str, latex: str) -> None:
        """Write `latex` to the file `name`, and warn of characters that pdfLaTeX lacks."""
        if letters := unprintable(latex):
            advice = UNPRINTABLE.format(letters)
            self._warn_once("latex", f"{self.folder / name}: {advice}")
            latex = f"% {advice}\n{latex}"
        self.output.write_text(name, latex)

    def _write_table_record(self, name: str, run_ids: frozenset[str], command: str) -> None:
        """Record a table's command and runs.

        If it replaces another command's table, and lacks some of that one's runs, warn and say how
        to get the old table back.
        """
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
        """Write a figure with its caption and notes. An unchanged one is not drawn again.

        Parameters
        ----------
        name
            The name of its files, without the suffix.
        drawing
            The figure.
        command
            The command that makes it again.
        """
        caption = drawing.caption
        settings = [version("imvc-bench"), fingerprint(Path("matplotlibrc"))]
        picture_hash = digest([str(caption), drawing.data.to_csv(float_format="%.6g"), settings])
        files = [f"{name}.pdf", f"{name}.png"]
        earlier = self._read_figure_record(name)
        self.retire_figures(escape(name))
        if earlier and earlier.picture_hash == picture_hash and self.output.keep(files):
            self._log_file("Kept %s.{pdf,png}, which is unchanged.", self.folder / name)
        else:
            if missing_glyphs := figures.style.save(drawing.draw(), self.output, name):
                self._warn_once("fonts", figures.style.NO_GLYPHS.format(missing_glyphs))
                picture_hash = ""
            self._log_file("Wrote %s.{pdf,png}", self.folder / name)
        notes = list(dict.fromkeys(drawing.notes))
        serious = [note.text for note in notes if note.kind.is_serious]
        latex = figure_to_latex(name, str(caption), serious, drawing.is_wide)
        self.write_latex(f"captions/{name}.tex", latex)
        if others := [("", note.text) for note in notes if not note.kind.is_serious]:
            self._write_notes(f"captions/{name}", others, "Figure", name)
        texts = [note.text for note in notes]
        item = _FigureItem(
            str(caption), command, drawing.sources, caption.title, texts, picture_hash
        )
        self.output.write_text(f"captions/{name}.json", json.dumps(item.to_record()))
        self.figures[name] = item
        self.data.setdefault(name, drawing.data)

    def _read_figure_record(self, name: str) -> _FigureItem | None:
        """Return a figure as it was recorded, or None if its record cannot be read."""
        try:
            record = json.loads((self.folder / f"captions/{name}.json").read_bytes())
            item = _FigureItem.from_record(record)
        except (OSError, ValueError, TypeError, KeyError):
            return None
        return item._replace(title=item.title or name)

    def include_earlier_figures(self, entries: Sequence[Entry]) -> None:
        """Add the figures that other commands left here, if they are still up to date.

        A figure is retired, with a warning, unless `entries` has the same runs that it was drawn
        from.
        """
        retired = self.output.retired()
        for path in sorted(self.folder.glob("*.png")):
            record = self.folder / "captions" / f"{path.stem}.json"
            if path.stem in self.figures or path.name in retired or not record.exists():
                continue
            item = self._read_figure_record(path.stem) or _FigureItem("", "bench plot")
            if item.sources and item.sources.still_hold(entries):
                self.figures[path.stem] = item
            else:
                log.warning("%s may be out of date. To draw it again: %s", path, item.command)
                self.retire_figures(escape(path.stem))

    def name_earlier_tables(self) -> None:
        """Warn about each table in the folder that is not part of this report."""
        for path in sorted(self.folder.glob("*.tex")):
            is_earlier = path.stem not in self.tables and path.name not in self.output.retired()
            if is_earlier and path.with_suffix(".csv").exists():
                log.warning("%s is not part of this report, and may be out of date.", path)


class Written(NamedTuple):
    """A command's report, and how many of its runs failed."""

    report: Report
    failures: int = 0
