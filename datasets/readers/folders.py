"""A folder or several files as one dataset, whatever mixture of formats they are."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from imvc.datasets.errors import InputError, Question, match_name
from imvc.datasets.read_options import Reading
from imvc.datasets.readers import containers, kinds
from imvc.datasets.readers.arrays import read_variables
from imvc.datasets.readers.content import Content, content_of, holds_codes, role_of
from imvc.datasets.readers.found import Found
from imvc.datasets.readers.gathering import tables_of
from imvc.datasets.readers.names import some
from imvc.datasets.readers.parts import find_joined_layout
from imvc.datasets.readers.roles import ask_about, join_tables, roles_of
from imvc.datasets.readers.tables import Table
from imvc.datasets.readers.variables import as_labels, is_matrix

_MATRIX_KEYS = {"role", "prepare", "fill", "scaling", "leave_out", "keep"}


def listed_data(paths: Sequence[Path]) -> list[Path]:
    return [file for x in paths for file in (kinds.data_files(x) if x.is_dir() else [x])]


def read_tables(paths: list[Path], options: Reading) -> Found:
    return join_tables(*tables_of(paths, options), options)


def find(paths: Sequence[Path], options: Reading) -> Found:
    files = listed_data(paths)
    listed = [file for path in paths if path.is_dir() for file in kinds.listed_files(path)]
    skipped = [file.name for file in listed if file not in files and file.suffix.lower() != ".toml"]
    if not files:
        others = f", of: {some(skipped)}" if skipped else ""
        raise InputError(
            f"{paths[0]} holds no tables ({', '.join(kinds.TABLES)}) or arrays. Name the files "
            f"themselves{others}."
        )
    mask_file = options.mask_file and options.mask_file.resolve()
    files = [file for file in files if file.resolve() != mask_file] or files
    foreign = [file for file in files if kinds.suffix_of(file) in containers.SUFFIXES]
    arrays = [file for file in files if file not in foreign and kinds.holds_arrays(file)]
    tables = [file for file in files if file not in arrays + foreign]
    unused = [x for x in arrays + foreign if options.of(x.name).role == "unused"]
    _refuse_foreign([x for x in foreign if x not in unused], is_all=foreign == files or not listed)
    arrays = [file for file in arrays if file not in unused]
    by_file = {file.name for file in unused}
    own = {name: each for name, each in options.tables.items() if name not in by_file}
    options = options.model_copy(update={"tables": own})
    found = _with_arrays(arrays, tables, options) if arrays else read_tables(tables, options)
    if skipped := skipped + [file.name for file in unused]:
        found.notes.append(f"Files not read: {some(skipped)}.")
    return found


def _refuse_foreign(files: list[Path], is_all: bool) -> None:
    """Beside files that are read, one may just as well be a copy as a further view."""
    advice = " ".join(containers.advice_on(file, kinds.suffix_of(file)) for file in files[:1])
    if files and is_all:
        raise InputError(advice)
    if files:
        raise Question(f"{advice} It may hold a view.", {file.name: "unused" for file in files})


def _variables(arrays: list[Path], options: Reading) -> dict[Path, dict[str, Any]]:
    """Several files are one set of variables, named after them."""
    found = {path: read_variables(path, options.max_gb) for path in arrays}
    if len(arrays) == 1:
        return found
    return {
        path: {f"{path.stem}.{key}" if len(own) > 1 else path.stem: x for key, x in own.items()}
        for path, own in found.items()
    }


def _shared_ids(tables: list[Table]) -> list[str] | None:
    """Rows can go by position only if every table lists the same samples in one order."""
    ids = [table.ids for table in tables if table.ids]
    return ids[0] if ids and all(each == ids[0] for each in ids) else None


def _with_arrays(arrays: list[Path], paths: list[Path], options: Reading) -> Found:
    by_file = _variables(arrays, options)
    names = {name for own in by_file.values() for name in own}
    called = kinds.table_names(paths).values()
    of_tables = options.model_copy(
        update={
            "tables": {k: x for k, x in options.tables.items() if k in called and k not in names}
        }
    )
    tables, unread = tables_of(paths, of_tables)
    matrices = [x for own in by_file.values() for x in own.values() if is_matrix(x) and x.ndim > 1]
    lengths = {len(table.blank) for table in tables}
    beside = [Content("", _width(matrix, lengths), 0, 0) for matrix in matrices]
    roles = roles_of(tables, of_tables, beside)
    views = [table for table in tables if roles[table.name] == "view"]
    if views and not _may_join(by_file, tables, options):
        found = join_tables(tables, unread, of_tables)
        found.notes.append(f"Files not read: {some([path.name for path in arrays])}.")
        return found
    if any(table.ids for table in tables) and not _shared_ids(tables):
        raise InputError(
            f"{arrays[0].name} has no ids, and the tables list theirs in different orders. Save it "
            "as a table with a column of ids."
        )

    variables: dict[str, Any] = {}
    for own in by_file.values():
        if clash := own.keys() & variables.keys():
            raise InputError(f"Two files are called {min(clash)}. Remove or rename one.")
        variables |= {k: x for k, x in own.items() if options.of(k).role in (None, "view")}
    for table in tables:
        variables |= _as_variables(
            table, is_view=roles[table.name] == "view" or table.name in options.variables
        )
    try:
        found = find_joined_layout(variables, options)
    except InputError as error:
        raise InputError(f"{arrays[0].parent if arrays[1:] else arrays[0]}: {error}") from None
    found.ids = _shared_ids(tables) if views else None
    _check_card(options, [*found.views, *names], list(called))
    found.labels_need_no_name = len(arrays + paths) == 1
    if len(arrays + paths) > 1:
        found.notes.append("The files' rows are matched by position.")
        _ask_about_lone_matrices(found, by_file, options)
    return found


def _width(matrix: Any, lengths: set[int]) -> int:
    return int(matrix.shape[0] if matrix.shape[0] not in lengths else matrix.shape[1])


def _may_join(by_file: dict[Path, dict[str, Any]], tables: list[Table], options: Reading) -> bool:
    """Whether the arrays belong with tables that are views. An array has no ids to prove it."""
    lengths = {len(table.blank) for table in tables}
    lengths.add(len({each for table in tables for each in table.ids or ()}))

    def fits(value: Any) -> bool:
        if isinstance(value, list):
            return any(map(fits, value))
        return bool(lengths & set(getattr(value, "shape", ())))

    fitting = {path: own for path, own in by_file.items() if fits(list(own.values()))}
    if not fitting or (options.variables and set(options.variables) <= {x.name for x in tables}):
        return False
    is_plain = not any(table.ids for table in tables) and all(len(x) == 1 for x in fitting.values())
    undecided = {
        path: own for path, own in fitting.items() if not any(options.of(x).role for x in own)
    }
    if is_plain or options.variables or not undecided:
        return True
    roles: dict[str, str] = {}
    for path, own in undecided.items():
        is_view = len(own) == 1 and (_shared_ids(tables) or not any(x.ids for x in tables))
        roles |= {next(iter(own)): "view"} if is_view else {path.name: "unused"}
    raise Question(
        f"{some([path.name for path in undecided])} may hold more of these samples' data, but has "
        "no ids, so its rows could be matched by position only.",
        roles,
    )


def _as_variables(table: Table, is_view: bool) -> dict[str, Any]:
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
    lone = [name for own in by_file.values() if len(own) == 1 for name in own if name in contents]
    open_ones = [name for name in lone if not options.of(name).role and not options.variables]
    roles = {name: role_of(contents[name], contents.values()) for name in open_ones}
    doubt = "holds codes, as a description of the samples does"
    ask_about(
        {
            k: x if x.likeliest == "view" else x._replace(doubt=x.doubt or doubt)
            for k, x in roles.items()
        }
    )
