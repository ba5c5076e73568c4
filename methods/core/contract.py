"""The method contract: the one place that reads a method's optional parts."""

import inspect
from collections import ChainMap
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from imvc.datasets.errors import InputError, fold
from imvc.datasets.scaling import Scaler
from imvc.methods.core.base import SAFE_SCALING, Callback, Snapshot
from imvc.methods.core.parameters import constructor_parameters, validator
from imvc.methods.core.shipped import revision_of

FILLED_BY_HARNESS = {
    "n_clusters": "the number of classes",
    "random_state": "--seeds",
    "device": "--device",
}


class ContractError(Exception):
    """A method returned labels or an embedding that the contract does not allow."""


class Preset(NamedTuple):
    """A method's settings for one dataset.

    Attributes
    ----------
    params
        The parameters that differ from the defaults.
    source
        `authors`, `fallback`, `own` (a preset that does not say), or `default` (no preset).
    views
        The selections of views that the authors ran it on. None means the dataset's usual views.
    """

    params: dict[str, Any]
    source: str
    views: list[list[int]] | None = None


@dataclass(frozen=True)
class Contract:
    """The harness's interface to an estimator class, whether built in or a plugin."""

    factory: type

    def __post_init__(self) -> None:
        """Raise InputError unless the class is a valid method."""
        name = getattr(self.factory, "__name__", repr(self.factory))
        if not inspect.isclass(self.factory) or not hasattr(self.factory, "fit_predict"):
            raise InputError(f"{name} is not a method: it should be a class with fit_predict.")
        if "n_clusters" not in self._constructor:
            raise InputError(f"{name} is not a method: its constructor should take n_clusters.")
        for term, weight in self.loss_terms.items():
            if weight not in self.defaults:
                raise InputError(
                    f"{name}.loss_terms weights '{term}' by '{weight}', which its constructor "
                    "does not take. Add that argument, or correct the name."
                )

    @cached_property
    def _constructor(self) -> dict[str, Any]:
        """Return the constructor's arguments and their defaults."""
        return constructor_parameters(self.factory)

    def takes(self, name: str) -> bool:
        """Return whether the constructor has an argument of this name."""
        return name in self._constructor

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Return the settable parameters and their defaults.

        `scaling` is always among them: the harness applies it for a method that does not take it.
        """
        own = {k: v for k, v in self._constructor.items() if k not in FILLED_BY_HARNESS}
        if own.get("scaling") == "auto":  # so that the record says which it was
            own["scaling"] = SAFE_SCALING
        return {"scaling": self._declared_text("scaling") or "standard"} | own

    def scaling(
        self, views: list[np.ndarray], params: Mapping[str, Any]
    ) -> Callable[[list[np.ndarray]], list[np.ndarray]]:
        """Fit scalers on these views, and return a function that applies them to any views.

        If the method scales its own input, the function leaves the views unchanged.
        """
        if self.takes("scaling"):
            return list
        scalers = [Scaler.fit(view, params["scaling"]) for view in views]
        return lambda given: list(map(Scaler.transform, scalers, given))

    @property
    def why_it_cannot_predict(self) -> str | None:
        """Return why the method cannot cluster samples that it was not fitted on, if so."""
        if not callable(getattr(self.factory, "predict", None)):
            return "it has no predict, so it cannot cluster held-out samples"
        if not getattr(self.factory, "inductive", True):
            return "it embeds only the samples that it is fitted on, and no held-out ones"
        return None

    @property
    def restores_checkpoints(self) -> bool:
        """Return whether `remember` can take a fitted method back to one of its checkpoints."""
        return bool(getattr(self.factory, "_has_checkpoints", False))

    def resolve_annotations(self) -> None:
        """Read the parameters' types now, while a plugin's module can still be found."""
        for name in self._constructor:
            validator(self.factory, name)

    def _declared(self, name: str) -> dict[str, Any]:
        """Return a copy of the dictionary that the class declares under this name, if any."""
        value = getattr(self.factory, name, {})
        if not isinstance(value, Mapping):
            raise InputError(f"{self.factory.__name__}.{name} should be a dictionary.")
        return dict(value)

    def _declared_text(self, name: str) -> str | None:
        """Return a text or number that the class itself defines, as text, or None."""
        # Not inherited: a subclass of HSACC is a new method, with its own name and revisions.
        value = vars(self.factory).get(name)
        return str(value) if isinstance(value, str | int | float) else None

    @property
    def title(self) -> str:
        """Return the method's name in tables, which defaults to the class's name."""
        return self._declared_text("title") or self.factory.__name__

    @property
    def revision(self) -> str | None:
        """Return the method's registered or declared revision, or None."""
        revision = revision_of(self.factory)
        return str(revision) if isinstance(revision, str | int | float) else None

    @property
    def loss_terms(self) -> dict[str, str]:
        """Return each loss term's name, and the parameter that weights it."""
        return self._declared("loss_terms")

    @property
    def sweeps(self) -> list[dict[str, list[Any]]]:
        """Return the default grids of `bench sweep`."""
        return list(getattr(self.factory, "sweeps", []))

    @property
    def search_space(self) -> dict[str, Any]:
        """Return each tunable parameter, and the values that tuning draws it from."""
        return self._declared("search_space")

    @property
    def declares_search_space(self) -> bool:
        """Return whether the class has a search space.

        It is not validated here, since a faulty one must stop nothing but tuning.
        """
        return bool(getattr(self.factory, "search_space", None))

    @property
    def caveat(self) -> str | None:
        """Return the footnote that every table shows for the method, or None."""
        return self._declared_text("caveat")

    @property
    def citation(self) -> str | None:
        """Return the BibTeX entry that the class declares, or None."""
        return self._declared_text("citation")

    @property
    def added_parameters(self) -> dict[str, Any]:
        """Return each parameter added later, and the value that gives the earlier behaviour."""
        inherited = [vars(base).get("added_parameters", {}) for base in self.factory.__mro__]
        return dict(ChainMap(self._declared("added_parameters"), *inherited))

    @property
    def presets(self) -> dict[str, Preset]:
        """Return the method's presets by dataset."""
        presets = {}
        for dataset, table in self._declared("presets").items():
            params = {key: value for key, value in table.items() if not key.startswith("_")}
            presets[dataset] = Preset(params, table.get("_source", "own"), table.get("_views"))
        return presets

    def preset(self, dataset: str, views: Sequence[int], usual_views: Sequence[int]) -> Preset:
        """Return the preset for a dataset and a selection of its views.

        An authors' preset counts as a fallback on views that the authors did not run it on.
        """
        presets = {fold(name): preset for name, preset in self.presets.items()}
        preset = presets.get(fold(f"{dataset}:{len(views)}"), presets.get(fold(dataset)))
        if preset is None:
            return Preset({}, "default")
        if preset.source == "authors" and list(views) not in (preset.views or [list(usual_views)]):
            return preset._replace(source="fallback")
        return preset

    def create(self, arguments: Mapping[str, Any], n_clusters: int, seed: int, device: str) -> Any:
        """Construct the estimator from copies of those arguments that its constructor takes."""
        given = {**arguments, "n_clusters": n_clusters, "random_state": seed, "device": device}
        accepted = {
            name: _copy_parameter(value) for name, value in given.items() if self.takes(name)
        }
        return self.factory(**accepted)


def _copy_parameter(value: Any) -> Any:
    """Copy a parameter's value, so that a method which changes it affects no other run."""
    if isinstance(value, Collection) or getattr(value, "__dict__", None):  # not a bare sentinel
        with suppress(Exception):  # a module or an open file has no copy
            return deepcopy(value)
    return value


def unsupported_reason(model: Any, view_dims: Sequence[int], mask: np.ndarray) -> str | None:
    """Return why the estimator says that it cannot run on this data, or None."""
    reason = model.unsupported(view_dims, mask.copy()) if hasattr(model, "unsupported") else None
    return str(reason) if reason else None


def fit_predict(
    model: Any, views: list[np.ndarray], callback: Callback, overwrite: bool = False
) -> Snapshot:
    """Call the estimator's `fit_predict` with the options it takes, and validate the result."""
    n_samples = len(views[0])
    accepted = inspect.signature(model.fit_predict).parameters
    offered = {"callback": callback, "overwrite": overwrite}
    options = {name: value for name, value in offered.items() if name in accepted}
    labels = model.fit_predict(views, **options)
    return checked_answer(Snapshot(labels, getattr(model, "embedding_", None)), n_samples)


def checked_answer(answer: Any, n_samples: int) -> Snapshot:
    """Validate labels, or (labels, embedding), and return them with labels numbered from 0."""
    has_embedding = isinstance(answer, tuple) and len(answer) == 2
    labels, embedding = answer if has_embedding else (answer, None)
    if labels is None:
        raise ContractError("it returned None, and should return one label per sample")
    labels = _as_array(labels)
    if labels.shape not in ((n_samples,), (n_samples, 1)):
        raise ContractError(f"it returned labels of shape {labels.shape} for {n_samples} samples")
    if labels.dtype.kind not in "biuSU" and not all(
        isinstance(label, str) or (label is not None and float(label).is_integer())
        for label in labels.flat
    ):
        raise ContractError("its labels hold NaN, or numbers that are not whole")
    if embedding is not None:
        embedding = _as_array(embedding).astype(np.float32, copy=False)
        if embedding.ndim != 2 or len(embedding) != n_samples:
            raise ContractError(f"its embedding has shape {embedding.shape}, not {n_samples}×D")
        if not np.isfinite(embedding).all():
            raise ContractError("its embedding holds NaN or infinite values")
    return Snapshot(np.unique(labels.ravel(), return_inverse=True)[1], embedding)


def _as_array(values: Any) -> np.ndarray:
    """Convert a tensor or any array-like to a NumPy array."""
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
