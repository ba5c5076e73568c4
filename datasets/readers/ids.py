"""Which column of a table holds the ids, and whether the tables spell them alike."""

from collections import Counter
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from imvc.datasets.errors import InputError, fold
from imvc.datasets.read_options import Reading
from imvc.datasets.readers.names import (
    describes_samples,
    is_id_heading,
    is_summary,
    is_unnamed,
    loosely,
)
from imvc.datasets.readers.sheets import BLANKS, Sheet, strings
from imvc.datasets.readers.trimming import Ids, trimmed

_LEAST_OVERLAP, _COLUMNS_LOOKED_AT = 0.05, 20


def _named(sheet: Sheet) -> list[int]:
    named = [i for i, h in enumerate(sheet.headings or []) if is_id_heading(h) and (h or i == 0)]
    # A blank heading over row numbers gives way to a column that is named as the ids.
    return [i for i in named if not is_unnamed((sheet.headings or [])[i])] or named


def id_position(sheet: Sheet, sheets: list[Sheet], options: Reading) -> int | None:
    headings, own = [fold(x) for x in sheet.headings or []], options.of(sheet.name).id_column
    if asked := own or options.id_column:
        if fold(asked) in headings:
            return headings.index(fold(asked))
        if fold(asked) == "none":
            return None
        if own or not any(fold(asked) in map(fold, each.headings or []) for each in sheets):
            raise InputError(f"{sheet.name} has no column '{asked}'. Correct --id-column.")
    if len(sheet.columns) < 2:
        return None
    named = _named(sheet)
    common = [i for i in named if all(headings[i] in map(fold, s.headings or []) for s in sheets)]
    if len(common) == 1 and not is_unnamed(headings[common[0]]):
        return common[0]
    if (shared := _most_shared(sheet, sheets, named)) is not None:
        return shared
    if len(named := common or named) > 1:
        choices = " or ".join(f"--id-column '{(sheet.headings or [])[i]}'" for i in named)
        raise InputError(
            f"In {sheet.name}, more than one column could hold the ids. Add {choices}."
        )
    if named:
        return named[0]
    return 0 if _starts_with_ids(sheet, sheets) else None


def _holds_names(column: pa.Array) -> bool:
    """Mostly different from each other, and text or padded with zeros."""
    if not pa.types.is_string(column.type):
        return False
    column = column.filter(pc.invert(pc.is_in(pc.utf8_lower(column), pa.array(BLANKS))))
    if 2 * pc.count_distinct(column).as_py() <= len(column):
        return False
    is_words = 2 * _matching(column, r"(?i)[^-+−\d.,e' ]") > len(column)
    return is_words or _matching(column, r"^0\d+$") > 0


def _matching(column: pa.Array, pattern: str) -> int:
    return int(pc.sum(pc.match_substring_regex(column, pattern)).as_py() or 0)


def _candidates(sheet: Sheet, named: list[int]) -> dict[int, set[str]]:
    columns = enumerate(sheet.columns[:_COLUMNS_LOOKED_AT])
    places = {*named, *(place for place, column in columns if _holds_names(column))}
    return {place: set(strings(sheet.columns[place])) - {""} for place in sorted(places)}


def _most_shared(sheet: Sheet, sheets: list[Sheet], named: list[int]) -> int | None:
    """The column whose values the other tables' ids match best. Names beat row numbers."""
    own = _candidates(sheet, named)
    if len(own) < 2 and set(own) <= {0, *named}:
        return None
    others = [x for x in sheets if x is not sheet]
    theirs = [set(map(loosely, set().union(*_candidates(x, _named(x)).values()))) for x in others]
    mine = set(map(loosely, set().union(*own.values())))
    views = [
        ids
        for other, ids in zip(others, theirs, strict=True)
        if ids & mine and not describes_samples(other.name)
    ]
    known = Counter(x for ids in views or theirs for x in ids)
    counts = {place: sum(known[loosely(x)] for x in ids) for place, ids in own.items()}
    if not known:
        counts = {place: len(ids) for place, ids in own.items() if len(named) < 2}
    counts = {place: count for place, count in counts.items() if 2 * count > len(own[place])}
    worded = {place: n for place, n in counts.items() if _holds_names(sheet.columns[place])}
    if any(place in counts and not is_unnamed((sheet.headings or [])[place]) for place in named):
        counts = {place: count for place, count in counts.items() if place in named}
    else:
        counts = worded or counts
    best = [place for place, count in counts.items() if count == max(counts.values())]
    return best[0] if best and all(own[place] == own[best[0]] for place in best) else None


def _starts_with_ids(sheet: Sheet, sheets: list[Sheet]) -> bool:
    if _holds_names(first := sheet.columns[0]):
        return True
    headings = [each.headings[0] for each in sheets if each.headings]
    is_shared = len(headings) == len(sheets) > 1 and len(set(map(fold, headings))) == 1
    if is_shared and pa.types.is_string(first.type):
        first = first.filter(pc.not_equal(first, ""))
        if _matching(first, r"^\d+$") == pc.count_distinct(first).as_py() == len(first) > 0:
            raise InputError(
                f"Every table starts with '{headings[0]}', which could be the ids or a feature. "
                f"Add --id-column '{headings[0]}' or --id-column none."
            )
    return False


def _refuse_suffixes(listed: Ids) -> None:
    joined: dict[str, tuple[str, str]] = {}
    for name, short_ids in trimmed(listed).items():
        for each, short in zip(listed[name], short_ids, strict=True):
            other, its = joined.setdefault(loosely(short), (name, each))
            if loosely(its) != loosely(each):
                raise InputError(
                    f"{name} has the id '{each}' where {other} has '{its}'. Add --trim-ids if "
                    f"both are the sample '{short}', or --trust-ids if they are two."
                )


def check_spelling(listed: Mapping[str, list[str]]) -> None:
    """Of the ids of each table."""
    for name, each in listed.items():
        if each and is_summary(each[-1]):
            raise InputError(
                f"{name} ends in a row called '{each[-1]}'. Remove it, or add --trust-ids if it "
                "is a sample."
            )
    own = {name: set(ids) for name, ids in listed.items()} if len(listed) > 1 else {}
    _refuse_suffixes(listed)
    for name, ids in own.items():
        others = set().union(*(its for other, its in own.items() if other != name))
        for other, its in own.items():
            lookalikes = {loosely(each): each for each in its - ids}
            for one in sorted(ids - its) if lookalikes else []:
                if twin := lookalikes.get(loosely(one)):
                    raise InputError(
                        f"{name} has the id '{one}' where {other} has '{twin}'. Add --loose-ids "
                        "if that is one sample, or --trust-ids if they are two."
                    )
        if (shared := len(ids & others)) < max(1, _LEAST_OVERLAP * min(len(ids), len(others))):
            raise InputError(
                f"Only {shared} of the {len(ids)} ids of {name} are in another table: it has "
                f"'{min(ids - others, default='')}', and they have "
                f"'{min(others - ids, default='')}'. If those are features, add --samples-in "
                "columns. If it is no view, name the views with --variables. Otherwise spell the "
                "ids alike, name their column with --id-column, or add --trust-ids if these really "
                "are different samples."
            )
