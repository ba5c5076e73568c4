"""What a run ran on, and the memory it took."""

import os
import platform
import re
import threading
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Self

import psutil
from joblib import cpu_count

_LIBRARIES = ("imvc-bench", "numpy", "scikit-learn", "scipy", "torch")


def thread_count() -> int:
    """The physical cores that this process may use, capped by OMP_NUM_THREADS."""
    cores = int(cpu_count(only_physical_cores=True))
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores


@cache
def hardware(device: str) -> str:
    if device != "cpu":
        import torch

        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)", info.read_text(), re.M) if info.exists() else None
    return model[1] if model else platform.processor() or platform.machine()


def system() -> str:
    return f"{platform.system()} {platform.machine()}"


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


class PeakMemory:
    """The process's largest resident size during a block, sampled 20 times a second.

    The operating system's own peak covers the process's whole life, earlier runs included.
    """

    def __enter__(self) -> Self:
        self.megabytes = 0.0
        self._process, self._done = psutil.Process(), threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._watcher.join()

    def _watch(self) -> None:
        finished = False
        while not finished:
            finished = self._done.wait(0.05)
            self.megabytes = max(self.megabytes, self._process.memory_info().rss / 1e6)
