"""The name under which a plugin is stored."""

from pathlib import Path

from imvc.bench.plugins.references import without_class
from imvc.bench.plugins.registered import Registered
from imvc.bench.store.runs import read_runs
from imvc.bench.store.store import Store
from imvc.bench.store.studies import located, read_studies


def stored_name(store: Store, method: Registered) -> str:
    """Its name, with its folder in front if another file has that name in the store.

    A hash of the source keeps two such files' runs apart, and a declared revision does not.
    """
    if method.file is None or not method.declares_revision or not method.reference:
        return method.name
    owners: dict[str, set[Path]] = {}
    for source in (each for study in read_studies(store, {}) for each in study.sources):
        if source["kind"] == "method" and source["declaring_class"]:
            owners.setdefault(source["name"], set()).add(located(source["files"][0], store))
    if method.name not in owners:  # an older store knows only what was typed
        typed = {
            run.extra.method_reference
            for run in read_runs(store).values()
            if (run.method, run.revision) == (method.name, method.revision)
        }
        owners[method.name] = {Path(without_class(x)).resolve() for x in typed}
    folders = method.file.parent.parts[1:]
    names = ["/".join([*folders[start:], method.name]) for start in range(len(folders), -1, -1)]
    own = [name for name in names if owners.get(name, set()) == {method.file}]
    free = [
        name
        for name in names
        if not any(x.is_file() and x != method.file for x in owners.get(name, ()))
    ]
    return next(iter(own + free), names[-1])
