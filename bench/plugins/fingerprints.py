"""Telling whether a user's file is as it was, without running it or loading its data."""

import ast
import hashlib
import tomllib
from contextlib import suppress
from functools import cache
from pathlib import Path

_LARGEST_TEXT = 10**6
TABLE_KEYS = ("metrics", "decimals", "no_spread", "no_marks", "cite", "against")
"""The keys of a study file that change its tables, and none of its runs."""


def fingerprint(path: Path) -> str | None:
    """None if it is absent. Line ends do not count, nor a TOML file's comments and table keys."""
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
            content = repr({k: v for k, v in keys.items() if k not in TABLE_KEYS}).encode()
    return _hash(content.replace(b"\r\n", b"\n"))


@cache
def _large_hash(path: Path, *_size_and_times: int) -> str:
    """Every stored run of a plugin asks for that of its weights."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def stamp(path: Path) -> list[int] | None:
    """For a large file: while its size and time stay, it need not be read again."""
    with suppress(OSError):
        if (status := path.stat()).st_size > 10 * _LARGEST_TEXT:
            return [status.st_size, status.st_mtime_ns]
    return None


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def declared_revision(path: Path, class_name: str) -> str | None:
    """The `revision` that a class, or a program's TOML file, spells out."""
    with suppress(OSError, SyntaxError, ValueError, KeyError):
        if path.suffix == ".toml":
            return str(tomllib.loads(path.read_text("utf-8-sig"))["revision"])
        for node in ast.walk(ast.parse(path.read_bytes())):
            for line in (
                node.body if isinstance(node, ast.ClassDef) and node.name == class_name else ()
            ):
                match line:
                    case ast.Assign([ast.Name("revision")], ast.Constant(value)) | ast.AnnAssign(
                        ast.Name("revision"), _, ast.Constant(value)
                    ):
                        return str(value)
    return None
