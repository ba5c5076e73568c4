"""A wide table as several narrow ones, with no empty row or column."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, groupby

from imvc.bench.render.table import Table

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
