"""The named datasets of catalogue.toml."""

import tomllib
from dataclasses import dataclass, field
from importlib.resources import files

from imvc.datasets.errors import fold, match_name

EMBEDDED = "noisy_digits"
FROM_CATALOGUE = "catalogue:"
"""In front of a name, it means the catalogue's dataset whatever folders there are."""


@dataclass(frozen=True)
class Source:
    """One file of a dataset. Without a `url`, it is fetched by hand from `page`."""

    names: list[str]
    url: str | None = None
    mirror: str | None = None
    """A second link to the same file."""
    page: str | None = None
    sha256: str | None = None
    git_blob: str | None = None

    def is_called(self, name: str) -> bool:
        """Return whether this file is known under a name.

        Parameters
        ----------
        name
            A file name, in any case.
        """
        return fold(name) in map(fold, self.names)


@dataclass(frozen=True)
class CatalogueEntry:
    """A dataset of the catalogue: its files, its expected shape and its default views."""

    name: str
    title: str
    reader: str
    n_samples: int
    n_classes: int
    widths: list[int]
    views: list[int]
    prepare: str
    files: list[Source] = field(default_factory=list)
    paper: bool = False
    suite: bool = False
    board: bool = False
    domain: str = "images"
    n_complete: int | None = None
    stands_in_for: str | None = None


def _read_catalogue() -> dict[str, CatalogueEntry]:
    """Parse catalogue.toml into entries, keyed by name."""
    text = files("imvc.datasets").joinpath("catalogue.toml").read_text("utf-8")
    entries = {}
    for name, table in tomllib.loads(text).items():
        sources = [Source(**file) for file in table.pop("files", [])]
        entries[name] = CatalogueEntry(name, files=sources, **table)
    return entries


CATALOGUE = _read_catalogue()
PAPER = [name for name, entry in CATALOGUE.items() if entry.paper]
SUITE = [name for name, entry in CATALOGUE.items() if entry.suite]
BOARD = [name for name, entry in CATALOGUE.items() if entry.suite or entry.board]
STAND_INS = {x.stands_in_for: name for name, x in CATALOGUE.items() if x.stands_in_for}
GROUPS = {"paper": PAPER, "suite": SUITE, "board": BOARD}


def is_catalogue_name(name: str) -> bool:
    """Return whether a name spells a dataset of the catalogue.

    Parameters
    ----------
    name
        The name, in any case.
    """
    return fold(name) in map(fold, CATALOGUE)


def find_entry(name: str) -> CatalogueEntry:
    """Return a dataset's entry, or raise an InputError that suggests the nearest name.

    Parameters
    ----------
    name
        The dataset's name, with or without the prefix `catalogue:`.
    """
    return CATALOGUE[match_name(name.removeprefix(FROM_CATALOGUE), CATALOGUE, "dataset")]


def expand_groups(references: list[str]) -> list[str]:
    """Replace each group, such as `paper`, by references to its datasets.

    Parameters
    ----------
    references
        Names of datasets or groups, or paths.
    """
    expanded = []
    for reference in references:
        if group := GROUPS.get(reference.lower()):
            expanded += [FROM_CATALOGUE + name for name in group]
        else:
            expanded.append(reference)
    return expanded


def expand_names(references: list[str]) -> list[str]:
    """Expand the groups, and return the names under which runs are stored.

    Parameters
    ----------
    references
        Names of datasets or groups, or paths.
    """
    return [each.removeprefix(FROM_CATALOGUE) for each in expand_groups(references)]


def dataset_title(name: str) -> str:
    """Return a dataset's title for tables, or its name if it is not in the catalogue.

    Parameters
    ----------
    name
        The name under which its runs are stored.
    """
    return CATALOGUE[name].title if name in CATALOGUE else name
