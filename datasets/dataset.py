"""A dataset in memory."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from imvc.datasets.errors import InputError
from imvc.datasets.masks import make_mask


def hash_arrays(arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Views as N×d float32 arrays, and N class labels numbered from 0."""

    name: str
    views: tuple[np.ndarray, ...]
    labels: np.ndarray
    view_indices: tuple[int, ...]
    """Where each view stands in the file."""

    @classmethod
    def from_arrays(cls, name: str, views: Sequence[np.ndarray], labels: np.ndarray) -> "Dataset":
        arrays = tuple(np.ascontiguousarray(view, dtype=np.float32) for view in views)
        classes = np.unique(labels, return_inverse=True)[1].astype(np.int64).ravel()
        return cls(name, arrays, classes, tuple(range(len(arrays))))

    def select(self, indices: Sequence[int]) -> "Dataset":
        """The same samples with only these views of the file, in this order."""
        for index in indices:
            if index not in self.view_indices:
                available = ",".join(map(str, self.view_indices))
                raise InputError(
                    f"{self.name} has no view {index}. Views count from 0; it has {available}."
                )
        if not indices or len(set(indices)) < len(indices):
            raise InputError("Name each view once, as in --views 0,1.")
        views = tuple(self.views[self.view_indices.index(index)] for index in indices)
        return replace(self, views=views, view_indices=tuple(indices))

    def masked(self, protocol: str, rate: float, seed: int) -> np.ndarray:
        """The mask that a run on this dataset meets."""
        return make_mask(self.n_samples, len(self.views), rate=rate, protocol=protocol, seed=seed)

    @property
    def n_samples(self) -> int:
        return len(self.views[0])

    @property
    def view_dims(self) -> tuple[int, ...]:
        return tuple(view.shape[1] for view in self.views)

    @property
    def n_classes(self) -> int:
        return int(self.labels.max()) + 1

    @cached_property
    def content_hash(self) -> str:
        return hash_arrays([*self.views, self.labels])
