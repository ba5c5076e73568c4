"""Methods that a Python program passes as classes, perhaps defined in a notebook's cell."""

import hashlib
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from pickle import PicklingError
from types import CodeType, FunctionType, ModuleType

from imvc.bench.plugins.file_tracking import is_local
from imvc.bench.plugins.references import IN_MEMORY, Reference
from imvc.bench.plugins.registered import Registered
from imvc.bench.plugins.sources import local_sources, source_hash
from imvc.datasets.errors import InputError
from imvc.methods.core.shipped import BUILT_IN, revision_of

_in_memory_classes: dict[str, type] = {}


def reference_of(factory: type) -> str:
    """Return the text that names a class in a study.

    That is its built-in name, `file.py:Class` or `module:Class`. A class that cannot be imported is
    remembered in this process, and named `__main__:Class`.
    """
    name = factory.__name__
    module = sys.modules.get(factory.__module__)
    package, _, stem = factory.__module__.rpartition(".")
    if package == "imvc.methods" and BUILT_IN.get(stem) == name:
        return stem
    file = getattr(module, "__file__", None)
    # Loading the main script again would start its study again.
    if file and factory.__module__ != "__main__" and getattr(module, name, None) is factory:
        is_lone_file = not package and is_local(Path(file))
        return f"{file if is_lone_file else factory.__module__}:{name}"
    _in_memory_classes[name] = factory
    return IN_MEMORY + name


def from_memory(reference: Reference) -> Registered:
    """Load a class that exists only in this process.

    Unless it declares a revision, its revision is a hash of its code and all that the code names.
    """
    from imvc.methods.core.contract import Contract

    name = reference.class_name
    factory = _in_memory_classes.get(name) or getattr(sys.modules["__main__"], name, None)
    if not isinstance(factory, type):
        raise InputError(
            f"This program has no class {name}. Save it in a file, and name it as my.py:{name}."
        )
    contract = Contract(factory)
    contract.resolve_annotations()
    parts = "\n".join(_hash_parts(factory, factory.__module__, set()))
    revision = contract.revision or hashlib.sha256(parts.encode()).hexdigest()[:12]
    return Registered(name, contract, revision, reference.text)


def _hash_parts(value: object, module: str, seen: set[int]) -> Iterator[str]:
    """Yield strings that change whenever the value does, to be hashed.

    Code is followed only within `module`. Code from the user's other modules counts by the hash of
    its source. `seen` holds the ids of the classes and functions already visited.
    """
    if isinstance(value, ModuleType):
        yield value.__name__ + _local_source_hash(value.__name__)
    elif isinstance(value, type | FunctionType):
        yield value.__qualname__
        if isinstance(value, type):
            yield str(revision_of(value))
        if value.__module__ == module and id(value) not in seen:
            seen.add(id(value))
            yield from _hash_parts(_members(value), module, seen)
        elif value.__module__ != module:
            yield _local_source_hash(value.__module__)
    elif isinstance(value, CodeType):
        yield value.co_code.hex()
        yield from _hash_parts([value.co_consts, value.co_names], module, seen)
    elif isinstance(value, property | cached_property | staticmethod | classmethod):
        inner = (getattr(value, name, None) for name in ("fget", "func", "__func__"))
        yield from _hash_parts(list(inner), module, seen)
    elif isinstance(value, dict):
        yield from _hash_parts(list(value.items()), module, seen)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _hash_parts(item, module, seen)
    else:
        yield _hash_object(value)


def _local_source_hash(module: str) -> str:
    """Return the hash of a module's source and local imports, or "" if it is not the user's."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or not is_local(path := Path(file)):
        return ""
    return source_hash(local_sources(path, path.parent))


def _members(value: type | FunctionType) -> list[object]:
    """Return what defines a class or function.

    For a class, that is its bases and attributes. For a function, it is its code, its defaults, the
    globals that it names and its closure.
    """
    if isinstance(value, type):
        # Python and scikit-learn keep their own bookkeeping in a class.
        attributes = {}
        for name, attribute in vars(value).items():
            if callable(attribute) or not name.startswith("_"):
                attributes[name] = attribute
        return [value.__bases__, attributes]
    namespace = value.__globals__
    used = {name: namespace[name] for name in _names_used(value.__code__) if name in namespace}
    closure = [cell.cell_contents for cell in value.__closure__ or ()]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, used, closure]


def _names_used(code: CodeType) -> list[str]:
    """Return the global and attribute names that the code uses, nested code included."""
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _names_used(constant)
    return names


def _hash_object(value: object) -> str:
    """Return a hash of the value, or its type's name if it cannot be pickled."""
    import joblib

    try:
        return str(joblib.hash(value))
    except (PicklingError, TypeError):  # a lock or an open file, which hold no setting
        return type(value).__name__
