"""The files and environment variables that a method's code names."""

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


def project_files(folder: Path) -> list[Path]:
    """The first files under `folder`, the shallowest first, without caches, packages or stores."""

    def walk() -> Iterator[Path]:
        waiting = [folder]
        for current in waiting:
            with suppress(OSError), os.scandir(current) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    path = Path(entry.path)
                    if entry.is_file():
                        yield path
                    elif entry.is_dir(follow_symlinks=False) and _may_hold_inputs(path):
                        waiting.append(path)

    return list(islice(walk(), _MOST_FILES))


def _may_hold_inputs(folder: Path) -> bool:
    is_store = (folder / "runs").is_dir() and (folder / "artefacts").is_dir()
    return not is_hidden(folder.name) and not is_store and is_local(folder)


def _names_in(source: Path) -> set[str]:
    """The file names that it spells. In MATLAB, calling a function names its file."""
    if source.suffix != ".py":
        words = set(re.findall(r"[\w.-]+", source.read_text("latin-1")))
        if source.suffix == ".m":
            words |= {f"{word}.m" for word in re.findall(r"\w+", " ".join(words))}
        return words
    with suppress(SyntaxError, ValueError):  # importing the file reports it
        nodes = ast.walk(ast.parse(source.read_bytes()))
        texts = [x.value for x in nodes if isinstance(x, ast.Constant) and isinstance(x.value, str)]
        return {re.split(r"[/\\ ]", text)[-1] for text in texts if "\n" not in text}
    return set()


def mentioned_files(sources: Iterable[Path], folder: Path) -> frozenset[Path]:
    """The scripts, settings and weights under `folder` that the sources name, directly or not."""
    sources = set(sources)
    waiting = [file for file in sources if file.suffix.lower() in CODE + _SETTINGS]
    found: set[Path] = set()
    candidates: list[Path] | None = None
    while waiting:
        names = {name for name in _names_in(waiting.pop()) if _is_input(name)}
        if names and candidates is None:
            candidates = project_files(folder)
        new = {file for file in candidates or () if file.name in names} - found - sources
        found |= new
        waiting += [file for file in new if file.suffix.lower() in CODE + _SETTINGS]
    return frozenset(found)


def _is_input(name: str) -> bool:
    return name.lower().endswith(CODE + _SETTINGS + _WEIGHTS)


def files_among(values: Iterable[object], folders: Iterable[Path]) -> list[Path]:
    """The scripts, settings and weights that parameters' values name."""
    names = [value for value in values if isinstance(value, str) and _is_input(value)]
    paths = [os.path.normpath(folder / name) for folder in folders for name in names]
    return [Path(path) for path in paths if os.path.isfile(path)]  # noqa: PTH113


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
