"""Loading of a user's own files, directly or through a card, and the writing of cards."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from imvc.datasets.assembly import assemble
from imvc.datasets.catalogue import is_catalogue_name
from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError, Question
from imvc.datasets.platforms import path_from
from imvc.datasets.read_options import Card, DatasetReadOptions, ReadOptions, is_card
from imvc.datasets.readers.arrays import read_variables
from imvc.datasets.readers.files import holds_arrays, suffix_of, table_names
from imvc.datasets.readers.folders import list_data_files, read_files, read_tables
from imvc.datasets.readers.joining import order_mask_columns
from imvc.datasets.readers.variables import as_masks, mask_seeds_of

_HELP = """
# The keys of each [tables.NAME]:
#   role        "view", "describes" (sample metadata) or "unused"
#   samples_in  "rows" or "columns"
#   id_column   its heading, or "none"
#   header      "yes" or "no"
#   delimiter   such as ","; likewise decimal and encoding
#   prepare     "auto", "none", "lsi" for sparse counts, or "log_cpm" for sequencing counts
#   fill        "median" or "mean", for single missing values
#   scaling     "log1p", "standard" or "minmax"
#   leave_out   a list of columns
#   keep        a list of columns that are features, though they look like row numbers or labels
"""


def path_name(path: Path) -> str:
    """Return the dataset name of a path. It never equals a name of the catalogue.

    Parameters
    ----------
    path
        A file, folder or card.
    """
    path = path.absolute() if path.name not in ("", "..") else path.resolve()
    name = (Card.from_toml(path).name or path.stem) if is_card(path) else path.name
    return f"{name} (own)" if is_catalogue_name(name) else name


def read_paths(paths: Sequence[Path], given: ReadOptions) -> tuple[Dataset, list[int] | None]:
    """Read a user's files. Return the dataset with all views, and the views that a card picks.

    Parameters
    ----------
    paths
        Files and folders, or one card.
    given
        The options of the command, which override a card's.
    """
    _check_exist(paths)
    name = path_name(paths[0]) if len(paths) == 1 else "+".join(path.stem for path in paths)
    if len(paths) > 1 or not is_card(paths[0]):
        options = DatasetReadOptions(**given.reading())
        return replace(_read_without_card(name, paths, options), files=tuple(paths)), None

    card = Card.from_toml(paths[0])
    folder = paths[0].parent
    from_card = card.reading()
    if card.mask_file:
        from_card["mask_file"] = folder / card.mask_file
    options = DatasetReadOptions(**from_card | given.reading(), tables=card.tables)
    files = [folder / path.expanduser() for path in card.path]
    _check_exist(files)
    if any(map(is_card, files)):
        raise InputError(f"{paths[0]}: a card's path names data files, and not another card.")
    dataset = assemble(name, read_files(files, options), options)
    dataset = replace(dataset, scaling=card.scaling, files=(paths[0], *files))
    if options.mask_file:
        dataset = with_mask_file(dataset, options)
    return dataset, [dataset.view_index(view) for view in card.views or []] or None


def _read_without_card(name: str, paths: Sequence[Path], options: DatasetReadOptions) -> Dataset:
    """Read files without a card. Attach to any Question what a card for them needs."""
    try:
        return assemble(name, read_files(paths, options), options)
    except Question as question:
        question.paths = paths
        question.options = {"name": name, **options.model_dump(mode="json", exclude_unset=True)}
        raise


def answering_card(card: Path, question: Question, roles: Mapping[str, str]) -> str:
    """Return a card that answers a question, and any further one in the likeliest way.

    Parameters
    ----------
    card
        Where the card will be saved.
    question
        The question that the files raised.
    roles
        The role of each ambiguous table.
    """
    keys = {key: value for key, value in question.options.items() if key != "name"}
    roles = dict(roles)
    while True:
        tables: Any = {name: {"role": role} for name, role in roles.items()}
        further: Mapping[str, str] = {}
        with suppress(InputError):  # which the command reports once it has the card
            try:
                read_files(question.paths, DatasetReadOptions(**keys, tables=tables))
            except Question as asked:
                further = asked.roles
        if further.keys() <= roles.keys():
            return card_text(card, question.paths, dict(question.options), tables)
        roles |= further


def draft_card(card: Path, paths: Sequence[Path], given: ReadOptions) -> str:
    """Return a card that says how files were read, or a blank one if they are refused.

    Parameters
    ----------
    card
        Where the card will be saved.
    paths
        The user's files and folders.
    given
        The options of the command.
    """
    _check_exist(paths)
    if any(map(is_card, paths)):
        raise InputError("That is a card already. Give --card the data's own files or folder.")
    listed = list_data_files(paths)
    files = [file for file in listed if not holds_arrays(file)]
    tables: dict[str, Any] = {}
    for file, name in table_names(files).items():
        if suffix_of(file) not in (".xlsx", ".h5mu"):  # whose tables have names of their own
            tables[name] = {}
    try:
        readings = read_files(paths, DatasetReadOptions(**given.reading())).readings
        tables = readings if files == listed else {name: {} for name in readings}
    except Question as question:
        tables |= {name: {"role": role} for name, role in question.roles.items()}
    except InputError:  # the card is then the place to settle it
        pass
    return card_text(card, paths, given.model_dump(mode="json", exclude_unset=True), tables)


def _check_exist(paths: Sequence[Path]) -> None:
    """Raise an InputError for the first path that does not exist."""
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")


def with_mask_file(dataset: Dataset, options: ReadOptions) -> Dataset:
    """Return the dataset with the presence matrices of --mask-file as its given masks.

    Parameters
    ----------
    dataset
        A loaded dataset.
    options
        The options that say how files are read.
    """
    path = options.mask_file
    shape = (dataset.n_samples, dataset.n_views)
    assert path is not None
    if not path.is_file():
        raise InputError(f"There is no mask file {path}.")
    if not holds_arrays(path):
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
    seeds = mask_seeds_of(masks, variables)
    return replace(dataset, masks=tuple(masks), mask_seeds=seeds, files=(*dataset.files, path))


def _mask_table(path: Path, dataset: Dataset, options: ReadOptions) -> np.ndarray:
    """Read a mask from a table, matching rows by id and columns by view name if it can."""
    table = read_tables(
        [path], DatasetReadOptions(encoding=options.encoding, max_gb=options.max_gb)
    )
    (matrix,) = table.views.values()
    (headings,) = table.features.values()
    matrix = order_mask_columns(list(dataset.view_names), headings, matrix)
    if table.ids and dataset.ids:
        rows = {each: row for row, each in enumerate(table.ids)}
        if absent := [each for each in dataset.ids if each not in rows]:
            raise InputError(f"{path} has no row for the sample '{absent[0]}'. Add one.")
        matrix = matrix[[rows[each] for each in dataset.ids]]
    return np.asarray(matrix)


def card_text(
    card: Path, paths: Sequence[Path], keys: dict[str, Any], tables: Mapping[str, Mapping[str, Any]]
) -> str:
    """Format a card as TOML, followed by comments on its keys.

    Parameters
    ----------
    card
        Where the card will be saved. Its paths are relative to that folder.
    paths
        The user's files and folders.
    keys
        The card's top-level keys.
    tables
        The keys of each table.
    """
    if not is_card(card):
        raise InputError(f"Name a file that ends in .toml for --card, and not {card}.")

    from_card = partial(path_from, card.parent)
    keys = {"path": list(map(from_card, paths))} | keys
    if keys.get("mask_file"):
        keys["mask_file"] = from_card(keys["mask_file"])
    return tomli_w.dumps(keys | {"tables": dict(tables)}) + _HELP
