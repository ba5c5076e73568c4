"""Fingerprints, which tell whether a user's file has changed without running or loading it."""

import ast
import hashlib
import tomllib
from contextlib import suppress
from functools import cache
from pathlib import Path

_LARGEST_TEXT = 10**6
_TABLE_KEYS = ("metrics", "decimals", "no_spread", "no_marks", "cite", "against")
"""The keys of a study file that change its tables, and none of its runs."""


def fingerprint(path: Path) -> str | None:
    """Return a hash of a file or of a folder's data files, or None if it cannot be read.

    In files of up to 1 MB, line endings are ignored, as are a TOML file's comments and the keys
    that change only a study's tables.
    """
    try:
        if path.is_dir():
            from imvc.datasets.readers.files import data_files

            parts = [(file.name, fingerprint(file)) for file in data_files(path)]
            return _hash(repr(parts).encode())
        if (status := path.stat()).st_size > _LARGEST_TEXT:
            return _large_hash(
                path.resolve(), status.st_size, status.st_ctime_ns, status.st_mtime_ns
            )
        content = path.read_bytes()
    except OSError:
        return None
    if path.suffix == ".toml":
        with suppress(ValueError):
            keys = tomllib.loads(content.decode("utf-8-sig"))
            kept = {key: value for key, value in keys.items() if key not in _TABLE_KEYS}
            content = repr(kept).encode()
    return _hash(content.replace(b"\r\n", b"\n"))


def _hash(content: bytes) -> str:
    """Return a 16-digit hexadecimal hash of the bytes."""
    return hashlib.sha256(content).hexdigest()[:16]


@cache
def _large_hash(path: Path, *_size_and_times: int) -> str:
    """Hash a large file, with a cache, since every stored run of a plugin checks its weights."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def stamp(path: Path) -> list[int] | None:
    """Return the size and modification time of a file over 10 MB, and otherwise None.

    While they stay the same, the file need not be hashed again.
    """
    with suppress(OSError):
        if (status := path.stat()).st_size > 10 * _LARGEST_TEXT:
            return [status.st_size, status.st_mtime_ns]
    return None


def declared_revision(path: Path, class_name: str) -> str | None:
    """Return the literal `revision` in a class or in a program's TOML file, or else None."""
    with suppress(OSError, SyntaxError, ValueError, KeyError):
        if path.suffix == ".toml":
            return str(tomllib.loads(path.read_text("utf-8-sig"))["revision"])
        for node in ast.walk(ast.parse(path.read_bytes())):
            if not isinstance(node, ast.ClassDef) or node.name != class_name:
                continue
            for line in node.body:
                match line:
                    case ast.Assign([ast.Name("revision")], ast.Constant(value)) | ast.AnnAssign(
                        ast.Name("revision"), _, ast.Constant(value)
                    ):
                        return str(value)
    return None
