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

_SECONDS_BETWEEN_LOOKS = 1.0
_IDLE_SECONDS = 60.0


class Order(NamedTuple):
    """What all the runs of one command share."""

    token: str
    bundles: Sequence[Bundle]
    timeout: float | None


class _Site:
    """An order's files and child processes on this machine."""

    def __init__(self, order: Order, folder: str) -> None:
        self.scratch = Scratch(folder)
        self.addresses = [
            bundle.unpack(self.scratch.folder / str(index))
            for index, bundle in enumerate(order.bundles)
        ]
        self.idle: list[Worker] = []
        self.busy: list[Worker] = []
        self.timer: Timer | None = None


_sites: dict[str, _Site] = {}
_lock = RLock()


@contextmanager
def _borrowed(order: Order) -> Iterator[tuple[_Site, Worker]]:
    """Yield the order's site and an idle child process, creating either if needed."""
    with _lock:
        # A nanny marks its worker as a daemon, and a daemon may start no process.
        multiprocessing.current_process().daemon = False
        if order.token not in _sites:
            _sites[order.token] = _Site(order, get_worker().local_directory)
        site = _sites[order.token]
        if site.timer:
            site.timer.cancel()
        child = site.idle.pop() if site.idle else Worker(site.scratch, order.timeout)
        site.busy.append(child)
    try:
        yield site, child
    finally:
        with _lock:
            site.busy.remove(child)
            site.idle.append(child)
            if not site.busy:  # a command that was killed never says that it is done
                site.timer = Timer(_IDLE_SECONDS, clear, [order.token])
                site.timer.daemon = True
                site.timer.start()


def clear(token: str) -> None:
    """Remove an order's processes and files.

    While a run is under way this does nothing: a timer calls it again after the last run ends.
    """
    with _lock:
        if token not in _sites or _sites[token].busy:
            return
        site = _sites.pop(token)
    for child in site.idle:
        child.close()
    site.scratch.close()


def run(
    order: Order, method: int, parcel: Parcel, dataset: Dataset, conditions: Conditions
) -> RunRecord | str:
    """Execute a run in a child process, and return its record, or why there is none.

    `method` is an index into the order's bundles. Epochs are published under the order's token.
    """
    host, reported = get_worker(), None
    state = host.state.tasks[host.get_current_task()]
    with _borrowed(order) as (site, child):
        child.start(parcel._replace(address=site.addresses[method]), dataset, conditions)
        while (outcome := child.outcome(_SECONDS_BETWEEN_LOOKS)) is None:
            if state.state == "cancelled" or host.status.name in ("closing", "closed"):
                child.close()
                raise Reschedule  # Dask drops it, or gives it to a worker that is staying
            if child.epoch != reported:
                host.log_event(order.token, [parcel.run_id, reported := child.epoch])
    return outcome if isinstance(outcome, RunRecord) else outcome.error
