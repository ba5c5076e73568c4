"""Columns that would give the answer away: row numbers, and the labels in another coding."""

import numpy as np

from imvc.datasets.readers.names import is_counter_heading
from imvc.datasets.sparse import SparseView

FEWEST_ROWS = 8  # with fewer, a true feature may do either by chance
_FIRST_LOOK = 64


def counts_rows(values: np.ndarray, heading: str | None = None) -> bool:
    """Whole numbers that rise as row numbers do, or in any order under a heading like "No."."""
    values = values[~np.isnan(values)]
    if len(values) < FEWEST_ROWS or (values != values.round()).any():
        return False
    if heading is not None and is_counter_heading(heading):
        return len(np.unique(values)) == len(values)
    steps = np.diff(values)
    return bool((steps > 0).all() and np.median(steps) == 1) or bool((steps == -1).all())


def suspect_columns(view: SparseView, classes: np.ndarray | None) -> np.ndarray:
    """Of a sparse view, those that could count the rows or recode the labels, by their zeros."""

    def filled_rows(rows: np.ndarray) -> np.ndarray:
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
    steps = np.diff(view[:_FIRST_LOOK], axis=0)
    steady = ~((steps <= 0) & (steps != -1)).any(axis=0)
    return [int(i) for i in np.flatnonzero(steady) if counts_rows(view[:, i])]


def recoding_columns(view: np.ndarray, classes: np.ndarray) -> list[int]:
    """Each with a value of its own for every class, or together the one-hot form of the classes."""
    rows = np.flatnonzero((classes >= 0) & ~np.isnan(view).all(axis=1))
    names, first, inverse = np.unique(classes[rows], return_index=True, return_inverse=True)
    if len(names) < 2 or len(rows) < max(FEWEST_ROWS, 2 * len(names)):
        return []
    codes, columns = view[rows[first]], np.arange(view.shape[1])
    for part in (slice(_FIRST_LOOK), slice(None)):
        own = view[np.ix_(rows[part], columns)]
        expected = codes[np.ix_(inverse[part], columns)]
        columns = columns[((own == expected) | np.isnan(own)).all(axis=0)]
    recodings, flags = [], {}
    for column in columns.tolist():
        _, place, counts = np.unique(codes[:, column], return_index=True, return_counts=True)
        if len(counts) == len(names):
            recodings.append(column)
        elif len(counts) == 2 and counts.min() == 1:
            flags[column] = place[counts.argmin()]
    is_one_hot = len(set(flags.values())) >= len(names) - 1
    return sorted(recodings + list(flags) * is_one_hot)
