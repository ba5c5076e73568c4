"""Tracking of the user's files that a plugin runs, reads or writes, and of leaks between masks.

"Load the pretrained model if it exists" hands a run a model that has seen its hidden views. So a
ledger in the user's cache records under which mask each file was written, across workers, commands
and stores.
"""

import hashlib
import json
import os
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from threading import get_ident
from typing import Any

from imvc import datasets, methods
from imvc.bench.plugins.fingerprints import fingerprint
from imvc.datasets.locating import cache_dir
from imvc.datasets.platforms import path_from

Loaded = dict[Path, str | None]
"""For each file, its fingerprint when it was used, or None if it was sought and absent."""
CODE = (".py", ".m", ".r", ".jl", ".sh")
"""The suffixes of script files."""
_IGNORED_FOLDERS = {"__pycache__", ".git"}
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR
_FILE_CLOCK_TICK = 0.02  # seconds
_COMMANDS = Path(sysconfig.get_path("scripts"))
_NOT_LOCAL = [
    Path(sysconfig.get_path("stdlib")).resolve(),
    Path(__file__).resolve().parents[1],
    *(Path(str(package.__file__)).resolve().parent for package in (datasets, methods)),
]


class LeakError(Exception):
    """A run opened a file that a run under another mask wrote."""


class Ledger:
    """A guard against leaks through files, for one run."""

    def __init__(self, mask: str) -> None:
        """Start a ledger for a run whose mask has the hash `mask`."""
        self._mask = mask
        self._written: set[Path] = set()

    def note_write(self, path: Path) -> None:
        """Record a write at once, since another worker may read the file before this run ends."""
        if path not in self._written:
            self._written.add(path)
            _ledger_path(path).parent.mkdir(parents=True, exist_ok=True)
        _ledger_path(path).write_text(json.dumps([self._mask, None]))

    def check_read(self, path: Path) -> None:
        """Raise a LeakError if a run under another mask wrote the file, and it is unchanged.

        Raise an OSError if the ledger has no entry for the file.
        """
        mask, stamp = json.loads(_ledger_path(path).read_bytes())
        if mask != self._mask and stamp in (None, _stamp(path)) and path.is_file():
            raise LeakError(
                f"it read {path.name}, which a run under another mask wrote, and which may hold "
                "views that this mask hides. Keep such a file in a temporary folder of the run's "
                "own, or name it by a hash of the views"
            )

    def close(self) -> None:
        """Record each written file's size and time, and drop the entries of deleted files.

        A file that the user replaces later is then no longer tied to a mask.
        """
        for path in self._written:
            with suppress(OSError, ValueError):
                if not path.is_file():
                    _ledger_path(path).unlink()
                elif json.loads(_ledger_path(path).read_bytes())[0] == self._mask:
                    _ledger_path(path).write_text(json.dumps([self._mask, _stamp(path)]))


def _ledger_path(path: Path) -> Path:
    """Return the cache file that records under which mask `path` was written."""
    return cache_dir() / "written" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _stamp(path: Path) -> list[int]:
    """Return a file's size and modification time."""
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def is_local(path: Path) -> bool:
    """Return whether a path is the user's own.

    Files of the standard library, of installed packages and of imvc itself are not.
    """
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    # Importing torch reads the source of each frame on the stack, and so the `bench` command.
    is_installed |= path.parent == _COMMANDS and not path.suffix
    return not is_installed and not any(map(path.resolve().is_relative_to, _NOT_LOCAL))


def is_hidden(folder_name: str) -> bool:
    """Return whether a folder's name starts with a dot, or is `__pycache__`."""
    return folder_name.startswith(".") or folder_name == "__pycache__"


def _is_in_library_cache(path: Path) -> bool:
    """Return whether a file is where libraries keep their caches, which runs may share."""
    temporary = Path(tempfile.gettempdir())
    if path.parent.is_relative_to(temporary):
        return path.parent != temporary
    if not path.parent.is_relative_to(Path.home()) or path.parent == Path.home():
        return False
    folder = path.relative_to(Path.home()).parts[0]
    return is_hidden(folder) or folder in ("AppData", "Library")


def _is_under(path: Path, root: Path) -> bool:
    """Return whether a path is under `root`. Under a disk's root, only direct children count."""
    if not path.is_relative_to(root):
        return False
    is_whole_disk = root == Path(root.anchor)
    return path.parent == root or not is_whole_disk


@dataclass
class _Watch:
    """The state of one `watching` block."""

    loaded: Loaded
    project: list[Path]
    """The folders whose settings and weights are tracked. Code is tracked wherever it is."""
    ledger: Ledger | None
    started: int = field(default_factory=time.time_ns)
    written: set[Path] = field(default_factory=set)
    busy_threads: set[int] = field(default_factory=set)

    def note(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Handle an `exec`, `open` or `os.rename` audit event."""
        if event == "exec":
            path = Path(getattr(arguments[0], "co_filename", ""))
            if path.suffix == ".py" and is_local(path) and (found := fingerprint(path)):
                self.loaded.setdefault(path.resolve(), found)
        elif event == "os.rename":
            self._note_open(Path(os.fsdecode(arguments[1])), is_written=True)
        elif not isinstance(arguments[0], int):
            self._note_open(
                Path(os.fsdecode(arguments[0])), is_written=bool(arguments[2] & _WRITE_FLAGS)
            )

    def _note_open(self, path: Path, is_written: bool) -> None:
        """Record that a file was read or written, and tell the ledger."""
        # A link is not followed, so that one which is pointed elsewhere counts as an edit.
        path = Path(os.path.abspath(path))  # noqa: PTH100
        if not is_local(path) or not _IGNORED_FOLDERS.isdisjoint(path.parts):
            return
        # A plugin in a folder of the user's home has the libraries' caches in its project too.
        is_cache = _is_in_library_cache(path)
        roots = self.project
        if is_cache:
            roots = [root for root in roots if _is_in_library_cache(root / path.name)]
        is_in_project = any(_is_under(path, root) for root in roots)
        if self.ledger and (is_in_project or not is_cache):
            with suppress(OSError, ValueError):  # no run has written it
                if is_written:
                    self.ledger.note_write(path)
                else:
                    self.ledger.check_read(path)
        if not is_in_project:
            return
        if is_written:
            self.written.add(path)
        elif path.is_file() or (path.suffix and not path.exists()):
            self.read(path)

    def read(self, path: Path) -> None:
        """Fingerprint a file on its first read, unless the block itself wrote it."""
        if (
            path not in self.loaded
            and path not in self.written
            and not self._was_just_written(path)
        ):
            self.loaded[path] = fingerprint(path)

    def _was_just_written(self, path: Path) -> bool:
        """Return whether a file was modified during the block, even without an audit event.

        For example, torch.save raises none.
        """
        with suppress(OSError):
            return self.started <= path.stat().st_mtime_ns <= time.time_ns()
        return False

    def forget_outputs(self, named: Iterable[Path]) -> None:
        """Remove the files that the block wrote from `loaded`.

        An output that counted as an input would leave the run stale for ever.
        """
        data_files = [path for path in named if path.suffix.lower() not in CODE]
        rewritten = [path for path in data_files if self._was_just_written(path)]
        for path in (*self.written, *rewritten):
            self.loaded.pop(path, None)


_watches: list[_Watch] = []


def _audit_hook(event: str, arguments: tuple[Any, ...]) -> None:
    """Pass a file event to the innermost `watching` block, if there is one."""
    if event not in ("exec", "open", "os.rename") or not _watches:
        return
    watch = _watches[-1]
    if get_ident() in watch.busy_threads:
        return
    # Taking a fingerprint opens the file too. Other threads must still be tracked meanwhile.
    watch.busy_threads.add(get_ident())
    try:
        with suppress(OSError, ValueError):  # the plugin's own call then fails, with its own error
            watch.note(event, arguments)
    finally:
        watch.busy_threads.discard(get_ident())


@cache
def _install_audit_hook() -> None:
    """Install the audit hook, once for the process."""
    sys.addaudithook(_audit_hook)  # imports, importlib and runpy all end in exec


@contextmanager
def _tracking_torch_save() -> Iterator[None]:
    """Patch torch.save to report its writes, as its C++ code bypasses the audit hook."""
    if not (torch := sys.modules.get("torch")):
        yield
        return
    save = torch.save

    def tracked_save(obj: object, f: Any, *arguments: Any, **options: Any) -> None:
        """Report the write, and then call torch.save."""
        if isinstance(f, str | os.PathLike):
            _audit_hook("open", (f, "wb", os.O_WRONLY))
        save(obj, f, *arguments, **options)

    vars(torch)["save"] = tracked_save
    try:
        yield
    finally:
        vars(torch)["save"] = save


@contextmanager
def watching(
    loaded: Loaded, home: Path | None, named: Iterable[Path] = (), ledger: Ledger | None = None
) -> Iterator[None]:
    """Add the files that the block uses to `loaded`.

    `home` is the plugin's folder; without one, nothing is tracked. `named` are files that the block
    may read without an audit event: through a C library, or in another process. With a `ledger`,
    reading a file that a run under another mask wrote raises a LeakError.
    """
    if home is None:
        yield
        return
    _install_audit_hook()
    watch = _Watch(loaded, [home, home.parent, Path.cwd()], ledger)
    # A file's time lags the clock by up to a tick, so a quick write would seem older than this.
    time.sleep(_FILE_CLOCK_TICK)
    named = list(named)
    for path in named:
        watch.read(path)
    _watches.append(watch)
    try:
        with _tracking_torch_save():
            yield
    finally:
        _watches.pop()
        if ledger:
            ledger.close()
        watch.forget_outputs(named)


def as_stored(loaded: Loaded, home: Path) -> dict[str, str | None]:
    """Return the fingerprints as a run stores them, without libraries' temporary files.

    The project's files are named relative to `home`, the plugin's folder, so that it can move.
    """
    temporary = Path(tempfile.gettempdir()).resolve()
    depth = len(temporary.parts) + 1
    near = [home, Path.cwd()]

    def is_generated(path: Path) -> bool:
        """Return whether a file is in a temporary folder other than the project's."""
        is_in_project = any(
            path.parts[:depth] == folder.parts[:depth] or path.parent == folder for folder in near
        )
        return path.is_relative_to(temporary) and not is_in_project

    def name(path: Path) -> str:
        """Return a path relative to `home` for a project file, and otherwise the absolute one."""
        is_near = path.is_relative_to(home.parent) or path.is_relative_to(Path.cwd())
        return path_from(home, path) if is_near else path.as_posix()

    return {name(path): loaded[path] for path in sorted(loaded) if not is_generated(path)}


def changed_files(stored: Mapping[str, str | None], home: Path) -> list[str]:
    """Return the names of the stored files whose fingerprints have changed."""
    return [name for name, was in stored.items() if fingerprint(home / name) != was]
