"""Periodic progress messages from a long fit that has no epochs to count."""

import logging
import time

log = logging.getLogger("imvc")
_SECONDS_BETWEEN_LINES = 10


class Heartbeat:
    """A callable that logs what a long fit is doing, at most once in ten seconds.

    Parameters
    ----------
    title
        The name that starts each message, such as the method's.
    """

    def __init__(self, title: str) -> None:
        self._title = title
        self._started = self._said = time.monotonic()

    def __call__(self, doing: str) -> None:
        """Log the current step, if ten seconds have passed since the start or the last message.

        Parameters
        ----------
        doing
            What the fit is doing, as in "finding neighbours".
        """
        now = time.monotonic()
        if now - self._said >= _SECONDS_BETWEEN_LINES:
            log.info("  %s, after %.0f s: %s", self._title, now - self._started, doing)
            self._said = now
