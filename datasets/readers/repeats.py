"""Detection of views that only repeat the columns of other views."""

import numpy as np

from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError
from imvc.datasets.readers.leaks import FEWEST_ROWS
from imvc.datasets.sparse import Matrix, as_csr

_BLOCK_ROWS = 256


def refuse_repeated_views(dataset: Dataset) -> None:
    """Raise an InputError if a view only repeats other views, on the complete samples.

    Parameters
    ----------
    dataset
        A loaded dataset.
    """
    rows = np.flatnonzero(dataset.present.all(axis=1))
    if dataset.n_views < 2 or len(rows) < FEWEST_ROWS:
        return
    # A few rows clear nearly every dataset.
    repeats = _repeats(dataset, rows[:_BLOCK_ROWS]) and _repeats(dataset, rows)
    if not repeats:
        return
    facts = []
    for position, sources in repeats.items():
        listed = " and ".join(dataset.view_names[source] for source in sources)
        facts.append(f"{dataset.view_names[position]} only repeats columns of {listed}")
    every = list(map(str, dataset.view_indices))
    rest = [index for position, index in enumerate(every) if position not in repeats]
    raise InputError(
        f"In {dataset.name}, {'; '.join(facts)}, so those would count twice. Add --views "
        f"{','.join(rest)} to count them once, or --views {','.join(every)} to use every view."
    )


def _repeats(dataset: Dataset, rows: np.ndarray) -> dict[int, list[int]]:
    """Return the position of each redundant view, with those of the views that it repeats."""
    columns = dict(enumerate(_column_checksums(view, rows) for view in dataset.matrices))
    repeats = {}
    # Widest first: a concatenation repeats its parts, and they repeat it.
    for position in sorted(columns, key=lambda x: (dataset.view_dims[x], x), reverse=True):
        own = columns.pop(position)
        if own and own <= set().union(*columns.values()):
            repeats[position] = own
        else:
            columns[position] = own
    return {
        position: [other for other in sorted(columns) if own & columns[other]]
        for position, own in sorted(repeats.items())
    }


def _column_checksums(view: Matrix, rows: np.ndarray) -> set[float]:
    """Return a random weighted sum of each column that is not all zeros."""
    weights = np.random.default_rng(0).random(len(rows))
    sums = np.zeros(view.shape[1])
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        # Unlike BLAS, a sparse product adds in the same order wherever a column stands.
        values = as_csr(view[rows[block]]).astype(float)
        values.data[np.isnan(values.data)] = 0
        sums += values.T @ weights[block]
    return set(sums.tolist()) - {0.0}
