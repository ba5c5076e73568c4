"""Why a run failed. The cause is told where the failure happens, and no code reads our messages."""

import re
from typing import NamedTuple

from imvc.bench.store.schema import Cause
from imvc.methods.adapters.outside import ProgramError

# torch, for the host or a card, and outside programs say it only in words of their own.
_OUT_OF_MEMORY = re.compile(
    "out of memory|allocate memory|not enough memory|ALLOC_FAILED|MemoryError"
)


class Failure(NamedTuple):
    """A run's failure, before it is recorded."""

    error: str
    cause: Cause = Cause.ERROR
    traceback: str = ""


def cause_of(error: BaseException, otherwise: Cause = Cause.ERROR) -> Cause:
    """Return whether an exception means a want of time or of memory, or else `otherwise`."""
    if isinstance(error, TimeoutError):
        return Cause.TIME
    says_so = isinstance(error, RuntimeError | ProgramError) and _OUT_OF_MEMORY.search(str(error))
    return Cause.MEMORY if says_so or isinstance(error, MemoryError) else otherwise
