"""The record of a method that has been found and loaded."""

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

if TYPE_CHECKING:  # it imports scikit-learn, which reports do not need
    from imvc.methods.core.contract import Contract


@dataclass(frozen=True, eq=False)
class Registered:
    """A loaded method, with its revision and, for a plugin, the files behind it."""

    name: str
    contract: "Contract"
    revision: str
    reference: str = ""
    """What the user typed, where the name alone does not find the method."""
    sources: frozenset[Path] = frozenset()
    import_scope: ImportScope = field(default_factory=ImportScope)
    fault: str | None = None
    """Why a plugin failed to load. Its runs fail with this message; other methods still run."""
    entry: tuple[Path, str] | None = None
    """For a plugin that is not installed: its sources' folder, and its reference from there."""
    torch_settings: Mapping[str, Any] = field(default_factory=dict)
    """The global torch settings, as the plugin's import left them."""
    file: Path | None = None
    """The source file that the user named."""
    declares_revision: bool = False
    """Whether a plugin declares its revision. Only a change to that makes its runs stale."""
    loaded: Loaded = field(default_factory=dict)
    """The local files that it has run or read so far."""
    mentioned: frozenset[Path] = frozenset()
    """Further files that its sources name."""
    source_hash: str = ""
    """A hash of its sources' contents, whatever revision it declares."""
    variables: frozenset[str] = frozenset()
    """The environment variables that its code reads."""

    @property
    def spellings(self) -> list[str]:
        """Return the names by which a user may refer to the method."""
        return spellings(self.name, self.contract.title, self.reference)

    def watching(self, values: Iterable[object], mask: str) -> AbstractContextManager[None]:
        """Return a context manager that tracks the files that a run uses.

        `values` are the run's parameter values, and `mask` is the hash of its mask.
        """
        if self.file is None:
            return nullcontext()
        named = files_among(values, [Path.cwd(), self.file.parent])
        return watching(self.loaded, self.file.parent, [*self.mentioned, *named], Ledger(mask))

    def unhashed_files(self) -> dict[str, str | None]:
        """Return the fingerprints of the files that it has used, other than its sources."""
        others = {
            path: file_hash for path, file_hash in self.loaded.items() if path not in self.sources
        }
        return as_stored(others, self.file.parent) if self.file else {}


def describe_error(error: BaseException, sources: frozenset[Path]) -> str:
    """Format an error, with the last line of the user's `sources` in its traceback."""
    frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    message = str(error)
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno))
        message = error.msg
    location = ""
    for file, line in frames:
        if Path(file) in sources:
            location = f" ({Path(file).name}, line {line})"
    return f"{type(error).__name__}: {message}{location}"
