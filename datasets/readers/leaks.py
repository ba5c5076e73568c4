"""Detection of columns that leak the labels: row numbers, and recoded labels."""

import numpy as np

from imvc.datasets.readers.names import is_counter_heading
from imvc.datasets.sparse import SparseView

FEWEST_ROWS = 8  # with fewer, a true feature may do either by chance
_FIRST_LOOK = 64


def counts_rows(values: np.ndarray, heading: str | None = None) -> bool:
    """Return whether a column holds row numbers.

    Parameters
    ----------
    values
        The column's numbers, with NaN for blanks.
    heading
        Its heading. Under one such as "No.", distinct whole numbers count in any order.
    """
    values = values[~np.isnan(values)]
    if len(values) < FEWEST_ROWS or (values != values.round()).any():
        return False
    if heading is not None and is_counter_heading(heading):
        return len(np.unique(values)) == len(values)
    steps = np.diff(values)
    return bool((steps > 0).all() and np.median(steps) == 1) or bool((steps == -1).all())


def suspect_columns(view: SparseView, classes: np.ndarray | None) -> np.ndarray:
    """Return the sparse columns whose pattern of zeros allows them to leak the labels.

    Parameters
    ----------
    view
        An N×d view.
    classes
        Each sample's class number, or None without labels.
    """

    def filled_rows(rows: np.ndarray) -> np.ndarray:
        """Count each column's non-zero values in these rows."""
        return np.bincount(view.values[rows].indices, minlength=view.shape[1])

    is_full = filled_rows(view.present) >= view.present.sum() - 1
    if classes is None:
        return np.flatnonzero(is_full)
    in_whole_classes = filled_rows(view.present & (classes >= 0)) > 0
    for each in np.unique(classes[classes >= 0]):
        members = view.present & (classes == each)
        in_whole_classes &= np.isin(filled_rows(members), (0, members.sum()))
    return np.flatnonzero(is_full | in_whole_classes)


def counting_columns(view: np.ndarray) -> list[int]:
    """Return the positions of the columns that hold row numbers.

    Parameters
    ----------
    view
        An N×d view.
    """
    steps = np.diff(view[:_FIRST_LOOK], axis=0)
    steady = ~((steps <= 0) & (steps != -1)).any(axis=0)
    return [int(i) for i in np.flatnonzero(steady) if counts_rows(view[:, i])]


def recoding_columns(view: np.ndarray, classes: np.ndarray) -> list[int]:
    """Return the columns with one value per class, and those that one-hot encode the classes.

    Parameters
    ----------
    view
        An N×d view.
    classes
        Each sample's class number, or -1 if it has no label.
    """
    rows = np.flatnonzero((classes >= 0) & ~np.isnan(view).all(axis=1))
    names, row_classes = np.unique(classes[rows], return_inverse=True)
    n_classes = len(names)
    if n_classes < 2 or len(rows) < max(FEWEST_ROWS, 2 * n_classes):
        return []
    columns = np.arange(view.shape[1])
    for part in (slice(_FIRST_LOOK), slice(None)):  # a few rows rule out nearly every column
        values = view[np.ix_(rows[part], columns)]
        columns = columns[_is_constant_within_classes(values, row_classes[part])]

    recodings = []
    flagged_class = {}
    for column in columns.tolist():
        codes = _class_codes(view[rows, column], row_classes, n_classes)
        if codes is None:
            continue
        _, first_class, counts = np.unique(codes, return_index=True, return_counts=True)
        if len(counts) == n_classes:
            recodings.append(column)
        elif len(counts) == 2 and counts.min() == 1:
            flagged_class[column] = first_class[counts.argmin()]
    if len(set(flagged_class.values())) >= n_classes - 1:
        recodings += flagged_class
    return sorted(recodings)


def _is_constant_within_classes(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return, for each column, whether no class has two different observed values in it."""
    is_constant = np.ones(values.shape[1], dtype=bool)
    for label in np.unique(classes):
        members = values[classes == label]
        is_constant &= ~(np.fmax.reduce(members) > np.fmin.reduce(members))
    return is_constant


def _class_codes(column: np.ndarray, classes: np.ndarray, n_classes: int) -> np.ndarray | None:
    """Return each class's value in a column, or None if too few are observed to show a pattern."""
    observed = ~np.isnan(column)
    codes = np.full(n_classes, np.nan)
    codes[classes[observed]] = column[observed]
    has_code = ~np.isnan(codes)
    values_recur = observed.sum() >= max(2 * has_code.sum(), 1)
    fills_its_classes = observed[has_code[classes]].all()
    if values_recur and (fills_its_classes or observed.sum() >= FEWEST_ROWS):
        return codes
    return None
