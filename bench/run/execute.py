"""Execute one run: mask, prepare, fit and score. Nothing is written to disk."""

import traceback
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from imvc.bench.plugins.registered import describe_error
from imvc.bench.run.fit import DeclinedError, Samples, fit
from imvc.bench.run.records import Failure, cause_of, failed, finished
from imvc.bench.run.score import score, score_held_out
from imvc.bench.run.task import Task
from imvc.bench.store.schema import RunRecord
from imvc.datasets.dataset import Dataset


@lru_cache(maxsize=1)  # the runs on one mask follow each other
def _prepared(data: Dataset, mask_bytes: bytes, holdout: float) -> tuple[Samples, Samples | None]:
    """Return the prepared samples to fit on, and those that are held out, if any."""
    mask = np.frombuffer(mask_bytes, bool).reshape(data.n_samples, -1)
    if not holdout:
        return Samples(data.prepared(mask, data.n_classes), mask), None
    held_out = data.held_out(holdout)
    views = data.prepared(mask, data.n_classes, held_out)

    def part(rows: np.ndarray) -> Samples:
        """Return these rows of the views and of the mask."""
        return Samples([view[rows] for view in views], mask[rows])

    return part(~held_out), part(held_out)


def execute(task: Task, on_epoch: Callable[[int], None] = lambda epoch: None) -> RunRecord:
    """Execute a run, and return its record, whether it succeeds, fails or is not applicable.

    Parameters
    ----------
    task
        The run, its dataset and its conditions. With `conditions.debug`, a method's exception is
        raised instead of recorded.
    on_epoch
        Called with each epoch that the method reports.
    """
    spec, data, conditions = task
    method = spec.settings.method
    mask = spec.mask(data)
    if method.fault:
        return failed(task, Failure(method.fault))
    try:
        if spec.holdout and (why := method.contract.why_it_cannot_predict):
            raise DeclinedError(why)
        train, test = _prepared(data, mask.tobytes(), spec.holdout)
        fitted = fit(
            spec.settings, *train, data.n_classes, spec.seed, conditions, on_epoch, held_out=test
        )
    except DeclinedError as reason:
        return finished(task, RunRecord({"status": "unsupported", "error": str(reason)}))
    except (Exception, SystemExit) as error:
        if conditions.debug:
            raise
        described = describe_error(error, method.sources)
        return failed(task, Failure(described, cause_of(error), traceback.format_exc()))
    if spec.holdout:
        held_out = data.held_out(spec.holdout)
        return finished(task, score_held_out(fitted, data.classes, mask, held_out))
    return finished(task, score(fitted, data.classes, mask))
