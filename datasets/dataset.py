"""A dataset in memory."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from imvc.datasets.errors import InputError, match_name
from imvc.datasets.masks import GIVEN, Maskable, draw_mask, log_weights
from imvc.datasets.preparation import Recipe, prepare
from imvc.datasets.sparse import Matrix, SparseView, as_csr, present_rows
from imvc.datasets.streams import Stream, random_stream

_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class Dataset:
    """A multi-view dataset: N samples in V views, with any labels and masks.

    `load_dataset` returns one. `views` gives the data as it was read, and `prepared` as methods get
    it.
    """

    name: str
    """The dataset's name, as tables and the store show it."""
    matrices: tuple[Matrix, ...]
    """The views as they are held: sparse if their file was, and with single values unfilled."""
    labels: np.ndarray | None
    """N classes, numbered from 0, with -1 for an unlabelled sample. None without labels."""
    view_indices: tuple[int, ...]
    """Each view's index among all views of the file."""
    view_names: tuple[str, ...] = ()
    """Each view's name. Empty if the views have no names."""
    ids: Sequence[str] | None = None
    """Each sample's id, or None if the files give none."""
    masks: tuple[np.ndarray, ...] = ()
    """N×V masks that came with the data. Under `given`, the seeds take them in turn."""
    scaling: str | None = None
    """The scaling that the dataset's card asks for, in place of each method's own."""
    notes: tuple[str, ...] = ()
    """Messages on the choices that the reader made."""
    label_question: str = ""
    """Why there are no labels, and how to name them. It is shown when labels are needed."""
    origin: Mapping[str, Any] = field(default_factory=dict)
    """The options with which the dataset can be read again."""
    files: tuple[Path, ...] = ()
    """The user's files and folders that it was read from."""
    mask_seeds: tuple[int, ...] = ()
    """The seed that each mask was made for, where taking turns would assign it another."""
    features: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The features' names, by the name of their view."""
    describing: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Sample metadata: the columns that are not features, as text or as numbers with NaN."""
    readings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """How each table or matrix was read, under the keys that a card uses."""
    recipes: Mapping[int, Recipe] = field(default_factory=dict)
    """Each view's preparation, by its index in the file. A view without one is left as it is."""
    n_unused_views: int = 0
    """How many views of the file `select` has left out."""

    @classmethod
    def from_arrays(cls, name: str, views: Sequence[np.ndarray], labels: np.ndarray) -> "Dataset":
        """Build a dataset from N×d arrays and N labels. The classes are renumbered from 0.

        Parameters
        ----------
        name
            The dataset's name.
        views
            One N×d array for each view. They are converted to float32.
        labels
            Each sample's class. Every distinct value is a class, -1 included.
        """
        arrays = tuple(np.ascontiguousarray(view, dtype=np.float32) for view in views)
        classes = np.unique(labels, return_inverse=True)[1].astype(np.int64).ravel()
        return cls(name, arrays, classes, tuple(range(len(arrays))))

    def view_index(self, view: int | str) -> int:
        """Return a view's index in the file.

        Parameters
        ----------
        view
            The view's name, or its index, which is returned unchecked.
        """
        if isinstance(view, int):
            return view
        return self.view_indices[self.view_names.index(match_name(view, self.view_names, "view"))]

    def select(self, indices: Sequence[int]) -> "Dataset":
        """Return the same samples with only these views, in this order.

        Parameters
        ----------
        indices
            The views' indices in the file, from 0. Every sample must keep at least one view.
        """
        for index in indices:
            if index not in self.view_indices:
                available = ",".join(map(str, self.view_indices))
                raise InputError(
                    f"{self.name} has no view {index}. Views count from 0; it has {available}."
                )
        if not indices or len(set(indices)) < len(indices):
            raise InputError("Name each view once, as in --views 0,1.")
        kept = [self.view_indices.index(index) for index in indices]
        selected = replace(
            self,
            matrices=tuple(self.matrices[position] for position in kept),
            view_indices=tuple(indices),
            view_names=tuple(self.view_names[position] for position in kept if self.view_names),
            masks=tuple(mask[:, kept] for mask in self.masks),
            n_unused_views=self.n_unused_views + self.n_views - len(kept),
        )
        for mask in selected.given_masks:
            if (empty := ~mask.any(axis=1)).any():
                first = f"'{self.ids[int(empty.argmax())]}'" if self.ids else empty.argmax() + 1
                raise InputError(
                    f"In {self.name}, sample {first} has no view ({empty.sum()} have none). "
                    "Remove such samples, or use views that they have."
                )
        return selected

    @property
    def view_recipes(self) -> list[Recipe]:
        """Return each view's recipe, in the order of the views."""
        return [self.recipes.get(index, Recipe()) for index in self.view_indices]

    @property
    def preparation(self) -> list[str]:
        """Return each view's preparation steps, joined by +, or [] if no view has any."""
        steps = ["+".join(recipe.steps) for recipe in self.view_recipes]
        return steps if any(steps) else []

    @cached_property
    def views(self) -> tuple[np.ndarray, ...]:
        """Return the views as N×d float32 arrays, in which a missing view is a row of NaN.

        Single missing values are filled, and any scaling in the view's recipe is applied.
        """
        fills = [recipe._replace(kind="none") for recipe in self.view_recipes]
        parts = zip(self.matrices, self.present.T, fills, strict=True)
        return tuple(prepare(view, rows, recipe, 0) for view, rows, recipe in parts)

    def prepared(
        self, mask: np.ndarray, n_clusters: int, held_out: np.ndarray | None = None
    ) -> list[np.ndarray]:
        """Return the views, each prepared on the rows that `mask` shows. Pass them to `hide`.

        Parameters
        ----------
        mask
            N×V, true where a sample has a view.
        n_clusters
            K, which sets the number of components of `lsi`.
        held_out
            N, true for the samples that are prepared but not fitted on.
        """
        parts = zip(self.matrices, mask.T, self.view_recipes, strict=True)
        return [prepare(view, rows, recipe, n_clusters, held_out) for view, rows, recipe in parts]

    def held_out(self, share: float) -> np.ndarray:
        """Return which samples `--holdout` keeps from fitting, as N booleans.

        They are the same for every seed, since one search tunes for all seeds. They are drawn
        without the labels, and are the same samples however the file's rows are ordered.

        Parameters
        ----------
        share
            The share of the samples to hold out, from 0 to 1.
        """
        drawn = random_stream(0, Stream.HOLDOUT).permutation(self._rows_by_content)
        is_held_out = np.zeros(self.n_samples, bool)
        is_held_out[drawn[: round(share * self.n_samples)]] = True
        return is_held_out

    @cached_property
    def _rows_by_content(self) -> np.ndarray:
        """Return the row numbers, sorted by a hash of each row's first view, then its next."""
        return np.lexsort([_row_hashes(view) for view in reversed(self.matrices)])

    @cached_property
    def present(self) -> np.ndarray:
        """Return an N×V mask that is true where the data itself has a view."""
        return np.stack([present_rows(view) for view in self.matrices], axis=1)

    @property
    def given_masks(self) -> list[np.ndarray]:
        """Return the masks that came with the data, limited to `present`, or else `present`."""
        return [mask & self.present for mask in self.masks] or [self.present]

    def masked(self, protocol: str, rate: float, seed: int) -> np.ndarray:
        """Return the N×V mask of a run on this dataset, true where a sample has a view.

        Parameters
        ----------
        protocol
            The protocol's name, as `--mask` takes it. Data that lacks views allows only `given`.
        rate
            The missing rate, from 0 to 1. `given` ignores it.
        seed
            The run's seed. Under `given`, it chooses among the given masks.
        """
        if protocol == GIVEN:
            masks = self.given_masks
            if seed in self.mask_seeds:
                return masks[self.mask_seeds.index(seed)]
            return masks[seed % len(masks)]
        if not self.present.all():
            raise InputError(
                f"{self.name} lacks views already, and the {protocol} mask is for complete data. "
                f"Use --mask {GIVEN}."
            )
        data = Maskable(self.n_samples, self.n_views, lambda: self._log_weights)
        return draw_mask(data, rate, protocol, seed)

    @cached_property
    def _log_weights(self) -> np.ndarray:
        """Return the log weights by which the data-dependent protocols draw their masks."""
        return log_weights(self.views)

    @property
    def n_samples(self) -> int:
        """Return the number of samples, N."""
        return len(self.matrices[0])

    @property
    def n_views(self) -> int:
        """Return the number of views, V."""
        return len(self.matrices)

    @property
    def view_dims(self) -> tuple[int, ...]:
        """Return each view's number of features, before preparation."""
        return tuple(view.shape[1] for view in self.matrices)

    @property
    def classes(self) -> np.ndarray:
        """Return the labels, or raise an InputError if there are none."""
        if self.labels is None:
            raise InputError(f"{self.name}: {self.label_question}")
        return self.labels

    @property
    def n_classes(self) -> int:
        """Return the number of classes, or raise an InputError if there are no labels."""
        return int(self.classes.max()) + 1

    @cached_property
    def content_hash(self) -> str:
        """Return a hash of all that a run uses: the views, preparation, labels and masks."""
        seeds = [np.array(self.mask_seeds, np.int64)] if self.mask_seeds else []
        return hash_arrays([*self.hashed_views(), self.classes, *self.masks, *seeds])

    def hashed_views(self) -> Iterator[Matrix]:
        """Yield the arrays whose hash identifies the views and their preparation."""
        for view, recipe in zip(self.matrices, self.view_recipes, strict=True):
            if recipe.kind == "lsi":  # such a view may be far too wide to hash densely
                counts = as_csr(view)
                yield from (np.array(view.shape), present_rows(view), counts.data)
                yield from (counts.indices.astype(np.int32), counts.indptr.astype(np.int64))
            else:
                yield view
            if recipe.steps:
                yield np.array(recipe.steps, "S")


def hash_arrays(arrays: Iterable[Matrix]) -> str:
    """Hash the arrays' types, shapes and values. A sparse view hashes as its dense form does."""
    digest = hashlib.sha256()
    for array in arrays:
        if isinstance(array, SparseView):
            digest.update(f"{array.values.dtype.str}{array.shape}".encode())
            step = max(1, _CELLS_AT_ONCE // array.shape[1])
            for start in range(0, len(array), step):
                digest.update(np.asarray(array[start : start + step]).data)
        else:
            digest.update(f"{array.dtype.str}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def _row_hashes(view: Matrix) -> np.ndarray:
    """Return a 64-bit hash of each row, which is the same for a sparse view and a dense one."""
    hashes = []
    step = max(1, _CELLS_AT_ONCE // view.shape[1])
    for first in range(0, len(view), step):
        rows = as_csr(view[first : first + step])
        columns = rows.indices.astype("<i4")
        for start, end in pairwise(rows.indptr):
            content = columns[start:end].tobytes() + rows.data[start:end].tobytes()
            hashes.append(hashlib.sha256(content).digest()[:8])
    return np.frombuffer(b"".join(hashes), "<u8")
