"""A view that is held sparse until it is prepared."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from imvc.datasets.memory import check_size


@dataclass(frozen=True, eq=False)
class SparseView:
    """A sparse N×d view. `np.asarray` gives it as float32, with NaN in its missing rows."""

    values: Any
    """In CSR form, with sorted indices and no stored zero. A missing row is empty."""
    present: np.ndarray

    @classmethod
    def of(cls, matrix: Any, present: np.ndarray | None = None) -> "SparseView":
        """Copy a matrix into a sparse view.

        Parameters
        ----------
        matrix
            N×d, in any form that scipy converts to CSR.
        present
            True for each row that is observed. By default all are.
        """
        with np.errstate(over="ignore"):  # refused later, as infinite
            values = scipy.sparse.csr_array(matrix, dtype=np.float32, copy=True)
        present = np.ones(values.shape[0], bool) if present is None else present
        values.data[np.repeat(~present, np.diff(values.indptr))] = 0
        values.sum_duplicates()
        values.eliminate_zeros()
        return cls(values, present)

    @property
    def shape(self) -> tuple[int, int]:
        """Return the numbers of samples and features."""
        return self.values.shape

    @property
    def nbytes(self) -> int:
        """Return the bytes that the values and their column indices take."""
        return int(self.values.data.nbytes + self.values.indices.nbytes)

    def __len__(self) -> int:
        """Return the number of samples."""
        return len(self.present)

    def __getitem__(self, rows: Any) -> "SparseView":
        """Return a view of the selected rows."""
        return SparseView(self.values[rows], self.present[rows])

    def placed(self, rows: np.ndarray, n_samples: int) -> "SparseView":
        """Return a view with these rows at new positions, and every other row missing.

        Parameters
        ----------
        rows
            The new position of each row.
        n_samples
            The number of rows of the result.
        """
        source = np.full(n_samples, -1)
        source[rows] = np.arange(len(rows))
        return SparseView.of(self.values[source], self.present[source] & (source >= 0))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        """Return the dense view, or raise an InputError if it does not fit in memory."""
        rows, width = self.shape
        check_size(Path(f"A sparse view of {rows:,} × {width:,}"), 4 * rows * width, np.inf)
        dense = self.values.toarray()
        dense[~self.present] = np.nan
        return np.asarray(dense, dtype)


Matrix = np.ndarray | SparseView


def present_rows(view: Matrix) -> np.ndarray:
    """Return, for each row, whether it holds any value.

    Parameters
    ----------
    view
        An N×d view.
    """
    if isinstance(view, SparseView):
        return view.present
    present = ~np.isnan(view[:, 0])
    present[~present] = ~np.isnan(view[~present]).all(axis=1)
    return present


def as_csr(view: Matrix) -> Any:
    """Return a dense or sparse view as a CSR array, in which a missing row is empty.

    Parameters
    ----------
    view
        An N×d view.
    """
    if isinstance(view, SparseView):
        return view.values
    return scipy.sparse.csr_array(np.where(present_rows(view)[:, None], view, 0))


def value_range(view: Matrix) -> tuple[float, float]:
    """Return the smallest and the largest observed value of a view.

    Parameters
    ----------
    view
        An N×d view.
    """
    if isinstance(view, SparseView):
        values = view.values if view.present.all() else view.values[view.present]
        return float(values.min()), float(values.max())
    return float(np.nanmin(view)), float(np.nanmax(view))
