"""A plugin's source files: finding them, hashing them, and importing them in isolation."""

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
    """Return `entry` and the files under `root` that it imports, directly or indirectly.

    Imports inside functions count too. `only_under` limits the files to another folder.
    """
    found = {entry}
    waiting = [entry]
    while waiting:
        file = waiting.pop()
        for candidate in _imported_files(file, root):
            is_source = candidate.is_relative_to(only_under or root) and candidate.is_file()
            if is_source and candidate not in found:
                found.add(candidate)
                waiting.append(candidate)
    return found


def _imported_files(file: Path, root: Path) -> Iterator[Path]:
    """Yield every path that the file's import statements could refer to, existing or not."""
    with suppress(SyntaxError, ValueError):  # importing the file reports it
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                start = root
                names = [alias.name for alias in node.names]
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
    """Hash the files' contents and the `more` strings, ignoring paths and line endings."""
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
        """Make the plugin's modules importable within the block, and hide them again after it."""
        if self.folder is None:
            yield
            return
        saved_path = list(sys.path)
        writes_no_bytecode = sys.dont_write_bytecode
        shadowed = {name: sys.modules[name] for name in self.modules if name in sys.modules}
        before = set(sys.modules)
        sys.path[:0] = [str(self.folder), *self.added_paths]
        # Bytecode is timestamped to the second, so it could miss a quick edit that the hash sees.
        sys.dont_write_bytecode = True
        sys.modules.update(self.modules)
        invalidate_caches()
        try:
            yield
        finally:
            known = [*saved_path, str(self.folder)]
            self.added_paths = [entry for entry in sys.path if entry not in known]
            new = {name: sys.modules[name] for name in set(sys.modules) - before}
            added = [Path(entry).absolute() for entry in self.added_paths]
            for root in (self.folder, *filter(is_local, added)):
                for name, module in new.items():
                    if _is_imported_from(root, name, module):
                        self.modules[name] = module
            for name in self.modules:
                sys.modules.pop(name, None)
            sys.modules.update(shadowed)
            sys.path[:] = saved_path
            sys.dont_write_bytecode = writes_no_bytecode


def _is_imported_from(root: Path, name: str, module: ModuleType) -> bool:
    """Return whether a module was imported from the folder `root`.

    Its path must also match its name, so that a virtual environment in the folder does not count.
    """
    top = root / name.partition(".")[0]
    spec = getattr(module, "__dict__", {}).get("__spec__")
    if not spec:
        return False
    if not spec.origin:  # a namespace package
        return top.is_dir()
    origin = Path(spec.origin).absolute()
    return origin.is_relative_to(top) or origin == top.with_suffix(".py")
