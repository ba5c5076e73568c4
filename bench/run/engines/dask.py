"""The engine that sends runs to a Dask cluster. Data and plugins go out, and records come back."""

import asyncio
import json
import logging
import os
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from imvc.bench.plugins.file_tracking import changed_files
from imvc.bench.plugins.registered import Registered
from imvc.bench.run.engines.parcel import Bundle, Parcel
from imvc.bench.run.progress import RunProgress
from imvc.bench.run.records import Failure, failed
from imvc.bench.run.task import Outcomes, Task
from imvc.bench.store.schema import Cause, RunRecord
from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError
from imvc.datasets.platforms import import_optional

log = logging.getLogger("imvc")
_POLL_SECONDS = 0.5
_SECONDS_TO_ANSWER = 10


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Yield a client of the Dask scheduler at `address`, or raise an InputError."""
    distributed = import_optional("distributed", "cluster", "--scheduler")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_ANSWER, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Give the address that "
            "`dask scheduler` prints, as in tcp://127.0.0.1:8786, or leave out --scheduler."
        ) from None
    # Dask would log a lost scheduler with tracebacks, before our own message.
    dask_log = logging.getLogger("distributed.client")

    def no_tracebacks(record: logging.LogRecord) -> bool:
        """Return whether a log record has no traceback."""
        return not record.exc_info

    dask_log.addFilter(no_tracebacks)
    try:
        with client:
            yield client
    finally:
        dask_log.removeFilter(no_tracebacks)


def slot_count(client: Any) -> int:
    """Return how many runs the cluster makes at a time: one per worker thread, at least 1."""
    slots = sum(client.nthreads().values())
    if not slots:
        log.info("The cluster has no worker yet. The runs wait for one.")
    return max(1, slots)


def run_on_cluster(
    tasks: Iterable[Task],
    progress: RunProgress,
    methods: Sequence[Registered],
    client: Any,
    timeout: float | None,
) -> Outcomes:
    """Execute the tasks on the cluster, and yield each with its record.

    A run that opened a file which had not been sent is sent again, with that file.
    """
    uploaded = cache(partial(_upload, client))
    asked_for: dict[Registered, set[Path]] = {method: set() for method in methods}
    waiting = list(tasks)
    while waiting:
        bundles = {method: Bundle.of(method, asked_for[method]) for method in methods}
        sent = {method: set(files) for method, files in asked_for.items()}
        to_resend = []
        with closing(_run_round(waiting, progress, bundles, client, uploaded, timeout)) as outcomes:
            for task, record in outcomes:
                method = task.spec.settings.method
                if lacking := _unsent_files(method, record) - sent[method]:
                    asked_for[method] |= lacking
                    to_resend.append(task)
                    progress.put_back(task.spec)
                else:
                    yield task, record
        waiting = to_resend


def _unsent_files(method: Registered, record: RunRecord) -> set[Path]:
    """Return the files that the run used, and whose contents there differed from those here."""
    if method.file is None or method.entry is None:
        return set()
    extra = json.loads(record.row["extra"])
    home = method.file.parent
    used = extra.get("loaded") or extra.get("opened", {})
    return {Path(os.path.normpath(home / name)) for name in changed_files(used, home)}


def _run_round(
    tasks: Sequence[Task],
    progress: RunProgress,
    bundles: dict[Registered, Bundle],
    client: Any,
    uploaded: Callable[[Dataset], Any],
    timeout: float | None,
) -> Outcomes:
    """Submit each task once, and yield it with its record when it ends."""
    from imvc.bench.run.engines import remote

    methods = list(bundles)
    token = uuid.uuid4().hex
    epochs: dict[str, int] = {}
    client.subscribe_topic(token, lambda event: epochs.update([event[1]]))
    batch = _upload(client, remote.SharedInputs(token, list(bundles.values()), timeout))
    finished: SimpleQueue[Any] = SimpleQueue()
    waiting = {}
    started = set()
    try:
        for index, task in enumerate(tasks):
            spec, dataset, conditions = task
            arguments = methods.index(spec.settings.method), Parcel.of(spec), uploaded(dataset)
            # Dask queues a large group of tasks with few inputs, and feeds workers as they join.
            key = (f"imvc-{spec.data_hash}-{token}", index)
            future = client.submit(
                remote.run, batch, *arguments, conditions, key=key, priority=-index
            )
            future.add_done_callback(finished.put)
            waiting[future] = task
        by_id = {task.spec.run_id: task.spec for task in waiting.values()}
        while waiting:
            for run_id in [*epochs]:
                if run_id in by_id:
                    if run_id not in started:
                        started.add(run_id)
                        progress.start(by_id[run_id])
                    progress.epoch(by_id[run_id], epochs.pop(run_id))
            with suppress(Empty):
                future = finished.get(timeout=_POLL_SECONDS)
                task = waiting[future]
                record = _record(future, task)
                del waiting[future], by_id[task.spec.run_id]
                future.release()
                if task.spec.run_id not in started:
                    progress.start(task.spec)
                yield task, record
    finally:
        if client.status == "running":
            with suppress(OSError, asyncio.TimeoutError):
                client.cancel(list(waiting))
                client.run(_clear, token, on_error="ignore", callback_timeout=_SECONDS_TO_ANSWER)


def _upload(client: Any, value: Any) -> Any:
    """Send a value to the cluster, and return its future.

    It goes as a task, which the scheduler can send again. Scattered data is lost with its worker.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(_unwrap, _Opaque(value), key=f"imvc_input-{uuid.uuid4().hex}")


class _Opaque:
    """A wrapper that hides a value from Dask.

    Dask searches tuples and dataclasses for tasks, and passes other objects as they are.
    """

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap(wrapper: _Opaque) -> Any:
    """Return the wrapped value."""
    return wrapper.value


async def _clear(token: str) -> None:
    """Remove a command's processes and files from the Dask worker on which this runs."""
    from imvc.bench.run.engines import remote

    await asyncio.to_thread(remote.clear, token)


def _record(future: Any, task: Task) -> RunRecord:
    """Return the record of a task that has ended, in success or in failure."""
    from distributed import KilledWorker

    try:
        outcome = future.result()
    except CancelledError:
        raise InputError(
            "The scheduler went away, or cancelled the runs. Those that finished are stored, and "
            "the same command does what is left."
        ) from None
    except KilledWorker:
        outcome = "several Dask workers died while they held it. See their logs and memory limit"
    except ImportError as error:
        raise InputError(
            f"The cluster lacks a package ({error}). Install this version of imvc-bench for the "
            "scheduler and every worker."
        ) from None
    except Exception as error:
        outcome = f"{type(error).__name__}: {error}"
    if isinstance(outcome, str):  # its device is on another machine
        on_cpu = task._replace(conditions=replace(task.conditions, device="cpu"))
        return failed(on_cpu, Failure(outcome, Cause.WORKER))
    return outcome
