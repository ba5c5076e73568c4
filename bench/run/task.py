"""One run to make, and how it is carried out."""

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
    """Let a method's exception through."""
    compile: bool = False
    hides_cards: bool = False
    """From a worker's process: torch opens a context on any that it sees, even for the CPU."""
    watches_input: bool = False
    """Ask the method to leave its views as they are, and see whether it does."""
    needs_cpu: bool = False
    """It stays on the CPU, whichever device its worker has."""


class Task(NamedTuple):
    spec: RunSpec
    dataset: Dataset
    conditions: Conditions


class TaskQueue:
    """The tasks that have not started, in their order."""

    def __init__(self, tasks: Iterable[Task], is_stopped: Callable[[], bool]) -> None:
        self._waiting = list(tasks)
        self._is_stopped = is_stopped

    def take(self, cpu_only: bool = False) -> Task | None:
        """Remove and return the next task, or the next that needs the CPU, or else None."""
        if not self._is_stopped():
            for place, task in enumerate(self._waiting):
                if task.conditions.needs_cpu or not cpu_only:
                    return self._waiting.pop(place)
        return None

    def __iter__(self) -> Iterator[Task]:
        return iter(self.take, None)


Outcomes = Generator[tuple[Task, RunRecord], None, None]
