"""The user's files that a study's runs come from."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from imvc.bench.plan.study import Study
from imvc.bench.plugins.registered import Registered
from imvc.datasets.dataset import Dataset


class Origin(NamedTuple):
    """The user's files behind one method, dataset or study."""

    kind: Literal["method", "dataset", "study"]
    name: str
    version: str
    """The method's revision or the dataset's content hash. Empty for a study."""
    files: list[Path]
    """The file that the user named, and then the others."""
    declaring_class: str | None = None
    """The class that declares a revision, if any. The files may then change while that stays."""


def origins(study: Study, methods: Iterable[Registered], data: Iterable[Dataset]) -> list[Origin]:
    """Return the origins of the study file, the methods and the datasets that have user files."""
    found = []
    if study.file:
        found.append(Origin("study", str(study.name), "", [study.file]))
    for method in methods:
        if method.file:
            files = [method.file, *sorted(method.sources - {method.file})]
            declaring = method.contract.factory.__name__ if method.declares_revision else None
            found.append(Origin("method", method.name, method.revision, files, declaring))
    return found + data_origins(data)


def data_origins(data: Iterable[Dataset]) -> list[Origin]:
    """Return one origin for each distinct dataset that was read from the user's files."""
    found = {}
    for dataset in data:
        if dataset.files:
            key = (dataset.name, dataset.content_hash)
            found[key] = Origin("dataset", *key, list(dataset.files))
    return list(found.values())
