"""The base class of methods: declared parameters, checked input and scaling."""

import dataclasses
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self, dataclass_transform, get_args

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin, clone
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from imvc.datasets.errors import InputError, match_name
from imvc.datasets.scaling import Scaler, Scaling
from imvc.methods.core.checkpoints import Peak, Select, default_select
from imvc.methods.core.criterion import Neighbours
from imvc.methods.core.migration import upgrade_concur
from imvc.methods.core.parameters import (
    Count,
    annotation_of,
    check_parameter,
    constructor_parameters,
)
from imvc.methods.core.views import check_views, feature_names, with_features

# It suits features in any units, and a decoder that ends in ReLU.
SAFE_SCALING = "minmax"


class Snapshot(NamedTuple):
    """A method's answer if training stopped now."""

    labels: np.ndarray
    embedding: np.ndarray | None = None


Callback = Callable[[int, Mapping[str, float], Callable[[], Snapshot]], None]
"""Called after each epoch with its number (from 1), its named losses and a lazy snapshot."""


class MethodNote(UserWarning):
    """Something a reader of the scores should know. It is stored, and shown under tables."""


def fit_kmeans(points: np.ndarray, n_clusters: int, random_state: int) -> KMeans:
    """Return the best of ten starts of k-means, the same at any number of threads.

    Args:
        points: N×d.
        n_clusters: K.
        random_state: The seed of the starts.
    """
    kmeans = KMeans(n_clusters, n_init=10, random_state=random_state)
    # With several threads, the order of scikit-learn's sums varies from run to run.
    with threadpool_limits(1, "openmp"):
        return kmeans.fit(points)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
class _Declared:
    """Makes the annotated attributes of each subclass the arguments of its constructor."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A subclass may give an inherited parameter a new default without repeating its type.
        redefined = {
            field.name: annotation_of(base, field.name)
            for base in cls.__bases__
            if dataclasses.is_dataclass(base)
            for field in dataclasses.fields(base)
            if field.name in vars(cls)
        }
        cls.__annotations__ = redefined | cls.__annotations__
        dataclasses.dataclass(cls, kw_only=True, eq=False)


class Method(_Declared, ClusterMixin, BaseEstimator):
    """A scikit-learn estimator over a list of views. Subclasses write `cluster`."""

    n_clusters: Count = dataclasses.field(kw_only=False)
    random_state: int = 0
    scaling: Literal[Scaling, "auto"] = "standard"

    title: ClassVar[str]
    revision: ClassVar[int]
    """If a plugin declares it, its stored runs go stale when it is raised, and not on each edit."""
    caveat: ClassVar[str]
    """Why its scores are not comparable with published ones. Every table shows it."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]]
    loss_terms: ClassVar[Mapping[str, str]]
    search_space: ClassVar[dict[str, Any]]
    """Parameter → the list, or the scipy distribution, that tuning draws it from."""

    _has_checkpoints: ClassVar[bool] = False

    def cluster(
        self, views: list[np.ndarray], mask: np.ndarray, callback: Callback | None
    ) -> Snapshot:
        """Cluster the scaled views, in which missing rows are zeros. `mask` is N×V."""
        raise NotImplementedError

    def unsupported(self, view_dims: Sequence[int], mask: np.ndarray) -> str | None:
        """Why the method cannot run on views of these widths under this mask, if so."""
        return None

    def fit(
        self,
        views: Sequence[Any],
        y: None = None,
        *,
        callback: Callback | None = None,
        overwrite: bool = False,
        select: Select | None = None,
    ) -> Self:
        """Cluster the views, and set `labels_` and `embedding_`.

        A deep method ends at its checkpoint of highest agreement, and `epoch_` says which that is.
        With `select="last"` it ends at its last epoch.
        """
        rule = match_name(select or default_select.get(), get_args(Select), "rule for select")
        for name, value in self.get_params().items():
            setattr(self, name, check_parameter(type(self), name, value))
        arrays, mask = check_views(views)
        if self.n_clusters > len(mask):
            raise InputError(f"{len(mask)} samples cannot form {self.n_clusters} clusters.")
        self.view_dims_ = tuple(array.shape[1] for array in arrays)
        self._feature_names = feature_names(views)
        if reason := self.unsupported(self.view_dims_, mask):
            raise InputError(f"{type(self).__name__} cannot run on this data: {reason}.")
        self.scaling_ = SAFE_SCALING if self.scaling == "auto" else self.scaling
        if self.scaling == "auto":
            note = f"no scaling was chosen, so each feature is scaled to [0, 1] ({SAFE_SCALING})"
            warnings.warn(note, MethodNote, stacklevel=2)
        self.scalers_ = [Scaler.fit(array, self.scaling_) for array in arrays]
        if self._has_checkpoints and rule == "agreement":
            peak = Peak(self, Neighbours(arrays, mask, self.n_clusters), callback)
            scaled = self._scale(arrays, mask, overwrite)
            answer = peak.choose(self.cluster(scaled, mask, peak.after_epoch))
        else:
            self.__dict__.pop("epoch_", None)
            answer = self.cluster(self._scale(arrays, mask, overwrite), mask, callback)
        self.labels_, self.embedding_ = answer
        return self

    def fit_predict(
        self,
        views: Sequence[Any],
        callback: Callback | None = None,
        *,
        overwrite: bool = False,
        select: Select | None = None,
    ) -> np.ndarray:
        """One cluster per sample. A missing view is a row of NaN.

        With `overwrite` the arrays may be scaled in place, which saves a copy of the data.
        """
        # A subclass's own `fit` need not know of these.
        options: dict[str, Any] = {"select": select} if select else {}
        if overwrite and type(self).fit is Method.fit:
            options["overwrite"] = True
        return self.fit(views, callback=callback, **options).labels_

    def fit_each(
        self, views: Sequence[Any], counts: Iterable[int], **options: Any
    ) -> dict[int, Self]:
        """Fit a copy of the method for each number of clusters, and leave this one as it is.

        Each copy equals what a separate `fit` gives. A subclass may override this, to do once
        whatever does not depend on the number of clusters.

        Parameters
        ----------
        views
            As for `fit`. A missing view is a row of NaN. They are never overwritten.
        counts
            The numbers of clusters, each of which takes the place of `n_clusters`.
        **options
            `callback` and `select`, which are passed to each `fit`.

        Returns
        -------
        dict
            The fitted copies by their number of clusters, in the order of `counts`.
        """
        options.pop("overwrite", None)  # the next copy needs the same views
        return {count: model.fit(views, **options) for count, model in self._copies(counts).items()}

    def _copies(self, counts: Iterable[int]) -> dict[int, Self]:
        """Return an unfitted copy for each number of clusters, once all the numbers are checked."""
        checked = [check_parameter(type(self), "n_clusters", count) for count in counts]
        return {count: clone(self).set_params(n_clusters=count) for count in checked}

    def new_samples(self, views: Sequence[Any]) -> tuple[list[np.ndarray], np.ndarray]:
        """Check and scale new views like the fitted ones. Return them as `cluster` gets them."""
        name = type(self).__name__
        if not hasattr(self, "labels_"):
            raise InputError(f"This {name} is not fitted yet: call fit first.")
        arrays, mask = check_views(with_features(views, getattr(self, "_feature_names", ())))
        if (dims := tuple(array.shape[1] for array in arrays)) != self.view_dims_:
            raise InputError(f"{name} was fitted on views of widths {self.view_dims_}, not {dims}.")
        return self._scale(arrays, mask), mask

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in constructor_parameters(type(self))}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            setattr(self, match_name(name, self.get_params(), "parameter"), value)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickled method, which an earlier release may have made."""
        super().__setstate__(state)
        upgrade_concur(self)

    def _scale(
        self, arrays: list[np.ndarray], mask: np.ndarray, overwrite: bool = False
    ) -> list[np.ndarray]:
        scaled = [
            scaler.transform(x, out=x if overwrite and x.flags.writeable else None)
            for scaler, x in zip(self.scalers_, arrays, strict=True)
        ]
        for view, observed in zip(scaled, mask.T, strict=True):
            view[~observed] = 0
        return scaled
