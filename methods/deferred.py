"""Heavy libraries, imported on first use.

Planning a study reads every method's parameters. torch and scikit-learn take seconds to import,
so the built-in methods reach them through these stand-ins, and a study whose runs are all stored
answers at once.
"""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

__all__ = ["cluster", "neighbors", "nn", "torch"]


class _Deferred(ModuleType):
    def __getattr__(self, name: str) -> Any:
        value = getattr(import_module(self.__name__), name)
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    import torch
    from sklearn import cluster, neighbors

    from imvc.methods import nn
else:
    torch = _Deferred("torch")
    cluster = _Deferred("sklearn.cluster")
    neighbors = _Deferred("sklearn.neighbors")
    nn = _Deferred("imvc.methods.nn")


def import_libraries(method: type) -> None:
    """Import now what `method` would import while it is being timed."""
    for base in method.__mro__:
        for value in list(getattr(sys.modules.get(base.__module__), "__dict__", {}).values()):
            if isinstance(value, _Deferred):
                import_module(value.__name__)
    if "torch" in sys.modules:
        # The first optimiser of a process imports torch's compiler.
        torch.optim.Adam([torch.zeros(1)]).zero_grad()
