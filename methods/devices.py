"""What `device` means."""

import re

from imvc.datasets.errors import InputError
from imvc.methods.deferred import torch


def resolve_device(device: str) -> str:
    """`cpu` or `cuda:N`. `auto` takes CUDA where there is one."""
    name = str(device).strip().lower()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return name
    card = re.fullmatch(r"cuda(?::(\d+))?", name)
    if card is None:
        raise InputError(f"Unknown device '{device}'. Choose from: auto, cpu, cuda, cuda:N.")
    index, count = int(card[1] or 0), torch.cuda.device_count()
    if index >= count:
        raise InputError(
            f"There is no device {name}: torch {torch.__version__} sees {count} CUDA devices. "
            "Use --device cpu, or install a CUDA build of torch on a machine with a card."
        )
    return f"cuda:{index}"
