"""What a run runs on."""

import os
import platform
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path

from joblib import cpu_count

from imvc.datasets.memory import total_memory

_WORKER_BYTES = 2 * 10**9
_WORKERS_PER_CARD = 4
_LIBRARIES = ("imvc-bench", "numpy", "scikit-learn", "scipy", "torch")


def core_count() -> int:
    """The physical cores that this process may use, within its affinity and cgroup."""
    return int(cpu_count(only_physical_cores=True))


def thread_count(workers: int) -> int:
    """Each worker's share of the cores, capped by OMP_NUM_THREADS."""
    share = max(1, core_count() // workers)
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(share, int(cap)) if cap.isdecimal() and int(cap) > 0 else share


def workers_fed(data_bytes: int, cards: int) -> int:
    """How many workers the cores and the memory can feed."""
    by_memory = int(total_memory() // (_WORKER_BYTES + 4 * data_bytes))
    return max(1, min(core_count(), by_memory, cards * _WORKERS_PER_CARD or core_count()))


@cache
def hardware(device: str) -> str:
    if device != "cpu":
        import torch

        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    model = re.search(r"^model name\s*: (.+)", info.read_text(), re.M) if info.exists() else None
    return model[1] if model else platform.processor() or platform.machine()


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}
