"""The inside of a worker process."""

import multiprocessing
import os
import shutil
import signal
import threading
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import joblib
import psutil

from imvc.bench.plan.registry import find_method
from imvc.bench.plan.spec import RunSpec
from imvc.bench.run.engine import Conditions
from imvc.bench.store.schema import RunRecord
from imvc.methods.deferred import import_libraries

_method = cache(find_method)
_dataset = cache(partial(joblib.load, mmap_mode="r"))  # the workers share one copy in memory
_epochs: Any = None


class Parcel(NamedTuple):
    """A run as it travels. A plugin's class does not pickle, so the worker finds it again."""

    reference: str
    run_id: str
    spec: RunSpec

    @classmethod
    def of(cls, spec: RunSpec) -> "Parcel":
        settings, method = spec.settings, spec.settings.method
        defaults = method.contract.defaults
        changed = {k: value for k, value in settings.params.items() if value is not defaults[k]}
        bare = replace(settings, method=None, params=changed)  # type: ignore[arg-type]
        return cls(method.reference or method.name, spec.run_id, replace(spec, settings=bare))

    def unpack(self) -> RunSpec:
        method, bare = _method(self.reference), self.spec.settings
        settings = replace(bare, method=method, params=method.contract.defaults | bare.params)
        spec = replace(self.spec, settings=settings)
        if spec.run_id != self.run_id:
            raise RuntimeError(f"{self.reference} changed while the study ran. Run it again")
        return spec


def start(epochs: Any, references: list[str], scratch: str) -> None:
    global _epochs
    _epochs = epochs
    multiprocessing.current_process().daemon = False  # a method may start processes of its own
    signal.signal(signal.SIGTERM, lambda *_: _exit())
    threading.Thread(target=_follow_parent, args=(scratch,), daemon=True).start()
    # Imports happen here, outside any run's time limit. A fault shows in the run itself.
    with suppress(Exception):
        import imvc.bench.run.execute  # noqa: F401

        for reference in references:
            import_libraries(_method(reference).contract.factory)


def _follow_parent(scratch: str) -> None:
    """A parent that was killed outright cleans nothing up."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    shutil.rmtree(scratch, ignore_errors=True)
    _exit()


def _exit() -> None:
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    os._exit(1)


def work(parcel: Parcel, dataset_file: str, conditions: Conditions, slot: int) -> RunRecord:
    from imvc.bench.run.execute import execute

    on_epoch = partial(_epochs.__setitem__, slot)
    return execute(parcel.unpack(), _dataset(dataset_file), conditions, on_epoch)
