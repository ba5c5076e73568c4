"""A run to make, the conditions under which it is made, and the queue of such tasks."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from imvc.bench.plan.run_spec import RunSpec
from imvc.bench.store.schema import RunRecord
from imvc.datasets.dataset import Dataset


@dataclass(frozen=True)
class Conditions:
    """How a run is carried out. None of this is part of its id."""

    device: str = "cpu"
    threads: int = 1
    snapshots: frozenset[int] = frozenset()
    """The epochs whose embeddings are kept."""
    debug: bool = False
    """Whether a method's exception is raised, instead of recorded as a failure."""
    compile: bool = False
    hides_cards: bool = False
    """Whether a worker hides the GPUs: torch opens a context on any it sees, even for the CPU."""
    watches_input: bool = False
    """Whether to ask the method to leave its views unchanged, and check that it does."""
    needs_cpu: bool = False
    """Whether the run stays on the CPU, whichever device its worker has."""


class Task(NamedTuple):
    """All that is needed to execute one run."""

    spec: RunSpec
    dataset: Dataset
    conditions: Conditions


Outcomes = Generator[tuple[Task, RunRecord], None, None]
"""What an engine yields: each task with its record."""


class TaskQueue:
    """The tasks that have not started, in their order."""

    def __init__(self, tasks: Iterable[Task], is_stopped: Callable[[], bool]) -> None:
        """Queue the tasks. None is handed out while `is_stopped` returns true."""
        self._waiting = list(tasks)
        self._is_stopped = is_stopped

    def take(self, cpu_only: bool = False) -> Task | None:
        """Remove and return the next task; with `cpu_only`, the next that needs the CPU.

        Return None if there is no such task, or the queue is stopped.
        """
        if not self._is_stopped():
            for index, task in enumerate(self._waiting):
                if task.conditions.needs_cpu or not cpu_only:
                    return self._waiting.pop(index)
        return None

    def __iter__(self) -> Iterator[Task]:
        """Take the tasks one by one, until none is left or the queue is stopped."""
        return iter(self.take, None)
