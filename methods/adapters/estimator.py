"""Estimator classes whose parameters are known only at run time."""

from collections.abc import Mapping
from inspect import Parameter, Signature
from typing import Any


class Adapter:
    def __init__(self, n_clusters: int, random_state: int = 0, **params: Any) -> None:
        self.n_clusters, self.random_state, self.params = n_clusters, random_state, params


def estimator_class(
    name: str, base: type[Adapter], defaults: Mapping[str, Any], **attributes: Any
) -> type:
    """A subclass of `base` whose constructor shows `defaults` as its keyword arguments."""
    arguments = {"n_clusters": Parameter.empty, "random_state": 0, **defaults}
    signature = Signature(
        [Parameter(key, Parameter.KEYWORD_ONLY, default=value) for key, value in arguments.items()]
    )
    return type(name, (base,), {"__signature__": signature, **attributes})
