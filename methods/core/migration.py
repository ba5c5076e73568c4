"""Migrations for the methods that earlier releases pickled."""

import sys
from functools import partial
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# For each removed module: the classes that a pickle may look up in it, and their present modules.
_MOVED = {
    "base": {"Method": "core.base", "MethodNote": "core.base", "Snapshot": "core.base"},
    "baselines": {"ConcatKMeans": "kmeans", "RandomLabels": "random"},
    "deep": {"DeepMethod": "core.deep"},
    "nn.compiled": {"Kept": "rpcic"},
    "nn.neighbours": {"UnitRowGraph": "icmvc"},
}


def _moved_class(modules: dict[str, str], name: str) -> Any:
    """Import a moved class from its present module."""
    if name not in modules:
        raise AttributeError(name)
    return resolve_name(f"imvc.methods.{modules[name]}:{name}")


def forward_moved_classes() -> None:
    """Register a stand-in for each removed module, through which pickle finds its classes."""
    for old, modules in _MOVED.items():
        module = sys.modules[f"imvc.methods.{old}"] = ModuleType(f"imvc.methods.{old}")
        vars(module)["__getattr__"] = partial(_moved_class, modules)


def upgrade_network(method: Any) -> None:
    """Replace an old pickle's bare ModuleDict by the method's network, with the same weights."""
    import torch

    old: Any = getattr(method, "network_", None)
    if type(old) is torch.nn.ModuleDict and method.build.__module__.startswith("imvc.methods."):
        with torch.device("meta"):  # draws no random numbers
            method.network_ = method.build(method.view_dims_).train(old.training)
        method.network_.load_state_dict(old.state_dict(), assign=True)


def upgrade_concur(method: Any) -> None:
    """Let a Concur of revision 1 predict as it did, with each view voting by its weight."""
    state = vars(method)
    is_concur = any(base.__module__ == "imvc.methods.concur" for base in type(method).__mro__)
    if not is_concur or "n_cuts" not in state:
        return
    for removed in {"n_cuts", "correct_metric"} - method.get_params().keys():
        state.pop(removed, None)
    if "view_weights_" in state:
        state.setdefault("_vote_weights", state["view_weights_"])
