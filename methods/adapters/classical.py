"""The classical methods of the imml package, which is imported only when one is asked for."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, ClassVar

import numpy as np

from imvc.datasets.platforms import import_optional
from imvc.methods.adapters.estimator import Adapter, estimator_class
from imvc.methods.core.base import fit_kmeans
from imvc.methods.core.parameters import constructor_parameters
from imvc.methods.core.shipped import shipped_revision

_WEIGHTS = [0.001, 0.01, 0.1, 1, 10, 100, 1000]
_SEARCH_SPACES: dict[str, dict[str, list[Any]]] = {
    "nemo": {"num_neighbors_ratio": [3, 6, 12, 24, 48], "metric": ["sqeuclidean", "cosine"]},
    "eeimvc": {"lambda_reg": _WEIGHTS},
    "daimc": {"alpha": _WEIGHTS, "beta": _WEIGHTS},
    "lfimvc": {"lambda_reg": _WEIGHTS},
    "opimc": {"alpha": _WEIGHTS},
    "pimvc": {"lamb": [10, 1000, 100_000], "beta": _WEIGHTS, "k": [3, 5, 10, 15]},
    "simcadc": {"beta": _WEIGHTS, "gamma": _WEIGHTS},
    "sumo": {"neighbours": [0.02, 0.05, 0.1, 0.2], "alpha": [0.3, 0.5, 0.8]},
    "imsr": {"lbd": _WEIGHTS, "gamma": _WEIGHTS},
}
# imml ends these in one start of k-means. They get the ten that all other methods get.
_END_IN_KMEANS = ("eeimvc", "daimc", "lfimvc", "pimvc", "simcadc", "imsr")
_SCALINGS = {"imsr": "unit"}  # as its authors scale, since its weights depend on the scale
_NOT_SETTABLE = {"n_clusters", "random_state", "engine", "verbose", "clean_space"}


class _Classical(Adapter):
    """An adapter that runs one of imml's estimators."""

    wrapped: ClassVar[type]
    ends_in_kmeans: ClassVar[bool]

    def unsupported(self, view_dims: Sequence[int], mask: np.ndarray) -> str | None:
        """Return a reason if this is PIMVC, and a view has fewer features than clusters."""
        if self.wrapped.__name__ == "PIMVC" and min(view_dims) < self.n_clusters:
            return "it needs as many features in every view as there are clusters"
        return None

    def fit_predict(self, views: list[np.ndarray]) -> Any:
        """Fit imml's estimator in float64, and return its labels, or those of our k-means."""
        model = self.wrapped(self.n_clusters, random_state=self.random_state, **self.params)
        labels = model.fit_predict([view.astype(np.float64) for view in views])
        embedding: Any = getattr(model, "embedding_", None)
        if np.ndim(embedding) == 2 and np.shape(embedding)[0] == len(views[0]):
            self.embedding_ = np.real(embedding)
        if self.ends_in_kmeans:
            return fit_kmeans(self.embedding_, self.n_clusters, self.random_state).labels_
        return labels


def classical_method(name: str) -> type:
    """Import one of imml's methods by name, and return an estimator class that wraps it."""
    wrapped = getattr(import_optional("imml.cluster", "classical", name), name.upper())
    parameters = constructor_parameters(wrapped)
    defaults = {key: value for key, value in parameters.items() if key not in _NOT_SETTABLE}
    revision = f"{shipped_revision(name)}+imml{version('imml')}"
    space = _SEARCH_SPACES[name] | {"scaling": ["standard", "minmax", "none", "unit"]}
    return estimator_class(
        name.upper(),
        _Classical,
        defaults,
        wrapped=wrapped,
        ends_in_kmeans=name in _END_IN_KMEANS,
        scaling=_SCALINGS.get(name, "standard"),
        revision=revision,
        search_space=space,
    )
