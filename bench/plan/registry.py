"""Methods by name, or by where they are."""

from collections.abc import Mapping
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import PurePath

from imvc.bench.plan import plugins, programs
from imvc.bench.plan.registered import Registered
from imvc.datasets.errors import InputError, fold, match_name
from imvc.methods.adapters.classical import CLASSICAL, classical_method
from imvc.methods.core.contract import Contract
from imvc.methods.core.shipped import BUILT_IN

ALIASES = {"completer": "comp", "prolmp": "proimp"}
_ROW_ORDER = [*list(BUILT_IN)[:3], *CLASSICAL, *list(BUILT_IN)[3:]]


def installed_plugins() -> dict[str, str]:
    """Name → `module:Class`, from the entry points. None can take the place of one of ours."""
    ours = set(map(fold, [*_ROW_ORDER, *ALIASES, "all"]))
    points = entry_points(group="imvc.methods")
    return {point.name: point.value for point in points if fold(point.name) not in ours}


def expand_all(reference: str) -> list[str]:
    return list(BUILT_IN) if reference.lower() == "all" else [reference]


def find_method(reference: str) -> Registered:
    if reference.lower().endswith(".toml"):
        return programs.from_toml(reference)
    if ".py:" in reference or reference.endswith(".py"):
        return plugins.from_file(reference)
    if ":" in reference:
        return plugins.from_module(reference)
    installed = {} if reference in BUILT_IN else installed_plugins()
    name = match_name(reference, [*BUILT_IN, *CLASSICAL, *ALIASES, *installed], "method")
    if name in installed:
        return plugins.from_module(installed[name], name)
    name = ALIASES.get(name, name)
    if name in CLASSICAL:
        contract = Contract(classical_method(name))
    else:
        contract = Contract(getattr(import_module("imvc.methods"), BUILT_IN[name]))
    return Registered(name, contract, str(contract.revision))


def row_order(method: str) -> tuple[int, str]:
    """Plugins come last, where a paper puts its own method."""
    return (_ROW_ORDER.index(method) if method in _ROW_ORDER else len(_ROW_ORDER), method)


def named_row(name: str, rows: Mapping[str, list[str]]) -> str:
    """The row that --against means. Each also answers to its method's name, title and file."""
    if name in rows:
        return name
    spellings: dict[str, dict[str, None]] = {}
    for row, others in rows.items():
        parts = [part for other in others for part in (other, *PurePath(other).name.split(":"))]
        for spelling in filter(None, [row, *parts, *(a for a in ALIASES if ALIASES[a] in others)]):
            spellings.setdefault(fold(spelling), {})[row] = None
    found = list(spellings.get(fold(name), ())) or [match_name(name, rows, "row for --against")]
    if len(found) > 1:
        raise InputError(f"Several rows are of {name}. Give --against one: {'; '.join(found)}.")
    return found[0]
