"""The engine of long-lived worker processes. One that dies or overruns fails its own run only."""

import multiprocessing
import tempfile
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import cache
from pathlib import Path

import joblib
from pebble import ProcessExpired, ProcessPool

from imvc.bench.run import worker
from imvc.bench.run.engine import Task
from imvc.bench.run.progress import RunProgress
from imvc.bench.run.records import failure
from imvc.bench.store.schema import RunRecord
from imvc.datasets.dataset import Dataset

_SECONDS_BETWEEN_LOOKS = 0.5


def run_in_workers(
    tasks: Sequence[Task], progress: RunProgress, devices: Sequence[str], timeout: float | None
) -> Generator[tuple[Task, RunRecord], None, None]:
    """One worker for each entry of `devices`."""
    context = multiprocessing.get_context("spawn")  # a fork would inherit threads' locks, and CUDA
    # Without a lock, so that a worker that is killed cannot leave one held.
    epochs = context.RawArray("q", len(devices))
    waiting, free = deque(tasks), list(range(len(devices)))
    running: dict[Future[RunRecord], tuple[Task, int]] = {}
    references = list({worker.Parcel.of(task.spec).reference: None for task in tasks})
    with tempfile.TemporaryDirectory(prefix="imvc-", ignore_cleanup_errors=True) as scratch:

        @cache
        def file_of(dataset: Dataset) -> str:
            return str(joblib.dump(dataset, Path(scratch, str(id(dataset))))[0])

        start = (epochs, references, scratch)
        pool = ProcessPool(len(devices), initializer=worker.start, initargs=start, context=context)

        def hand_out() -> None:
            while waiting and free:
                task, slot = waiting.popleft(), free.pop()
                task = task._replace(conditions=replace(task.conditions, device=devices[slot]))
                epochs[slot] = 0
                work = (worker.Parcel.of(task.spec), file_of(task.dataset), task.conditions, slot)
                running[pool.schedule(worker.work, work, timeout=timeout)] = task, slot
                progress.start(task.spec)

        try:
            hand_out()
            while running:
                done, _ = wait(running, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED)
                for future in done:
                    task, slot = running.pop(future)
                    free.append(slot)
                    yield task, _outcome(future, task, timeout)
                hand_out()
                for task, slot in running.values():
                    progress.epoch(task.spec, epochs[slot])
        finally:
            pool.stop()
            pool.join()


def _outcome(future: Future[RunRecord], task: Task, timeout: float | None) -> RunRecord:
    try:
        return future.result()
    except TimeoutError:
        return failure(task, f"it passed the time limit of {timeout:g} s")
    except ProcessExpired as error:
        hint = ", which the system does when memory runs out" * (error.exitcode == -9)
        return failure(task, f"its worker ended with exit code {error.exitcode}{hint}")
    except Exception as error:
        return failure(task, f"{type(error).__name__}: {error}")
