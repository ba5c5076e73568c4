"""Atomic file writes: a reader finds each file complete or not at all."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from imvc.datasets.errors import InputError


def ensure_writable(folder: Path, option: str) -> None:
    """Create a folder and test a write to it. On failure, advise changing the flag `option`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, prefix=".") as probe:
            probe.write(b"probe")
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another {option}."
        ) from None


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block raises no error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # pandas skips names that start with a dot, so what a kill leaves behind breaks no reader.
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically, with Unix line endings."""
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")
