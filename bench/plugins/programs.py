"""Outside programs, declared in TOML."""

import keyword
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from imvc.bench.plugins.file_tracking import is_local
from imvc.bench.plugins.fingerprints import fingerprint
from imvc.bench.plugins.registered import Registered
from imvc.bench.plugins.source_scanning import mentioned_files, named_variables
from imvc.bench.plugins.sources import local_sources, source_hash
from imvc.datasets.checked import Checked
from imvc.datasets.errors import InputError
from imvc.datasets.platforms import path_from
from imvc.datasets.scaling import Scaling
from imvc.methods.adapters.estimator import estimator_class
from imvc.methods.adapters.outside import FILLED_IN, PLACEHOLDER, Outside, Program
from imvc.methods.core.contract import FILLED_BY_HARNESS, Contract
from imvc.methods.core.parameters import Positive

_LONGEST_FILE_NAME = 200  # a longer argument is code, and no system takes it as a name


class _Declaration(Checked):
    command: Annotated[list[str], Field(min_length=1)]
    title: str | None = None
    input: Literal["mat", "npz"] = "mat"
    output: Literal["txt", "mat", "npz"] = "txt"
    timeout: Positive = 3600
    scaling: Scaling = "standard"
    params: dict[str, Any] = {}
    search_space: dict[str, list[Any]] = {}
    revision: int | str | None = None
    sources: list[str] = []
    citation: str | None = None

    @model_validator(mode="after")
    def _passes_its_parameters(self) -> Self:
        for name in self.params:
            taken = name in (*FILLED_IN, *FILLED_BY_HARNESS, "scaling") or keyword.iskeyword(name)
            if taken or not name.isidentifier():
                raise InputError(f"A parameter cannot be called '{name}'. Give it another name.")
        used = set(PLACEHOLDER.findall(" ".join(self.command)))
        for name in ("input", "output", *self.params):
            if name not in used:
                raise InputError(
                    f"The command never gets {name}. Put {{{name}}} among its arguments."
                )
        return self


def from_toml(reference: str) -> Registered:
    path = Path(reference).expanduser().resolve()
    declared = _Declaration.from_toml(path)
    program = Program(
        declared.command, path.parent, declared.input, declared.output, declared.timeout
    )
    factory = estimator_class(
        path.stem,
        Outside,
        declared.params,
        program=program,
        title=declared.title,
        citation=declared.citation,
        scaling=declared.scaling,
        search_space=declared.search_space,
    )
    sources, elsewhere = _sources(declared, path)
    revision = source_hash(sources) if declared.revision is None else str(declared.revision)
    mentioned = mentioned_files(sources | elsewhere, path.parent)
    name, entry = f"{path.stem}:program", (path.parent, path.name)
    return Registered(
        name,
        Contract(factory),
        revision,
        reference,
        sources,
        entry=entry,
        file=path,
        declares_revision=declared.revision is not None,
        loaded={file.resolve(): fingerprint(file) for file in elsewhere},
        mentioned=mentioned,
        source_hash=source_hash(sources),
        variables=named_variables(sources | elsewhere | mentioned),
    )


def watch_remark(method: Registered) -> list[str]:
    """What an outside program reads cannot be seen, so the user is told what is watched."""
    if not issubclass(method.contract.factory, Outside) or method.declares_revision:
        return []
    files = (*method.sources, *method.loaded, *method.mentioned)
    names = ", ".join(sorted({file.name for file in files}))
    return [f"{method.name} runs again after an edit to {names}. List other files under sources."]


def _sources(declared: _Declaration, path: Path) -> tuple[frozenset[Path], set[Path]]:
    """The declaration, its `sources`, the files that the command names, and their imports.

    First those in the declaration's folder, and then those elsewhere.
    """
    folder = path.parent
    named = [folder / text for text in declared.command if len(text) < _LONGEST_FILE_NAME]
    for pattern in declared.sources:
        way = Path(path_from(folder, folder / pattern))  # which is absolute on another drive
        named += (folder / way.anchor).glob(str(way.relative_to(way.anchor)))
    files = {path, *filter(Path.is_file, named)}
    beside = {file for file in files if file.is_relative_to(folder)}

    def with_imports(files: set[Path]) -> set[Path]:
        return files.union(*(local_sources(x, x.parent) for x in files if x.suffix == ".py"))

    return frozenset(with_imports(beside)), set(filter(is_local, with_imports(files - beside)))
