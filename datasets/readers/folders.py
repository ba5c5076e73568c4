"""A folder or several files as one dataset, whatever mixture of formats they are."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from imvc.datasets.errors import InputError, Question, fold, match_name
from imvc.datasets.read_options import Reading
from imvc.datasets.readers.array_layout import find_joined_layout
from imvc.datasets.readers.arrays import read_variables
from imvc.datasets.readers.files import (
    FOREIGN,
    TABLES,
    advice_on,
    data_files,
    holds_arrays,
    listed_files,
    suffix_of,
    table_names,
)
from imvc.datasets.readers.found import Found
from imvc.datasets.readers.names import is_label_name, some
from imvc.datasets.readers.roles import (
    Content,
    Role,
    ask_about,
    content_of,
    join_tables,
    role_of,
    roles_of,
)
from imvc.datasets.readers.table_loading import tables_of
from imvc.datasets.readers.tables import DataTable
from imvc.datasets.readers.variables import as_labels, has_about, holds_codes, sizes_of

_MATRIX_KEYS = {"role", "prepare", "fill", "scaling", "leave_out", "keep"}


def listed_data(paths: Sequence[Path]) -> list[Path]:
    return [file for x in paths for file in (data_files(x) if x.is_dir() else [x])]


def read_tables(paths: list[Path], options: Reading) -> Found:
    return join_tables(*tables_of(paths, options), options)


def find(paths: Sequence[Path], options: Reading) -> Found:
    files = listed_data(paths)
    listed = [file for path in paths if path.is_dir() for file in listed_files(path)]
    skipped = [file.name for file in listed if file not in files and file.suffix.lower() != ".toml"]
    if not files:
        others = f", of: {some(skipped)}" if skipped else ""
        raise InputError(
            f"{paths[0]} holds no tables ({', '.join(TABLES)}) or arrays. Name the files "
            f"themselves{others}."
        )
    mask_file = options.mask_file and options.mask_file.resolve()
    files = [file for file in files if file.resolve() != mask_file] or files
    foreign = [file for file in files if suffix_of(file) in FOREIGN]
    arrays = [file for file in files if file not in foreign and holds_arrays(file)]
    tables = [file for file in files if file not in arrays + foreign]
    unused = [file for file in arrays + foreign if options.of(file.name).role == "unused"]
    if options.variables and foreign != files:
        named = set(map(fold, options.variables))
        unused += [file for file in foreign if file not in unused and fold(file.stem) not in named]
    if refused := [file for file in foreign if file not in unused]:
        advice = advice_on(refused[0], suffix_of(refused[0]))
        if foreign == files:
            raise InputError(advice)
        # Beside files that are read, it may just as well be a copy as a further view.
        raise Question(f"{advice} It may hold a view.", {file.name: "unused" for file in refused})
    arrays = [file for file in arrays if file not in unused]
    options = _only(options, options.tables.keys() - {file.name for file in unused})
    found = _with_arrays(arrays, tables, options) if arrays else read_tables(tables, options)
    if skipped := skipped + [file.name for file in unused]:
        found.notes.append(f"Files not read: {some(skipped)}.")
    return found


def _only(options: Reading, names: Collection[str]) -> Reading:
    """Without what the card says of other tables."""
    tables = {name: own for name, own in options.tables.items() if name in names}
    return options.model_copy(update={"tables": tables})


def _variables(
    arrays: list[Path], options: Reading
) -> tuple[dict[Path, dict[str, Any]], dict[Path, InputError]]:
    """Read each file's variables. Return them, and the errors of the files that may be skipped.

    With several files, the variables are named after their files.
    """
    by_file = {}
    failures = {}
    for path in arrays:
        try:
            variables = read_variables(path, options.max_gb)
        except InputError as error:
            holds_labels = is_label_name(path.stem) or fold(path.stem) == fold(options.labels or "")
            if not options.variables or holds_labels:
                raise
            failures[path] = error
            continue
        if len(arrays) == 1:
            by_file[path] = variables
        elif len(variables) == 1:
            by_file[path] = {path.stem: next(iter(variables.values()))}
        else:
            by_file[path] = {f"{path.stem}.{name}": value for name, value in variables.items()}
    return by_file, failures


def _shared_ids(tables: list[DataTable]) -> list[str] | None:
    """Rows can go by position only if every table lists the same samples in one order."""
    orders = {tuple(table.ids) for table in tables if table.ids}
    return list(orders.pop()) if len(orders) == 1 else None


def _with_arrays(arrays: list[Path], paths: list[Path], options: Reading) -> Found:
    by_file, failures = _variables(arrays, options)
    held = {name: value for own in by_file.values() for name, value in own.items()}
    called = list(table_names(paths).values())
    of_tables = _only(options, called)
    tables, unread = tables_of(paths, of_tables, held)
    beside = [Content("", min(x.shape), 0, 0) for x in held.values() if getattr(x, "ndim", 0) > 1]
    roles = roles_of(tables, of_tables, beside)
    views = {name for name, role in roles.items() if role == "view"}.union(options.variables)
    if options.variables:
        is_wanted = not set(options.variables) <= roles.keys()
    else:
        is_wanted = not views or _may_join(by_file, tables, options)
    available = set(map(fold, [*held, *roles]))
    if failures and not set(map(fold, options.variables)) <= available:
        raise next(iter(failures.values()))  # what is lacking may be in that file
    if not is_wanted:
        found = join_tables(tables, unread, of_tables)
        found.notes.append(f"Files not read: {some([path.name for path in arrays])}.")
        return found
    ids = _shared_ids(tables)
    if any(table.ids for table in tables) and not ids:
        raise InputError(
            f"{arrays[0].name} has no ids, and the tables list theirs in different orders. Save it "
            "as a table with a column of ids."
        )
    for name, count in Counter(chain(roles, *by_file.values())).items():
        if count > 1:
            raise InputError(f"Two files hold something called {name}. Remove or rename one.")

    variables = {name: x for name, x in held.items() if options.of(name).role in (None, "view")}
    for table in tables:
        variables |= _as_variables(table, is_view=table.name in views)
    # Beside tables, --id-column names a column of theirs.
    of_arrays = options.model_copy(update={"id_column": None}) if tables else options
    try:
        found = find_joined_layout(variables, of_arrays)
    except InputError as error:
        raise InputError(f"{arrays[0].parent if arrays[1:] else arrays[0]}: {error}") from None
    if ids and views & roles.keys():
        found.ids = ids
    unread += [f"{path.name} (unreadable: {error})" for path, error in failures.items()]
    if unread:
        found.notes.append(f"Not used: {', '.join(unread)}.")
    _check_card(options, [*found.views, *held], called)
    found.labels_need_no_name = len(arrays + paths) == 1
    if len(arrays + paths) > 1:
        found.notes.append("The files' rows are matched by position.")
        _ask_about_lone_matrices(found, by_file, options)
    return found


def _may_join(
    by_file: dict[Path, dict[str, Any]], tables: list[DataTable], options: Reading
) -> bool:
    """Whether arrays belong with tables that are views. An array has no ids to prove it."""
    n = max(len(table.blank) for table in tables)
    has_ids = any(table.ids for table in tables)
    can_line_up = _shared_ids(tables) or not has_ids
    # One of a similar length may be a view that lacks some samples.
    related = [path for path, own in by_file.items() if has_about([*own.values()], n)]
    roles: dict[Path, tuple[str, str]] = {}
    for path in related:
        own = by_file[path]
        if any(options.of(name).role for name in own):
            continue
        is_copy = own.keys() & {table.name for table in tables}
        fits = len(own) == 1 and n in sizes_of([*own.values()])
        is_view = fits and can_line_up and not is_copy
        roles[path] = (min(own), "view") if is_view else (path.name, "unused")
    if any(has_ids or role == "unused" for _, role in roles.values()):
        raise Question(
            f"{some([path.name for path in roles])} may hold more of these samples' data, but has "
            "no ids, so its rows could be matched by position only.",
            dict(roles.values()),
            {name: "unused" for name, role in roles.values() if role == "view"},
        )
    return bool(related)


def _as_variables(table: DataTable, is_view: bool) -> dict[str, Any]:
    """A view's matrix, and every other column that could be the labels."""
    columns = {heading: text.astype(str) for heading, text in table.texts.items()}
    if is_view:
        return {table.name: table.values} | {f"{table.name}.{k}": x for k, x in columns.items()}
    if not columns and (len(table.features) == 1 or as_labels(table.values) is not None):
        return {table.name: table.values}
    numbers = zip(table.features, table.values.T, strict=True)
    columns |= {heading: column for heading, column in numbers if holds_codes(column)}
    is_alone = len(table.texts) == 1 and not table.features
    return {table.name if is_alone else f"{table.name}.{k}": x for k, x in columns.items()}


def _check_card(options: Reading, matrices: list[str], tables: list[str]) -> None:
    for name, own in options.tables.items():
        is_matrix_name = match_name(name, [*matrices, *tables], "view") not in tables
        if is_matrix_name and own.model_fields_set - _MATRIX_KEYS:
            raise InputError(
                f"{name} is a matrix, so its keys are {', '.join(sorted(_MATRIX_KEYS))}. Put "
                "variables and samples_in at the top of the card."
            )


def _ask_about_lone_matrices(
    found: Found, by_file: dict[Path, dict[str, Any]], options: Reading
) -> None:
    """A file of one matrix says no more of its role than a table does."""
    contents = {name: content_of(name, view) for name, view in found.views.items()}
    lone = {name for own in by_file.values() if len(own) == 1 for name in own}
    roles = {
        name: role_of(content, contents.values())
        for name, content in contents.items()
        if name in lone and not (options.of(name).role or options.variables)
    }
    # It was taken as a view, so even a sure description is asked about.
    coded = Role("describes", "holds codes, as a description of the samples does", "view")
    ask_about({name: coded if x == Role("describes") else x for name, x in roles.items()})
