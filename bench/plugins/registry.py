"""Finding a method by its name, its file or its module."""

from importlib import import_module
from importlib.metadata import entry_points

from imvc.bench.plugins import classes, loading, programs
from imvc.bench.plugins.references import ALIASES, Form, parse_module, parse_reference
from imvc.bench.plugins.registered import Registered
from imvc.datasets.errors import fold, match_name
from imvc.methods.adapters.classical import classical_method
from imvc.methods.core.contract import Contract
from imvc.methods.core.shipped import BUILT_IN, CLASSICAL


def installed_plugins() -> dict[str, str]:
    """Return each entry point's `module:Class` by its name. None can replace a shipped method."""
    ours = set(map(fold, [*BUILT_IN, *CLASSICAL, *ALIASES, "all"]))
    points = entry_points(group="imvc.methods")
    return {point.name: point.value for point in points if fold(point.name) not in ours}


def expand_all(reference: str) -> list[str]:
    """Expand `all` to the built-in methods' names. Return any other reference alone in a list."""
    return list(BUILT_IN) if reference.lower() == "all" else [reference]


def find_method(text: str) -> Registered:
    """Load and return the method that a name, a path or a `module:Class` refers to."""
    reference = parse_reference(text)
    match reference.form:
        case Form.MEMORY:
            return classes.from_memory(reference)
        case Form.PROGRAM:
            return programs.from_toml(reference.place)
        case Form.FILE:
            return loading.from_file(reference)
        case Form.MODULE:
            return loading.from_module(reference)
    installed = {} if text in BUILT_IN else installed_plugins()
    name = match_name(text, [*BUILT_IN, *CLASSICAL, *ALIASES, *installed], "method")
    if name in installed:
        return loading.from_module(parse_module(installed[name]), name)
    name = ALIASES.get(name, name)
    if name in CLASSICAL:
        contract = Contract(classical_method(name))
    else:
        contract = Contract(getattr(import_module("imvc.methods"), BUILT_IN[name]))
    return Registered(name, contract, str(contract.revision))
