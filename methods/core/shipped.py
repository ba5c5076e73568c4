"""The built-in methods' registry, presets and citations, read without importing the methods."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

_PACKAGE = files("imvc.methods")
_REGISTRY = tomllib.loads((_PACKAGE / "registry.toml").read_text("utf-8"))
BUILT_IN: dict[str, str] = {name: x["class"] for name, x in _REGISTRY.items() if "class" in x}
"""Each built-in method's class name, in the order of a table's rows."""
CLASSICAL = tuple(name for name in _REGISTRY if name not in BUILT_IN)
"""The methods taken from the imml package. Its others need Octave, or have another interface."""
_ROW_ORDER = [*list(BUILT_IN)[:3], *CLASSICAL, *list(BUILT_IN)[3:]]
_REVISIONS: dict[str, int] = {name: entry["revision"] for name, entry in _REGISTRY.items()}


def _presets_file(method: str) -> dict[str, Any]:
    """Read a built-in method's presets file."""
    return tomllib.loads((_PACKAGE / "presets" / f"{method}.toml").read_text("utf-8"))


def load_presets(method: str) -> dict[str, dict[str, Any]]:
    """Return a built-in deep method's settings per dataset, as changes to its defaults.

    Parameters
    ----------
    method
        The method's name, such as `"hsacc"`.
    """
    return {name: table for name, table in _presets_file(method).items() if name != "citation"}


def citation(method: str) -> str:
    """Return the BibTeX entry in a method's presets file, or "" if there is none."""
    has_file = (_PACKAGE / "presets" / f"{method}.toml").is_file()
    return _presets_file(method).get("citation", "").strip() if has_file else ""


def row_order(method: str) -> tuple[int, str]:
    """Return a method's sort key in tables. Plugins come last, like a paper's own method."""
    return (_ROW_ORDER.index(method) if method in _ROW_ORDER else len(_ROW_ORDER), method)


def registry_entry(method: str) -> Mapping[str, Any]:
    """Return a method's line of registry.toml, which is empty for a plugin."""
    return dict(_REGISTRY.get(method, {}))


def shipped_revision(method: str) -> int:
    """Return a built-in or classical method's current revision."""
    return _REVISIONS[method]


def is_superseded(method: str, revision: str) -> bool:
    """Return whether a built-in or classical method has a later revision than this one."""
    number = revision.partition("+")[0]
    return method in _REVISIONS and number.isdecimal() and int(number) < _REVISIONS[method]


def revision_of(factory: type) -> Any:
    """Return a built-in class's revision, or the one that a class itself declares, or None."""
    package, _, name = factory.__module__.rpartition(".")
    if package == "imvc.methods" and BUILT_IN.get(name) == factory.__name__:
        return shipped_revision(name)
    return vars(factory).get("revision")
