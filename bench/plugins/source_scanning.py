"""Scanning a method's source for the files and environment variables that it names.

C libraries and subprocesses bypass the audit hook, so tracking alone would miss what they read.
"""

import ast
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from imvc.bench.plugins.file_tracking import CODE, is_hidden, is_local

_SETTINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg")
_WEIGHTS = (".safetensors", ".pt", ".pth", ".ckpt", ".onnx", ".h5", ".hdf5", ".parquet", ".mat")
_MOST_FILES = 10_000
_NAME = r"""\s*["'](\w+)["']"""
_READ = re.compile(rf"(?:\b(?:environ|ENV)(?:\.get)?\s*[\[(]|\bgetenv\s*\(){_NAME}")
_TESTED = re.compile(rf"{_NAME}\s+(?:not\s+)?in\s+(?:os\.)?environ\b")
_SET = re.compile(rf"\benviron(?:\[{_NAME}\s*\]\s*=(?!=)|\.setdefault\({_NAME})")
# A run's id leaves the hardware aside, and workers set these for themselves.
_HARDWARE_VARIABLE = re.compile(r"\w+_THREADS|CUDA_\w+")


def project_files(folder: Path) -> list[Path]:
    """List up to 10,000 files under `folder`, shallowest first.

    Hidden folders, caches, installed packages and stores are skipped.
    """

    def walk() -> Iterator[Path]:
        """Yield the files breadth first, and by name within a folder."""
        queue = [folder]
        for current in queue:
            with suppress(OSError), os.scandir(current) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    path = Path(entry.path)
                    if entry.is_file():
                        yield path
                    elif entry.is_dir(follow_symlinks=False) and _may_hold_inputs(path):
                        queue.append(path)

    return list(islice(walk(), _MOST_FILES))


def _may_hold_inputs(folder: Path) -> bool:
    """Return whether a folder is the user's own, and neither hidden nor a store."""
    is_store = (folder / "runs").is_dir() and (folder / "artefacts").is_dir()
    return not is_hidden(folder.name) and not is_store and is_local(folder)


def mentioned_files(sources: Iterable[Path], folder: Path) -> frozenset[Path]:
    """Return the scripts, settings and weights under `folder` that the sources name.

    Names in the scripts and settings that are found are followed in turn.
    """
    sources = set(sources)
    queue = [file for file in sources if file.suffix.lower() in CODE + _SETTINGS]
    found: set[Path] = set()
    candidates: list[Path] | None = None
    while queue:
        names = {name for name in _file_names_in(queue.pop()) if _is_input(name)}
        if names and candidates is None:
            candidates = project_files(folder)
        new = {file for file in candidates or () if file.name in names} - found - sources
        found |= new
        queue += [file for file in new if file.suffix.lower() in CODE + _SETTINGS]
    return frozenset(found)


def _file_names_in(source: Path) -> set[str]:
    """Return the words in a source file that may be file names.

    In Python they come from string literals. In MATLAB, calling a function also names its file.
    """
    if source.suffix != ".py":
        words = set(re.findall(r"[\w.-]+", source.read_text("latin-1")))
        if source.suffix == ".m":
            words |= {f"{word}.m" for word in re.findall(r"\w+", " ".join(words))}
        return words
    with suppress(SyntaxError, ValueError):  # importing the file reports it
        nodes = ast.walk(ast.parse(source.read_bytes()))
        constants = [node.value for node in nodes if isinstance(node, ast.Constant)]
        texts = [constant for constant in constants if isinstance(constant, str)]
        return {re.split(r"[/\\ ]", text)[-1] for text in texts if "\n" not in text}
    return set()


def _is_input(name: str) -> bool:
    """Return whether a name has the suffix of a script, a settings file or weights."""
    return name.lower().endswith(CODE + _SETTINGS + _WEIGHTS)


def files_among(values: Iterable[object], folders: Iterable[Path]) -> list[Path]:
    """Return the existing scripts, settings and weights that the values name in `folders`."""
    names = [value for value in values if isinstance(value, str) and _is_input(value)]
    paths: list[str] = []
    for folder in folders:
        paths += [os.path.normpath(folder / name) for name in names]
    return [Path(path) for path in paths if os.path.isfile(path)]  # noqa: PTH113


def named_variables(files: Iterable[Path]) -> frozenset[str]:
    """Return the environment variables that these scripts read and do not set.

    Those for threads and CUDA are left out.
    """
    scripts = [file for file in files if file.suffix.lower() in CODE]
    code = "\n".join(script.read_text("latin-1") for script in scripts)
    read = {*_READ.findall(code), *_TESTED.findall(code)}
    set_by_code = {assigned or defaulted for assigned, defaulted in _SET.findall(code)}
    return frozenset(name for name in read - set_by_code if not _HARDWARE_VARIABLE.fullmatch(name))


def variable_hash(name: str) -> str | None:
    """Return a hash of the variable's value, or None if it is not set."""
    if name not in os.environ:
        return None
    return hashlib.sha256(os.fsencode(f"{name}={os.environ[name]}")).hexdigest()[:16]


def changed_variables(stored: Mapping[str, str | None]) -> list[str]:
    """Return `$NAME` for each stored environment variable whose value has changed."""
    return [f"${name}" for name, value_hash in stored.items() if variable_hash(name) != value_hash]
