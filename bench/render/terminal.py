"""Tables printed on the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from imvc.bench.render.page_layout import split
from imvc.bench.render.table import Table

_STYLES = {"": "", "best": "bold", "second": "underline"}
_UNLIMITED_WIDTH = 10_000


def _with_marks(text: str, marks: tuple[str, ...], style: str = "") -> Text:
    """Return the styled text, followed by its footnote marks in brackets."""
    return Text.assemble((text, style), f" [{','.join(marks)}]" if marks else "")


def _to_rich(part: Table) -> RichTable:
    """Convert a table to a Rich table."""
    rich_table = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in part.stub:
        rich_table.add_column(Text(heading), overflow="fold")
    for index, (group, name) in enumerate(part.columns):
        is_first = not index or part.columns[index - 1][0] != group
        above = f"{group if is_first else ''}\n" if group else ""
        rich_table.add_column(Text(above + name), overflow="fold")
    for block in part.blocks():
        for position, row in enumerate(block):
            if row.is_set_apart:
                rich_table.add_section()
            *first, last = ("", *row.stub[1:]) if part.in_blocks and position else row.stub
            cells = [
                _with_marks(cell.text, cell.marks, _STYLES[cell.emphasis]) for cell in row.values
            ]
            rich_table.add_row(*map(Text, first), _with_marks(last, row.marks), *cells)
        rich_table.add_section()
    return rich_table


def print_table(table: Table, with_notes: bool = True) -> None:
    """Print `table`, a few columns at a time if it is too wide for the window.

    Its notes follow, unless `with_notes` is false.
    """
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    unlimited = console.options.update_width(_UNLIMITED_WIDTH)

    def fits(part: Table) -> bool:
        """Return whether a part needs no further splitting."""
        if len(part.groups()) == 1 or not console.is_terminal:  # the cells wrap instead
            return True
        return console.measure(_to_rich(part), options=unlimited).maximum <= console.width

    console.print(str(table.caption))
    for part in split(table, fits):
        console.print(_to_rich(part))
    if with_notes:
        for marks, text in table.all_notes():
            console.print(f"[{marks}] {text}" if marks else text)
