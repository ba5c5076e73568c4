"""Which of a user's files hold data, and of what kind."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from imvc.datasets.readers.containers import SUFFIXES as FOREIGN
from imvc.datasets.readers.names import is_document, natural_order

TABLES = (".csv", ".tsv", ".txt", ".tab", ".xlsx", ".parquet")
ANNOTATED = (".h5ad", ".h5mu")
MOVED_ASIDE = "moved-aside"
"""The folder in which commands keep the files that were in their way."""
_UNSEEN = (".", "~", MOVED_ASIDE)
_ARRAYS = (".npy", ".npz", ".mat", ".h5", ".hdf5")
_KNOWN = ("", *TABLES, *ANNOTATED, *_ARRAYS, *FOREIGN)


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


def is_annotated(path: Path) -> bool:
    """Whether it is an AnnData, MuData or 10x file, whose matrices have named rows and columns."""
    if suffix_of(path) not in (".h5", ".hdf5"):
        return suffix_of(path) in ANNOTATED
    import h5py

    with suppress(OSError), h5py.File(path) as file:  # its reader reports any damage
        return tenx_group(file) is not None
    return False


def tenx_group(file: Any) -> Any:
    """Return the group of an HDF5 file that holds 10x's matrix of counts, if there is one."""
    groups = (item for item in file.values() if hasattr(item, "keys"))
    return next((x for x in groups if {"barcodes", "indptr", "shape"} <= x.keys()), None)


def holds_arrays(path: Path) -> bool:
    """By its extension, or with an unknown one by its first bytes."""
    if is_annotated(path):
        return False
    if suffix_of(path) in TABLES + _ARRAYS:
        return suffix_of(path) in _ARRAYS
    with path.open("rb") as file:
        start = file.read(128)
    marks = (b"MATLAB", b"\x89HDF", b"PK\x03", b"\x93NUMPY")
    return start.startswith(marks) or (b"\0" in start and start[126:] in (b"IM", b"MI"))


def listed_files(folder: Path, depth: int = 1) -> list[Path]:
    """And its subfolders'; but those are opened only where it holds nothing else."""
    visible = [path for path in folder.iterdir() if not path.name.startswith(_UNSEEN)]
    visible.sort(key=lambda path: natural_order(path.name))
    if depth and all(x.is_dir() or is_document(x.stem) or x.suffix == ".toml" for x in visible):
        return [file for x in visible for file in (listed_files(x, 0) if x.is_dir() else [x])]
    return visible


def data_files(folder: Path) -> list[Path]:
    """Return its files that may hold data. A packed file gives way to its unpacked copy."""
    files = [x for x in listed_files(folder) if x.is_file() and not is_document(table_name(x))]
    copies = {x.with_name(f"{x.name}.gz") for x in files}
    return [path for path in files if suffix_of(path) in _KNOWN and path not in copies]
