"""A method, found and ready to run."""

import traceback
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imvc.bench.plugins.file_tracking import Ledger, Loaded, as_stored, watching
from imvc.bench.plugins.references import spellings
from imvc.bench.plugins.source_scanning import files_among
from imvc.bench.plugins.sources import ImportScope

if TYPE_CHECKING:  # it brings scikit-learn, which a report does without
    from imvc.methods.core.contract import Contract


@dataclass(frozen=True, eq=False)
class Registered:
    name: str
    contract: "Contract"
    revision: str
    reference: str = ""
    """What the user typed, where the name alone does not find the method."""
    sources: frozenset[Path] = frozenset()
    import_scope: ImportScope = field(default_factory=ImportScope)
    fault: str | None = None
    """Why a plugin did not load. Its runs fail with this, and other methods go on."""
    entry: tuple[Path, str] | None = None
    """For one that is not installed: the folder of its sources, and its reference from there."""
    torch_settings: Mapping[str, Any] = field(default_factory=dict)
    """As its import left them."""
    file: Path | None = None
    """The one of its sources that the user named."""
    declares_revision: bool = False
    """Then that revision is all that makes its runs stale."""
    loaded: Loaded = field(default_factory=dict)
    """The local files that it has run or read so far."""
    mentioned: frozenset[Path] = frozenset()
    """Further files that its sources name."""
    source_hash: str = ""
    """Of its sources' contents, whatever revision it declares."""
    variables: frozenset[str] = frozenset()
    """The environment variables that its code reads."""

    @property
    def spellings(self) -> list[str]:
        return spellings(self.name, self.contract.title, self.reference)

    def watching(self, values: Iterable[object], mask: str) -> AbstractContextManager[None]:
        """Note the files that a run uses. `values` are its parameters', and `mask` is a hash."""
        if self.file is None:
            return nullcontext()
        named = files_among(values, [Path.cwd(), self.file.parent])
        return watching(self.loaded, self.file.parent, [*self.mentioned, *named], Ledger(mask))

    def unhashed_files(self) -> dict[str, str | None]:
        """Those that it has used, and that its revision does not cover."""
        others = {path: was for path, was in self.loaded.items() if path not in self.sources}
        return as_stored(others, self.file.parent) if self.file else {}


def describe_error(error: BaseException, sources: frozenset[Path]) -> str:
    """The error, with the last line of the user's own code that it passed through."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        places, message = [*places, (error.filename, error.lineno)], error.msg
    own = [f" ({Path(file).name}, line {line})" for file, line in places if Path(file) in sources]
    return f"{type(error).__name__}: {message}{own[-1] if own else ''}"
