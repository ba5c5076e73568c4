"""The name under which a plugin is stored."""

from pathlib import Path

from imvc.bench.plugins.references import without_class
from imvc.bench.plugins.registered import Registered
from imvc.bench.store.runs import read_runs
from imvc.bench.store.store import Store
from imvc.bench.store.studies import located, read_studies


def stored_name(store: Store, method: Registered) -> str:
    """Return a method's name in the store, prefixed with folders if another file has that name.

    Only a plugin that declares its revision needs this. Otherwise the hash of the source keeps the
    two files' runs apart.
    """
    if method.file is None or not method.declares_revision or not method.reference:
        return method.name
    owners: dict[str, set[Path]] = {}
    for study in read_studies(store, {}):
        for source in study.sources:
            if source["kind"] == "method" and source["declaring_class"]:
                owners.setdefault(source["name"], set()).add(located(source["files"][0], store))
    if method.name not in owners:  # an older store knows only what was typed
        typed = {
            run.extra.method_reference
            for run in read_runs(store).values()
            if (run.method, run.revision) == (method.name, method.revision)
        }
        owners[method.name] = {Path(without_class(text)).resolve() for text in typed}

    # From shortest to longest: my:Method, a/my:Method, b/a/my:Method, and so on.
    folders = method.file.parent.parts[1:]
    names = ["/".join([*folders[start:], method.name]) for start in range(len(folders), -1, -1)]
    for name in names:
        if owners.get(name) == {method.file}:
            return name
    for name in names:
        is_taken = any(file.is_file() and file != method.file for file in owners.get(name, ()))
        if not is_taken:
            return name
    return names[-1]
