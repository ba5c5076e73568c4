"""The layout of a table on a paper's pages: its font size, parts and floats.

Lengths are in points. Widths are estimated for Computer Modern, which is wider than Times.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, groupby
from math import ceil

from imvc.bench.render.table import Line, Table, Value

TEXT_WIDTH = 397  # 5.5 inches
COLUMN_WIDTH = 225  # the narrowest column of a two-column template
WIDE_TEXT_WIDTH = 486  # 6.75 inches, the text width of two-column templates
# The widths of figures, in inches: one column of a paper, and both.
FIGURE = 3.4
WIDE_FIGURE = 6.8
SMALLEST = 7  # the font size of spreads, marks and notes
PADDING = 2  # on each side of a column
WIDEST_TEXT = 130  # a wider text is wrapped

_SPARSE = 0.25  # a table is sparse if more than this share of its values is empty
_MAX_HEIGHT = 470
_CITATION_WIDTH = 22
_BOLD_FACTOR = 1.15
_EM = {9: 9.25, 8: 8.5, 7: 8.0}  # an em at each font size: small sizes have wider letters
_NARROW_LETTERS = " .,:;'!|()[]ijlftrI-"
_WIDE_LETTERS = "mwMW%&@"


def split(table: Table, fits: Callable[[Table], bool]) -> list[Table]:
    """Split a table by columns into as few parts as fit, of about equal widths.

    A dataset's columns stay together if they can. Empty columns and rows are dropped.

    Parameters
    ----------
    table
        The table to split.
    fits
        Returns whether a part is narrow enough.
    """
    units = []  # lists of columns that stay together
    for group in _column_groups(table):
        if fits(_part(table, [group])):
            units.append(group)
        else:
            units += [[index] for index in group]
    if not units or fits(_part(table, units)):
        return [_part(table, units) if units else table]
    parts = _pack(table, units, fits, len(units))
    even = _pack(table, units, fits, ceil(len(units) / len(parts)))
    return even if len(even) == len(parts) else parts


def by_group(table: Table) -> list[Table]:
    """Split `table` into one part for each column group."""
    return [_part(table, [group]) for group in _column_groups(table)] or [table]


def _column_groups(table: Table) -> list[list[int]]:
    """Return the indices of each group's non-empty columns.

    In a sparse table, the fullest datasets come first.
    """
    filled = [
        sum(not row.values[index].is_empty for row in table.lines)
        for index in range(len(table.columns))
    ]
    used = [index for index, count in enumerate(filled) if count]
    groups = [
        list(indices) for _, indices in groupby(used, key=lambda index: table.columns[index][0])
    ]
    if sum(filled) < (1 - _SPARSE) * len(used) * len(table.lines):
        groups.sort(key=lambda group: -max(filled[index] for index in group))
    return groups


def _part(table: Table, units: list[list[int]]) -> Table:
    """Return the table with only the columns in `units`, and the rows that are not empty there."""
    part = table.with_columns(list(chain(*units)))
    rows = [row for row in part.lines if not all(cell.is_empty for cell in row.values)]
    return replace(part, lines=rows)


def _pack(
    table: Table, units: list[list[int]], fits: Callable[[Table], bool], max_units: int
) -> list[Table]:
    """Pack the units greedily into parts that fit, with at most `max_units` in each."""
    packs = [[units[0]]]
    for unit in units[1:]:
        if len(packs[-1]) < max_units and fits(_part(table, [*packs[-1], unit])):
            packs[-1].append(unit)
        else:
            packs.append([unit])
    return [_part(table, pack) for pack in packs]


@cache
def _ems(text: str) -> float:
    """Estimate the width of a text, in ems."""

    def letter_width(letter: str) -> float:
        """Estimate the width of one character, in ems."""
        if letter in _NARROW_LETTERS:
            return 0.28 if letter in ".,:;il" else 0.37
        if letter in _WIDE_LETTERS or ord(letter) > 0x2E7F:
            return 1
        if letter.isdigit() or letter.islower() or letter in "?–":
            return 0.5 if not letter.isalpha() else 0.53
        return 0.76

    return sum(map(letter_width, text))


def text_width(text: str, size: int) -> float:
    """Estimate the width of `text` at the font `size`."""
    return _ems(text) * _EM[size]


def _cell_width(cell: Value, size: int, longest: int) -> float:
    """Estimate the width of a value with its padding, spread and marks."""
    value = cell.written(cell.value)
    if isinstance(cell.value, str):
        width = min(text_width(value, size), WIDEST_TEXT)
    else:
        width = text_width(value.rjust(longest, "0").replace("-", "+"), size)
    small = "" if cell.spread is None else f"±{cell.written(cell.spread)}"
    bold = _BOLD_FACTOR if cell.emphasis == "best" else 1
    return width * bold + text_width(small + ",".join(cell.marks), SMALLEST)


def longest_numbers(part: Table) -> list[int]:
    """Return the length of the longest number in each column of `part`.

    Shorter ones are padded to it, so that the digits line up.
    """
    lengths = []
    for column in zip(*(row.values for row in part.lines), strict=True):
        numbers = [cell.written(cell.value) for cell in column if not isinstance(cell.value, str)]
        lengths.append(max(map(len, numbers), default=0))
    return lengths


def stub_widths(part: Table, size: int) -> list[float]:
    """Estimate the width of each stub column of `part` at the font `size`."""

    def width(row: Line, index: int) -> float:
        """Estimate the width of one stub text. The last includes marks and citation."""
        text = min(text_width(row.stub[index], size), WIDEST_TEXT)
        if index != len(row.stub) - 1:
            return text
        suffix = text_width(",".join(row.marks), SMALLEST)
        if row.cite:
            suffix += _CITATION_WIDTH
        return text + suffix

    return [
        max(text_width(heading, size), *(width(row, index) for row in part.lines))
        for index, heading in enumerate(part.stub)
    ]


def _table_width(part: Table, size: int) -> float:
    """Estimate the width of a table at a font size."""
    widths = stub_widths(part, size)
    if part.in_blocks:
        widths = widths[1:]
    longest = longest_numbers(part)
    total = sum(widths) + 2 * PADDING * (len(widths) + len(part.columns) - 1)
    for group, columns in groupby(enumerate(part.columns), key=lambda column: column[1][0]):
        column_widths = []
        for index, (_, heading) in columns:
            cells = [_cell_width(row.values[index], size, longest[index]) for row in part.lines]
            column_widths.append(max(text_width(heading, size), *cells))
        total += max(sum(column_widths), min(text_width(group, size), WIDEST_TEXT))
    return total


def _line_count(row: Line, size: int) -> int:
    """Estimate how many lines of text a row takes, once its long texts are wrapped."""
    texts = [*row.stub, *(cell.value for cell in row.values if isinstance(cell.value, str))]
    longest = max(text_width(text, size) for text in texts)
    count = ceil(1.2 * longest / WIDEST_TEXT) if longest > WIDEST_TEXT else 1
    # An author and a year take a line of their own.
    return count + 1 if row.cite else count


@dataclass
class Layout:
    """A table's font size, and the parts that its columns are split into."""

    size: int
    parts: list[Table]

    @property
    def leading(self) -> float:
        """The distance between two baselines."""
        return self.size + 1.5

    @property
    def widest(self) -> float:
        """The width of the widest part."""
        return max(_table_width(part, self.size) for part in self.parts)

    def floats(self) -> list[list[Table]]:
        """Return the parts on each page.

        A part that is too long for a page is cut, between its blocks if possible.
        """
        pages: list[list[Table]] = [[]]
        for part in _cited_once(self.parts):
            for piece in self._pieces(part):
                if pages[-1] and sum(map(self._height, [*pages[-1], piece])) > _MAX_HEIGHT:
                    pages.append([])
                pages[-1].append(piece)
        return pages

    def _height(self, part: Table) -> float:
        """Estimate the height of a part, with its headings and rules."""
        lines = sum(_line_count(row, self.size) for row in part.lines) + 2
        per_block = 6 + self.leading if part.in_blocks else 6
        return lines * self.leading + len(part.blocks()) * per_block + 22

    def _pieces(self, part: Table) -> list[Table]:
        """Cut a part by rows into pieces for one page each."""
        pieces: list[list[Line]] = [[]]
        for block in part.blocks():
            count = ceil(self._height(replace(part, lines=block)) / (_MAX_HEIGHT - 60))
            step = len(block) if self._fits(part, block) else ceil(len(block) / count)
            for start in range(0, len(block), step):
                rows = block[start : start + step]
                if pieces[-1] and not self._fits(part, pieces[-1] + rows):
                    pieces.append([])
                pieces[-1] += rows
        return [replace(part, lines=rows) for rows in pieces]

    def _fits(self, part: Table, rows: list[Line]) -> bool:
        """Return whether these rows of a part fit on one page."""
        return self._height(replace(part, lines=rows)) <= _MAX_HEIGHT


def _cited_once(parts: list[Table]) -> list[Table]:
    """Return the parts with each row's citation only where that row first appears."""
    seen: set[tuple[str, str]] = set()

    def once(row: Line) -> Line:
        """Return the row, without its citation if it has appeared before."""
        mention = (row.cite, row.stub[-1])
        is_new = mention not in seen
        seen.add(mention)
        return row if is_new else row._replace(cite="")

    return [replace(part, lines=list(map(once, part.lines))) for part in parts]


def lay_out(table: Table, room: float = TEXT_WIDTH, smallest_in_column: int = 8) -> Layout:
    """Choose the font size and the parts of `table`, for a text that is `room` points wide.

    Prefer the largest size that fits one column of two, then the largest that fits the text width,
    and then the size that needs the fewest parts. A table goes into one column only at a size of
    `smallest_in_column` or more.
    """

    def fits(part: Table, size: int) -> bool:
        """Return whether a part fits the text width at this font size."""
        return _table_width(part, size) <= room

    def cost(layout: Layout) -> tuple[bool, int]:
        """Return a sort key: whether any part is too wide, and then the number of parts."""
        is_too_wide = not all(fits(part, layout.size) for part in layout.parts)
        return is_too_wide, len(layout.parts)

    (whole,) = split(table, lambda _: True)
    sizes = [size for size in _EM if size >= smallest_in_column]
    if narrow := [size for size in sizes if _table_width(whole, size) <= COLUMN_WIDTH]:
        return Layout(narrow[0], [whole])
    layouts = []
    for size in _EM:
        layouts.append(Layout(size, split(table, partial(fits, size=size))))
        if len(layouts[-1].parts) == 1 and fits(layouts[-1].parts[0], size):
            return layouts[-1]
    layouts.pop(0)  # not the largest size: parts are stacked, so height counts too
    return min(layouts, key=cost)
