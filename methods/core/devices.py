"""What `device` means."""

import logging
import re

from imvc.datasets.errors import InputError

log = logging.getLogger("imvc")
_ADVICE = "Update the driver, or install a build of torch that suits the card."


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


def _first_usable() -> str:
    import torch

    faults = [_fault(index) for index in range(torch.cuda.device_count())]
    if faults and all(faults):
        log.warning("Using the CPU. The GPU cannot be used: %s. %s", faults[0], _ADVICE)
    return f"cuda:{faults.index(None)}" if None in faults else "cpu"


def resolve_device(device: str) -> str:
    """`cpu` or `cuda:N`. `auto` takes CUDA where there is a card that works."""
    if (name := device_name(device)) == "cpu":
        return name
    if name == "auto":
        return _first_usable()
    import torch

    index, count = int(name.removeprefix("cuda:")), torch.cuda.device_count()
    if index >= count:
        raise InputError(
            f"There is no device {name}: torch {torch.__version__} sees {count} CUDA devices. "
            "Use --device cpu, or install a CUDA build of torch on a machine with a card."
        )
    if fault := _fault(index):
        raise InputError(f"{name} cannot be used: {fault}. {_ADVICE} Or use --device cpu.")
    return name
