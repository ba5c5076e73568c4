"""The user's files that a plugin runs, reads or writes, and those that would leak between masks.

"Load the pretrained model if it exists" hands a run a model that has seen its hidden views. So the
user's cache notes under which mask each file was written, across workers, commands and stores.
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


class LeakError(Exception):
    """A run opened a file that a run under another mask wrote."""


def _entry(path: Path) -> Path:
    return cache_dir() / "written" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


class Ledger:
    """The files that one run writes and reads, given the hash of its mask."""

    def __init__(self, mask: str) -> None:
        self._mask = mask
        self._written: set[Path] = set()

    def note_write(self, path: Path) -> None:
        """Note it at once, since another worker may read it before this run ends."""
        if path not in self._written:
            self._written.add(path)
            _entry(path).parent.mkdir(parents=True, exist_ok=True)
        _entry(path).write_text(json.dumps([self._mask, None]))

    def check_read(self, path: Path) -> None:
        mask, stamp = json.loads(_entry(path).read_bytes())
        if mask != self._mask and stamp in (None, _stamp(path)) and path.is_file():
            raise LeakError(
                f"it read {path.name}, which a run under another mask wrote, and which may hold "
                "views that this mask hides. Keep such a file in a temporary folder of the run's "
                "own, or name it by a hash of the views"
            )

    def close(self) -> None:
        """Stamp the files, so that one that the user replaces later is no longer held to a mask."""
        for path in self._written:
            with suppress(OSError, ValueError):
                if not path.is_file():
                    _entry(path).unlink()
                elif json.loads(_entry(path).read_bytes())[0] == self._mask:
                    _entry(path).write_text(json.dumps([self._mask, _stamp(path)]))


Loaded = dict[Path, str | None]
"""A file → its fingerprint when it was used, or None if it was sought and absent."""
CODE = (".py", ".m", ".r", ".jl", ".sh")
_NO_INPUTS = {"__pycache__", ".git"}
_WRITING = os.O_WRONLY | os.O_RDWR
_FILE_CLOCK_TICK = 0.02  # seconds
_NOT_LOCAL = [
    Path(sysconfig.get_path("stdlib")).resolve(),
    Path(__file__).resolve().parents[1],
    *(Path(str(package.__file__)).resolve().parent for package in (datasets, methods)),
]


def is_local(path: Path) -> bool:
    """Whether it is the user's own, and neither installed nor ours."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return not is_installed and not any(map(path.resolve().is_relative_to, _NOT_LOCAL))


def is_hidden(folder_name: str) -> bool:
    return folder_name.startswith(".") or folder_name == "__pycache__"


def _is_a_librarys(path: Path) -> bool:
    """Return whether it lies where libraries keep their caches, which runs may well share."""
    temporary = Path(tempfile.gettempdir())
    if path.parent.is_relative_to(temporary):
        return path.parent != temporary
    if not path.parent.is_relative_to(Path.home()) or path.parent == Path.home():
        return False
    folder = path.relative_to(Path.home()).parts[0]
    return is_hidden(folder) or folder in ("AppData", "Library")


def _lies_in(path: Path, root: Path) -> bool:
    if not path.is_relative_to(root):
        return False
    is_whole_disk = root == Path(root.anchor)
    return path.parent == root or not is_whole_disk


@dataclass
class _Watch:
    loaded: Loaded
    project: list[Path]
    """The folders whose settings and weights count. Code counts wherever it lies."""
    ledger: Ledger | None
    started: int = field(default_factory=time.time_ns)
    written: set[Path] = field(default_factory=set)
    busy_threads: set[int] = field(default_factory=set)

    def note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            path = Path(getattr(arguments[0], "co_filename", ""))
            if path.suffix == ".py" and is_local(path) and (found := fingerprint(path)):
                self.loaded.setdefault(path.resolve(), found)
        elif event == "os.rename":
            self._opened(Path(os.fsdecode(arguments[1])), is_written=True)
        elif not isinstance(arguments[0], int):
            self._opened(Path(os.fsdecode(arguments[0])), is_written=bool(arguments[2] & _WRITING))

    def _opened(self, path: Path, is_written: bool) -> None:
        # A link is not followed, so that one which is pointed elsewhere counts as an edit.
        path = Path(os.path.abspath(path))  # noqa: PTH100
        if not is_local(path) or not _NO_INPUTS.isdisjoint(path.parts):
            return
        # A plugin in a folder of the user's home has the libraries' caches in its project too.
        is_a_librarys = _is_a_librarys(path)
        roots = [x for x in self.project if not is_a_librarys or _is_a_librarys(x / path.name)]
        is_in_project = any(_lies_in(path, root) for root in roots)
        if self.ledger and (is_in_project or not is_a_librarys):
            with suppress(OSError, ValueError):  # no run has written it
                (self.ledger.note_write if is_written else self.ledger.check_read)(path)
        if not is_in_project:
            return
        if is_written:
            self.written.add(path)
        elif path.is_file() or (path.suffix and not path.exists()):
            self.read(path)

    def read(self, path: Path) -> None:
        if path not in self.loaded and path not in self.written and not self._is_fresh(path):
            self.loaded[path] = fingerprint(path)

    def _is_fresh(self, path: Path) -> bool:
        """Whether it was written during the block, as torch.save does unheard."""
        with suppress(OSError):
            return self.started <= path.stat().st_mtime_ns <= time.time_ns()
        return False

    def forget_outputs(self, named: Iterable[Path]) -> None:
        """What a run writes is no input, and would leave it stale for ever."""
        rewritten = [x for x in named if x.suffix.lower() not in CODE and self._is_fresh(x)]
        for path in (*self.written, *rewritten):
            self.loaded.pop(path, None)


_watches: list[_Watch] = []


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if (
        event not in ("exec", "open", "os.rename")
        or not _watches
        or get_ident() in (watch := _watches[-1]).busy_threads
    ):
        return
    # Taking a fingerprint opens the file too. Other threads must still be heard meanwhile.
    watch.busy_threads.add(get_ident())
    try:
        with suppress(OSError, ValueError):  # the plugin's own call then fails, with its own error
            watch.note(event, arguments)
    finally:
        watch.busy_threads.discard(get_ident())


@cache
def _listen() -> None:
    sys.addaudithook(_hear)  # imports, importlib and runpy all end in exec


@contextmanager
def _hearing_torch_save() -> Iterator[None]:
    """torch opens its files in C++, where no audit hook hears it."""
    if not (torch := sys.modules.get("torch")):
        yield
        return
    save = torch.save

    def heard_save(obj: object, f: Any, *arguments: Any, **options: Any) -> None:
        if isinstance(f, str | os.PathLike):
            _hear("open", (f, "wb", os.O_WRONLY))
        save(obj, f, *arguments, **options)

    vars(torch)["save"] = heard_save
    try:
        yield
    finally:
        vars(torch)["save"] = save


@contextmanager
def watching(
    loaded: Loaded, home: Path | None, named: Iterable[Path] = (), ledger: Ledger | None = None
) -> Iterator[None]:
    """Add the files that the block uses to `loaded`. `home` is the plugin's folder, if it has one.

    `named` are files that it may read unheard: through a C library, or in another process.
    With a `ledger`, it cannot read what a run under another mask wrote.
    """
    if home is None:
        yield
        return
    _listen()
    watch = _Watch(loaded, [home, home.parent, Path.cwd()], ledger)
    # A file's time lags the clock by up to a tick, so a quick write would seem older than this.
    time.sleep(_FILE_CLOCK_TICK)
    named = list(named)
    for path in named:
        watch.read(path)
    _watches.append(watch)
    try:
        with _hearing_torch_save():
            yield
    finally:
        _watches.pop()
        if ledger:
            ledger.close()
        watch.forget_outputs(named)


def as_stored(loaded: Loaded, home: Path) -> dict[str, str | None]:
    """Files of the project go by their way from the plugin's folder, so that it can move."""
    temporary = Path(tempfile.gettempdir()).resolve()
    depth = len(temporary.parts) + 1
    near = [home, Path.cwd()]

    def is_generated(path: Path) -> bool:
        """By a library, in a temporary folder other than the project's."""
        is_ours = any(path.parts[:depth] == x.parts[:depth] or path.parent == x for x in near)
        return path.is_relative_to(temporary) and not is_ours

    def name(path: Path) -> str:
        is_near = path.is_relative_to(home.parent) or path.is_relative_to(Path.cwd())
        return path_from(home, path) if is_near else path.as_posix()

    return {name(path): loaded[path] for path in sorted(loaded) if not is_generated(path)}


def changed_files(stored: Mapping[str, str | None], home: Path) -> list[str]:
    return [name for name, was in stored.items() if fingerprint(home / name) != was]
