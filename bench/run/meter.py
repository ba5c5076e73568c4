"""Measure the cost of a run: time, memory and parameters."""

import ctypes
import os
import sys
import threading
import time
from contextlib import suppress
from typing import Any, Self

import numpy as np
import psutil


def clocks() -> np.ndarray:
    """Return the wall clock and the CPU clock, in seconds.

    The CPU clock covers this process and those of its children that have ended.
    """
    times = os.times()
    processor = time.process_time() + times.children_user + times.children_system
    return np.array([time.perf_counter(), processor])


def parameter_count(model: object) -> int | None:
    """Count the parameters of the torch networks among a model's attributes; None if none."""
    if not (torch := sys.modules.get("torch")):
        return None
    attributes = getattr(model, "__dict__", {}).values()
    networks = [value for value in attributes if isinstance(value, torch.nn.Module)]
    return sum(p.numel() for p in torch.nn.ModuleList(networks).parameters()) or None


class PeakMemory:
    """Measures the process's peak resident size in a block, by sampling 20 times a second.

    The operating system's own peak covers the process's whole life, earlier runs included.
    """

    def __init__(self, device: str = "cpu") -> None:
        """Prepare to measure the host's memory, and also that of `device` if it is a GPU."""
        self._card = None if device == "cpu" else device

    def __enter__(self) -> Self:
        """Record the memory in use, and start sampling."""
        with suppress(AttributeError, OSError, TypeError):  # only glibc has it
            # Otherwise memory that earlier runs freed would be reused, and not measured.
            ctypes.CDLL(None).malloc_trim(0)
        if self._card:
            self._cuda = sys.modules["torch"].cuda
            self._cuda.init()
            self._cuda.reset_peak_memory_stats(self._card)
            self._card_before = self._cuda.memory_allocated(self._card)
        self._process = psutil.Process()
        self._done = threading.Event()
        self.megabytes = self._before = self._process.memory_info().rss / 1e6
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Stop sampling."""
        self._done.set()
        self._watcher.join()

    def _watch(self) -> None:
        """Sample the resident size until the block ends, and once more then."""
        finished = False
        while not finished:
            finished = self._done.wait(0.05)
            self.megabytes = max(self.megabytes, self._process.memory_info().rss / 1e6)

    def columns(self) -> dict[str, Any]:
        """Return the measurements in MB, keyed by the store's column names."""
        measured = {
            "peak_memory_mb": self.megabytes,
            "run_memory_mb": self.megabytes - self._before,
        }
        if self._card:
            peak = self._cuda.max_memory_allocated(self._card)
            measured["card_memory_mb"] = (peak - self._card_before) / 1e6
        return measured
