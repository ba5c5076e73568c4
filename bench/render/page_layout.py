"""How a table lies on a paper's pages: its type size, parts and floats, in points.

Widths are estimated for Computer Modern, which is wider than Times.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, groupby
from math import ceil

from imvc.bench.render.table import Line, Table, Value

_SPARSE = 0.25


def split(table: Table, fits: Callable[[Table], bool]) -> list[Table]:
    """As few parts as fit, and of even widths. A dataset's columns stay together if they can."""
    units = [
        unit
        for group in _groups(table)
        for unit in ([group] if fits(_part(table, [group])) else [[index] for index in group])
    ]
    if not units or fits(_part(table, units)):
        return [_part(table, units) if units else table]
    parts = _packed(table, units, fits, len(units))
    even = _packed(table, units, fits, -(-len(units) // len(parts)))
    return even if len(even) == len(parts) else parts


def by_group(table: Table) -> list[Table]:
    return [_part(table, [group]) for group in _groups(table)] or [table]


def _groups(table: Table) -> list[list[int]]:
    """The columns of each. In a table with many gaps, the fullest datasets come first."""
    filled = [
        sum(not row.values[index].is_empty for row in table.lines)
        for index in range(len(table.columns))
    ]
    used = [index for index, count in enumerate(filled) if count]
    groups = [list(own) for _, own in groupby(used, key=lambda index: table.columns[index][0])]
    if sum(filled) < (1 - _SPARSE) * len(used) * len(table.lines):
        groups.sort(key=lambda group: -max(filled[index] for index in group))
    return groups


def _part(table: Table, units: list[list[int]]) -> Table:
    part = table.with_columns(list(chain(*units)))
    rows = [row for row in part.lines if not all(cell.is_empty for cell in row.values)]
    return replace(part, lines=rows)


def _packed(
    table: Table, units: list[list[int]], fits: Callable[[Table], bool], most: int
) -> list[Table]:
    packs = [[units[0]]]
    for unit in units[1:]:
        if len(packs[-1]) < most and fits(_part(table, [*packs[-1], unit])):
            packs[-1].append(unit)
        else:
            packs.append([unit])
    return [_part(table, pack) for pack in packs]


TEXT_WIDTH, COLUMN_WIDTH = 397, 225  # 5.5 inches, and the narrowest column of two
WIDE_TEXT_WIDTH = 486  # 6.75 inches, which the templates of two columns have
# Inches: one column of a paper, and both.
FIGURE = 3.4
WIDE_FIGURE = 6.8
SMALLEST, PADDING, WIDEST_TEXT = 7, 2, 130
_HEIGHT, _CITE, _BOLD = 470, 22, 1.15
_EM = {9: 9.25, 8: 8.5, 7: 8.0}  # small sizes are cut wider
_NARROW, _WIDE = " .,:;'!|()[]ijlftrI-", "mwMW%&@"


@cache
def _ems(text: str) -> float:
    def of(letter: str) -> float:
        if letter in _NARROW:
            return 0.28 if letter in ".,:;il" else 0.37
        if letter in _WIDE or ord(letter) > 0x2E7F:
            return 1
        if letter.isdigit() or letter.islower() or letter in "?–":
            return 0.5 if not letter.isalpha() else 0.53
        return 0.76

    return sum(map(of, text))


def text_width(text: str, size: int) -> float:
    return _ems(text) * _EM[size]


def _cell_width(cell: Value, size: int, longest: int) -> float:
    value = cell.written(cell.value)
    if isinstance(cell.value, str):
        width = min(text_width(value, size), WIDEST_TEXT)
    else:
        width = text_width(value.rjust(longest, "0").replace("-", "+"), size)
    small = "" if cell.spread is None else f"±{cell.written(cell.spread)}"
    bold = _BOLD if cell.emphasis == "best" else 1
    return width * bold + text_width(small + ",".join(cell.marks), SMALLEST)


def longest_numbers(part: Table) -> list[int]:
    """Per column. Shorter ones are padded, so that the digits line up."""
    return [
        max((len(x.written(x.value)) for x in cells if not isinstance(x.value, str)), default=0)
        for cells in zip(*(row.values for row in part.lines), strict=True)
    ]


def stub_widths(part: Table, size: int) -> list[float]:
    def width(row: Line, index: int) -> float:
        text = min(text_width(row.stub[index], size), WIDEST_TEXT)
        after = text_width(",".join(row.marks), SMALLEST) + _CITE * bool(row.cite)
        return text + after * (index == len(row.stub) - 1)

    return [
        max(text_width(heading, size), *(width(row, index) for row in part.lines))
        for index, heading in enumerate(part.stub)
    ]


def width_of(part: Table, size: int) -> float:
    widths, longest = stub_widths(part, size)[part.in_blocks :], longest_numbers(part)
    total = sum(widths) + 2 * PADDING * (len(widths) + len(part.columns) - 1)
    for group, columns in groupby(enumerate(part.columns), key=lambda column: column[1][0]):
        own = sum(
            max(
                text_width(heading, size),
                *(_cell_width(row.values[index], size, longest[index]) for row in part.lines),
            )
            for index, (_, heading) in columns
        )
        total += max(own, min(text_width(group, size), WIDEST_TEXT))
    return total


def _lines(row: Line, size: int) -> int:
    texts = [*row.stub, *(cell.value for cell in row.values if isinstance(cell.value, str))]
    longest = max(text_width(text, size) for text in texts)
    # An author and a year take a line of their own.
    return (ceil(1.2 * longest / WIDEST_TEXT) if longest > WIDEST_TEXT else 1) + bool(row.cite)


@dataclass
class Layout:
    size: int
    parts: list[Table]

    @property
    def leading(self) -> float:
        return self.size + 1.5

    @property
    def widest(self) -> float:
        return max(width_of(part, self.size) for part in self.parts)

    def floats(self) -> list[list[Table]]:
        """The parts on each page. One that is too long is cut, between its blocks if it can be."""
        pages: list[list[Table]] = [[]]
        for part in _cited_once(self.parts):
            for piece in self._pieces(part):
                if pages[-1] and sum(map(self._height, [*pages[-1], piece])) > _HEIGHT:
                    pages.append([])
                pages[-1].append(piece)
        return pages

    def _height(self, part: Table) -> float:
        lines = sum(_lines(row, self.size) for row in part.lines) + 2
        return lines * self.leading + len(part.blocks()) * (6 + self.leading * part.in_blocks) + 22

    def _pieces(self, part: Table) -> list[Table]:
        pieces: list[list[Line]] = [[]]
        for block in part.blocks():
            count = ceil(self._height(replace(part, lines=block)) / (_HEIGHT - 60))
            step = len(block) if self._fits(part, block) else ceil(len(block) / count)
            for rows in (block[start : start + step] for start in range(0, len(block), step)):
                if pieces[-1] and not self._fits(part, pieces[-1] + rows):
                    pieces.append([])
                pieces[-1] += rows
        return [replace(part, lines=rows) for rows in pieces]

    def _fits(self, part: Table, rows: list[Line]) -> bool:
        return self._height(replace(part, lines=rows)) <= _HEIGHT


def _cited_once(parts: list[Table]) -> list[Table]:
    seen: set[tuple[str, str]] = set()

    def once(row: Line) -> Line:
        is_new = (mention := (row.cite, row.stub[-1])) not in seen
        seen.add(mention)
        return row if is_new else row._replace(cite="")

    return [replace(part, lines=list(map(once, part.lines))) for part in parts]


def lay_out(table: Table, room: float = TEXT_WIDTH) -> Layout:
    """In the largest type that fits one column of two, or else needs the fewest parts."""

    def fits(part: Table, size: int) -> bool:
        return width_of(part, size) <= room

    (whole,) = split(table, lambda _: True)
    if narrow := [size for size in _EM if width_of(whole, size) <= COLUMN_WIDTH]:
        return Layout(narrow[0], [whole])
    layouts = []
    for size in _EM:
        layouts.append(Layout(size, split(table, partial(fits, size=size))))
        if len(layouts[-1].parts) == 1 and fits(layouts[-1].parts[0], size):
            return layouts[-1]
    layouts.pop(0)  # parts are stacked, so height counts too
    return min(layouts, key=lambda x: (not all(fits(p, x.size) for p in x.parts), len(x.parts)))
