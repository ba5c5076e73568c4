"""What `device` means."""

import logging
import os
import re
import subprocess
from functools import cache

from imvc.datasets.errors import InputError

log = logging.getLogger("imvc")
_ADVICE = "Update the driver, or install a build of torch that suits the card."
_CUDA_BUILD = (
    "pip install --force-reinstall torch --index-url https://download.pytorch.org/whl/cu130"
)


def device_name(device: str) -> str:
    """`auto`, `cpu` or `cuda:N`, whether this machine has it or not."""
    name = str(device).strip().lower()
    if card := re.fullmatch(r"cuda(?::(\d+))?", name):
        return f"cuda:{int(card[1] or 0)}"
    if name not in ("auto", "cpu"):
        raise InputError(f"Unknown device '{device}'. Choose from: auto, cpu, cuda, cuda:N.")
    return name


def _fault(index: int) -> str | None:
    """Why torch cannot use a card that it counts. This opens no context on it."""
    import torch

    if not torch.cuda.is_available():
        return f"its driver is missing, or too old for CUDA {torch.version.cuda}"
    major, minor = torch.cuda.get_device_capability(index)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    # Machine code serves later cards of its own generation, and PTX serves all later ones.
    serves = (
        (int(a), int(b)) <= (major, minor) and (kind == "compute" or int(a) == major)
        for kind, a, b in built
    )
    if built and not any(serves):
        return f"this build of torch has no code for its compute capability, {major}.{minor}"
    return None


@cache
def _card_beyond_torch() -> str | None:
    """Say how to use an NVIDIA card that a CPU-only torch cannot see. None if there is none."""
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
    log.warning("Using the CPU. %s", reason)


def _first_usable() -> str:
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
    """`cpu` or `cuda:N`. `auto` takes CUDA where there is a card that works."""
    if (name := device_name(device)) == "cpu":
        return name
    if name == "auto":
        return _first_usable()
    import torch

    index, count = int(name.removeprefix("cuda:")), torch.cuda.device_count()
    if index >= count:
        remedy = _card_beyond_torch() or "Use --device cpu, or a machine with that card."
        raise InputError(
            f"There is no device {name}: torch {torch.__version__} sees {count} CUDA devices. "
            f"{remedy}"
        )
    if fault := _fault(index):
        raise InputError(f"{name} cannot be used: {fault}. {_ADVICE} Or use --device cpu.")
    return name
