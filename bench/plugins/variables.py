"""The environment variables that a method's code names. Only hashes of their values are kept."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from imvc.bench.plugins.watching import CODE

_NAME = r"""\s*["'](\w+)["']"""
_READ = re.compile(rf"(?:\b(?:environ|ENV)(?:\.get)?\s*[\[(]|\bgetenv\s*\(){_NAME}")
_TESTED = re.compile(rf"{_NAME}\s+(?:not\s+)?in\s+(?:os\.)?environ\b")
_SET = re.compile(rf"\benviron(?:\[{_NAME}\s*\]\s*=(?!=)|\.setdefault\({_NAME})")
# A run's id leaves the hardware aside, and workers set these for themselves.
_OF_HARDWARE = re.compile(r"\w+_THREADS|CUDA_\w+")


def named_variables(files: Iterable[Path]) -> frozenset[str]:
    """Return the variables that these scripts read, and do not set themselves."""
    code = "\n".join(x.read_text("latin-1") for x in files if x.suffix.lower() in CODE)
    read = {*_READ.findall(code), *_TESTED.findall(code)}
    own = {assigned or defaulted for assigned, defaulted in _SET.findall(code)}
    return frozenset(name for name in read - own if not _OF_HARDWARE.fullmatch(name))


def variable_hash(name: str) -> str | None:
    """Return a hash of the variable's value, or None if it is not set."""
    if name not in os.environ:
        return None
    return hashlib.sha256(os.fsencode(f"{name}={os.environ[name]}")).hexdigest()[:16]


def changed_variables(stored: Mapping[str, str | None]) -> list[str]:
    return [f"${name}" for name, was in stored.items() if variable_hash(name) != was]
