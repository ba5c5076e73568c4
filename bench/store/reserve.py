"""Disk space that is reserved for the runs in progress."""

import errno
import os
import tempfile
from dataclasses import replace
from typing import Self

from imvc.bench.store.schema import RunRecord
from imvc.bench.store.store import Store
from imvc.datasets.errors import InputError

_BYTES_PER_RUN = 2**17  # a row, and the curves of some thousand epochs
_MOST_RUNS = 64
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class Reserve:
    """A context manager that reserves disk space, and frees it when the disk fills up.

    The runs in progress can then still be stored, without their arrays.
    """

    def __init__(self, store: Store, runs: int) -> None:
        """Size the reserve for `runs` runs in progress at once."""
        self._store = store
        self._size = _BYTES_PER_RUN * min(runs, _MOST_RUNS)
        self.is_used = False

    def __enter__(self) -> Self:
        """Reserve the space, or raise an InputError if the disk is already full."""
        # It has no name, so the system frees it when this process ends, however that happens.
        self._reserved_file = tempfile.TemporaryFile(dir=self._store.root, prefix=".")
        try:
            self._reserved_file.write(
                os.urandom(self._size)
            )  # zeros would take no room on some disks
            self._reserved_file.flush()
        except OSError as error:
            self._reserved_file.raw.close()
            raise self._disk_full_error() if error.errno in _DISK_FULL else error from None
        return self

    def write(self, record: RunRecord) -> None:
        """Store a run. Once the disk is full, free the reserve and store runs without arrays."""
        if not self.is_used:
            try:
                return self._store.write(record)
            except OSError as error:
                if error.errno not in _DISK_FULL:
                    raise
            self.is_used = True
            self._reserved_file.close()
        self._store.write(replace(record, arrays={}))

    def __exit__(self, kind: object, *_: object) -> None:
        """Free the space. If the disk filled up and no other error is raised, raise one."""
        self._reserved_file.close()
        if self.is_used and kind is None:
            remark = " Every finished run is stored, the last without their embeddings."
            raise self._disk_full_error(remark)

    def _disk_full_error(self, remark: str = "") -> InputError:
        """Return the error that tells the user that the disk is full."""
        return InputError(
            f"The disk of {self._store.root} is full.{remark} Free some space; the same command "
            "does what is left."
        )
