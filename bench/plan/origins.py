"""The user's files that a study's runs come from."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from imvc.bench.plan.study import Study
from imvc.bench.plugins.registered import Registered
from imvc.datasets.dataset import Dataset


class Origin(NamedTuple):
    kind: Literal["method", "dataset", "study"]
    name: str
    version: str
    """The revision or the data's hash that these files give."""
    files: list[Path]
    """The one that the user named comes first."""
    declaring_class: str | None = None
    """Where a revision is declared, the files may change as long as it does not."""


def origins(study: Study, methods: Iterable[Registered], data: Iterable[Dataset]) -> list[Origin]:
    found = [Origin("study", str(study.name), "", [study.file])] if study.file else []
    for method in methods:
        if method.file:
            files = [method.file, *sorted(method.sources - {method.file})]
            declaring = method.contract.factory.__name__ if method.declares_revision else None
            found.append(Origin("method", method.name, method.revision, files, declaring))
    return found + data_origins(data)


def data_origins(data: Iterable[Dataset]) -> list[Origin]:
    versions = {(each.name, each.content_hash): each.files for each in data if each.files}
    return [Origin("dataset", *key, list(files)) for key, files in versions.items()]
