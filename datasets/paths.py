"""A user's own files as a dataset: arrays, tables, or a card that points at them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from imvc.datasets.assembly import assemble
from imvc.datasets.cards import Card, card_text, is_card
from imvc.datasets.catalogue import is_catalogue_name
from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError, match_name
from imvc.datasets.read_options import Reading, ReadOptions
from imvc.datasets.readers import kinds
from imvc.datasets.readers.arrays import read_variables
from imvc.datasets.readers.found import Found
from imvc.datasets.readers.gathering import tables_of
from imvc.datasets.readers.join import in_order_of
from imvc.datasets.readers.names import some
from imvc.datasets.readers.parts import find_joined_layout
from imvc.datasets.readers.presence import as_masks, seeds_of
from imvc.datasets.readers.roles import read_tables


def path_name(path: Path) -> str:
    """Never a name of the catalogue, so a user's file takes no other dataset's column."""
    path = path.absolute() if path.name not in ("", "..") else path.resolve()
    name = (Card.from_toml(path).name or path.stem) if is_card(path) else path.name
    return f"{name} (own)" if is_catalogue_name(name) else name


def read_paths(paths: Sequence[Path], given: ReadOptions) -> tuple[Dataset, list[int] | None]:
    """The dataset with all its views, and the views that its card chooses."""
    _check_exist(paths)
    name = path_name(paths[0]) if len(paths) == 1 else "+".join(path.stem for path in paths)
    if len(paths) > 1 or not is_card(paths[0]):
        options = Reading(**given.reading())
        return replace(assemble(name, _find(paths, options), options), files=tuple(paths)), None
    card, folder = Card.from_toml(paths[0]), paths[0].parent
    own: dict[str, Any] = card.reading() | (
        {"mask_file": folder / card.mask_file} if card.mask_file else {}
    )
    options = Reading(**own | given.reading(), tables=card.tables)
    _check_exist(files := [folder / path.expanduser() for path in card.path])
    if any(map(is_card, files)):
        raise InputError(f"{paths[0]}: a card's path names data files, and not another card.")
    dataset = assemble(name, _find(files, options), options)
    dataset = replace(dataset, scaling=card.scaling, files=(paths[0], *files))
    if options.mask_file:
        dataset = with_mask_file(dataset, options)
    return dataset, [dataset.view_index(view) for view in card.views or []] or None


def draft_card(card: Path, paths: Sequence[Path], given: ReadOptions) -> str:
    """A card of what was understood; or, of files that are refused, of their names to fill in."""
    _check_exist(paths)
    if any(map(is_card, paths)):
        raise InputError("That is a card already. Give --card the data's own files or folder.")
    listed = _files(paths)
    files = [file for file in listed if not kinds.holds_arrays(file)]
    tables: dict[str, Any] = {
        name: {}
        for x, name in kinds.table_names(files).items()
        if kinds.suffix_of(x) not in (".xlsx", ".h5mu")
    }
    with suppress(InputError):
        tables = _find(paths, Reading(**given.reading())).readings
    if files != listed:
        tables = {name: {} for name in tables}
    return card_text(card, paths, given.model_dump(mode="json", exclude_unset=True), tables)


def _check_exist(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")


def _files(paths: Sequence[Path]) -> list[Path]:
    return [
        file for path in paths for file in (kinds.data_files(path) if path.is_dir() else [path])
    ]


def _find(paths: Sequence[Path], options: Reading) -> Found:
    mask_file, files = options.mask_file and options.mask_file.resolve(), _files(paths)
    listed = [file for path in paths if path.is_dir() for file in kinds.listed_files(path)]
    skipped = [file.name for file in listed if file not in files and not is_card(file)]
    if not files:
        raise InputError(
            f"{paths[0]} holds no tables ({', '.join(kinds.TABLES)}) or NumPy files. Name the "
            f"files themselves{f', of: {some(skipped)}' * bool(skipped)}."
        )
    files = [file for file in files if file.resolve() != mask_file] or files
    arrays = [file for file in files if kinds.holds_arrays(file)]
    tables = [file for file in files if file not in arrays]
    found = None if arrays else read_tables(tables, options)
    if paths[0].is_dir() and arrays and tables:
        with suppress(InputError):  # the tables may be whole without them
            found = read_tables(tables, options)
            skipped += [file.name for file in arrays]
    found = found or _read_arrays(arrays, tables, options)
    found.notes += [f"Files not read: {some(skipped)}."] * bool(skipped)
    return found


def _read_arrays(arrays: list[Path], tables: list[Path], options: Reading) -> Found:
    """Several files are one set of variables, named after them. A table may give the labels."""
    variables: dict[str, Any] = {}
    for path in arrays:
        own = read_variables(path, options.max_gb)
        if len(arrays) > 1:
            own = {path.stem + f".{k}" * (len(own) > 1): x for k, x in own.items()}
        if clash := own.keys() & variables.keys():
            raise InputError(f"Two files are called {min(clash)}. Remove or rename one.")
        variables |= own
    for table in tables_of(tables, Reading(**options.reading()))[0]:
        variables |= {table.name: table.values} if table.features else {}
        is_alone = len(table.texts) == 1 and not table.features
        variables |= {
            table.name + f".{k}" * (not is_alone): x.astype(str) for k, x in table.texts.items()
        }
    try:
        found = find_joined_layout(variables, options)
    except InputError as error:
        raise InputError(f"{arrays[0].parent if arrays[1:] else arrays[0]}: {error}") from None
    for name, own_options in options.tables.items():
        match_name(name, found.views, "view")
        if own_options.model_fields_set - {"prepare", "fill", "scaling", "leave_out", "keep"}:
            raise InputError(
                f"{name} is a matrix, so its keys are prepare, fill, scaling, leave_out and keep. "
                "Put variables and samples_in at the top of the card."
            )
    found.notes += ["The files' rows are matched by position."] * (len(arrays + tables) > 1)
    return found


def with_mask_file(dataset: Dataset, options: ReadOptions) -> Dataset:
    """The dataset with the N×V presence matrices of a file, as the masks of `--mask given`."""
    path, shape = options.mask_file, (dataset.n_samples, dataset.n_views)
    assert path is not None
    if not path.is_file():
        raise InputError(f"There is no mask file {path}.")
    if not kinds.holds_arrays(path):
        variables = {path.stem: _mask_table(path, dataset, options)}
    else:
        variables = read_variables(path, options.max_gb)
    found = {name: masks for name, x in variables.items() if (masks := as_masks(x, *shape))}
    found = {name: masks for name, masks in found.items() if not np.all(masks)} or found
    if len(found) != 1:
        raise InputError(
            f"{path} should hold one variable with {shape[0]}×{shape[1]} matrices of 0 and 1, "
            f"a row per sample and a column per view. It has {', '.join(found) or 'none'}."
        )
    (masks,) = found.values()
    seeds, files = seeds_of(masks, variables), (*dataset.files, path)
    return replace(dataset, masks=tuple(masks), mask_seeds=seeds, files=files)


def _mask_table(path: Path, dataset: Dataset, options: ReadOptions) -> np.ndarray:
    """Rows go by id and columns by the views' names, where the table has those."""
    table = read_tables([path], Reading(encoding=options.encoding, max_gb=options.max_gb))
    (matrix,), (headings,) = table.views.values(), table.features.values()
    matrix = in_order_of(list(dataset.view_names), headings, matrix)
    if table.ids and dataset.ids:
        rows = {each: row for row, each in enumerate(table.ids)}
        if absent := [each for each in dataset.ids if each not in rows]:
            raise InputError(f"{path} has no row for the sample '{absent[0]}'. Add one.")
        matrix = matrix[[rows[each] for each in dataset.ids]]
    return np.asarray(matrix)
