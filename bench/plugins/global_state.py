"""The state of the process that no method may leave changed: stdout, and torch's settings."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from operator import attrgetter
from typing import Any, NamedTuple


class _Setting(NamedTuple):
    """One global torch setting. Its getter and setter take the torch module first."""

    get: Callable[[Any], Any]
    set: Callable[[Any, Any], Any]
    default: Any


def _attribute(path: str, default: Any) -> _Setting:
    """Return the setting that is held in torch's attribute at the dotted `path`."""
    owner, _, name = path.rpartition(".")
    return _Setting(
        attrgetter(path),
        lambda torch, value: setattr(attrgetter(owner)(torch), name, value),
        default,
    )


# In the order in which they are set. torch has an older and a newer way to ask for TF32, and
# refuses to answer in the older once the two disagree.
_PRECISION = {
    "all": _attribute("backends.fp32_precision", "none"),
    "products": _Setting(
        lambda torch: torch.get_float32_matmul_precision(),
        lambda torch, value: torch.set_float32_matmul_precision(value),
        "highest",
    ),
    "convolutions": _attribute("backends.cudnn.allow_tf32", False),
    "products on a card": _attribute("backends.cuda.matmul.fp32_precision", "ieee"),
    "products on the CPU": _attribute("backends.mkldnn.matmul.fp32_precision", "ieee"),
}
_OTHERS = {
    "dtype": _Setting(
        lambda torch: str(torch.get_default_dtype()).removeprefix("torch."),
        lambda torch, value: torch.set_default_dtype(getattr(torch, value)),
        "float32",
    ),
    "device": _Setting(
        lambda torch: str(torch.get_default_device()),
        lambda torch, value: torch.set_default_device(None if value == "cpu" else value),
        "cpu",
    ),
    "gradients": _Setting(
        lambda torch: torch.is_grad_enabled(),
        lambda torch, value: torch.set_grad_enabled(value),
        True,
    ),
    "anomalies": _Setting(
        lambda torch: torch.is_anomaly_enabled(),
        lambda torch, value: torch.set_anomaly_enabled(value),
        False,
    ),
    "determinism": _Setting(
        lambda torch: torch.get_deterministic_debug_mode(),
        lambda torch, value: torch.set_deterministic_debug_mode(value),
        0,
    ),
    "denormals flushed": _Setting(
        lambda torch: sys.float_info.min / 2 == 0,
        lambda torch, value: torch.set_flush_denormal(value),
        False,
    ),
    "oneDNN": _attribute("backends.mkldnn.enabled", True),
    "cuDNN": _attribute("backends.cudnn.enabled", True),
    "cuDNN's search": _attribute("backends.cudnn.benchmark", False),
    "cuDNN's determinism": _attribute("backends.cudnn.deterministic", False),
}
_ALL = _PRECISION | _OTHERS


def _read() -> dict[str, Any]:
    """Return torch's current settings, or our defaults if torch has not been imported."""
    values = {name: setting.default for name, setting in _ALL.items()}
    if not (torch := sys.modules.get("torch")):
        return values
    for name, setting in _ALL.items():
        with suppress(RuntimeError):
            values[name] = setting.get(torch)
    return values


def _apply(values: Mapping[str, Any]) -> None:
    """Set torch's settings to these values and the rest to our defaults, if torch is imported."""
    if not (torch := sys.modules.get("torch")):
        return
    for name, setting in _ALL.items():
        value = values.get(name, setting.default)
        if name in _PRECISION or setting.get(torch) != value:
            setting.set(torch, value)


@contextmanager
def torch_settings(overrides: Mapping[str, Any]) -> Iterator[None]:
    """Run a block with our default torch settings (TF32 off) and `overrides`, then undo them."""
    before = _read()
    try:
        _apply(overrides)
        yield
    finally:
        _apply(before)


def own_settings() -> dict[str, Any]:
    """Return torch's current settings, except for the precision.

    After a plugin's import, these are the settings that it has set up for its runs.
    """
    return {name: value for name, value in _read().items() if name in _OTHERS}


def allows_tf32() -> bool:
    """Return whether TF32 is on for a GPU's convolutions or matrix products."""
    values = _read()
    return values["convolutions"] or values["products on a card"] == "tf32"


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Redirect stdout to stderr, for Python and also for C libraries and child processes."""
    # dup2 closes a Windows console's handle, which click has cached and would write to again.
    if sys.platform == "win32" and os.isatty(1):
        with redirect_stdout(sys.stderr):
            yield
        return
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
