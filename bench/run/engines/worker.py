"""Manage a long-lived worker process. If it dies or passes the time limit, only one run fails."""

import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from threading import Lock

import joblib
import psutil
from pebble import ProcessExpired, ProcessPool

from imvc.bench.plan.run_spec import digest
from imvc.bench.run.engines import child
from imvc.bench.run.engines.parcel import Address, Parcel
from imvc.bench.run.records import Failure, cause_of
from imvc.bench.run.task import Conditions
from imvc.bench.store.schema import Cause, RunRecord
from imvc.datasets.dataset import Dataset

_SPAWN = multiprocessing.get_context("spawn")  # a fork would inherit threads' locks, and CUDA
_SECONDS_TO_REPORT_A_DEATH = 2
_NEVER_BEGAN = Failure("its worker ended before the run began", Cause.WORKER)
_SIGKILL_EXIT_CODE = -9


def _prepare_environment(threads: int) -> None:
    """Set the environment variables that a new process reads before our code runs in it."""
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") == "65536":  # Dask's, which slows training
        del os.environ["MALLOC_TRIM_THRESHOLD_"]
    if sys.platform == "darwin":  # threadpoolctl cannot limit Accelerate
        os.environ["VECLIB_MAXIMUM_THREADS"] = str(threads)


class Scratch:
    """A temporary folder, from which the workers of one machine memory-map each dataset."""

    def __init__(self, parent: str | None = None) -> None:
        self._temporary = tempfile.TemporaryDirectory(
            prefix="imvc-", dir=parent, ignore_cleanup_errors=True
        )
        self.folder = Path(self._temporary.name)
        self._lock = Lock()

    def file_of(self, dataset: Dataset) -> Path:
        """Return the path of a dataset's file, which is written on first use."""
        path = self.folder / digest([dataset.name, dataset.view_indices, dataset.content_hash])
        with self._lock:
            if not path.exists():
                partial = path.with_suffix(".partial")
                joblib.dump(dataset, partial)
                partial.replace(path)
        return path

    def close(self) -> None:
        """Remove the folder."""
        self._temporary.cleanup()


class Worker:
    """One worker process, which executes one run at a time.

    Each has a pool of its own, which ties the process to one GPU, and keeps its death from
    affecting other workers.
    """

    def __init__(self, scratch: Scratch, timeout: float | None) -> None:
        self._scratch = scratch
        self._timeout = timeout
        self._prepared: set[Address] = set()
        self._epoch = _SPAWN.RawValue("q")  # with no lock, so that a kill leaves none held
        self._pid = _SPAWN.RawValue("q")
        self._pool: ProcessPool | None = None
        self._descendants: set[psutil.Process] = set()

    @property
    def epoch(self) -> int:
        """The last epoch that the current run has reported, or 0."""
        return self._epoch.value

    def start(self, parcel: Parcel, dataset: Dataset, conditions: Conditions) -> Future[RunRecord]:
        """Start a run, in a new process if there is none, and return the run's future."""
        if self._pool is None or not self._pool.active:
            self.close()
            _prepare_environment(conditions.threads)
            arguments = (self._epoch, self._pid, self._scratch.folder, conditions.hides_cards)
            self._pool = ProcessPool(1, initializer=child.start, initargs=arguments, context=_SPAWN)
        if parcel.address not in self._prepared:
            self._prepared.add(parcel.address)
            self._pool.schedule(child.prepare, [parcel.address])
        self._epoch.value = 0
        work = (parcel, self._scratch.file_of(dataset), conditions)
        self._run: Future[RunRecord] = self._pool.schedule(child.work, work, timeout=self._timeout)
        return self._run

    def outcome(self, wait_seconds: float = 0) -> RunRecord | Failure | None:
        """Return the run's record or its failure, or None if it is still under way.

        Wait up to `wait_seconds` seconds for it to end.
        """
        if not wait([self._run], wait_seconds).done:
            # The pool takes exit code 0 for success, and would wait for ever.
            if not self._is_alive() and not wait([self._run], _SECONDS_TO_REPORT_A_DEATH).done:
                self.close()
                text = "its worker ended without an answer, as os._exit(0) makes it"
                return Failure(text, Cause.WORKER)
            if self._pool is not None and self._pool.active:
                return None
            if not self._run.done():
                return _NEVER_BEGAN
        outcome = self._result()
        # A new process has to import again, and a CUDA error can spoil all that follows it.
        if isinstance(outcome, Failure) or (
            outcome.row["status"] == "failed" and outcome.row["device"] != "cpu"
        ):
            self.close()
        return outcome

    def _is_alive(self) -> bool:
        """Return whether the process is alive, and record its descendants.

        A crash would leave those running, so `close` kills them.
        """
        if not self._pid.value:  # it is still starting
            return True
        try:
            process = psutil.Process(self._pid.value)
            self._descendants = {
                *process.children(recursive=True),
                *filter(child.is_alive, self._descendants),
            }
        except psutil.Error:
            return False
        return child.is_alive(process)

    def _result(self) -> RunRecord | Failure:
        """Return the record of the run that has ended, or why there is none."""
        try:
            return self._run.result()
        except TimeoutError:
            return Failure(f"it passed the time limit of {self._timeout:g} s", Cause.TIME)
        except ProcessExpired as error:
            text = f"its worker ended with exit code {error.exitcode}"
            if error.exitcode == _SIGKILL_EXIT_CODE:
                return Failure(f"{text}, which the system does when memory runs out", Cause.MEMORY)
            return Failure(text, Cause.WORKER)
        except BrokenProcessPool:
            return _NEVER_BEGAN
        except Exception as error:
            return Failure(f"{type(error).__name__}: {error}", cause_of(error, Cause.WORKER))

    def stop(self) -> None:
        """Begin to close, without waiting."""
        if self._pool is not None:
            self._pool.stop()

    def close(self) -> None:
        """End the process and its descendants. The next `start` creates a new process."""
        pool = self._pool
        self._pool = None
        self._prepared = set()
        if pool is not None:
            pool.stop()
            pool.join()
        self._pid.value = 0
        while self._descendants:
            with suppress(psutil.Error):
                self._descendants.pop().kill()
