"""A table on the terminal. One too wide for the window is shown a few columns at a time."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from imvc.bench.render.page_layout import split
from imvc.bench.render.table import Table

_STYLES = {"": "", "best": "bold", "second": "underline"}
_UNLIMITED = 10_000


def _marked(text: str, marks: tuple[str, ...], style: str = "") -> Text:
    return Text.assemble((text, style), f" [{','.join(marks)}]" if marks else "")


def _drawn(part: Table) -> RichTable:
    drawn = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in part.stub:
        drawn.add_column(Text(heading), overflow="fold")
    for index, (group, name) in enumerate(part.columns):
        is_first = not index or part.columns[index - 1][0] != group
        above = f"{group if is_first else ''}\n" if group else ""
        drawn.add_column(Text(above + name), overflow="fold")
    for block in part.blocks():
        for position, row in enumerate(block):
            if row.is_set_apart:
                drawn.add_section()
            *first, last = ("", *row.stub[1:]) if part.in_blocks and position else row.stub
            cells = [_marked(cell.text, cell.marks, _STYLES[cell.emphasis]) for cell in row.values]
            drawn.add_row(*map(Text, first), _marked(last, row.marks), *cells)
        drawn.add_section()
    return drawn


def print_table(table: Table, with_notes: bool = True) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _UNLIMITED
    roomy = console.options.update_width(_UNLIMITED)

    def fits(part: Table) -> bool:
        if len(part.groups()) == 1 or not console.is_terminal:  # the cells wrap instead
            return True
        return console.measure(_drawn(part), options=roomy).maximum <= console.width

    console.print(str(table.caption))
    for part in split(table, fits):
        console.print(_drawn(part))
    for marks, text in table.all_notes() if with_notes else ():
        console.print(f"[{marks}] {text}" if marks else text)
