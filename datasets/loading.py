"""Loading of a dataset by its catalogue name or its path."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from imvc.datasets.catalogue import FROM_CATALOGUE, CatalogueEntry, find_entry, is_catalogue_name
from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError
from imvc.datasets.locating import Locator
from imvc.datasets.preparation import Recipe, choose_kind
from imvc.datasets.read_options import ReadOptions, is_card
from imvc.datasets.readers.files import data_files


def refuse_namesake(name: str, folder: Path) -> None:
    """Raise an InputError if a folder holds other data under a catalogue dataset's name.

    Parameters
    ----------
    name
        The name of a dataset of the catalogue.
    folder
        The folder in which a relative path would be looked up.
    """
    path = folder / name
    if not path.exists():
        return
    entry = find_entry(name)
    files = data_files(path) if path.is_dir() else [path]
    if any(not any(source.is_called(x.name) for source in entry.files) for x in files):
        raise InputError(
            f"{name} is a dataset of the catalogue, and {path.absolute()} holds other data. Write "
            f"./{name} for your own, or {FROM_CATALOGUE}{entry.name} for the catalogue's."
        )


def _is_path(reference: str) -> bool:
    """Return whether a reference means the user's files, and not a catalogue dataset."""
    if reference.startswith(FROM_CATALOGUE):
        return False
    if is_catalogue_name(reference):
        refuse_namesake(reference, Path())
        return False
    return bool(set(reference) & set("./\\~")) or Path(reference).exists()


def dataset_name(reference: str) -> str:
    """Return the name under which a dataset's runs are stored, without loading it.

    Parameters
    ----------
    reference
        A catalogue name or a path.
    """
    if _is_path(reference):
        from imvc.datasets.user_files import path_name

        return path_name(Path(reference).expanduser())
    return find_entry(reference).name


def load_dataset(
    name: str | Path | Sequence[str | Path],
    *,
    views: Sequence[int] | Literal["all"] | None = None,
    data_dir: str | Path | None = None,
    offline: bool = False,
    **reading: Any,
) -> Dataset:
    """Load a catalogue dataset with its usual views, or your own with all of its views.

    Parameters
    ----------
    name
        A name in the catalogue, or the path of a file, folder or card, or several files.
    views
        Indices from 0, or "all".
    data_dir
        Where the catalogue's files are sought first.
    offline
        Whether to refuse a download.
    **reading
        The options that settle how files are read, spelt with `_`.
    """
    references = [str(name)] if isinstance(name, str | Path) else list(map(str, name))
    options = ReadOptions(**reading)
    usual: list[int] | None
    origin = options.model_dump(mode="json", exclude_unset=True)
    if len(references) == 1 and not isinstance(name, Path) and not _is_path(references[0]):
        entry = find_entry(references[0])
        usual = entry.views
        dataset = read_entry(entry, Locator.create(data_dir, offline))
        dataset = replace(dataset, recipes=_recipes(dataset, entry, options.prepare, views))
    else:
        from imvc.datasets.user_files import read_paths

        dataset, usual = read_paths([Path(each).expanduser() for each in references], options)
        origin["datasets"] = references[0]
    chosen = (
        dataset.view_indices if isinstance(views, str) else views or usual or dataset.view_indices
    )
    if options.mask_file and not is_card(references[0]):
        from imvc.datasets.user_files import with_mask_file

        try:  # a column per view of the file, or else per chosen view
            dataset = with_mask_file(dataset, options)
        except InputError:
            dataset = with_mask_file(dataset.select(chosen), options)
    dataset = replace(dataset, origin=origin).select(chosen)
    are_views_listed = usual or (views and not isinstance(views, str))
    if not are_views_listed and not set(dataset.view_names) <= set(options.variables):
        from imvc.datasets.readers.repeats import refuse_repeated_views

        refuse_repeated_views(dataset)
    return dataset


def _recipes(dataset: Dataset, entry: CatalogueEntry, asked: str, views: Any) -> dict[int, Recipe]:
    """Choose the preparation of a catalogue dataset's views. `auto` follows the catalogue."""
    kind = entry.prepare if asked == "auto" else asked
    used = dataset.view_indices if isinstance(views, str) else views or entry.views
    recipes = {}
    for index, view in enumerate(dataset.matrices):
        if index in used:
            view_name = f"View {index} of {entry.name}"
            recipes[index] = Recipe(choose_kind(view_name, view, kind, entry.n_classes))
    return recipes


def read_entry(entry: CatalogueEntry, locator: Locator) -> Dataset:
    """Read every view of a catalogue dataset, and check it against its entry.

    Parameters
    ----------
    entry
        The dataset's entry in the catalogue.
    locator
        What finds or downloads the files.
    """
    from imvc.datasets.readers import catalogue as readers

    paths = locator.obtain(entry)
    try:
        views, labels = getattr(readers, f"read_{entry.reader}")(*paths)
        dataset = Dataset.from_arrays(entry.name, views, labels)
        _check(dataset, entry)
    except Exception as error:  # scipy and gzip raise a dozen types on a damaged file
        cause = str(error).partition(". ")[0].rstrip(".")
        raise InputError(
            f"{' with '.join(map(str, paths))} is not the catalogue's {entry.name}: "
            f"{cause}. Move it away, and run: bench data fetch {entry.name}"
        ) from error
    return dataset


def _check(dataset: Dataset, entry: CatalogueEntry) -> None:
    """Raise a ValueError if a dataset's shape or missing views differ from its entry's."""

    def describe(shapes: Sequence[tuple[int, ...]], n_labels: int, n_classes: int) -> str:
        """Describe a dataset's shape in words."""
        sizes = ", ".join("×".join(map(str, shape)) for shape in shapes)
        return f"views of {sizes} and {n_labels} labels in {n_classes} classes"

    found = describe(
        [view.shape for view in dataset.views], len(dataset.classes), dataset.n_classes
    )
    shapes = [(entry.n_samples, width) for width in entry.widths]
    expected = describe(shapes, entry.n_samples, entry.n_classes)
    if found != expected:
        raise ValueError(f"it holds {found}, and should hold {expected}")
    finite = np.stack([np.isfinite(view).all(axis=1) for view in dataset.views], axis=1)
    if (finite != dataset.present).any():
        raise ValueError("it holds NaN or infinite values")
    complete = finite.all(axis=1).sum()
    wanted = entry.n_complete or entry.n_samples
    if complete != wanted:
        raise ValueError(f"{complete} of its samples have every view without NaN, and not {wanted}")
