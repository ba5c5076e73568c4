"""A user's own files as a dataset: arrays, tables, or a card that points at them."""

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
from imvc.datasets.read_options import Card, Reading, ReadOptions, is_card
from imvc.datasets.readers.arrays import read_variables
from imvc.datasets.readers.files import holds_arrays, suffix_of, table_names
from imvc.datasets.readers.folders import find, listed_data, read_tables
from imvc.datasets.readers.joining import in_order_of
from imvc.datasets.readers.variables import as_masks, seeds_of

_HELP = """
# The keys of each [tables.NAME]:
#   role        "view", "describes" (the samples) or "unused"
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
        return replace(_assembled(name, paths, options), files=tuple(paths)), None
    card, folder = Card.from_toml(paths[0]), paths[0].parent
    own: dict[str, Any] = card.reading() | (
        {"mask_file": folder / card.mask_file} if card.mask_file else {}
    )
    options = Reading(**own | given.reading(), tables=card.tables)
    _check_exist(files := [folder / path.expanduser() for path in card.path])
    if any(map(is_card, files)):
        raise InputError(f"{paths[0]}: a card's path names data files, and not another card.")
    dataset = assemble(name, find(files, options), options)
    dataset = replace(dataset, scaling=card.scaling, files=(paths[0], *files))
    if options.mask_file:
        dataset = with_mask_file(dataset, options)
    return dataset, [dataset.view_index(view) for view in card.views or []] or None


def _assembled(name: str, paths: Sequence[Path], options: Reading) -> Dataset:
    try:
        return assemble(name, find(paths, options), options)
    except Question as question:
        question.paths = paths
        question.options = {"name": name, **options.model_dump(mode="json", exclude_unset=True)}
        raise


def answering_card(card: Path, question: Question, roles: Mapping[str, str]) -> str:
    """Return a card with these roles, which answers any further question in the likeliest way."""
    keys = {key: value for key, value in question.options.items() if key != "name"}
    roles = dict(roles)
    while True:
        tables: Any = {name: {"role": role} for name, role in roles.items()}
        further: Mapping[str, str] = {}
        with suppress(InputError):  # which the command reports once it has the card
            try:
                find(question.paths, Reading(**keys, tables=tables))
            except Question as asked:
                further = asked.roles
        if further.keys() <= roles.keys():
            return card_text(card, question.paths, dict(question.options), tables)
        roles |= further


def draft_card(card: Path, paths: Sequence[Path], given: ReadOptions) -> str:
    """A card of what was understood; or, of files that are refused, of their names to fill in."""
    _check_exist(paths)
    if any(map(is_card, paths)):
        raise InputError("That is a card already. Give --card the data's own files or folder.")
    listed = listed_data(paths)
    files = [file for file in listed if not holds_arrays(file)]
    tables: dict[str, Any] = {
        name: {} for x, name in table_names(files).items() if suffix_of(x) not in (".xlsx", ".h5mu")
    }
    try:
        readings = find(paths, Reading(**given.reading())).readings
        tables = readings if files == listed else {name: {} for name in readings}
    except Question as question:
        tables |= {name: {"role": role} for name, role in question.roles.items()}
    except InputError:  # the card is then the place to settle it
        pass
    return card_text(card, paths, given.model_dump(mode="json", exclude_unset=True), tables)


def _check_exist(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")


def with_mask_file(dataset: Dataset, options: ReadOptions) -> Dataset:
    """The dataset with the N×V presence matrices of a file, as the masks of `--mask given`."""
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


def card_text(
    card: Path, paths: Sequence[Path], keys: dict[str, Any], tables: Mapping[str, Mapping[str, Any]]
) -> str:
    if not is_card(card):
        raise InputError(f"Name a file that ends in .toml for --card, and not {card}.")

    from_card = partial(path_from, card.parent)
    keys = {"path": list(map(from_card, paths))} | keys
    keys |= {"mask_file": from_card(keys["mask_file"])} if keys.get("mask_file") else {}
    return tomli_w.dumps(keys | {"tables": dict(tables)}) + _HELP
