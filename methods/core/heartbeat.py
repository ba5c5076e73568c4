"""A line now and then from a long fit that has no epochs to count."""

import logging
import time

log = logging.getLogger("imvc")
_SECONDS_BETWEEN_LINES = 10


class Heartbeat:
    """Call it with what the fit is doing. It says so at most once in ten seconds."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._started = self._said = time.monotonic()

    def __call__(self, doing: str) -> None:
        if (now := time.monotonic()) - self._said >= _SECONDS_BETWEEN_LINES:
            log.info("  %s, after %.0f s: %s", self._title, now - self._started, doing)
            self._said = now
