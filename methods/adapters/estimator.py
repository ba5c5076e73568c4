"""Estimator classes whose parameters are known only at run time."""

from collections.abc import Mapping
from inspect import Parameter, Signature
from typing import Any


class Adapter:
    """The base class of wrappers, which keeps the wrapped method's arguments in `params`."""

    def __init__(self, n_clusters: int, random_state: int = 0, **params: Any) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state
        self.params = params


def estimator_class(
    name: str, base: type[Adapter], defaults: Mapping[str, Any], **attributes: Any
) -> type:
    """Create a subclass of `base` whose signature shows `defaults` as keyword arguments."""
    arguments = {"n_clusters": Parameter.empty, "random_state": 0, **defaults}
    signature = Signature(
        [Parameter(key, Parameter.KEYWORD_ONLY, default=value) for key, value in arguments.items()]
    )
    return type(name, (base,), {"__signature__": signature, **attributes})
