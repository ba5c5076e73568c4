"""Methods that a Python program hands over as classes, perhaps from a notebook's cell."""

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

_handed_over: dict[str, type] = {}


def reference_of(factory: type) -> str:
    """Return what names a class in a study: a built-in name, its file, or else its place here."""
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
    _handed_over[name] = factory
    return IN_MEMORY + name


def from_memory(reference: Reference) -> Registered:
    """Return a class of this program. Its revision hashes its code, and all that this names."""
    from imvc.methods.core.contract import Contract

    name = reference.class_name
    factory = _handed_over.get(name) or getattr(sys.modules["__main__"], name, None)
    if not isinstance(factory, type):
        raise InputError(
            f"This program has no class {name}. Save it in a file, and name it as my.py:{name}."
        )
    contract = Contract(factory)
    contract.resolve_annotations()
    parts = "\n".join(_parts(factory, factory.__module__, set()))
    revision = contract.revision or hashlib.sha256(parts.encode()).hexdigest()[:12]
    return Registered(name, contract, revision, reference.text)


def _parts(value: object, home: str, seen: set[int]) -> Iterator[str]:
    """Yield texts that change whenever the value does. Code is followed within `home` alone."""
    if isinstance(value, ModuleType):
        yield value.__name__ + _local_source(value.__name__)
    elif isinstance(value, type | FunctionType):
        yield value.__qualname__
        if isinstance(value, type):
            yield str(revision_of(value))
        if value.__module__ == home and id(value) not in seen:
            seen.add(id(value))
            yield from _parts(_members(value), home, seen)
        elif value.__module__ != home:
            yield _local_source(value.__module__)
    elif isinstance(value, CodeType):
        yield value.co_code.hex()
        yield from _parts([value.co_consts, value.co_names], home, seen)
    elif isinstance(value, property | cached_property | staticmethod | classmethod):
        inner = (getattr(value, name, None) for name in ("fget", "func", "__func__"))
        yield from _parts(list(inner), home, seen)
    elif isinstance(value, dict):
        yield from _parts(list(value.items()), home, seen)
    elif isinstance(value, list | tuple):
        yield from (part for item in value for part in _parts(item, home, seen))
    else:
        yield _hashed(value)


def _local_source(module: str) -> str:
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or not is_local(path := Path(file)):
        return ""
    return source_hash(local_sources(path, path.parent))


def _members(value: type | FunctionType) -> list[object]:
    if isinstance(value, type):
        # Python and scikit-learn keep their own bookkeeping in a class.
        own = {k: x for k, x in vars(value).items() if callable(x) or not k.startswith("_")}
        return [value.__bases__, own]
    named = {x: value.__globals__[x] for x in _names(value.__code__) if x in value.__globals__}
    closure = [cell.cell_contents for cell in value.__closure__ or ()]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, named, closure]


def _names(code: CodeType) -> list[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _hashed(value: object) -> str:
    import joblib

    try:
        return str(joblib.hash(value))
    except (PicklingError, TypeError):  # a lock or an open file, which hold no setting
        return type(value).__name__
