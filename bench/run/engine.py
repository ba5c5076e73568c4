"""What an engine is, and the one that runs in this process."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from imvc.bench.plan.spec import RunSpec
from imvc.bench.run.progress import RunProgress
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


class Task(NamedTuple):
    spec: RunSpec
    dataset: Dataset
    conditions: Conditions


Outcomes = Generator[tuple[Task, RunRecord], None, None]


def run_here(tasks: Iterable[Task], progress: RunProgress) -> Outcomes:
    """An engine takes tasks, and gives each back with its record as it finishes."""
    from imvc.bench.run.execute import execute

    for task in tasks:
        progress.start(task.spec)
        yield task, execute(*task, partial(progress.epoch, task.spec))
