"""A study's files as it found them, kept so that a report can tell whether they have changed."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from imvc.bench.plan.origins import Origin
from imvc.bench.plugins.fingerprints import fingerprint, stamp
from imvc.bench.store.store import Store
from imvc.datasets.platforms import path_from

Source = dict[str, Any]
"""An `Origin`, with the place and the fingerprint of each file."""


def _place(path: Path, store: Store) -> dict[str, str]:
    return {"path": str(path.resolve()), "near": path_from(store.root.resolve(), path.resolve())}


def located(file: dict[str, Any], store: Store) -> Path:
    """By its way from the store first, so that a project can be copied or moved whole."""
    near = (store.root.resolve() / file.get("near", file["path"])).resolve()
    return near if near.exists() else Path(file["path"])


def recorded_files(sources: Iterable[Source], store: Store) -> list[Path]:
    """Return the user's files and folders that these sources are."""
    return sorted({located(file, store) for source in sources for file in source["files"]})


def source_record(origin: Origin, store: Store) -> Source:
    """Return an origin as it is stored, with its files as they are now."""
    files = [_place(x, store) | {"hash": fingerprint(x), "stamp": stamp(x)} for x in origin.files]
    return {
        "kind": origin.kind,
        "name": origin.name,
        "version": origin.version,
        "files": files,
        "declaring_class": origin.declaring_class,
    }


def moved(source: Source, old: Store, new: Store) -> Source:
    return source | {"files": [x | _place(located(x, old), new) for x in source["files"]]}
