"""The engines of this machine: this process, or a pool of worker processes."""

from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from imvc.bench.run.engines.parcel import Parcel
from imvc.bench.run.engines.worker import Scratch, Worker
from imvc.bench.run.execute import execute
from imvc.bench.run.progress import RunProgress
from imvc.bench.run.records import Failure, failed
from imvc.bench.run.task import Outcomes, Task, TaskQueue
from imvc.bench.store.schema import RunRecord

_POLL_SECONDS = 0.5


def run_here(tasks: Iterable[Task], progress: RunProgress) -> Outcomes:
    """Execute the tasks in this process, and yield each with its record."""
    for task in tasks:
        progress.start(task.spec)
        yield task, execute(task, partial(progress.epoch, task.spec))


def run_in_workers(
    tasks: TaskQueue,
    progress: RunProgress,
    devices: Sequence[str | None],
    timeout: float | None,
) -> Outcomes:
    """Execute the tasks in worker processes, and yield each with its record when it ends.

    There is one worker for each entry of `devices`. One whose entry is None takes only tasks that
    need the CPU. `timeout` is each run's limit, in seconds.
    """
    running: dict[Worker, tuple[Task, Future[RunRecord]]] = {}
    with ExitStack() as stack:
        scratch = stack.enter_context(closing(Scratch()))
        device_of = {
            stack.enter_context(closing(Worker(scratch, timeout))): device for device in devices
        }
        for worker in device_of:
            stack.callback(worker.stop)

        def start_next(worker: Worker) -> None:
            """Start the next task that this worker can take, if there is one."""
            device = device_of[worker]
            if task := tasks.take(cpu_only=device is None):
                if device and not task.conditions.needs_cpu:
                    task = task._replace(conditions=replace(task.conditions, device=device))
                future = worker.start(Parcel.of(task.spec), task.dataset, task.conditions)
                running[worker] = task, future
                progress.start(task.spec)

        for worker in device_of:
            start_next(worker)
        while running:
            wait([run for _, run in running.values()], _POLL_SECONDS, FIRST_COMPLETED)
            for worker, (task, _) in list(running.items()):
                if (outcome := worker.outcome()) is None:
                    progress.epoch(task.spec, worker.epoch)
                    continue
                del running[worker]
                if isinstance(outcome, Failure):
                    outcome = failed(task, outcome)
                yield task, outcome
                start_next(worker)
