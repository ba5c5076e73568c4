"""The one owner of what a command may write, replace or move in a user's folder.

A manifest holds the hash of each file that we wrote there. Such a file may be replaced until
somebody edits it. Any other is first moved aside, and nothing is ever deleted.
"""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import count
from pathlib import Path
from typing import NamedTuple, Self

from filelock import FileLock, Timeout

from imvc.bench.store.files import atomic, ensure_writable, write_text
from imvc.datasets.errors import InputError
from imvc.datasets.readers.files import MOVED_ASIDE, data_files

log = logging.getLogger("imvc")
BOOKKEEPING = ".bench"


class _ManifestEntry(NamedTuple):
    """The hash of a file as it was written, and the subject that it was written for."""

    hash: str
    subject: str


def file_hash(path: Path) -> str | None:
    """Return a file's SHA-256 hash, or None if the path is not a file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class OutputFolder:
    """A folder to which a command writes without destroying the user's files.

    Create it before any work, so that it is checked early. Write to it within a `with` block.

    Parameters
    ----------
    path
        The folder.
    option
        The option by which the user chooses another folder, for error messages.
    names
        Glob patterns of all that the command may write.
    inputs
        The files and folders that the command reads.
    subject
        Identifies what the results are of, such as their data and settings. Files of another
        subject are moved aside, and never replaced.
    """

    def __init__(
        self,
        path: Path,
        option: str,
        names: Iterable[str] = (),
        inputs: Iterable[Path] = (),
        subject: str = "",
    ) -> None:
        """Refuse a folder that cannot be written, or in which an input could be overwritten."""
        self.path = path
        self._option = option
        self._subject = subject
        self._manifest_path = path / BOOKKEEPING / "manifest.json"
        self._refuse_inputs(list(inputs), list(names))
        ensure_writable(path, option)

    def _refuse_inputs(self, inputs: list[Path], names: list[str]) -> None:
        """Raise InputError if an input is in this folder, under a name that may be written."""
        in_the_way = []
        if self.path.is_dir():
            for file in self.path.iterdir():
                matches = any(fnmatchcase(file.name.lower(), name.lower()) for name in names)
                if matches and file.is_file():
                    in_the_way.append(file)
        for given in filter(Path.exists, inputs):
            files = data_files(given) if given.is_dir() else [given]
            for file in in_the_way:
                if any(map(file.samefile, files)):
                    raise InputError(
                        f"{file} is an input, and this command may write a file of that name. "
                        f"Choose another {self._option}."
                    )

    def refuse_data_folders(self, inputs: Iterable[Path]) -> None:
        """Raise InputError if this folder is itself one of the `inputs`.

        Call it for a command that writes tables or arrays, which would be read as views next time.
        """
        for given in filter(Path.is_dir, inputs):
            if self.path.samefile(given):
                raise InputError(
                    f"The results would be read as views of {given} next time. Choose another "
                    f"{self._option}."
                )

    def __enter__(self) -> Self:
        self._manifest_path.parent.mkdir(exist_ok=True)
        self._lock = FileLock(self._manifest_path.with_name("lock"), thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            log.info("Waiting for another command that writes to %s.", self.path)
            self._lock.acquire()
        self._manifest = self._read_manifest()
        self._written: set[str] = set()
        self._retired: set[str] = set()
        self._moved: dict[str, list[str]] = {}
        self._aside: Path | None = None
        self.replaced: set[str] = set()
        """The names of the existing files whose content this command changed."""
        return self

    def __exit__(self, *_: object) -> None:
        with ExitStack() as finish:
            finish.callback(self._lock.release)
            finish.callback(self._log_moves)
            finish.callback(self._write_manifest)
            for name in self.retired():
                self._move_aside(name, "they no longer go with the new files")

    def _read_manifest(self) -> dict[str, _ManifestEntry]:
        """Return the manifest's entries by file name, or none if it cannot be read."""
        try:
            listed = json.loads(self._manifest_path.read_bytes())
            return {
                name: _ManifestEntry(entry["hash"], entry["subject"])
                for name, entry in listed.items()
            }
        except (OSError, ValueError, TypeError, AttributeError, KeyError):
            return {}  # then no file counts as ours, which is safe

    def _write_manifest(self) -> None:
        """Save the manifest."""
        listed = {
            name: {"hash": entry.hash, "subject": entry.subject}
            for name, entry in sorted(self._manifest.items())
        }
        write_text(self._manifest_path, json.dumps(listed, indent=1) + "\n")

    def has_written(self, name: str) -> bool:
        """Return whether this command or an earlier one wrote a file of that `name`."""
        return name in self._manifest

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a temporary path, which becomes the file `name` if the block succeeds."""
        path = self.path / name
        with atomic(path) as temporary:
            yield temporary
            new = _ManifestEntry(str(file_hash(temporary)), self._subject)
            old = file_hash(path)
            if path.is_symlink() or (path.exists() and old != new.hash):
                self.replaced.add(name)
                if reason := self._reason_to_preserve(name, old):
                    self._move_aside(name, reason)
        self._manifest[name] = new
        self._written.add(name)

    def write_text(self, name: str, text: str) -> None:
        """Write `text` to the file `name`, as UTF-8 with Unix line endings."""
        with self.writing(name) as path:
            path.write_text(text, encoding="utf-8", newline="\n")

    def keep(self, names: Sequence[str]) -> bool:
        """Count the files `names` as written again, and return whether that was possible.

        It is possible only if we wrote them all, for this subject, and nobody has edited them.
        """
        if any(self._reason_to_preserve(name, file_hash(self.path / name)) for name in names):
            return False
        self._written.update(names)
        return True

    def _reason_to_preserve(self, name: str, present_hash: str | None) -> str | None:
        """Return why a file must not be overwritten, or None if it may be."""
        known = self._manifest.get(name)
        if known is None or (self.path / name).is_symlink():
            return "they were in the way"
        if known.hash != present_hash:
            return "they were edited"
        return "they are of other data or settings" if known.subject != self._subject else None

    def retire(self, names: Iterable[str]) -> None:
        """Move the files `names` aside at the end, unless the command writes them again."""
        self._retired.update(names)

    def retired(self) -> list[str]:
        """Return the names of the files that would be moved aside if the command ended now."""
        return sorted(
            name for name in self._retired - self._written if (self.path / name).is_file()
        )

    def current(self) -> set[str]:
        """Return our files that would stay if the command ended now."""
        return self._manifest.keys() - set(self.retired())

    def _moved_aside_folder(self) -> Path:
        """Return the folder that takes the files which are in the way."""
        return self.path / MOVED_ASIDE

    def _move_aside(self, name: str, reason: str) -> None:
        """Move a file to this command's timestamped folder, and remember the reason."""
        if self._aside is None:
            now = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
            names = (f"{now}_{number}" if number else now for number in count())
            folders = (self._moved_aside_folder() / name for name in names)
            self._aside = next(folder for folder in folders if not folder.exists())
        target = self._aside / name
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.path / name, target)
        self._manifest.pop(name, None)
        self._moved.setdefault(reason, []).append(name)

    def _log_moves(self) -> None:
        """Log one warning for each reason, with the files that were moved aside for it."""
        for reason, names in self._moved.items():
            log.warning("Moved to %s, since %s: %s.", self._aside, reason, ", ".join(names))


class SubmissionFolder(OutputFolder):
    """An output folder that is sent to others whole, and so is never partly updated.

    New files are staged until the `with` block succeeds. What is moved aside leaves the folder.
    """

    def __enter__(self) -> Self:
        super().__enter__()
        self._staging = self.path / BOOKKEEPING / "staged"
        self.staged: set[str] = set()
        shutil.rmtree(self._staging, ignore_errors=True)  # left by a command that was killed
        return self

    def __exit__(self, *error: object) -> None:
        if error[0] is not None:
            self.staged.clear()
            self._retired.clear()
        # Ctrl-C reaches only the main thread, which then waits here for the other.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(self._finish, is_complete=error[0] is None).result()

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield the path at which the file `name` is staged."""
        path = self._staging / name
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path
        self.staged.add(name)

    def _finish(self, is_complete: bool) -> None:
        """Put the staged files in their places, and release the folder."""
        try:
            for name in sorted(self.staged):
                with super().writing(name) as path:
                    (self._staging / name).replace(path)
            inside = self.path / MOVED_ASIDE
            if is_complete and inside.is_dir() and inside != self._moved_aside_folder():
                self._move_aside(MOVED_ASIDE, "they are not for reviewers")
        finally:
            shutil.rmtree(self._staging, ignore_errors=True)
            super().__exit__()

    def _moved_aside_folder(self) -> Path:
        """Return a folder beside this one, unless the user works in this one."""
        path = self.path.resolve()
        if Path.cwd().is_relative_to(path):
            return super()._moved_aside_folder()
        return path.with_name(f"{path.name}-{MOVED_ASIDE}")
