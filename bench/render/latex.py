"""Text, tables, their notes and figures as LaTeX."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

from pylatexenc.latexencode import get_builtin_uni2latex_dict

from imvc.bench.render.page_layout import (
    COLUMN_WIDTH,
    FIGURE,
    PADDING,
    SMALLEST,
    WIDE_FIGURE,
    WIDEST_TEXT,
    Layout,
    lay_out,
    longest_numbers,
    stub_widths,
    text_width,
)
from imvc.bench.render.table import Line, Table, Value

# pylatexenc leaves these alone, or sets them with a package that we do not ask for.
_EXTRA_ESCAPES = {
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    '"': r"\texttt{\char34}",
    "✓": r"\ensuremath{\checkmark}",
    "\n": " ",
    "²": r"\textsuperscript{2}",
} | {chr(ord("₀") + digit): rf"\ensuremath{{_{digit}}}" for digit in range(10)}
# Western and Central European letters, Greek, punctuation, and common signs.
_IN_EVERY_LATEX = re.compile(r"[\0-ĥĨ-ķĹ-ľŁ-ňŊ-ťŨ-žΑ-Ωα-ω–—‘-„†-•…‰‹›€™←-↕∞−×≈≠≤≥]")
_ONLY_IN_T1 = re.compile(r"\\(k|DH|dh|TH|th|NG|ng|DJ|dj)\b|\\(guil|quote\w+base)")
UNPRINTABLE = (
    "pdfLaTeX's default fonts lack {}. Compile with XeLaTeX or LuaLaTeX and a font that has "
    "them, as with \\usepackage{{fontspec}}\\setmainfont{{Noto Serif CJK SC}}, or give that row "
    "another label."
)
_STYLES = {"": "{}", "best": r"\textbf{{{}}}", "second": r"\underline{{{}}}"}
_SMALL = rf"\fontsize{{{SMALLEST}}}{{{SMALLEST + 1.5}}}\selectfont"
_STRETCH_ABOVE = 140  # points: a narrower table is not stretched to the line
_MAX_PENDING_FLOATS = 12  # LaTeX is sure to have room for this many unplaced floats


@cache
def _escape_character(letter: str) -> str:
    """Return the LaTeX for a character. One that the default fonts lack is unchanged."""
    if letter in _EXTRA_ESCAPES:
        return _EXTRA_ESCAPES[letter]
    if not _IN_EVERY_LATEX.match(letter):
        return letter
    macro: str = get_builtin_uni2latex_dict().get(ord(letter), letter)
    if _ONLY_IN_T1.match(macro):
        return rf"{{\fontencoding{{T1}}\selectfont{macro}}}"
    return f"{{{macro}}}" if re.search(r"\\[A-Za-z]+$", macro) else macro


def escape(text: str) -> str:
    """Return LaTeX that prints `text` literally."""
    return "".join(map(_escape_character, unicodedata.normalize("NFC", text))).replace("--", "-{}-")


def unprintable(latex: str) -> str:
    """Return the non-ASCII characters in `latex`, which `escape` had to leave unchanged."""
    return "".join(dict.fromkeys(re.findall(r"[^\0-\x7f]", latex)))


def _wrapped(latex: str, width: float) -> str:
    """Put LaTeX in a box of `width` points, whose lines may also break after `_` and `/`."""
    breakable = latex.replace(r"\_", r"\_\allowbreak{}").replace("/", r"/\allowbreak{}")
    return rf"\parbox[t]{{{width:.0f}pt}}{{\raggedright\strut {breakable}\strut}}"


def _text(text: str, size: int) -> str:
    """Escape a text, and wrap it if it is too wide at this font size."""
    is_long = text_width(text, size) > WIDEST_TEXT
    return _wrapped(escape(text), WIDEST_TEXT) if is_long else escape(text)


def _marks(marks: tuple[str, ...]) -> str:
    """Return the LaTeX for footnote marks."""
    return rf"\marked{{{escape(','.join(marks))}}}" if marks else ""


def _cell(cell: Value, size: int, longest: int) -> str:
    """Return a value as LaTeX. A number is padded to `longest` characters, to align digits."""
    text = cell.written(cell.value)
    padding = ""
    if isinstance(cell.value, str):
        text = _text(text, size)
    else:
        if len(text) < longest and not (cell.form or "").endswith("g"):
            padding = rf"\hphantom{{{'0' * (longest - len(text))}}}"
        text = f"$-${text[1:]}" if text.startswith("-") else escape(text)
    spread = "" if cell.spread is None else rf"\spread{{{cell.written(cell.spread)}}}"
    return padding + _STYLES[cell.emphasis].format(text) + spread + _marks(cell.marks)


def _stub(row: Line, size: int, width: float) -> list[str]:
    """Return the cells that name a row. The last has the row's marks and citation."""
    *first, last = (_text(name, size) for name in row.stub)
    if row.cite:  # wrapped, since a citation's length depends on the paper's style
        name = rf"{escape(row.stub[-1])}{_marks(row.marks)} \cite{{{row.cite}}}"
        return [*first, _wrapped(name, width)]
    return [*first, last + _marks(row.marks)]


def _line(cells: list[str]) -> str:
    """Join cells into one row of a tabular."""
    return " & ".join(cells) + r" \\"


def _heading(part: Table, size: int) -> list[str]:
    """Return the header rows: the column groups, if there are any, and the headings."""
    stub = part.stub[1:] if part.in_blocks else part.stub
    headings = [heading for _, heading in part.columns]
    lines = [_line([escape(name) for name in (*stub, *headings)])]
    if any(group for group, _ in part.groups()):
        spans = [""] * len(stub)
        rules = ""
        start = len(stub) + 1
        for group, width in part.groups():
            spans.append(rf"\multicolumn{{{width}}}{{c}}{{{_text(group, size)}}}")
            rules += rf"\cmidrule(lr){{{start}-{start + width - 1}}}" if group else ""
            start += width
        lines = [_line(spans), rules, *lines]
    return lines


def _tabular(part: Table, size: int, fills_line: bool) -> list[str]:
    """Return the lines of one part's tabular, stretched to the line width if `fills_line`."""
    first_stub = 1 if part.in_blocks else 0  # a block's name has a row of its own
    count = len(part.stub) - first_stub + len(part.columns)
    longest = longest_numbers(part)
    width = stub_widths(part, size)[-1]
    lines = [r"\toprule", *_heading(part, size)]
    for block in part.blocks():
        lines.append(r"\midrule")
        if part.in_blocks:
            name = escape(": ".join(filter(None, [part.stub[0], block[0].stub[0]])))
            lines.append(_line([rf"\multicolumn{{{count}}}{{@{{}}l}}{{\emph{{{name}}}}}"]))
        for row in block:
            if row.is_set_apart:
                lines.append(r"\midrule")
            cells = [_cell(cell, size, n) for cell, n in zip(row.values, longest, strict=True)]
            lines.append(_line(_stub(row, size, width)[first_stub:] + cells))
    name = "tabular*" if fills_line else "tabular"
    start = r"{\linewidth}{@{\extracolsep{\fill}}" if fills_line else "{@{}"
    begin = rf"\begin{{{name}}}{start}{'l' * count}@{{}}}}"
    return [begin, *lines, r"\bottomrule", rf"\end{{{name}}}\par\smallskip"]


def note_texts(notes: Sequence[tuple[str, str]]) -> list[str]:
    """Return the LaTeX for each of the (marks, text) `notes`, starting with its marks."""
    return [
        rf"\textsuperscript{{{escape(marks)}}}\,{escape(text)}" if marks else escape(text)
        for marks, text in notes
    ]


def _caption(table: Table) -> str:
    """Return a table's caption as LaTeX, with its citation after the title."""
    cited = rf"~\protect\cite{{{table.cite}}}" if table.cite else ""
    title, text = map(escape, table.caption)
    return f"{title}{cited}. {text}".strip()


def to_latex(table: Table, label: str, layout: Layout | None = None) -> str:
    """Return a table as a LaTeX float.

    A table too long for a page continues in further floats, under the same number.

    Parameters
    ----------
    table
        The table to write.
    label
        Its LaTeX label, without the `tab:` prefix.
    layout
        Its font size and parts. By default, those that `lay_out` chooses.
    """
    layout = layout or lay_out(table)
    pages = layout.floats()
    lines = [r"% Needs \usepackage{booktabs,amssymb}"]
    environment = "table*" if layout.widest > COLUMN_WIDTH else "table"
    fills_line = len(layout.parts) > 1 or layout.widest > _STRETCH_ABOVE
    for page, parts in enumerate(pages):
        caption = f"Continued ({page + 1} of {len(pages)})." if page else _caption(table)
        notes = table.all_notes()
        if notes and page < len(pages) - 1:
            notes = [("", "The notes stand at the end of the table.")]
        if page % _MAX_PENDING_FLOATS == _MAX_PENDING_FLOATS - 1:
            lines.append(r"\clearpage")
        same_number = r"\addtocounter{table}{-1}" if page else ""
        page_label = f"{label}-{page + 1}" if page else label
        lines += [
            rf"\begin{{{environment}}}[tp]{same_number}",
            rf"\caption{{{caption}}}",
            rf"\label{{tab:{page_label}}}\smallskip",
            rf"\centering\fontsize{{{layout.size}}}{{{layout.leading}}}\selectfont"
            rf"\setlength{{\tabcolsep}}{{{PADDING}pt}}",
            rf"\def\spread#1{{{{{_SMALL}$\pm$#1}}}}",
            rf"\def\marked#1{{\raisebox{{.4ex}}[0pt][0pt]{{{_SMALL}#1}}}}",
        ]
        for part in parts:
            lines += _tabular(part, layout.size, fills_line)
        if notes:
            lines.append(rf"\parbox{{\linewidth}}{{{_SMALL} {' '.join(note_texts(notes))}\par}}")
        lines.append(rf"\end{{{environment}}}")
    return "\n".join(lines) + "\n"


def label_of(kind: str, name: str) -> str:
    """Return the LaTeX label of `name`: `tab:name` or `fig:name`, according to its `kind`."""
    return f"{kind[:3].lower()}:{name}"


def notes_to_latex(notes: Sequence[tuple[str, str]], kind: str, label: str) -> str:
    """Return the notes to a table or figure as a LaTeX paragraph that refers to it.

    Parameters
    ----------
    notes
        The marks and the text of each note.
    kind
        "Table" or "Figure".
    label
        Its LaTeX label, without the prefix.
    """
    heading = rf"\paragraph{{Notes to {kind}~\ref{{{label_of(kind, label)}}}.}}"
    return "\n".join([heading, *note_texts(notes)]) + "\n"


def figure_to_latex(
    name: str, caption: str, notes: Sequence[str], is_wide: bool, folder: str = ".."
) -> str:
    """Return a LaTeX float that includes a figure's PDF file.

    Parameters
    ----------
    name
        The figure's label, and its file's name without the suffix.
    caption, notes
        The plain text to print under it.
    is_wide
        Whether it spans both columns of a paper.
    folder
        Where the PDF file is, relative to the float's own file. If it is not there, LaTeX searches
        for it by name.
    """
    environment = "figure*" if is_wide else "figure"
    inches = WIDE_FIGURE if is_wide else FIGURE
    width = rf"\dimexpr\ifdim\linewidth<{inches:g}in\linewidth\else{inches:g}in\fi\relax"
    nearby = rf"\CurrentFilePath/{folder}/{name}.pdf"
    lines = [
        r"% Needs \usepackage{graphicx}",
        rf"\begin{{{environment}}}[tp]\centering\providecommand\CurrentFilePath{{.}}",
        rf"\IfFileExists{{{nearby}}}{{\edef\found{{{nearby}}}}}{{\def\found{{{name}.pdf}}}}",
        rf"\includegraphics[width={width}]{{\found}}",
        rf"\caption{{{escape(caption)}}}",
        rf"\label{{fig:{name}}}",
    ]
    if notes:
        lines.append(rf"\smallskip\parbox{{\linewidth}}{{{_SMALL} {escape(' '.join(notes))}\par}}")
    return "\n".join([*lines, rf"\end{{{environment}}}"]) + "\n"
