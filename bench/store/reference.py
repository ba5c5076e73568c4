"""The store of reference runs that ships with the package."""

from importlib.util import find_spec
from pathlib import Path

from imvc.bench.store.store import Store


def reference_store() -> Store:
    spec = find_spec("imvc.reference")
    assert spec is not None and spec.origin is not None
    return Store(Path(spec.origin).parent)
