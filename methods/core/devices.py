"""Parsing the `device` option, and choosing between the CPU and a GPU."""

import logging
import os
import re
import subprocess
from functools import cache

from imvc.datasets.errors import InputError

log = logging.getLogger("imvc")
_ADVICE = "Update the driver, or install a build of torch that suits the GPU."
_CUDA_BUILD = (
    "pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/cu130"
)


def device_name(device: str) -> str:
    """Normalise a device's name to `auto`, `cpu` or `cuda:N`, without checking that it exists."""
    name = str(device).strip().lower()
    if gpu := re.fullmatch(r"cuda(?::(\d+))?", name):
        return f"cuda:{int(gpu[1] or 0)}"
    if name not in ("auto", "cpu"):
        raise InputError(f"Unknown device '{device}'. Choose from: auto, cpu, cuda, cuda:N.")
    return name


def _fault(index: int) -> str | None:
    """Return why torch cannot use a GPU that it lists, or None. This opens no CUDA context."""
    import torch

    if not torch.cuda.is_available():
        return f"its driver is missing, or too old for CUDA {torch.version.cuda}"
    major, minor = torch.cuda.get_device_capability(index)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # Machine code runs on later GPUs of its own generation, and PTX on all later ones.
    for kind, built_major, built_minor in built:
        is_old_enough = (int(built_major), int(built_minor)) <= (major, minor)
        if is_old_enough and (kind == "compute" or int(built_major) == major):
            return None
    if built:
        return f"this build of torch has no code for its compute capability, {major}.{minor}"
    return None


@cache
def _card_beyond_torch() -> str | None:
    """Return advice on using an NVIDIA GPU that a CPU-only torch cannot see, or None."""
    import torch

    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if torch.backends.cuda.is_built() or is_hidden:
        return None
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        names = subprocess.run(command, capture_output=True, text=True, check=True, timeout=10)
        name = names.stdout.splitlines()[0].strip()
    except (OSError, subprocess.SubprocessError, IndexError):
        return None
    return (
        f"This machine has a GPU, {name}, but torch {torch.__version__} was built without CUDA. "
        f"This installs a build that can use it:\n  {_CUDA_BUILD}"
    )


@cache
def _warn_once(reason: str) -> None:
    """Log why the CPU is used, once for each reason."""
    log.warning("Using the CPU. %s", reason)


def _first_usable_device() -> str:
    """Return the first GPU that works, or else `cpu`, with a warning if a GPU goes unused."""
    import torch

    faults = [_fault(index) for index in range(torch.cuda.device_count())]
    if None in faults:
        return f"cuda:{faults.index(None)}"
    if faults:
        _warn_once(f"The GPU cannot be used: {faults[0]}. {_ADVICE}")
    elif remedy := _card_beyond_torch():
        _warn_once(remedy)
    return "cpu"


def resolve_device(device: str) -> str:
    """Return the device to train on, `cpu` or `cuda:N`. `auto` takes a GPU if one works."""
    name = device_name(device)
    if name == "cpu":
        return name
    if name == "auto":
        return _first_usable_device()
    import torch

    index = int(name.removeprefix("cuda:"))
    count = torch.cuda.device_count()
    if index >= count:
        remedy = _card_beyond_torch() or "Use --device cpu, or a machine with that GPU."
        raise InputError(
            f"There is no device {name}: torch {torch.__version__} sees {count} CUDA devices. "
            f"{remedy}"
        )
    if fault := _fault(index):
        raise InputError(f"{name} cannot be used: {fault}. {_ADVICE} Or use --device cpu.")
    return name
