"""Which of a user's files hold data, and of what kind."""

from collections import Counter
from pathlib import Path

from imvc.datasets.readers.names import describes_samples, is_document, natural_order

TABLES = (".csv", ".tsv", ".txt", ".tab", ".xlsx", ".parquet")
ANNOTATED = (".h5ad", ".h5mu")
MATRICES = (".npy", ".npz")
MOVED_ASIDE = "moved-aside"
"""The folder in which commands keep the files that were in their way."""
_CONTAINERS = (".mat", ".h5", ".hdf5")


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def suffix_of(path: Path) -> str:
    return _unzipped(path).suffix.lower()


def table_name(path: Path) -> str:
    return _unzipped(path).stem if suffix_of(path) in TABLES else _unzipped(path).name


def table_names(paths: list[Path]) -> dict[Path, str]:
    """Namesakes go by their folders too."""
    counts = Counter(map(table_name, paths))
    return {
        x: f"{x.absolute().parent.name}/" * (counts[table_name(x)] > 1) + table_name(x)
        for x in paths
    }


def holds_arrays(path: Path) -> bool:
    """By its extension, or with an unknown one by its first bytes."""
    if suffix_of(path) in TABLES + ANNOTATED + MATRICES + _CONTAINERS:
        return suffix_of(path) in MATRICES + _CONTAINERS
    with path.open("rb") as file:
        start = file.read(128)
    marks = (b"MATLAB", b"\x89HDF", b"PK\x03", b"\x93NUMPY")
    return start.startswith(marks) or (b"\0" in start and start[126:] in (b"IM", b"MI"))


def listed_files(folder: Path, depth: int = 1) -> list[Path]:
    """And its subfolders'; but those are opened only where it holds nothing else."""
    visible = [path for path in folder.iterdir() if not path.name.startswith((".", "~"))]
    visible = [path for path in visible if path.name != MOVED_ASIDE]
    visible.sort(key=lambda path: natural_order(path.name))
    if depth and all(x.is_dir() or is_document(x.stem) or x.suffix == ".toml" for x in visible):
        return [file for x in visible for file in (listed_files(x, 0) if x.is_dir() else [x])]
    return visible


def data_files(folder: Path) -> list[Path]:
    """Its tables, each once; and other files only where no two tables could be the views."""
    files = [x for x in listed_files(folder) if x.is_file() and not is_document(table_name(x))]
    tables = [
        x
        for x in files
        if suffix_of(x) in TABLES and (_unzipped(x) == x or not _unzipped(x).exists())
    ]
    others = [x for x in files if suffix_of(x) in ("", *ANNOTATED, *MATRICES)]
    taken = {table_name(path) for path in tables}
    others = [path for path in others if _unzipped(path).stem not in taken]
    if sum(not describes_samples(name, True) for name in taken) > 1:
        others = []
    return [path for path in files if path in tables + others]
