"""What each table is for: a view, a description of the samples, the mask, or nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from imvc.datasets.errors import InputError, Question, fold, match_name
from imvc.datasets.read_options import Reading
from imvc.datasets.readers import names
from imvc.datasets.readers.content import Content, Role, content_of, role_of
from imvc.datasets.readers.found import Found
from imvc.datasets.readers.join import joined
from imvc.datasets.readers.leaks import FEWEST_ROWS
from imvc.datasets.readers.presence import is_binary
from imvc.datasets.readers.tables import Table, repeated_id
from imvc.datasets.readers.trimming import trimmed
from imvc.datasets.readers.variables import as_labels


def join_tables(listed: list[Table], unused: list[str], options: Reading) -> Found:
    """`unused` are the names of the tables that were not read."""
    if options.trim_ids:
        ids = trimmed({table.name: table.ids for table in listed if table.ids})
        listed = [replace(x, ids=list(ids[x.name])) if x.ids else x for x in listed]
    tables = {table.name: table for table in listed}
    chosen = [match_name(name, tables, "table") for name in options.variables]
    roles = roles_of(listed, options)
    if not chosen and "view" not in roles.values() and len(tables) == 1:
        chosen = list(tables)
    chosen = chosen or [name for name, role in roles.items() if role == "view"]
    views = [tables[name] for name in chosen]
    for view in views:
        if fault := repeated_id(view) or view.fault:
            raise InputError(fault)
    if not views or not all(view.features for view in views):
        raise InputError(
            "A view needs a table with columns of numbers, and none was found. Name the views "
            "with --variables, or check --header and --decimal."
        )
    others = [table for name, table in tables.items() if name not in chosen]
    masks = [x for x in others if roles[x.name] == "mask" and len(x.features) == len(views) > 1]
    masks = masks[:1] if options.mask_file is None else []
    others = [_with_one_hot(x) for x in others if roles[x.name] != "mask"]
    others = [x for x in others if roles[x.name] != "unused" and _fits(x, views, options)]
    is_dense = all(isinstance(view.values, np.ndarray) for view in views)
    if is_dense and not any(map(_offers_labels, views + others)):
        views = _without_shared_column(views, options)
    found = joined(views, others, masks, options)
    for name, table in tables.items():
        is_used = name in {each.name for each in views + others + masks}
        role = "view" if name in chosen else "describes" if is_used else "unused"
        if not masks or table is not masks[0]:
            found.readings[name] = table.reading | {"role": role} if is_used else {"role": role}
        if not is_used:
            unused.append(name)
    found.notes = [note for table in views + others for note in table.notes] + found.notes
    if bare := [table.name for table in views + others if not table.has_header]:
        found.notes.append(f"No header row (--header yes changes that): {', '.join(bare)}.")
    if unused:
        found.notes.append(f"Not used: {', '.join(unused)}.")
    found.notes += [tables[x].fault or repeated_id(tables[x]) for x in unused if x in tables]
    found.notes = list(filter(None, found.notes))
    return found


def roles_of(
    tables: Sequence[Table], options: Reading, beside: Sequence[Content] = ()
) -> dict[str, str]:
    """Return each table's role, or ask. `beside` are the matrices of other files."""
    contents = [_content(table, options) for table in tables]
    roles = {}
    for table, content in zip(tables, contents, strict=True):
        role = options.of(table.name).role or table.reading.get("role")
        if not role and _is_mask(table, tables):
            role = "mask"
        found = Role(role) if role else role_of(content, [*contents, *beside])
        if not role and table.fault and (found.doubt or not table.features):
            # Its values cannot decide. As a view, it reports its fault.
            found = Role("describes" if names.describes_samples(table.name) else "view")
        roles[table.name] = found
    if not options.variables:
        ask_about(roles)
    return {name: role.likeliest for name, role in roles.items()}


def ask_about(roles: Mapping[str, Role]) -> None:
    if doubted := {name: role for name, role in roles.items() if role.doubt}:
        doubts = " ".join(f"{name} {role.doubt}." for name, role in doubted.items())
        raise Question(doubts, {name: role.likeliest for name, role in doubted.items()})


def _content(table: Table, options: Reading) -> Content:
    """A view may carry its labels, and its numbers may be written in a way that is refused."""
    asked = fold(options.labels or "").removeprefix(f"{fold(table.name)}.")
    texts = [x for x in table.texts if not names.is_label_name(x) and fold(x) != asked]
    content = content_of(table.name, table.values, len(texts) - len(table.misspelt))
    return content._replace(features=content.features + len(table.misspelt))


def _is_mask(table: Table, tables: Sequence[Table]) -> bool:
    lists_tables = set(map(fold, table.features)) <= {fold(each.name) for each in tables}
    is_named = names.is_mask_name(table.name) or lists_tables
    return is_named and len(tables) > 2 and is_binary(table.values)


def _offers_labels(table: Table) -> bool:
    return any(map(names.is_label_name, [table.name, *table.texts])) and bool(table.texts)


def _fits(table: Table, views: list[Table], options: Reading) -> bool:
    """Unlike a sheet of notes, it shares the ids or has a row per sample. Labels must do so."""
    asked = fold(options.labels or "")
    is_asked = asked and asked in map(fold, [table.name, *table.texts])
    is_needed = is_asked or _offers_labels(table) or options.of(table.name).role == "describes"
    if table.fault and not len(table.blank):
        if is_needed or names.is_label_name(table.name):
            raise InputError(table.fault)
        return False
    if is_needed and (fault := repeated_id(table)):
        raise InputError(fault)
    if is_needed or repeated_id(table):
        return bool(is_needed)
    if table.ids:
        ids = {names.loosely(each) for view in views for each in view.ids or []}
        return any(names.loosely(each) in ids for each in table.ids)
    lengths = {n for view in views for n in (len(view.blank), (~view.blank).sum())}
    return not views[0].ids and bool({len(table.blank), (~table.blank).sum()} & lengths)


def _as_text(numbers: np.ndarray) -> np.ndarray:
    return np.array(["" if np.isnan(x) else f"{x:.0f}" for x in numbers], dtype=object)


def _with_one_hot(table: Table) -> Table:
    """A table of labels may hold them as numbers under any heading, or as a column per class."""
    if table.texts or not names.is_label_name(table.name):
        return table
    if (classes := as_labels(table.values)) is not None:
        texts = {table.name: _as_text(classes.astype(float))}
    else:
        whole = (np.nan_to_num(table.values) % 1 == 0).all(axis=0)
        texts = {table.features[i]: _as_text(table.values[:, i]) for i in np.flatnonzero(whole)}
    return replace(table, texts=texts, features=[], values=table.values[:, :0])


def _without_shared_column(views: list[Table], options: Reading) -> list[Table]:
    """A few whole numbers, with which every view ends or starts alike, are taken for labels."""
    for end, rest in ((-1, slice(-1)), (0, slice(1, None))):
        seen: dict[object, float] = {}
        cells = [
            x
            for view in views
            for x in zip(view.ids or range(len(view.blank)), view.values[:, end], strict=True)
        ]
        cells = [(sample, x) for sample, x in cells if not np.isnan(x)]
        is_alike = all(
            float(x).is_integer() and seen.setdefault(sample, x) == x for sample, x in cells
        )
        is_shared = (
            len(cells) - len(seen) >= FEWEST_ROWS and 1 < len({*seen.values()}) <= len(seen) / 3
        )
        is_free = all(
            len(x.features) > 1 and x.features[end] not in options.of(x.name).keep for x in views
        )
        if is_alike and is_shared and is_free and not options.labels:
            name, *others = {view.features[end] for view in views}
            name = f"{'last' if end else 'first'} column" if others or name.isdigit() else name
            return [
                replace(
                    view,
                    values=view.values[:, rest],
                    features=view.features[rest],
                    texts=view.texts | {name: _as_text(view.values[:, end])},
                )
                for view in views
            ]
    return views
