"""Isolate a method from earlier runs, and from the command's standard output."""

import ctypes
import gc
import os
import random
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import config_context
from threadpoolctl import threadpool_limits

from imvc.bench.plugins.global_state import stdout_to_stderr, torch_settings
from imvc.methods.core.base import MethodNote

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


@cache
def _keep_freed_memory() -> None:
    """Tell glibc to keep freed memory for reuse.

    It would otherwise return each training step's large buffers, and fault them in again.
    """
    with suppress(AttributeError, OSError, TypeError):  # only glibc has it
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # the most that it allows
        mallopt(_M_TRIM_THRESHOLD, 512 * 2**20)


def warm_up() -> None:
    """Tune the allocator, collect garbage and finish torch's imports, before a run is timed.

    The first optimiser of a process imports torch's compiler, which is no part of a run's cost.
    """
    _keep_freed_memory()
    gc.collect(1)  # a command seldom collects by itself, and the last run may have left cycles
    if torch := sys.modules.get("torch"):
        torch.optim.Adam([torch.zeros(1)]).zero_grad()


@contextmanager
def generators_restored() -> Iterator[None]:
    """Restore the global random generators of Python, numpy and torch after the block."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        if torch := sys.modules.get("torch"):
            cards = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
            stack.enter_context(torch.random.fork_rng(devices=cards))
        yield


@contextmanager
def _notes_collected() -> Iterator[list[str]]:
    """Yield a list that collects the block's distinct `MethodNote` warnings."""
    notes: list[str] = []
    with warnings.catch_warnings():
        show_other = warnings.showwarning

        def show(message: Warning | str, category: type[Warning], *place: Any) -> None:
            """Collect a method's note, and show any other warning as usual."""
            if not issubclass(category, MethodNote):
                show_other(message, category, *place)
            elif str(message) not in notes:
                notes.append(str(message))

        warnings.showwarning = show  # type: ignore[assignment]
        warnings.simplefilter("always", MethodNote)
        yield notes


@contextmanager
def _threads_limited(threads: int) -> Iterator[None]:
    """Limit the threads of OpenMP and BLAS within the block.

    The limit also holds for child processes, and for libraries that the block first loads.
    """
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    before = {name: os.environ[name] for name in names if name in os.environ}
    os.environ.update(dict.fromkeys(names, str(threads)))
    try:
        with threadpool_limits(threads):
            yield
    finally:
        for name in names:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def isolated(seed: int, threads: int, method_settings: Mapping[str, Any]) -> Iterator[list[str]]:
    """Seed the global generators, fix the threads and settings, and yield the method's notes.

    `method_settings` are for torch. Within the block, standard output goes to stderr. Afterwards
    the generators, the settings and the working folder are restored.
    """
    with ExitStack() as stack:
        stack.enter_context(generators_restored())
        stack.enter_context(stdout_to_stderr())
        stack.callback(os.chdir, Path.cwd())
        for context in (
            torch_settings(method_settings),
            np.errstate(**np.geterr()),
            config_context(),
        ):
            stack.enter_context(context)
        random.seed(seed)
        np.random.seed(seed)
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(threads)
            torch.manual_seed(seed)
        stack.enter_context(_threads_limited(threads))
        yield stack.enter_context(_notes_collected())
