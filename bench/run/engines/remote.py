"""The code that runs on a Dask worker.

Dask has no time limit, and blames a worker's queued tasks when one of them crashes it. So a task
only supervises a child process, which makes the run.
"""

import multiprocessing
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import RLock, Timer
from typing import NamedTuple

from distributed import Reschedule, get_worker

from imvc.bench.run.engines.parcel import Bundle, Parcel
from imvc.bench.run.engines.worker import Scratch, Worker
from imvc.bench.run.task import Conditions
from imvc.bench.store.schema import RunRecord
from imvc.datasets.dataset import Dataset

_POLL_SECONDS = 1.0
_IDLE_SECONDS = 60.0


class SharedInputs(NamedTuple):
    """What all the runs of one command share."""

    token: str
    bundles: Sequence[Bundle]
    timeout: float | None


class _Workspace:
    """A batch's files and child processes on this machine."""

    def __init__(self, batch: SharedInputs, folder: str) -> None:
        self.scratch = Scratch(folder)
        self.addresses = [
            bundle.unpack(self.scratch.folder / str(index))
            for index, bundle in enumerate(batch.bundles)
        ]
        self.idle: list[Worker] = []
        self.busy: list[Worker] = []
        self.timer: Timer | None = None


_workspaces: dict[str, _Workspace] = {}
_lock = RLock()


@contextmanager
def _borrow_child(batch: SharedInputs) -> Iterator[tuple[_Workspace, Worker]]:
    """Yield the batch's workspace and an idle child process, creating either if needed."""
    with _lock:
        # A nanny marks its worker as a daemon, and a daemon may start no process.
        multiprocessing.current_process().daemon = False
        if batch.token not in _workspaces:
            _workspaces[batch.token] = _Workspace(batch, get_worker().local_directory)
        workspace = _workspaces[batch.token]
        if workspace.timer:
            workspace.timer.cancel()
        child = workspace.idle.pop() if workspace.idle else Worker(workspace.scratch, batch.timeout)
        workspace.busy.append(child)
    try:
        yield workspace, child
    finally:
        with _lock:
            workspace.busy.remove(child)
            workspace.idle.append(child)
            if not workspace.busy:  # a command that was killed never says that it is done
                workspace.timer = Timer(_IDLE_SECONDS, clear, [batch.token])
                workspace.timer.daemon = True
                workspace.timer.start()


def clear(token: str) -> None:
    """Remove a batch's processes and files.

    While a run is under way this does nothing: a timer calls it again after the last run ends.
    """
    with _lock:
        if token not in _workspaces or _workspaces[token].busy:
            return
        workspace = _workspaces.pop(token)
    for child in workspace.idle:
        child.close()
    workspace.scratch.close()


def run(
    batch: SharedInputs, method: int, parcel: Parcel, dataset: Dataset, conditions: Conditions
) -> RunRecord | str:
    """Execute a run in a child process, and return its record, or why there is none.

    `method` is an index into the batch's bundles. Epochs are published under the batch's token.
    """
    host = get_worker()
    reported = None
    state = host.state.tasks[host.get_current_task()]
    with _borrow_child(batch) as (workspace, child):
        child.start(parcel._replace(address=workspace.addresses[method]), dataset, conditions)
        while (outcome := child.outcome(_POLL_SECONDS)) is None:
            if state.state == "cancelled" or host.status.name in ("closing", "closed"):
                child.close()
                raise Reschedule  # Dask drops it, or gives it to a worker that is staying
            if child.epoch != reported:
                reported = child.epoch
                host.log_event(batch.token, [parcel.run_id, reported])
    return outcome if isinstance(outcome, RunRecord) else outcome.error
