"""Describe the processor, memory and GPUs, and choose the device of a run."""

import logging
import os
import platform
import re
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import cpu_count

from imvc.bench.plugins.registered import Registered
from imvc.datasets.memory import total_memory
from imvc.methods.core.devices import device_name, resolve_device

log = logging.getLogger("imvc")
CPU = "cpu"
_WORKER_BYTES = 2 * 10**9
_LIBRARIES = ("imvc-bench", "numpy", "scikit-learn", "scipy", "torch")


def core_count() -> int:
    """Return the number of physical cores available, within the affinity and the cgroup."""
    return int(cpu_count(only_physical_cores=True))


def all_threads() -> int:
    """Return the threads for a fit that runs alone: every core, capped by OMP_NUM_THREADS."""
    cap = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(core_count(), int(cap)) if cap.isdecimal() and int(cap) > 0 else core_count()


def workers_fed(data_bytes: int, threads: int) -> int:
    """Return how many workers fit in the cores and the memory, and at least 1."""
    by_cores = core_count() // threads
    by_memory = int(total_memory() // (_WORKER_BYTES + 4 * data_bytes))
    return max(1, min(by_cores, by_memory))


@cache
def hardware(device: str) -> str:
    """Return the model name of a device: the processor or a GPU."""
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
    if torch := sys.modules.get("torch"):  # an environment variable can limit what torch uses
        return str(torch.backends.cpu.get_cpu_capability())
    found = set(np.show_config("dicts")["SIMD Extensions"].get("found", ()))
    if found & {"AVX512_SKX", "X86_V4"}:
        return "AVX512"
    return "AVX2" if found & {"AVX2", "X86_V3"} else "DEFAULT"


@cache
def versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries that each run records."""
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


class Placement(NamedTuple):
    """The devices that --device resolves to."""

    devices: list[str]
    hides_cards: bool
    """Whether the CPU was chosen, in which case no library may open a GPU."""

    @property
    def cards(self) -> int:
        """The number of GPUs among the devices."""
        return sum(map(is_card, self.devices))


def is_card(device: str) -> bool:
    """Return whether a device is a GPU."""
    return device.startswith("cuda")


def place_here(requested: str, methods: Iterable[Registered]) -> Placement:
    """Resolve --device on this machine. A GPU that is not there is refused."""
    if requested == "auto" and not any(method.contract.takes("device") for method in methods):
        return Placement([CPU], hides_cards=False)  # such a method may use a GPU by itself
    devices = [resolve_device(name) for name in requested.split(",")]
    return Placement(devices, hides_cards=not any(map(is_card, devices)))


def place_on_cluster(requested: str) -> Placement:
    """Read --device for a cluster, and leave `auto` for each worker to resolve."""
    device = device_name(requested)
    return Placement([device], hides_cards=device == CPU)


def device_of(method: Registered, offered: str) -> str:
    """Return the offered device if the method takes a device, and else the CPU."""
    return offered if method.contract.takes("device") else CPU


def say_devices(devices: Iterable[str]) -> None:
    """Log the devices of this machine on which training is about to start."""
    names = [
        f"the {'GPU ' + device if is_card(device) else 'CPU'} ({hardware(device)})"
        for device in dict.fromkeys(devices)
    ]
    log.info("Training on %s.", " and ".join(names))


def place_one(requested: str, method: Registered) -> str:
    """Resolve --device for one method, log where it will train, and return the device."""
    device = place_here(requested, [method]).devices[0]
    say_devices([device_of(method, device)])
    return device
