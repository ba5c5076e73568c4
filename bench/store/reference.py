"""The runs that ship with the package."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

from imvc.bench.store.runs import Run, read_runs
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord, read_studies


def reference_store() -> Store:
    """Return the store that ships with the package."""
    return Store(str(files("imvc.reference")))


@cache
def shipped_runs() -> Mapping[str, Run]:
    """Return the shipped runs, by id."""
    return read_runs(reference_store())


@cache
def shipped_studies() -> Sequence[StudyRecord]:
    """Return the shipped studies' records, the newest first."""
    return read_studies(reference_store(), shipped_runs())
