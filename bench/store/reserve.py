"""Room kept on the disk for the runs in flight."""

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
_FULL = (errno.ENOSPC, errno.EDQUOT)


class Reserve:
    """When the disk fills up, the runs in flight are still stored, less their arrays."""

    def __init__(self, store: Store, runs: int) -> None:
        self._store, self._size = store, _BYTES_PER_RUN * min(runs, _MOST_RUNS)
        self.is_used = False

    def __enter__(self) -> Self:
        # It has no name, so the system frees it when this process ends, however that happens.
        self._ballast = tempfile.TemporaryFile(dir=self._store.root, prefix=".")
        try:
            self._ballast.write(os.urandom(self._size))  # zeros would take no room on some disks
            self._ballast.flush()
        except OSError as error:
            self._ballast.raw.close()
            raise self._refusal() if error.errno in _FULL else error from None
        return self

    def write(self, record: RunRecord) -> None:
        if not self.is_used:
            try:
                return self._store.write(record)
            except OSError as error:
                if error.errno not in _FULL:
                    raise
            self.is_used = True
            self._ballast.close()
        self._store.write(replace(record, arrays={}))

    def __exit__(self, kind: object, *_: object) -> None:
        self._ballast.close()
        if self.is_used and kind is None:
            raise self._refusal(" Every finished run is stored, the last without their embeddings.")

    def _refusal(self, remark: str = "") -> InputError:
        return InputError(
            f"The disk of {self._store.root} is full.{remark} Free some space; the same command "
            "does what is left."
        )
