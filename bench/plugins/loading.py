"""Methods from users' Python files, modules and installed packages."""

import re
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from imvc.bench.plugins.file_tracking import Loaded, is_local, watching
from imvc.bench.plugins.global_state import own_settings, stdout_to_stderr, torch_settings
from imvc.bench.plugins.references import Reference
from imvc.bench.plugins.registered import Registered, describe_error
from imvc.bench.plugins.source_scanning import mentioned_files, named_variables
from imvc.bench.plugins.sources import ImportScope, local_sources, source_hash
from imvc.datasets.errors import InputError, match_name
from imvc.methods.core.contract import Contract
from imvc.methods.core.shipped import revision_of


def from_file(reference: Reference) -> Registered:
    """Load `path/to/my.py:MyMethod`."""
    attribute = reference.class_name
    path = Path(reference.place).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"There is no file {path}. Name a plugin as path/to/my.py:MyMethod.")
    if not attribute:
        raise InputError(f"Add the name of the class, as in {path.name}:MyMethod.")
    scope = ImportScope(path.parent)

    def load() -> ModuleType:
        """Execute the file as a new module, and return it."""
        # The module's name gets a prefix, since a file may well be called random.py or graph.py.
        spec = spec_from_file_location(f"imvc_plugin_{path.stem.replace('.', '_')}", path)
        assert spec is not None and spec.loader is not None
        module = scope.modules[spec.name] = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    sources = local_sources(path, path.parent)
    name = f"{path.stem}:{attribute}"
    method = _register(name, reference.text, load, attribute, sources, scope, path)
    return replace(method, entry=(path.parent, f"{path.name}:{attribute}"))


def from_module(reference: Reference, name: str | None = None) -> Registered:
    """Load `module:Class`, installed or in the current folder. An entry point has a `name`."""
    module = reference.place
    attribute = reference.class_name
    top, *rest = module.split(".")
    spec = find_spec(top) if top.isidentifier() else None
    scope = ImportScope()
    if spec is None:
        spec = PathFinder.find_spec(top, [str(Path.cwd())])
        scope = ImportScope(Path.cwd())
    if spec is None and name is None:
        raise InputError(f"There is no module {top}. Install it, or name a file: my.py:MyMethod.")
    sources: set[Path] = set()
    file = None
    if spec and (location := next(iter(spec.submodule_search_locations or []), spec.origin)):
        home = Path(location)
        installed = home.is_relative_to(sysconfig.get_path("purelib"))
        for depth in range(len(rest) + 1):
            path = home.joinpath(*rest[:depth])
            for file in filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py")):
                # An installed plugin's sources are its own package's files, and not torch's.
                sources |= local_sources(file, home.parent, home if installed else None)
    load = partial(import_module, module)
    typed = "" if name else reference.text
    name = name or f"{module}:{attribute}"
    method = _register(name, typed, load, attribute, sources, scope, file)
    return replace(method, entry=(scope.folder, reference.text) if scope.folder else None)


def _register(
    name: str,
    reference: str,
    load: Callable[[], ModuleType],
    attribute: str,
    files: set[Path],
    scope: ImportScope,
    file: Path | None,
) -> Registered:
    """Import a plugin by calling `load`, and return its class `attribute` as a method.

    `files` are its sources, and `file` is the one that the user named. If the import fails, the
    method is a placeholder whose `fault` holds the error, so that other methods still run.
    """
    sources = frozenset(files)
    loaded: Loaded = {}
    home = file.parent if file else None
    mentioned = mentioned_files(sources, home) if home and is_local(home) else frozenset()
    with scope.entered(), stdout_to_stderr(), torch_settings({}), watching(loaded, home):
        try:
            module = load()
        except (Exception, SystemExit) as error:
            fault = f"{reference or name} did not load: {describe_error(error, sources)}"
            stand_in = type(attribute or name, (_Unloaded,), {})
            return Registered(
                name,
                Contract(stand_in),
                source_hash(sources),
                reference,
                sources,
                fault=fault,
                file=file,
                loaded=loaded,
            )
        contract = Contract(_class_in(module, attribute))
        contract.resolve_annotations()
        settings = own_settings()
    if any(re.search(rb"(import|from) torch\b", each.read_bytes()) for each in sources):
        import_module("torch")  # imported inside fit_predict, it would miss its first seeding
    # A plugin built on one of our methods changes when that method does.
    inherited = [str(revision_of(base) or "") for base in contract.factory.__mro__[1:]]
    revision = contract.revision or source_hash(sources, *filter(None, inherited))
    return Registered(
        name,
        contract,
        revision,
        reference,
        sources,
        scope,
        torch_settings=settings,
        file=file,
        declares_revision=file is not None and contract.revision is not None,
        loaded=loaded,
        mentioned=mentioned,
        source_hash=source_hash(sources),
        variables=named_variables(sources | mentioned),
    )


def _class_in(module: ModuleType, attribute: str) -> Any:
    """Return the class at a dotted name in the module, or raise an InputError with advice."""
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        classes = [name for name, value in vars(module).items() if hasattr(value, "fit_predict")]
        raise InputError(
            f"Class names keep their case: write {match_name(attribute, classes, 'class')}."
        ) from None


class _Unloaded:
    """The base of the placeholder class for a plugin that failed to load."""

    def __init__(self, n_clusters: int) -> None:
        """Accept `n_clusters`, as every method must."""
        pass

    def fit_predict(self, views: Any) -> None:
        """Raise an AssertionError, since a placeholder is never run."""
        raise AssertionError("a plugin that did not load is never run")
