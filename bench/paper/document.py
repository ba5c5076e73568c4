"""A section of a paper before it has a format: headings, paragraphs, tables and figures."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from imvc.bench.analysis.notes import Note
from imvc.bench.render.drawing import Drawing
from imvc.bench.render.formats import latex, markdown
from imvc.bench.render.formats.footnotes import for_print
from imvc.bench.render.formats.latex_text import escape
from imvc.bench.render.formats.page_layout import WIDE_TEXT_WIDTH, lay_out
from imvc.bench.render.report import Report
from imvc.bench.render.table import Table


class Cite(NamedTuple):
    key: str


class Float(NamedTuple):
    """In a paragraph, it stands for its number."""

    kind: Literal["Table", "Figure"]
    name: str


class Heading(NamedTuple):
    text: str


Piece = str | Cite | Float


class Paragraph(NamedTuple):
    pieces: Sequence[Piece]
    lead: str = ""


@dataclass
class Document:
    report: Report
    command: str
    blocks: list[Heading | Paragraph | Float] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Part → why the method cannot give it."""
    _drawings: dict[str, Drawing] = field(default_factory=dict)

    def heading(self, text: str) -> None:
        self.blocks.append(Heading(text))

    @contextmanager
    def under(self, heading: str) -> Iterator[None]:
        """Put the heading above what the block adds, if it adds anything."""
        start = len(self.blocks)
        yield
        if len(self.blocks) > start:
            self.blocks.insert(start, Heading(heading))

    def say(self, *pieces: Piece, lead: str = "") -> None:
        self.blocks.append(Paragraph(pieces, lead))

    def table(self, name: str, table: Table) -> Float:
        self.report.add_table(name, table, self.command)
        self.blocks.append(added := Float("Table", name))
        return added

    def figure(self, name: str, drawing: Drawing) -> Float:
        self.report.add_figure(name, drawing, self.command)
        self._drawings[name] = drawing
        self.blocks.append(added := Float("Figure", name))
        return added

    def _printed(self, name: str) -> Table:
        return for_print(self.report.tables[name].table)[0]

    def _under_figure(self, name: str) -> list[str]:
        notes = dict.fromkeys(self._drawings[name].notes)
        return [note.text for note in notes if note.kind.is_serious]

    def notes(self) -> list[tuple[Float, list[tuple[str, str]]]]:
        """Return the notes that are not printed with their table or figure, each text once."""
        found = []
        said: set[str] = set()
        for block in (block for block in self.blocks if isinstance(block, Float)):
            if block.kind == "Table":
                printed, apart = for_print(self.report.tables[block.name].table)
                said |= {text for _, text in printed.all_notes()}
            else:
                own: Sequence[Note] = self._drawings[block.name].notes
                apart = [("", note.text) for note in own if not note.kind.is_serious]
            if new := [(marks, text) for marks, text in apart if marks or text not in said]:
                found.append((block, new))
                said |= {text for _, text in new}
        return found

    def to_latex(self) -> str:
        def piece(each: Piece) -> str:
            if isinstance(each, Cite):
                return rf"~\cite{{{each.key}}}" if each.key else ""
            if isinstance(each, Float):
                return rf"{each.kind}~\ref{{{latex.label_of(*each)}}}"
            return escape(each)

        parts = [
            r"% Needs \usepackage{booktabs,amssymb,graphicx}",
            r"\section{Experiments}\suppressfloats[t]",
        ]
        for block in self.blocks:
            if isinstance(block, Heading):
                parts.append(rf"\subsection{{{escape(block.text)}}}")
            elif isinstance(block, Paragraph):
                lead = rf"\paragraph{{{escape(block.lead)}.}} " if block.lead else ""
                parts.append(lead + "".join(map(piece, block.pieces)))
            elif block.kind == "Table":
                parts.append(self._table_to_latex(block.name))
            else:
                drawing = self._drawings[block.name]
                notes = self._under_figure(block.name)
                caption = str(drawing.caption)
                parts.append(
                    latex.figure_to_latex(block.name, caption, notes, drawing.is_wide, ".")
                )
        return "\n\n".join(part.rstrip() for part in parts) + "\n"

    def _table_to_latex(self, name: str) -> str:
        """A table that a narrow template must split stays whole in a wide one."""
        table = self._printed(name)
        narrow = lay_out(table)
        wide = lay_out(table, WIDE_TEXT_WIDTH)
        if len(wide.parts) == len(narrow.parts):
            return latex.to_latex(table, name, narrow)
        first, second = (latex.to_latex(table, name, layout) for layout in (narrow, wide))
        return f"\\ifdim\\textwidth<{WIDE_TEXT_WIDTH}pt\n{first}\\else\n{second}\\fi"

    def notes_to_latex(self) -> str:
        notes = [latex.notes_to_latex(own, *block) for block, own in self.notes()]
        return "\n".join([r"\section*{Notes}", *notes]) if notes else ""

    def to_markdown(self) -> str:
        floats = [block for block in self.blocks if isinstance(block, Float)]

        def number(block: Float) -> str:
            return f"{block.kind} {[x for x in floats if x.kind == block.kind].index(block) + 1}"

        def piece(each: Piece) -> str:
            if isinstance(each, Cite):
                return f" [@{each.key}]" if each.key else ""
            return number(each) if isinstance(each, Float) else markdown.escape_inline(each)

        parts = ["# Experiments"]
        for block in self.blocks:
            if isinstance(block, Heading):
                parts.append(f"## {markdown.escape(block.text)}")
            elif isinstance(block, Paragraph):
                lead = f"**{markdown.escape(block.lead)}.** " if block.lead else ""
                parts.append(lead + "".join(map(piece, block.pieces)))
            elif block.kind == "Table":
                table = self._printed(block.name)
                parts.append(
                    f"**{number(block)}.** {markdown.to_markdown(table, lay_out(table).parts)}"
                )
            else:
                words = [str(self._drawings[block.name].caption), *self._under_figure(block.name)]
                parts.append(f"![{number(block)}]({block.name}.png)")
                parts.append(f"**{number(block)}.** {markdown.escape(' '.join(words))}")
        notes = [markdown.notes_to_markdown(own, number(block)) for block, own in self.notes()]
        parts += ["## Notes", *notes] if notes else []
        return "\n\n".join(part.rstrip() for part in parts) + "\n"
