"""A section of a paper before it has a format: headings, paragraphs, tables and figures."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from imvc.bench.analysis.notes import Kind, Note, detail, grouped, in_words
from imvc.bench.render import latex, markdown
from imvc.bench.render.drawings import Drawing
from imvc.bench.render.footnotes import Footnotes
from imvc.bench.render.latex import escape
from imvc.bench.render.page_layout import SMALLEST, WIDE_TEXT_WIDTH, lay_out
from imvc.bench.render.report import Report
from imvc.bench.render.table import Table


class Cite(NamedTuple):
    """A citation in a paragraph, by its BibTeX key."""

    key: str


class Float(NamedTuple):
    """A table or figure. In a paragraph, it stands for its number."""

    kind: Literal["Table", "Figure"]
    name: str


class Heading(NamedTuple):
    """The title of a subsection."""

    text: str


Piece = str | Cite | Float


class Paragraph(NamedTuple):
    """Running text, with an optional opening in bold."""

    pieces: Sequence[Piece]
    lead: str = ""


@dataclass
class _PlacedNotes:
    """Where each note stands. Serious ones and the keys to marks stay with their first table."""

    tables: dict[str, Table] = field(default_factory=dict)
    """With only the notes that are printed under them."""
    _printed: set[Note] = field(default_factory=set)
    _in_appendix: dict[tuple[str, str], list[Float]] = field(default_factory=dict)
    """By mark and text: the tables and figures that a note is about."""

    def add_table(self, block: Float, table: Table) -> None:
        """Divide a table's notes."""
        footnotes = {}
        notes = []
        has_earlier_marks = False
        has_appendix_notes = False
        unmarked = [("", note) for note in dict.fromkeys(table.notes)]
        used = table.marks()
        for mark, note in [*(x for x in table.footnotes.items() if x[0] in used), *unmarked]:
            is_key = note.kind is Kind.TEST or (mark and note.kind is not Kind.REMARK)
            if not note.kind.is_serious and not is_key:
                self._in_appendix.setdefault((mark, note.text), []).append(block)
                has_appendix_notes = True
            elif not mark:
                notes.append(note)
            elif note in self._printed:
                has_earlier_marks = True
            else:
                footnotes[mark] = note
                self._printed.add(note)
        if has_earlier_marks:
            notes.append(detail("A mark means the same as in the earlier tables."))
        if has_appendix_notes:
            notes.append(detail("The appendix has further notes."))
        self.tables[block.name] = replace(table, footnotes=footnotes, notes=notes)

    def add_figure(self, block: Float, notes: Sequence[Note]) -> None:
        """Take a figure's notes, but for the serious ones."""
        for note in dict.fromkeys(notes):
            if not note.kind.is_serious:
                self._in_appendix.setdefault(("", note.text), []).append(block)

    def by_floats(self) -> dict[tuple[Float, ...], list[tuple[str, str]]]:
        """Return the appendix's notes, under the tables and figures that they are about."""
        return grouped(self._in_appendix, lambda note: tuple(self._in_appendix[note]))


@dataclass
class Document:
    """The section and its appendix, to which each part of the paper adds."""

    report: Report
    command: str
    blocks: list[Heading | Paragraph | Float] = field(default_factory=list)
    appendix: list[Float] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Part → why the method cannot give it."""
    _drawings: dict[str, Drawing] = field(default_factory=dict)
    _footnotes: Footnotes = field(default_factory=Footnotes)

    def heading(self, text: str) -> None:
        """Start a subsection."""
        self.blocks.append(Heading(text))

    @contextmanager
    def under(self, heading: str) -> Iterator[None]:
        """Put the heading above what the block adds, if it adds anything."""
        start = len(self.blocks)
        yield
        if len(self.blocks) > start:
            self.blocks.insert(start, Heading(heading))

    def say(self, *pieces: Piece, lead: str = "") -> None:
        """Add a paragraph, which opens with `lead` in bold."""
        self.blocks.append(Paragraph(pieces, lead))

    def table(self, name: str, table: Table, in_appendix: bool = False) -> Float:
        """Add a table, also as files of its own, and return what refers to it."""
        self.report.add_table(name, self._footnotes.adopt(table), self.command)
        added = Float("Table", name)
        if in_appendix:
            self.appendix.append(added)
        else:
            self.blocks.append(added)
        return added

    def figure(self, name: str, drawing: Drawing) -> Float:
        """Add a figure, also as files of its own, and return what refers to it."""
        self.report.add_figure(name, drawing, self.command)
        self._drawings[name] = drawing
        added = Float("Figure", name)
        self.blocks.append(added)
        return added

    @property
    def _floats(self) -> list[Float]:
        """Return the tables and figures, in the order of their numbers."""
        return [block for block in (*self.blocks, *self.appendix) if isinstance(block, Float)]

    @cached_property
    def _placed_notes(self) -> _PlacedNotes:
        """Place each note once: under the first table that needs it, or else in the appendix."""
        placed = _PlacedNotes()
        for block in self._floats:
            if block.kind == "Table":
                placed.add_table(block, self.report.tables[block.name].table)
            else:
                placed.add_figure(block, self._drawings[block.name].notes)
        return placed

    def _under_figure(self, name: str) -> list[str]:
        """Return the notes that a reader must see beside a figure."""
        notes = dict.fromkeys(self._drawings[name].notes)
        return [note.text for note in notes if note.kind.is_serious]

    def _block_to_latex(self, block: Heading | Paragraph | Float) -> str:
        """Write one heading, paragraph, table or figure."""
        if isinstance(block, Heading):
            return rf"\subsection{{{escape(block.text)}}}"
        if isinstance(block, Paragraph):
            lead = rf"\paragraph{{{escape(block.lead)}.}} " if block.lead else ""
            return lead + "".join(map(_piece_to_latex, block.pieces))
        if block.kind == "Table":
            return self._table_to_latex(block.name)
        drawing = self._drawings[block.name]
        notes = self._under_figure(block.name)
        return latex.figure_to_latex(block.name, str(drawing.caption), notes, drawing.is_wide, ".")

    def _table_to_latex(self, name: str) -> str:
        """Write a table. One that a narrow template must split stays whole in a wide one."""
        table = self._placed_notes.tables[name]
        narrow = lay_out(table, smallest_in_column=SMALLEST)
        wide = lay_out(table, WIDE_TEXT_WIDTH, SMALLEST)
        if len(wide.parts) == len(narrow.parts):
            return latex.to_latex(table, name, narrow)
        first, second = (latex.to_latex(table, name, layout) for layout in (narrow, wide))
        return f"\\ifdim\\textwidth<{WIDE_TEXT_WIDTH}pt\n{first}\\else\n{second}\\fi"

    def to_latex(self) -> str:
        """Write the section."""
        start = [
            r"% Needs \usepackage{booktabs,amssymb,graphicx}",
            r"\section{Experiments}\suppressfloats[t]",
        ]
        return _joined([*start, *map(self._block_to_latex, self.blocks)])

    def appendix_to_latex(self) -> str:
        """Write the appendix: its tables, and the notes to all tables and figures."""
        start = [r"\section{Further results and notes}", r"{\footnotesize\input{notes}\par}"]
        return _joined([*start, *map(self._block_to_latex, self.appendix)])

    def notes_to_latex(self) -> str:
        """Write the notes that stand under no table or figure."""
        paragraphs = []
        for floats, notes in self._placed_notes.by_floats().items():
            heading = in_words(map(_piece_to_latex, floats))
            texts = " ".join(latex.note_texts(notes))
            paragraphs.append(rf"\paragraph{{Notes to {heading}.}} {texts}")
        return _joined(paragraphs)

    def _number(self, block: Float) -> str:
        """Return a table's or figure's name in Markdown, as in `Table 2`."""
        same_kind = [each for each in self._floats if each.kind == block.kind]
        return f"{block.kind} {same_kind.index(block) + 1}"

    def _piece_to_markdown(self, piece: Piece) -> str:
        """Write one piece of a paragraph."""
        if isinstance(piece, Cite):
            return f" [@{piece.key}]" if piece.key else ""
        return self._number(piece) if isinstance(piece, Float) else markdown.escape_inline(piece)

    def _block_to_markdown(self, block: Heading | Paragraph | Float) -> str:
        """Write one heading, paragraph, table or figure."""
        if isinstance(block, Heading):
            return f"## {markdown.escape(block.text)}"
        if isinstance(block, Paragraph):
            lead = f"**{markdown.escape(block.lead)}.** " if block.lead else ""
            return lead + "".join(map(self._piece_to_markdown, block.pieces))
        number = self._number(block)
        if block.kind == "Table":
            table = self._placed_notes.tables[block.name]
            return f"**{number}.** {markdown.to_markdown(table, lay_out(table).parts)}"
        words = " ".join([str(self._drawings[block.name].caption), *self._under_figure(block.name)])
        return f"![{number}]({block.name}.png)\n\n**{number}.** {markdown.escape(words)}"

    def to_markdown(self) -> str:
        """Write the section and its appendix."""
        blocks = [*self.blocks, Heading("Appendix"), *self.appendix]
        parts = ["# Experiments", *map(self._block_to_markdown, blocks)]
        for floats, notes in self._placed_notes.by_floats().items():
            parts.append(markdown.notes_to_markdown(notes, in_words(map(self._number, floats))))
        return _joined(parts)


def _piece_to_latex(piece: Piece) -> str:
    """Write one piece of a paragraph."""
    if isinstance(piece, Cite):
        return rf"~\cite{{{piece.key}}}" if piece.key else ""
    if isinstance(piece, Float):
        return rf"{piece.kind}~\ref{{{latex.label_of(*piece)}}}"
    return escape(piece)


def _joined(parts: Sequence[str]) -> str:
    """Return the parts as the paragraphs of one file."""
    return "\n\n".join(part.rstrip() for part in parts) + "\n"
