"""What a method prints goes to stderr, so that stdout holds tables alone."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """For Python's output, and for that of C libraries and child processes."""
    # dup2 closes a Windows console's handle, which click has cached and would write to again.
    if sys.platform == "win32" and os.isatty(1):
        with redirect_stdout(sys.stderr):
            yield
        return
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
