"""One run to make, and how it is carried out."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

from imvc.bench.plan.spec import RunSpec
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


class Task(NamedTuple):
    spec: RunSpec
    dataset: Dataset
    conditions: Conditions


Outcomes = Generator[tuple[Task, RunRecord], None, None]
