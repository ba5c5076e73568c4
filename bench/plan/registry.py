"""Methods by name."""

from dataclasses import dataclass
from importlib import import_module

from imvc.datasets.errors import match_name
from imvc.methods.contract import Contract

# In the order of a table's rows: the floors, the baselines as in the HSACC paper, then HSACC.
BUILT_IN = {
    "random": "RandomLabels",
    "kmeans": "ConcatKMeans",
    "graph": "Graph",
    "comp": "COMP",
    "dcp": "DCP",
    "hsacc": "HSACC",
}
ALIASES = {"completer": "comp"}


@dataclass(frozen=True)
class Registered:
    name: str
    contract: Contract
    revision: str
    reference: str = ""
    """What the user typed, where the name alone does not find the method."""


def find_method(reference: str) -> Registered:
    name = match_name(reference, [*BUILT_IN, *ALIASES], "method")
    name = ALIASES.get(name, name)
    contract = Contract(getattr(import_module("imvc.methods"), BUILT_IN[name]))
    return Registered(name, contract, str(contract.revision))


def row_order(method: str) -> tuple[int, str]:
    """Plugins come last, where a paper puts its own method."""
    order = list(BUILT_IN)
    return (order.index(method) if method in order else len(order), method)
