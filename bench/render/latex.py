"""Tables, their notes and figures as LaTeX fragments."""

from dataclasses import replace

from imvc.bench.render.fitting import (
    COLUMN_WIDTH,
    PADDING,
    SMALLEST,
    WIDEST_TEXT,
    Layout,
    lay_out,
    longest_numbers,
    stub_widths,
    text_width,
)
from imvc.bench.render.latex_text import escape
from imvc.bench.render.table import Cell, Row, Table

_STYLES = {"": "{}", "best": r"\textbf{{{}}}", "second": r"\underline{{{}}}"}
_SMALL = rf"\fontsize{{{SMALLEST}}}{{{SMALLEST + 1.5}}}\selectfont"
_ROOMY = 140  # points: a narrower table is not stretched to the line
_MOST_WAITING = 12  # floats that LaTeX is sure to hold back


def _wrapped(latex: str, width: float) -> str:
    breakable = latex.replace(r"\_", r"\_\allowbreak{}").replace("/", r"/\allowbreak{}")
    return rf"\parbox[t]{{{width:.0f}pt}}{{\raggedright\strut {breakable}\strut}}"


def _text(text: str, size: int) -> str:
    is_long = text_width(text, size) > WIDEST_TEXT
    return _wrapped(escape(text), WIDEST_TEXT) if is_long else escape(text)


def _marks(marks: tuple[str, ...]) -> str:
    return rf"\marked{{{escape(','.join(marks))}}}" if marks else ""


def _cell(cell: Cell, size: int, longest: int) -> str:
    text, padding = cell.written(cell.value), ""
    if isinstance(cell.value, str):
        text = _text(text, size)
    else:
        is_short = len(text) < longest and cell.form.endswith("f")
        padding = rf"\hphantom{{{'0' * (longest - len(text))}}}" * is_short
        text = f"$-${text[1:]}" if text.startswith("-") else escape(text)
    spread = "" if cell.spread is None else rf"\spread{{{cell.written(cell.spread)}}}"
    return padding + _STYLES[cell.rank].format(text) + spread + _marks(cell.marks)


def _stub(row: Row, size: int, width: float) -> list[str]:
    *first, last = (_text(name, size) for name in row.stub)
    if row.cite:  # whose length depends on the paper's style
        name = rf"{escape(row.stub[-1])}{_marks(row.marks)} \cite{{{row.cite}}}"
        return [*first, _wrapped(name, width)]
    return [*first, last + _marks(row.marks)]


def _line(cells: list[str]) -> str:
    return " & ".join(cells) + r" \\"


def _heading(part: Table, size: int) -> list[str]:
    stub = part.stub[part.in_blocks :]
    lines = [_line([escape(name) for name in (*stub, *(h for _, h in part.columns))])]
    if any(group for group, _ in part.groups()):
        spans, rules, start = [""] * len(stub), "", len(stub) + 1
        for group, width in part.groups():
            spans.append(rf"\multicolumn{{{width}}}{{c}}{{{_text(group, size)}}}")
            rules += rf"\cmidrule(lr){{{start}-{start + width - 1}}}" if group else ""
            start += width
        lines = [_line(spans), rules, *lines]
    return lines


def _tabular(part: Table, size: int, fills_line: bool) -> list[str]:
    count = len(part.stub) - part.in_blocks + len(part.columns)
    longest, width = longest_numbers(part), stub_widths(part, size)[-1]
    lines = [r"\toprule", *_heading(part, size)]
    for block in part.blocks():
        lines.append(r"\midrule")
        if part.in_blocks:
            name = escape(f"{part.stub[0]}: {block[0].stub[0]}")
            lines.append(_line([rf"\multicolumn{{{count}}}{{@{{}}l}}{{\emph{{{name}}}}}"]))
        for row in block:
            cells = [_cell(cell, size, n) for cell, n in zip(row.cells, longest, strict=True)]
            lines.append(_line(_stub(row, size, width)[part.in_blocks :] + cells))
    name, start = ("tabular*", r"{\linewidth}{@{\extracolsep{\fill}}")
    if not fills_line:
        name, start = "tabular", "{@{}"
    begin = rf"\begin{{{name}}}{start}{'l' * count}@{{}}}}"
    return [begin, *lines, r"\bottomrule", rf"\end{{{name}}}\par\smallskip"]


def _caption(table: Table) -> str:
    cited = rf"~\protect\cite{{{table.cite}}}" if table.cite else ""
    return escape(table.caption).replace(". ", f"{cited}. ", 1)


def to_latex(table: Table, label: str, layout: Layout | None = None) -> str:
    """One float. A table too long for a page continues in further ones, under its number."""
    layout = layout or lay_out(table)
    pages, lines = layout.floats(), [r"% Needs \usepackage{booktabs,amssymb}"]
    environment = "table*" if layout.widest > COLUMN_WIDTH else "table"
    fills_line = len(layout.parts) > 1 or layout.widest > _ROOMY
    for page, parts in enumerate(pages):
        caption = f"Continued ({page + 1} of {len(pages)})." if page else _caption(table)
        notes = replace(table, rows=[row for part in parts for row in part.rows]).all_notes()
        lines += [r"\clearpage"] * (page % _MOST_WAITING == _MOST_WAITING - 1)
        lines += [
            rf"\begin{{{environment}}}[tp]" + r"\addtocounter{table}{-1}" * bool(page),
            rf"\caption{{{caption}}}",
            rf"\label{{tab:{label}{f'-{page + 1}' * bool(page)}}}\smallskip",
            rf"\centering\fontsize{{{layout.size}}}{{{layout.leading}}}\selectfont"
            rf"\setlength{{\tabcolsep}}{{{PADDING}pt}}",
            rf"\def\spread#1{{{{{_SMALL}$\pm$#1}}}}",
            rf"\def\marked#1{{\raisebox{{.4ex}}[0pt][0pt]{{{_SMALL}#1}}}}",
        ]
        for part in parts:
            lines += _tabular(part, layout.size, fills_line)
        if notes:
            lines.append(rf"\parbox{{\linewidth}}{{{_SMALL} {' '.join(map(escape, notes))}\par}}")
        lines.append(rf"\end{{{environment}}}")
    return "\n".join(lines) + "\n"


def notes_to_latex(notes: list[str], label: str) -> str:
    heading = rf"\paragraph{{Notes to Table~\ref{{tab:{label}}}.}}"
    return "\n".join([heading, *map(escape, notes)]) + "\n"


def figure_to_latex(name: str, caption: str, inches: float) -> str:
    width = rf"\ifdim\linewidth<{inches:g}in\linewidth\else{inches:g}in\fi"
    lines = [
        r"% Needs \usepackage{graphicx,amssymb}, and the figure's folder in \graphicspath",
        r"\begin{figure}[tp]\centering",
        rf"\includegraphics[width=\dimexpr{width}\relax]{{{name}.pdf}}",
        rf"\caption{{{escape(caption)}}}",
        rf"\label{{fig:{name}}}",
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"
