"""The memory that this process may still take, and the size limit on data."""

import math
import os
from contextlib import suppress
from pathlib import Path

import psutil

from imvc.datasets.errors import InputError

_CGROUPS = Path("/sys/fs/cgroup")
_ALWAYS_FITS = 1e7


def _cgroup_limits() -> list[float]:
    """Return the memory limits of this process's cgroups, in either cgroup version."""
    limits = [math.inf]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for level in (Path(group), *Path(group).parents):
                with suppress(OSError, ValueError):
                    limits.append(int(Path(f"{_CGROUPS / controllers}{level}", name).read_text()))
    return limits


def total_memory() -> float:
    """Return the bytes of memory of the machine, or the limit of the container or SLURM job."""
    granted = os.environ.get("SLURM_MEM_PER_NODE", "")  # in MB; not every cluster uses cgroups
    slurm = [int(granted) * 2**20] if granted.isdecimal() and int(granted) else []
    return float(min(psutil.virtual_memory().total, *_cgroup_limits(), *slurm))


def _free_swap() -> float:
    """Return the bytes of free swap, or 0 if the system does not say."""
    try:
        return float(psutil.swap_memory().free)
    except (OSError, RuntimeError):  # on Windows, where performance counters are off
        return 0


def free_memory() -> float:
    """Return the bytes that this process may still take, within any cgroup limit and `ulimit`."""
    process = psutil.Process()
    used = process.memory_info()
    free = [psutil.virtual_memory().available + _free_swap()]
    free.append(min(_cgroup_limits()) - used.rss)
    if hasattr(process, "rlimit"):
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                free.append(limit - taken)
    return max(0, min(free))


def check_size(path: Path, declared_bytes: float, max_gb: float, copies: int = 1) -> None:
    """Raise an InputError if data exceeds the size limit or the free memory.

    Parameters
    ----------
    path
        What holds the data, for the error message.
    declared_bytes
        The size of the data once loaded.
    max_gb
        The size limit, in GB.
    copies
        How many copies of it must fit in memory.
    """
    needed = copies * declared_bytes
    if declared_bytes > max_gb * 1e9:
        raise InputError(
            f"{path} declares {declared_bytes / 1e9:.3g} GB of data, and the limit is {max_gb:g} "
            "GB. Raise it with --max-gb if that much fits in memory."
        )
    if needed > _ALWAYS_FITS and needed > (free := free_memory()):
        raise InputError(
            f"{path} needs {needed / 1e9:.3g} GB of memory as dense numbers, and {free / 1e9:.3g} "
            "GB are free. Keep fewer features, for example by a truncated SVD, or use a larger "
            "machine."
        )
