"""What a run runs on."""

import os
import platform
import re
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from joblib import cpu_count

from imvc.datasets.memory import total_memory

_WORKER_BYTES = 2 * 10**9
_LIBRARIES = ("imvc-bench", "numpy", "scikit-learn", "scipy", "torch")


def core_count() -> int:
    """The physical cores that this process may use, within its affinity and cgroup."""
    return int(cpu_count(only_physical_cores=True))


def all_threads() -> int:
    """For a fit that has the machine to itself: every core, capped by OMP_NUM_THREADS."""
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(core_count(), int(cap)) if cap.isdecimal() and int(cap) > 0 else core_count()


def workers_fed(data_bytes: int, threads: int) -> int:
    """How many workers the cores and the memory can feed."""
    by_cores = core_count() // threads
    by_memory = int(total_memory() // (_WORKER_BYTES + 4 * data_bytes))
    return max(1, min(by_cores, by_memory))


@cache
def hardware(device: str) -> str:
    if device != "cpu":
        import torch

        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)", info.read_text(), re.M) if info.exists() else None
    return model[1] if model else platform.processor() or platform.machine()


def instruction_set() -> str:
    """Return the widest vector instructions in use, which decide how sums are rounded."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return platform.machine()
    if torch := sys.modules.get("torch"):  # which a variable can limit
        return str(torch.backends.cpu.get_cpu_capability())
    found = set(np.show_config("dicts")["SIMD Extensions"].get("found", ()))
    if found & {"AVX512_SKX", "X86_V4"}:
        return "AVX512"
    return "AVX2" if found & {"AVX2", "X86_V3"} else "DEFAULT"


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
