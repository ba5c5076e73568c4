"""What a reader has found, checked and made into a Dataset."""

from pathlib import Path

import numpy as np
import scipy

from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError, fold, match_name
from imvc.datasets.labels import choose_labels
from imvc.datasets.limits import check_size
from imvc.datasets.read_options import Reading
from imvc.datasets.readers.found import Found
from imvc.datasets.readers.leaks import counting_columns, recoding_columns
from imvc.datasets.readers.names import some
from imvc.datasets.readers.numbers import narrowed
from imvc.datasets.readers.presence import zero_rows
from imvc.datasets.readers.tables import FLATTENED
from imvc.datasets.scaling import Scaler

_FEWEST_COUNTS = 100  # features, for a view of whole numbers to be taken for sequencing


def assemble(name: str, found: Found, options: Reading) -> Dataset:
    cells = sum(int(view.shape[0]) * int(view.shape[1]) for view in found.views.values())
    # A sparse view is made dense, and each run takes a copy of its own.
    check_size(Path(name), 4 * cells, options.max_gb, copies=2)
    labels_name, classes, question = choose_labels(found, options)
    views = {key: _checked_view(key, found, classes, options) for key in list(found.views)}
    kept = [place for place, view in enumerate(views.values()) if view.shape[1]]
    if not kept:
        raise InputError(f"{name} has no features left. {' '.join(found.notes)}")
    views = {key: view for key, view in views.items() if view.shape[1]}
    masks = [mask[:, kept] for mask in found.masks]
    if masks and any(np.isnan(view[:, 0]).any() for view in views.values()):
        masks = []
        found.notes.append("The rows of NaN are the gaps; its presence matrix is not used.")
    if classes is not None:
        found.notes.append(f"The labels are {labels_name}.")
    if classes is not None and (count := (classes < 0).sum()):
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
    )


def _checked_view(
    name: str, found: Found, classes: np.ndarray | None, options: Reading
) -> np.ndarray:
    raw, found.views[name] = found.views[name], None  # each view is held twice only in its turn
    with np.errstate(over="ignore"):
        raw = raw.astype(np.float32).toarray() if scipy.sparse.issparse(raw) else raw
    view, lost = narrowed(raw)
    view = np.require(view, np.float32, ["C", "W"])
    del raw
    found.notes += [f"In {name}, {lost.sum()} features {FLATTENED}."] * bool(lost.any())
    view[found.absent.get(name, [])] = np.nan
    if np.isnan(view).all():
        raise InputError(
            f"{name} holds no values. Leave it out, by naming the views with --variables."
        )
    if not (view := _features_only(name, view, found, classes, options)).shape[1]:
        return view
    if options.zeros_missing:
        view[zero_rows(view)] = np.nan
    elif view.shape[1] > 2 and (count := zero_rows(view).sum()):
        found.notes.append(
            f"{count} rows of {name} are all zeros; --zeros-missing makes them gaps."
        )
    _fill(name, view, found, options.of(name).fill)
    return _scaled(name, view, found, options.of(name).scaling)


def _features_only(
    name: str, view: np.ndarray, found: Found, classes: np.ndarray | None, options: Reading
) -> np.ndarray:
    own, is_table = options.of(name), name in found.features
    names = found.features.get(name) or [f"column {i + 1}" for i in range(view.shape[1])]
    kept, unwanted = set(map(fold, own.keep)), set(map(fold, own.leave_out))
    for each in [] if is_table else own.keep + own.leave_out:
        match_name(each, names, f"column of {name}")
    escape = " (a card can `keep` them)"
    reasons = {
        "hold no value, and are left out": np.flatnonzero(np.isnan(view).all(axis=0)).tolist(),
        "are left out, as the card says": [
            i for i, x in enumerate(names) if unwanted and fold(x) in unwanted
        ],
        f"count the rows, and are left out{escape}": [] if is_table else counting_columns(view),
        f"recode the labels, and are left out{escape}": (
            [] if classes is None else recoding_columns(view, classes)
        ),
    }
    dropped = set[int]()
    for reason, columns in reasons.items():
        if columns := [i for i in columns if i not in dropped and fold(names[i]) not in kept]:
            found.notes.append(f"In {name}, these {reason}: {some([names[i] for i in columns])}.")
            dropped.update(columns)
    found.features[name] = [each for i, each in enumerate(names) if i not in dropped]
    return np.ascontiguousarray(np.delete(view, sorted(dropped), axis=1)) if dropped else view


def _fill(name: str, view: np.ndarray, found: Found, fill: str | None) -> None:
    def place(faults: np.ndarray) -> str:
        row, column = divmod(int(faults.argmax()), view.shape[1])
        sample = f"sample '{found.ids[row]}'" if found.ids else f"sample {row + 1}"
        feature = found.features[name][column]
        return f"{sample}, feature {feature[7:] if feature[:7] == 'column ' else repr(feature)}"

    if (infinite := np.isinf(view)).any():
        raise InputError(
            f"{name} is infinite (or above 3e38) at {place(infinite)}. Correct that value, or "
            "name the feature in a card's `leave_out`."
        )
    blank = np.isnan(view)
    blank[blank.all(axis=1)] = False
    if not blank.any():
        return
    if not fill:
        raise InputError(
            f"{name} lacks {blank.sum()} single values, the first at {place(blank)}. Only whole "
            "views may be missing: fill them in, add --fill mean, or if it is no view, name the "
            "views with --variables."
        )
    counts = np.maximum((~np.isnan(view)).sum(axis=0), 1)
    np.copyto(view, np.nansum(view, axis=0, dtype=float) / counts, "same_kind", where=blank)
    found.notes.append(f"Filled {blank.sum()} single values of {name} with their feature's mean.")


def _scaled(name: str, view: np.ndarray, found: Found, scaling: str | None) -> np.ndarray:
    if scaling is None:
        first = view[:50][~np.isnan(view[:50, 0])]
        is_counts = first.size and (first % 1 == 0).all() and first.min() >= 0
        if is_counts and view.shape[1] >= _FEWEST_COUNTS and first.max() > 1000 + 20 * first.mean():
            found.notes.append(
                f'{name} looks like counts. A card\'s scaling = "log_cpm" evens out their totals.'
            )
        return view
    found.notes.append(f"{name} is scaled by {scaling}, as the card says.")
    if scaling == "log_cpm":
        if np.nanmin(view) < 0:
            raise InputError(
                f"{name} has negative values, so log_cpm cannot scale it. Remove that key."
            )
        view *= 1e6 / view.sum(axis=1, keepdims=True, dtype=float).clip(1e-30)
    return Scaler.fit(view, scaling.replace("log_cpm", "log1p")).transform(view, out=view)
