"""One run: mask, prepare, fit, score. It touches no disk."""

import re
import traceback
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from imvc.bench.plugins.registered import describe_error
from imvc.bench.run.fit import DeclinedError, fit
from imvc.bench.run.records import failure, finished
from imvc.bench.run.scoring import score
from imvc.bench.run.task import Task
from imvc.bench.store.schema import RunRecord
from imvc.datasets.dataset import Dataset

_OUT_OF_MEMORY = re.compile("out of memory|allocate memory|not enough memory|ALLOC_FAILED")


@lru_cache(maxsize=1)  # the runs on one mask follow each other
def _prepared(data: Dataset, mask: bytes) -> list[np.ndarray]:
    return data.prepared(np.frombuffer(mask, bool).reshape(data.n_samples, -1), data.n_classes)


def _lacked_memory_or_time(error: BaseException) -> bool:
    # torch raises RuntimeError, whether the host or a card is full.
    is_torch = isinstance(error, RuntimeError) and _OUT_OF_MEMORY.search(str(error))
    return bool(is_torch) or isinstance(error, MemoryError | TimeoutError)


def execute(task: Task, on_epoch: Callable[[int], None] = lambda epoch: None) -> RunRecord:
    """The record of the run, whether it succeeds, fails or is not applicable."""
    spec, data, conditions = task
    method, mask = spec.settings.method, spec.mask(data)
    if method.fault:
        return failure(task, method.fault)
    try:
        views = _prepared(data, mask.tobytes())
        fitted = fit(spec.settings, views, mask, data.n_classes, spec.seed, conditions, on_epoch)
    except DeclinedError as reason:
        return finished(task, RunRecord({"status": "unsupported", "error": str(reason)}))
    except (Exception, SystemExit) as error:
        if conditions.debug:
            raise
        described = describe_error(error, method.sources)
        return failure(task, described, traceback.format_exc(), _lacked_memory_or_time(error))
    return finished(task, score(fitted, data.classes, mask))
