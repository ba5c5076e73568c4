"""A plugin's own files: finding them, hashing them, and importing them apart from all others."""

import ast
import hashlib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import invalidate_caches
from pathlib import Path
from types import ModuleType

from imvc.bench.plugins.file_tracking import is_local


def local_sources(entry: Path, root: Path, only_under: Path | None = None) -> set[Path]:
    """`entry`, and the files under `root` that it imports: directly or not, lazily or not."""
    found, waiting = {entry}, [entry]
    while waiting:
        file = waiting.pop()
        for candidate in _imported_files(file, root):
            is_local = candidate.is_relative_to(only_under or root) and candidate.is_file()
            if is_local and candidate not in found:
                found.add(candidate)
                waiting.append(candidate)
    return found


def _imported_files(file: Path, root: Path) -> Iterator[Path]:
    with suppress(SyntaxError, ValueError):  # importing the file reports it
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                start, names = root, [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                start = file.parents[min(node.level, len(file.parents)) - 1] if node.level else root
                names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
            else:
                continue
            for name in names:
                path = start
                for part in filter(None, name.split(".")):
                    path /= part
                    yield from (path.with_suffix(".py"), path / "__init__.py")


def source_hash(files: Iterable[Path], *more: str) -> str:
    """The same wherever the files lie, and whichever line ends git gave them."""
    contents = [file.read_bytes().replace(b"\r\n", b"\n") for file in files]
    digests = sorted(hashlib.sha256(content).hexdigest() for content in contents)
    return hashlib.sha256(" ".join([*digests, *more]).encode()).hexdigest()[:12]


@dataclass
class ImportScope:
    """A plugin's folder, importable only while that plugin runs.

    Two authors' repositories both have a `utils.py`, and each must get its own.
    """

    folder: Path | None = None
    modules: dict[str, ModuleType] = field(default_factory=dict)

    added_paths: list[str] = field(default_factory=list)
    """What the plugin itself put on `sys.path`."""

    @contextmanager
    def entered(self) -> Iterator[None]:
        if self.folder is None:
            yield
            return
        path, writes_no_bytecode = list(sys.path), sys.dont_write_bytecode
        shadowed = {name: sys.modules[name] for name in self.modules if name in sys.modules}
        before = set(sys.modules)
        sys.path[:0] = [str(self.folder), *self.added_paths]
        # Cached bytecode goes by the second, and could outlive a quick edit that the hash sees.
        sys.dont_write_bytecode = True
        sys.modules.update(self.modules)
        invalidate_caches()
        try:
            yield
        finally:
            self.added_paths = [x for x in sys.path if x not in path and x != str(self.folder)]
            new = {name: sys.modules[name] for name in set(sys.modules) - before}
            roots = [self.folder, *filter(is_local, (Path(x).absolute() for x in self.added_paths))]
            for root in roots:
                self.modules |= {name: m for name, m in new.items() if _lies_in(root, name, m)}
            for name in self.modules:
                sys.modules.pop(name, None)
            sys.modules.update(shadowed)
            sys.path[:], sys.dont_write_bytecode = path, writes_no_bytecode


def _lies_in(root: Path, name: str, module: ModuleType) -> bool:
    """By the module's name too, so that a virtual environment in the folder is no neighbour."""
    top = root / name.partition(".")[0]
    spec = getattr(module, "__dict__", {}).get("__spec__")
    places = (
        [Path(spec.origin).absolute()]
        if spec and spec.origin
        else [top] * bool(spec and top.is_dir())
    )
    return any(place.is_relative_to(top) or place == top.with_suffix(".py") for place in places)
