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
    """The keys of the TOML file that declares an outside program."""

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
    def _check_placeholders(self) -> Self:
        """Refuse invalid parameter names, and a command that lacks a placeholder it needs."""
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
    """Load the outside program that a TOML file declares, as a method."""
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
    return Registered(
        f"{path.stem}:program",
        Contract(factory),
        revision,
        reference,
        sources,
        entry=(path.parent, path.name),
        file=path,
        declares_revision=declared.revision is not None,
        loaded={file.resolve(): fingerprint(file) for file in elsewhere},
        mentioned=mentioned,
        source_hash=source_hash(sources),
        variables=named_variables(sources | elsewhere | mentioned),
    )


def _sources(declared: _Declaration, path: Path) -> tuple[frozenset[Path], set[Path]]:
    """Return a program's source files: those in the declaration's folder, and those elsewhere.

    They are the declaration, its `sources`, the files that the command names, and their imports.
    """
    folder = path.parent
    named = [folder / text for text in declared.command if len(text) < _LONGEST_FILE_NAME]
    for pattern in declared.sources:
        relative = Path(path_from(folder, folder / pattern))  # which is absolute on another drive
        named += (folder / relative.anchor).glob(str(relative.relative_to(relative.anchor)))
    files = {path, *filter(Path.is_file, named)}
    beside = {file for file in files if file.is_relative_to(folder)}

    def with_imports(files: set[Path]) -> set[Path]:
        """Return the files, and the local files that the Python ones import."""
        found = set(files)
        for file in files:
            if file.suffix == ".py":
                found |= local_sources(file, file.parent)
        return found

    return frozenset(with_imports(beside)), set(filter(is_local, with_imports(files - beside)))


def watch_remark(method: Registered) -> list[str]:
    """Return a remark that lists the tracked files of an outside program, or else [].

    What such a program reads cannot be observed, so the user is told which edits rerun it. One that
    declares a revision needs no remark.
    """
    if not issubclass(method.contract.factory, Outside) or method.declares_revision:
        return []
    files = (*method.sources, *method.loaded, *method.mentioned)
    names = ", ".join(sorted({file.name for file in files}))
    return [f"{method.name} runs again after an edit to {names}. List other files under sources."]
