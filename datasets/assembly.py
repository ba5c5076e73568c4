"""Validation of what the readers found, and its conversion to a `Dataset`."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy

from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError, fold, match_name
from imvc.datasets.labels import choose_labels
from imvc.datasets.memory import check_size
from imvc.datasets.preparation import MEANINGS, Recipe, choose_kind, log_cpm
from imvc.datasets.read_options import DatasetReadOptions, TableReadOptions
from imvc.datasets.readers.leaks import counting_columns, recoding_columns, suspect_columns
from imvc.datasets.readers.names import list_briefly
from imvc.datasets.readers.raw_dataset import RawDataset
from imvc.datasets.readers.tables import FLATTENED, to_float32
from imvc.datasets.readers.variables import zero_rows
from imvc.datasets.scaling import FITTED, Scaler
from imvc.datasets.sparse import Matrix, SparseView, present_rows

_BYTES_PER_LINE = 100


def assemble(name: str, found: RawDataset, options: DatasetReadOptions) -> Dataset:
    """Choose the labels, drop leaking columns, check the values and build a dataset.

    Parameters
    ----------
    name
        The dataset's name.
    found
        What the readers found. Its views are consumed, and its notes are extended.
    options
        The options that say how files are read.
    """
    # Each run takes a copy of its own.
    check_size(Path(name), sum(map(_least_bytes, found.views.values())), options.max_gb, copies=2)
    labels_name, classes, question = choose_labels(found, options)
    views = {key: _checked_view(key, found, classes, options) for key in list(found.views)}
    kept = [position for position, view in enumerate(views.values()) if view.shape[1]]
    if not kept:
        raise InputError(f"{name} has no features left. {' '.join(found.notes)}")
    views = {key: view for key, view in views.items() if view.shape[1]}
    masks = [mask[:, kept] for mask in found.masks]

    n_classes = 0 if classes is None else int(classes.max()) + 1
    recipes = []
    dense_bytes = 0
    for key, view in views.items():
        recipe = _recipe(key, view, options.of(key), n_classes, found)
        recipes.append(recipe)
        if recipe.kind != "lsi":
            dense_bytes += 4 * len(view) * view.shape[1]
    if any(isinstance(view, SparseView) for view in views.values()):  # a run makes it dense
        check_size(Path(name), dense_bytes, options.max_gb, copies=2)

    if masks and not all(present_rows(view).all() for view in views.values()):
        masks = []
        found.notes.append(
            "The rows of NaN are the missing views; its presence matrix is not used."
        )
    if classes is not None:
        found.notes.append(f"The labels are {labels_name}.")
        if count := (classes < 0).sum():
            found.notes.append(f"Samples without a label are clustered, and not scored: {count}.")
    return Dataset(
        name,
        tuple(views.values()),
        classes,
        tuple(range(len(views))),
        view_names=tuple(views),
        ids=found.ids and tuple(found.ids),
        masks=tuple(masks),
        mask_seeds=found.mask_seeds if masks else (),
        notes=tuple(found.notes),
        label_question=question,
        features=found.features,
        describing=found.describing or found.labels,
        readings=found.readings,
        recipes=dict(enumerate(recipes)),
    )


def _least_bytes(view: Any) -> int:
    """Estimate the least memory that a view needs.

    Even an empty sparse view needs names for its features, and dense rows once prepared.
    """
    rows, width = map(int, view.shape)
    return 4 * rows * width if isinstance(view, np.ndarray) else _BYTES_PER_LINE * (rows + width)


def _take_view(name: str, found: RawDataset) -> Matrix:
    """Take a view out of `found` as float32, with its absent rows marked as missing."""
    raw = found.views[name]
    found.views[name] = None  # so that only one view at a time is held twice
    absent = found.absent.get(name, np.zeros(raw.shape[0], bool))
    if scipy.sparse.issparse(raw):
        raw = SparseView.of(raw, ~absent)
    if isinstance(raw, SparseView) and np.isfinite(raw.values.data).all():
        return raw
    view, lost = to_float32(np.asarray(raw))
    view = np.require(view, np.float32, ["C", "W"])
    if lost.any():
        found.notes.append(f"In {name}, {lost.sum()} features {FLATTENED}.")
    view[absent] = np.nan
    return view


def _checked_view(
    name: str, found: RawDataset, classes: np.ndarray | None, options: DatasetReadOptions
) -> Matrix:
    """Return a view's features, validated, and scaled as its card says."""
    view = _take_view(name, found)
    if not present_rows(view).any():
        raise InputError(
            f"{name} holds no values. Leave it out, by naming the views with --variables."
        )
    view = _features_only(name, view, found, classes, options)
    if not view.shape[1]:
        return view
    if isinstance(view, SparseView):
        zeros = zero_rows(view.values) & view.present
    else:
        zeros = zero_rows(view)
    if options.zeros_missing and isinstance(view, SparseView):
        view = SparseView(view.values, view.present & ~zeros)
    elif options.zeros_missing and isinstance(view, np.ndarray):
        view[zeros] = np.nan
    elif view.shape[1] > 2 and zeros.any():
        found.notes.append(
            f"{zeros.sum()} rows of {name} are all zeros; --zeros-missing makes them missing views."
        )
    if isinstance(view, np.ndarray):
        _refuse_infinite(name, view, found)
    table_options = options.of(name)
    return _scaled(name, np.asarray(view), found, table_options) if table_options.scaling else view


def _column_places(
    name: str, wanted: list[str], headings: list[str], found: RawDataset
) -> set[int]:
    """Return the positions of the columns that a card names, by heading or by listed name."""
    if not wanted:
        return set()
    listed = found.listed_features.get(name, headings)
    if name not in found.features:  # a table has checked its own
        for column in wanted:
            match_name(column, dict.fromkeys(listed + headings), f"column of {name}")
    folded = set(map(fold, wanted))
    spellings = enumerate(zip(headings, listed, strict=True))
    return {place for place, pair in spellings if folded & set(map(fold, pair))}


def _features_only(
    name: str,
    view: Matrix,
    found: RawDataset,
    classes: np.ndarray | None,
    options: DatasetReadOptions,
) -> Matrix:
    """Drop the columns that are empty, unwanted or leak the labels, and note which."""
    table_options = options.of(name)
    is_table = name in found.features
    names = found.features.get(name) or [f"column {i + 1}" for i in range(view.shape[1])]
    kept = _column_places(name, table_options.keep, names, found)
    unwanted = _column_places(name, table_options.leave_out, names, found)
    names = found.listed_features.get(name, names)
    escape = " (a card can `keep` them)"
    if isinstance(view, SparseView):
        places = suspect_columns(view, classes)
        suspects = np.asarray(SparseView(view.values[:, places], view.present))
    else:
        places = np.arange(view.shape[1])
        suspects = view
    empty = np.isnan(suspects).all(axis=0)
    counting = [] if is_table else counting_columns(suspects)
    recoding = [] if classes is None else recoding_columns(suspects, classes)
    reasons = {
        "hold no value, and are left out": places[empty].tolist(),
        "are left out, as the card says": sorted(unwanted),
        f"count the rows, and are left out{escape}": places[counting].tolist(),
        f"recode the labels, and are left out{escape}": places[recoding].tolist(),
    }
    dropped = set[int]()
    for reason, columns in reasons.items():
        columns = [i for i in columns if i not in dropped and i not in kept]
        if columns:
            found.notes.append(
                f"In {name}, these {reason}: {list_briefly([names[i] for i in columns])}."
            )
            dropped.update(columns)
    found.features[name] = [each for i, each in enumerate(names) if i not in dropped]
    if not dropped:
        return view
    rest = np.delete(np.arange(view.shape[1]), sorted(dropped))
    if isinstance(view, SparseView):
        return SparseView.of(view.values[:, rest], view.present)
    return np.ascontiguousarray(view[:, rest])


def _refuse_infinite(name: str, view: np.ndarray, found: RawDataset) -> None:
    """Raise an InputError that names the view's first infinite value, if it has one."""
    infinite = np.isinf(view)
    if not infinite.any():
        return
    row, column = divmod(int(infinite.argmax()), view.shape[1])
    sample = f"sample '{found.ids[row]}'" if found.ids else f"sample {row + 1}"
    feature = found.features[name][column]
    feature = feature.removeprefix("column ") if feature.startswith("column ") else repr(feature)
    raise InputError(
        f"{name} is infinite (or above 3e38) at {sample}, feature {feature}. Correct that value, "
        "or name the feature in a card's `leave_out`."
    )


def _scaled(
    name: str, view: np.ndarray, found: RawDataset, table_options: TableReadOptions
) -> np.ndarray:
    """Apply a card's scaling now, unless it must be fitted on each run's observed rows."""
    found.notes.append(f"{name} is scaled by {table_options.scaling}, as the card says.")
    if table_options.scaling in FITTED:  # each run does that, on the rows that its mask shows
        return view
    rows = present_rows(view)
    if table_options.scaling == "log_cpm":
        choose_kind(name, view, "log_cpm", 0)  # refuses negative values
        view[rows] = log_cpm(view[rows], table_options.fill)
        return view
    return Scaler.fit(view, str(table_options.scaling)).transform(view, out=view)


def _recipe(
    name: str, view: Matrix, table_options: TableReadOptions, n_classes: int, found: RawDataset
) -> Recipe:
    """Choose how a view is prepared and its gaps are filled, and note the choice."""
    asked = (
        "none"
        if table_options.scaling and table_options.prepare == "auto"
        else str(table_options.prepare)
    )
    scaling = table_options.scaling if table_options.scaling in FITTED else None
    if asked != "none" and scaling in ("standard", "standard_view"):
        raise InputError(
            f"{scaling} scaling gives {name} negative values, so {asked} cannot prepare it. Leave "
            "out one of the two."
        )
    # Values that are scaled to [0, 1] first suit any preparation.
    kind = asked if scaling else choose_kind(name, view, asked, n_classes)
    if kind != "none" and asked == "auto":
        looks_like = "sparse counts" if kind == "lsi" else "counts or raw intensities"
        found.notes.append(
            f"{name} looks like {looks_like}, so it is prepared by {kind} ({MEANINGS[kind]}). "
            "--prepare none leaves it as it is."
        )
    if isinstance(view, SparseView):
        return Recipe(kind)
    blanks = np.isnan(view).sum() - (~present_rows(view)).sum() * view.shape[1]
    if not blanks:
        return Recipe(kind, scaling=scaling)
    found.notes.append(
        f"{name} lacks {blanks} of its single values. Each gets its feature's "
        f"{table_options.fill} over the observed samples."
    )
    return Recipe(kind, table_options.fill, scaling)
