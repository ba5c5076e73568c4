"""Listing a user's data files, telling their formats apart, and refusing unsupported ones."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from imvc.datasets.errors import InputError
from imvc.datasets.readers.names import is_document, natural_order

_FROM_R = "an R data file", "In R, load it, and save each matrix with write.csv"
_BIOM = "a BIOM table", "Export it with: biom convert -i FILE -o FILE.tsv --to-tsv"
_BY_SUFFIX = {
    ".biom": _BIOM,
    ".rda": _FROM_R,
    ".rdata": _FROM_R,
    ".rds": _FROM_R,
    ".loom": ("a Loom file", "Save it as .h5ad, with anndata.io.read_loom(FILE).write(...)"),
    ".h5seurat": ("an h5Seurat file", "Convert it to .h5ad with SeuratDisk's Convert"),
    ".mtx": (
        "a Matrix Market file",
        "Use 10x's .h5 file, or save it with scipy.sparse.save_npz(..., scipy.io.mmread(FILE))",
    ),
    ".xls": ("an old Excel workbook", "Save it as .xlsx"),
    ".ods": ("an OpenDocument spreadsheet", "Save it as .xlsx"),
    ".pkl": ("a pickle, which is never opened", "Save each matrix with numpy.save or as CSV"),
}
UNSUPPORTED = tuple(_BY_SUFFIX)
TABLES = (".csv", ".tsv", ".txt", ".tab", ".xlsx", ".parquet")
SINGLE_CELL = (".h5ad", ".h5mu")
MOVED_ASIDE = "moved-aside"
"""The folder in which commands keep the files that were in their way."""
_HIDDEN_PREFIXES = (".", "~", MOVED_ASIDE)
_ARRAYS = (".npy", ".npz", ".mat", ".h5", ".hdf5")
_KNOWN = ("", *TABLES, *SINGLE_CELL, *_ARRAYS, *UNSUPPORTED)


def _advice(path: Path, kind: str, remedy: str) -> str:
    """Return the message for a file of an unsupported format."""
    return f"{path} is {kind}, and bench does not read those. {remedy}."


def conversion_advice(path: Path, suffix: str) -> str:
    """Return the message that says how to convert a file of an unsupported format.

    Parameters
    ----------
    path
        The file.
    suffix
        Its extension, one of `UNSUPPORTED`.
    """
    return _advice(path, *_BY_SUFFIX[suffix])


def refuse_unsupported_hdf5(path: Path, file: Any, groups: list[Any]) -> None:
    """Raise an InputError for a BIOM file, or for a sparse matrix in an unknown layout.

    The index arrays of such a matrix would otherwise be taken for views.

    Parameters
    ----------
    path
        The file's path, for the error message.
    file
        The open HDF5 file.
    groups
        All of its groups.
    """
    if "biom" in str(file.attrs.get("format-url", "")) or {"observation", "sample"} <= set(file):
        raise InputError(_advice(path, *_BIOM))
    for group in (file, *groups):
        if {"data", "indices", "indptr"} <= set(group) and "encoding-type" not in group.attrs:
            kind = f"an HDF5 file with a sparse matrix of an unknown layout in {group.name}"
            remedy = "Export its matrices as .h5ad, .npz or CSV, with the program that wrote it"
            raise InputError(_advice(path, kind, remedy))


def _unzipped(path: Path) -> Path:
    """Return a path without its .gz extension."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def suffix_of(path: Path) -> str:
    """Return a file's extension in lower case, ignoring .gz.

    Parameters
    ----------
    path
        The file.
    """
    return _unzipped(path).suffix.lower()


def table_name(path: Path) -> str:
    """Return a file's name without .gz and without a table's extension.

    Parameters
    ----------
    path
        The file.
    """
    return _unzipped(path).stem if suffix_of(path) in TABLES else _unzipped(path).name


def table_names(paths: list[Path]) -> dict[Path, str]:
    """Name each file's table, prefixing its folder where two names are equal.

    Parameters
    ----------
    paths
        The files.
    """
    counts = Counter(map(table_name, paths))
    names = {}
    for path in paths:
        name = table_name(path)
        names[path] = f"{path.absolute().parent.name}/{name}" if counts[name] > 1 else name
    return names


def is_single_cell(path: Path) -> bool:
    """Return whether a file is in the AnnData, MuData or 10x format.

    Parameters
    ----------
    path
        The file.
    """
    if suffix_of(path) not in (".h5", ".hdf5"):
        return suffix_of(path) in SINGLE_CELL
    import h5py

    with suppress(OSError), h5py.File(path) as file:  # its reader reports any damage
        return tenx_group(file) is not None
    return False


def tenx_group(file: Any) -> Any:
    """Return the HDF5 group that holds 10x's count matrix, or None.

    Parameters
    ----------
    file
        The open HDF5 file.
    """
    groups = (item for item in file.values() if hasattr(item, "keys"))
    return next((x for x in groups if {"barcodes", "indptr", "shape"} <= x.keys()), None)


def holds_arrays(path: Path) -> bool:
    """Return whether a file is an array file, by its extension or else its first bytes.

    Parameters
    ----------
    path
        The file.
    """
    if is_single_cell(path):
        return False
    if suffix_of(path) in TABLES + _ARRAYS:
        return suffix_of(path) in _ARRAYS
    with path.open("rb") as file:
        start = file.read(128)
    marks = (b"MATLAB", b"\x89HDF", b"PK\x03", b"\x93NUMPY")
    return start.startswith(marks) or (b"\0" in start and start[126:] in (b"IM", b"MI"))


def list_files(folder: Path, depth: int = 1) -> list[Path]:
    """List a folder's files. If it has only subfolders, list theirs.

    Parameters
    ----------
    folder
        The folder.
    depth
        0 never opens subfolders.
    """
    visible = [path for path in folder.iterdir() if not path.name.startswith(_HIDDEN_PREFIXES)]
    visible.sort(key=lambda path: natural_order(path.name))
    only_folders = all(x.is_dir() or is_document(x.stem) or x.suffix == ".toml" for x in visible)
    if not (depth and only_folders):
        return visible
    files = []
    for path in visible:
        files += list_files(path, 0) if path.is_dir() else [path]
    return files


def data_files(folder: Path) -> list[Path]:
    """List a folder's possible data files, omitting a .gz file that has an unpacked copy.

    Parameters
    ----------
    folder
        The folder.
    """
    files = [x for x in list_files(folder) if x.is_file() and not is_document(table_name(x))]
    copies = {x.with_name(f"{x.name}.gz") for x in files}
    return [path for path in files if suffix_of(path) in _KNOWN and path not in copies]


def check_is_data(path: Path) -> bytes:
    """Return a file's first bytes. Refuse an empty file, a Git LFS pointer or a web page.

    Parameters
    ----------
    path
        The file.
    """
    with path.open("rb") as file:
        start = file.read(1024)
    text = start.lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if not start:
        raise InputError(f"{path} is empty. Download or save it again.")
    if text.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer and not the data. Run git lfs pull.")
    if text.startswith((b"<!doctype html", b"<html")):
        raise InputError(f"{path} is a web page and not the data. Download the raw file.")
    return start
