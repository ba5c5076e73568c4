"""Reading a folder or several files as one dataset, in any mixture of formats."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from imvc.datasets.errors import InputError, Question, fold, match_name
from imvc.datasets.read_options import DatasetReadOptions
from imvc.datasets.readers.array_layout import find_joined_layout
from imvc.datasets.readers.arrays import read_variables
from imvc.datasets.readers.files import (
    TABLES,
    UNSUPPORTED,
    conversion_advice,
    data_files,
    holds_arrays,
    list_files,
    suffix_of,
    table_names,
)
from imvc.datasets.readers.names import is_label_name, list_briefly
from imvc.datasets.readers.raw_dataset import RawDataset
from imvc.datasets.readers.roles import (
    ColumnCounts,
    Role,
    ask_about,
    assign_roles,
    count_columns,
    infer_role,
    join_tables,
)
from imvc.datasets.readers.table_loading import load_tables
from imvc.datasets.readers.tables import DataTable
from imvc.datasets.readers.variables import as_labels, has_axis_near, holds_codes, sizes_of

_MATRIX_KEYS = {"role", "prepare", "fill", "scaling", "leave_out", "keep"}


def list_data_files(paths: Sequence[Path]) -> list[Path]:
    """List the given files, and the data files of the given folders.

    Parameters
    ----------
    paths
        The user's files and folders.
    """
    files = []
    for path in paths:
        files += data_files(path) if path.is_dir() else [path]
    return files


def read_tables(paths: list[Path], options: DatasetReadOptions) -> RawDataset:
    """Read table files, and join them into one dataset.

    Parameters
    ----------
    paths
        The files.
    options
        The options that say how files are read.
    """
    return join_tables(*load_tables(paths, options), options)


def read_files(paths: Sequence[Path], options: DatasetReadOptions) -> RawDataset:
    """Read files and folders of tables and arrays, and infer their layout.

    Parameters
    ----------
    paths
        The user's files and folders.
    options
        The options that say how files are read.
    """
    files = list_data_files(paths)
    listed = [file for path in paths if path.is_dir() for file in list_files(path)]
    skipped = [file.name for file in listed if file not in files and file.suffix.lower() != ".toml"]
    if not files:
        others = f", of: {list_briefly(skipped)}" if skipped else ""
        raise InputError(
            f"{paths[0]} holds no tables ({', '.join(TABLES)}) or arrays. Name the files "
            f"themselves{others}."
        )
    mask_file = options.mask_file and options.mask_file.resolve()
    files = [file for file in files if file.resolve() != mask_file] or files
    unsupported = [file for file in files if suffix_of(file) in UNSUPPORTED]
    arrays = [file for file in files if file not in unsupported and holds_arrays(file)]
    tables = [file for file in files if file not in arrays + unsupported]
    unused = [file for file in arrays + unsupported if options.of(file.name).role == "unused"]
    if options.variables and unsupported != files:
        named = set(map(fold, options.variables))
        unused += [
            file for file in unsupported if file not in unused and fold(file.stem) not in named
        ]
    if refused := [file for file in unsupported if file not in unused]:
        advice = conversion_advice(refused[0], suffix_of(refused[0]))
        if unsupported == files:
            raise InputError(advice)
        # Beside files that are read, it may just as well be a copy as a further view.
        raise Question(f"{advice} It may hold a view.", {file.name: "unused" for file in refused})
    arrays = [file for file in arrays if file not in unused]
    options = _options_for(options, options.tables.keys() - {file.name for file in unused})
    found = _with_arrays(arrays, tables, options) if arrays else read_tables(tables, options)
    skipped += [file.name for file in unused]
    if skipped:
        found.notes.append(f"Files not read: {list_briefly(skipped)}.")
    return found


def _options_for(options: DatasetReadOptions, names: Collection[str]) -> DatasetReadOptions:
    """Return the options with the card's entries for the named tables only."""
    tables = {name: own for name, own in options.tables.items() if name in names}
    return options.model_copy(update={"tables": tables})


def _variables(
    arrays: list[Path], options: DatasetReadOptions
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
    """Return the ids if all tables that have them list the same ones in the same order."""
    orders = {tuple(table.ids) for table in tables if table.ids}
    return list(orders.pop()) if len(orders) == 1 else None


def _with_arrays(arrays: list[Path], paths: list[Path], options: DatasetReadOptions) -> RawDataset:
    """Read array files and any tables beside them, matching their rows by position."""
    by_file, failures = _variables(arrays, options)
    held = {name: value for own in by_file.values() for name, value in own.items()}
    called = list(table_names(paths).values())
    of_tables = _options_for(options, called)
    tables, unread = load_tables(paths, of_tables, held)
    beside = [
        ColumnCounts("", min(x.shape), 0, 0) for x in held.values() if getattr(x, "ndim", 0) > 1
    ]
    roles = assign_roles(tables, of_tables, beside)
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
        found.notes.append(f"Files not read: {list_briefly([path.name for path in arrays])}.")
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
    by_file: dict[Path, dict[str, Any]], tables: list[DataTable], options: DatasetReadOptions
) -> bool:
    """Return whether the arrays belong with tables that are views, or raise a Question."""
    n_samples = max(len(table.blank) for table in tables)
    has_ids = any(table.ids for table in tables)
    can_align = _shared_ids(tables) or not has_ids
    # An array of a similar length may be a view that lacks some samples.
    related = [path for path, held in by_file.items() if has_axis_near([*held.values()], n_samples)]
    doubtful = []
    roles = {}
    for path in related:
        variables = by_file[path]
        if any(options.of(name).role for name in variables):
            continue
        doubtful.append(path.name)
        is_copy = variables.keys() & {table.name for table in tables}
        fits = len(variables) == 1 and n_samples in sizes_of([*variables.values()])
        if fits and can_align and not is_copy:
            roles[min(variables)] = "view"
        else:
            roles[path.name] = "unused"
    if roles and (has_ids or "unused" in roles.values()):
        raise Question(
            f"{list_briefly(doubtful)} may hold more of these samples' data, but has no ids, so "
            "its rows could be matched by position only.",
            roles,
            {name: "unused" for name, role in roles.items() if role == "view"},
        )
    return bool(related)


def _as_variables(table: DataTable, is_view: bool) -> dict[str, Any]:
    """Convert a table to variables: a view's matrix, and the columns that could be labels."""
    columns = {heading: text.astype(str) for heading, text in table.texts.items()}
    if is_view:
        return {table.name: table.values} | {f"{table.name}.{k}": x for k, x in columns.items()}
    if not columns and (len(table.features) == 1 or as_labels(table.values) is not None):
        return {table.name: table.values}
    numbers = zip(table.features, table.values.T, strict=True)
    columns |= {heading: column for heading, column in numbers if holds_codes(column)}
    is_alone = len(table.texts) == 1 and not table.features
    return {table.name if is_alone else f"{table.name}.{k}": x for k, x in columns.items()}


def _check_card(options: DatasetReadOptions, matrices: list[str], tables: list[str]) -> None:
    """Raise an InputError if a card names an unknown view, or gives a matrix a table's key."""
    for name, own in options.tables.items():
        is_matrix_name = match_name(name, [*matrices, *tables], "view") not in tables
        if is_matrix_name and own.model_fields_set - _MATRIX_KEYS:
            raise InputError(
                f"{name} is a matrix, so its keys are {', '.join(sorted(_MATRIX_KEYS))}. Put "
                "variables and samples_in at the top of the card."
            )


def _ask_about_lone_matrices(
    found: RawDataset, by_file: dict[Path, dict[str, Any]], options: DatasetReadOptions
) -> None:
    """Raise a Question if a file's only matrix looks like sample metadata."""
    contents = {name: count_columns(name, view) for name, view in found.views.items()}
    lone = {name for variables in by_file.values() if len(variables) == 1 for name in variables}
    roles = {}
    for name, content in contents.items():
        if name not in lone or options.of(name).role or options.variables:
            continue
        role = infer_role(content, contents.values())
        if role == Role("describes"):  # the layout took it as a view, so the two disagree
            role = Role("describes", "holds codes, as sample metadata does", "view")
        roles[name] = role
    ask_about(roles)
