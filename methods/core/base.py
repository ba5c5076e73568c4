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

# What scaling="auto" means. It suits features in any units, and a decoder that ends in ReLU.
SAFE_SCALING = "minmax"


class Snapshot(NamedTuple):
    """A method's clustering at one point of its training, or at the end.

    Parameters
    ----------
    labels
        The cluster of each of the N samples.
    embedding
        The N×D representation that was clustered, if the method has one.
    """

    labels: np.ndarray
    embedding: np.ndarray | None = None


Callback = Callable[[int, Mapping[str, float], Callable[[], Snapshot]], None]
"""The type of a function that is called after each epoch.

It gets the epoch's number (from 1), its losses by name, and a function that returns a `Snapshot`.
"""


class MethodNote(UserWarning):
    """A warning that readers of the scores should see. It is stored, and shown under tables."""


def fit_kmeans(points: np.ndarray, n_clusters: int, random_state: int) -> KMeans:
    """Fit k-means from ten starts and return the best, the same at any number of threads.

    Parameters
    ----------
    points
        The N×d rows to cluster.
    n_clusters
        The number of clusters.
    random_state
        The seed of the starts.
    """
    kmeans = KMeans(n_clusters, n_init=10, random_state=random_state)
    # With several threads, the order of scikit-learn's sums varies from run to run.
    with threadpool_limits(1, "openmp"):
        return kmeans.fit(points)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
class _Declared:
    """A mixin that turns each subclass's annotated attributes into constructor arguments."""

    def __init_subclass__(cls, **options: Any) -> None:
        """Make the subclass a keyword-only dataclass."""
        super().__init_subclass__(**options)
        # A subclass may give an inherited parameter a new default without repeating its type.
        redefined = {}
        for base in filter(dataclasses.is_dataclass, cls.__bases__):
            for field in dataclasses.fields(base):
                if field.name in vars(cls):
                    redefined[field.name] = annotation_of(base, field.name)
        cls.__annotations__ = redefined | cls.__annotations__
        dataclasses.dataclass(cls, kw_only=True, eq=False)


class Method(_Declared, ClusterMixin, BaseEstimator):
    """The base class of methods: a scikit-learn clusterer over a list of views.

    It checks and scales the input. A subclass implements `cluster`, and its annotated attributes
    become its parameters.

    Parameters
    ----------
    n_clusters
        The number of clusters, K.
    random_state
        The seed of the method's random choices.
    scaling
        How each view is scaled, with statistics from its observed rows: `none`, `standard`,
        `standard_view`, `minmax`, `minmax_view`, `log1p` or `unit`. `auto` is `minmax`, with a note
        that says so.

    Attributes
    ----------
    labels_
        After `fit`, the cluster of each sample.
    embedding_
        After `fit`, the N×D representation that was clustered, or None.
    title
        The method's name in tables.
    revision
        If a plugin declares it, its stored runs go stale when it is raised, and not on each edit.
    caveat
        Why the scores are not comparable with published ones. Every table shows it.
    presets
        The parameters to use on each dataset, by the dataset's name.
    loss_terms
        Each loss term's name, and the parameter that weights it.
    search_space
        Each tunable parameter, and the list or scipy distribution that tuning draws it from.
    """

    n_clusters: Count = dataclasses.field(kw_only=False)
    random_state: int = 0
    scaling: Literal[Scaling, "auto"] = "standard"

    title: ClassVar[str]
    revision: ClassVar[int]
    caveat: ClassVar[str]
    presets: ClassVar[Mapping[str, Mapping[str, Any]]]
    loss_terms: ClassVar[Mapping[str, str]]
    search_space: ClassVar[dict[str, Any]]

    _has_checkpoints: ClassVar[bool] = False

    def cluster(
        self, views: list[np.ndarray], mask: np.ndarray, callback: Callback | None
    ) -> Snapshot:
        """Cluster the scaled views, and return a `Snapshot`. Subclasses implement this.

        Parameters
        ----------
        views
            One scaled N×d float32 array per view. Missing rows are zeros.
        mask
            N×V, true where a sample has a view.
        callback
            If not None, a method that has epochs calls it after each.
        """
        raise NotImplementedError

    def unsupported(self, view_dims: Sequence[int], mask: np.ndarray) -> str | None:
        """Return why the method cannot run on this data, or None if it can.

        Parameters
        ----------
        view_dims
            The number of features of each view.
        mask
            N×V, true where a sample has a view.
        """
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
        """Cluster the views, set `labels_` and `embedding_`, and return the method.

        Parameters
        ----------
        views
            One N×d array or DataFrame per view. A missing view is a row of NaN.
        y
            Ignored. It is there for scikit-learn's interface.
        callback
            A `Callback`, which a method that has epochs calls after each.
        overwrite
            Whether the arrays may be scaled in place, which saves a copy of the data.
        select
            The state that a deep method ends in. By default it is `"agreement"`: the checkpoint of
            highest agreement, whose epoch is then in `epoch_`. `"last"` is the last epoch.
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
        """Cluster the views, and return the cluster of each sample.

        Parameters
        ----------
        views
            One N×d array or DataFrame per view. A missing view is a row of NaN.
        callback
            As for `fit`.
        overwrite
            Whether the arrays may be scaled in place, which saves a copy of the data.
        select
            As for `fit`.
        """
        # Passed only where needed, since a subclass's own `fit` may not take them.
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
        """Check and scale new samples like the fitted ones, and return their views and mask.

        Parameters
        ----------
        views
            One n×d array or DataFrame per fitted view. A missing view is a row of NaN, and is
            returned as zeros.
        """
        name = type(self).__name__
        if not hasattr(self, "labels_"):
            raise InputError(f"This {name} is not fitted yet: call fit first.")
        arrays, mask = check_views(with_features(views, getattr(self, "_feature_names", ())))
        dims = tuple(array.shape[1] for array in arrays)
        if dims != self.view_dims_:
            raise InputError(f"{name} was fitted on views of widths {self.view_dims_}, not {dims}.")
        return self._scale(arrays, mask), mask

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name.

        Parameters
        ----------
        deep
            Ignored. It is there for scikit-learn's interface.
        """
        return {name: getattr(self, name) for name in constructor_parameters(type(self))}

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and return the method.

        Parameters
        ----------
        **params
            The new values by name. An unknown name raises `InputError`.
        """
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
        """Apply the fitted scalers to the views, and set their missing rows to zero."""
        scaled = []
        for scaler, array in zip(self.scalers_, arrays, strict=True):
            in_place = overwrite and array.flags.writeable
            scaled.append(scaler.transform(array, out=array if in_place else None))
        for view, observed in zip(scaled, mask.T, strict=True):
            view[~observed] = 0
        return scaled
