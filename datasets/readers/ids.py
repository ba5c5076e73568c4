"""Which column of a table holds the ids, and whether the tables spell them alike."""

from collections.abc import Mapping
from itertools import permutations

from imvc.datasets.errors import InputError, fold
from imvc.datasets.platforms import shell_quote
from imvc.datasets.read_options import Reading
from imvc.datasets.readers.margins import Margins, holds_names, holds_serial_numbers
from imvc.datasets.readers.names import is_id_heading, is_summary, is_unnamed, loosely
from imvc.datasets.readers.sheets import Sheet
from imvc.datasets.readers.trimming import trimmed

_LEAST_OVERLAP = 0.05


def id_position(
    sheet: Sheet, sheets: list[Sheet], margins: Mapping[str, Margins], options: Reading
) -> int | None:
    """The sheets have their samples in rows."""
    titles = list(map(fold, sheet.titles))
    own = options.of(sheet.name).id_column
    if asked := own or options.id_column:
        if fold(asked) in titles:
            return titles.index(fold(asked))
        if fold(asked) == "none":
            return None
        if own or not any(fold(asked) in map(fold, each.titles) for each in sheets):
            raise InputError(f"{sheet.name} has no column '{asked}'. Correct --id-column.")
    if len(sheet.columns) < 2:
        return None
    if (place := _most_shared(sheet, sheets, margins)) is not None:
        return place
    is_common = {fold(each.titles[0]) for each in sheets} == {titles[0]} and len(sheets) > 1
    if is_common and sheet.headings and holds_serial_numbers(sheet.columns[0]):
        raise InputError(
            f"Every table starts with '{sheet.titles[0]}', which could be the ids or a feature. "
            f"Add --id-column {shell_quote(sheet.titles[0])} or --id-column none."
        )
    return None


def _most_shared(sheet: Sheet, sheets: list[Sheet], margins: Mapping[str, Margins]) -> int | None:
    """The column whose names the other tables have too. Wide tables count most, as views are."""
    columns = margins[sheet.name].columns
    others = [(len(x.columns), margins[x.name].down) for x in sheets if x is not sheet]
    merits = {}
    for place, own in columns.items():
        shared = sum(width * len(own & theirs) for width, theirs in others)
        is_named = is_id_heading(sheet.titles[place])
        counts_rows = is_unnamed(sheet.titles[place]) and not holds_names(sheet.columns[place])
        if shared or is_named or place == 0 or not others:  # and so no mere remark
            merits[place] = (shared > 0, not counts_rows, shared, is_named)
    best = [place for place, merit in merits.items() if merit == max(merits.values())]
    rivals = [place for place in best if columns[place] != columns[best[0]]]
    if rivals and is_id_heading(sheet.titles[best[0]]):
        choices = " or ".join(f"--id-column {shell_quote(sheet.titles[place])}" for place in best)
        raise InputError(
            f"In {sheet.name}, more than one column could hold the ids. Add {choices}."
        )
    return min(best, default=None)


def _refuse_lookalikes(listed: Mapping[str, list[str]]) -> None:
    """Ids of two tables that differ only in their spelling, or by a suffix."""
    short = {
        name: dict(zip(listed[name], ids, strict=True)) for name, ids in trimmed(listed).items()
    }
    for (name, ids), (other, its) in permutations(short.items(), 2):
        twins = {loosely(its[each]): each for each in sorted(its.keys() - ids.keys())}
        for one in sorted(ids.keys() - its.keys()):
            if twin := twins.get(loosely(ids[one])):
                option = "--loose-ids" if loosely(one) == loosely(twin) else "--trim-ids"
                raise InputError(
                    f"{name} has the id '{one}' where {other} has '{twin}'. Add {option} if both "
                    f"are the sample '{ids[one]}', or --trust-ids if they are two."
                )


def check_spelling(listed: Mapping[str, list[str]]) -> None:
    """Of the ids of each table."""
    for name, each in listed.items():
        if each and is_summary(each[-1]):
            raise InputError(
                f"{name} ends in a row called '{each[-1]}'. Remove it, or add --trust-ids if it "
                "is a sample."
            )
    if len(listed) < 2:
        return
    _refuse_lookalikes(listed)
    for name in listed:
        ids = set(listed[name])
        others = set().union(*(listed[other] for other in listed.keys() - {name}))
        if (shared := len(ids & others)) < max(1, _LEAST_OVERLAP * min(len(ids), len(others))):
            raise InputError(
                f"Only {shared} of the {len(ids)} ids of {name} are in another table: it has "
                f"'{min(ids - others, default='')}', and they have "
                f"'{min(others - ids, default='')}'. If those are features, add --samples-in "
                "columns. If it is no view, name the views with --variables. Otherwise spell the "
                "ids alike, name their column with --id-column, or add --trust-ids if these really "
                "are different samples."
            )
