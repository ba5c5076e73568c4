"""Files that would pass from a run under one mask to a run under another.

"Load the pretrained model if it exists" hands a run a model that has seen its hidden views. So the
user's cache notes under which mask each file was written, across workers, commands and stores.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from imvc.datasets.locating import cache_dir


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
