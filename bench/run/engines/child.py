"""The code that runs inside a worker process."""

import atexit
import gc
import logging
import multiprocessing
import os
import shutil
import signal
import threading
import time
from contextlib import chdir, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import joblib
import psutil

from imvc.bench.run.engines.parcel import Address, Parcel, method_at
from imvc.bench.run.execute import execute
from imvc.bench.run.isolation import warm_up
from imvc.bench.run.task import Conditions, Task
from imvc.bench.store.schema import RunRecord
from imvc.methods.adapters.outside import Outside
from imvc.methods.core.devices import resolve_device

_load_dataset = cache(partial(joblib.load, mmap_mode="r"))  # the workers share one copy in memory
_epoch: Any = None


def start(epoch: Any, pid: Any, scratch: Path, hides_cards: bool) -> None:
    """Initialise a new worker process.

    Parameters
    ----------
    epoch
        A shared integer, through which the parent reads the current epoch.
    pid
        A shared integer, which is set to this process's id.
    scratch
        The folder for temporary files.
    hides_cards
        Whether to hide the GPUs from this process.
    """
    global _epoch
    if hides_cards:
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    _epoch = epoch
    pid.value = os.getpid()
    log = logging.getLogger("imvc")  # through which a long fit shows its progress
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    Outside.scratch = scratch  # which is removed however this process ends
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=partial(_exit_with_worker, psutil.Process()))
    multiprocessing.current_process().daemon = False  # a method may start processes of its own
    signal.signal(signal.SIGTERM, lambda *_: _exit())
    threading.Thread(target=_exit_with_parent, args=(scratch,), daemon=True).start()


def prepare(address: Address) -> None:
    """Import a method before its first run, so that this is outside the run's time limit.

    An error here is reported by the run itself.
    """
    gc.disable()  # collecting takes a third of torch's import, and finds nothing
    try:
        method_at(address)
        warm_up()
    finally:
        gc.freeze()
        atexit.register(gc.unfreeze)  # or torch reports what was frozen as leaked
        gc.enable()


def work(parcel: Parcel, dataset_file: Path, conditions: Conditions) -> RunRecord:
    """Execute a run in the method's working folder, and return its record."""
    spec = parcel.unpack()
    if spec.settings.method.contract.takes("device"):  # on a cluster, only this machine can tell
        conditions = replace(conditions, device=resolve_device(conditions.device))
    task = Task(spec, _load_dataset(dataset_file), conditions)
    with chdir(parcel.address.folder):
        return execute(task, partial(setattr, _epoch, "value"))


def is_alive(process: psutil.Process) -> bool:
    """Return whether a process is running, and is not a zombie."""
    with suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False


def _exit_with_parent(scratch: Path) -> None:
    """Wait for the parent to end, then remove the scratch folder and exit.

    A parent that was killed outright cleans nothing up.
    """
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    shutil.rmtree(scratch, ignore_errors=True)
    _exit()


def _exit_with_worker(worker: psutil.Process) -> None:
    """Make a forked process exit when its worker has ended.

    A fork that outlived its worker would hold the command's output open.
    """

    def watch() -> None:
        """Poll the worker, and exit once it has ended."""
        while is_alive(worker):
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _exit() -> None:
    """Kill this process's descendants, and exit at once."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    os._exit(1)
