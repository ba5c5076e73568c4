"""A view that is held sparse until it is prepared."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from imvc.datasets.memory import check_size


@dataclass(frozen=True, eq=False)
class SparseView:
    """It stands for an N×d float32 array with NaN in its missing rows: `np.asarray` gives that."""

    values: Any
    """In CSR form, with sorted indices and no stored zero. A missing row is empty."""
    present: np.ndarray

    @classmethod
    def of(cls, matrix: Any, present: np.ndarray | None = None) -> "SparseView":
        with np.errstate(over="ignore"):  # refused later, as infinite
            values = scipy.sparse.csr_array(matrix, dtype=np.float32, copy=True)
        present = np.ones(values.shape[0], bool) if present is None else present
        values.data[np.repeat(~present, np.diff(values.indptr))] = 0
        values.sum_duplicates()
        values.eliminate_zeros()
        return cls(values, present)

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def nbytes(self) -> int:
        return int(self.values.data.nbytes + self.values.indices.nbytes)

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, rows: Any) -> "SparseView":
        return SparseView(self.values[rows], self.present[rows])

    def placed(self, rows: np.ndarray, n_samples: int) -> "SparseView":
        """A view of `n_samples` rows, in which row i of this one is row `rows[i]`."""
        source = np.full(n_samples, -1)
        source[rows] = np.arange(len(rows))
        return SparseView.of(self.values[source], self.present[source] & (source >= 0))

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        rows, width = self.shape
        check_size(Path(f"A sparse view of {rows:,} × {width:,}"), 4 * rows * width, np.inf)
        dense = self.values.toarray()
        dense[~self.present] = np.nan
        return np.asarray(dense, dtype)


Matrix = np.ndarray | SparseView


def present_rows(view: Matrix) -> np.ndarray:
    """Those that hold any value."""
    if isinstance(view, SparseView):
        return view.present
    present = ~np.isnan(view[:, 0])
    present[~present] = ~np.isnan(view[~present]).all(axis=1)
    return present


def as_csr(view: Matrix) -> Any:
    """The same however the view is held. A missing row is empty."""
    if isinstance(view, SparseView):
        return view.values
    return scipy.sparse.csr_array(np.where(present_rows(view)[:, None], view, 0))


def value_range(view: Matrix) -> tuple[float, float]:
    if isinstance(view, SparseView):
        values = view.values if view.present.all() else view.values[view.present]
        return float(values.min()), float(values.max())
    return float(np.nanmin(view)), float(np.nanmax(view))
