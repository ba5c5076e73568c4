"""Which of a user's files hold data, of what kind, and which formats are refused."""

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
FOREIGN = tuple(_BY_SUFFIX)
TABLES = (".csv", ".tsv", ".txt", ".tab", ".xlsx", ".parquet")
ANNOTATED = (".h5ad", ".h5mu")
MOVED_ASIDE = "moved-aside"
"""The folder in which commands keep the files that were in their way."""
_UNSEEN = (".", "~", MOVED_ASIDE)
_ARRAYS = (".npy", ".npz", ".mat", ".h5", ".hdf5")
_KNOWN = ("", *TABLES, *ANNOTATED, *_ARRAYS, *FOREIGN)


def _advice(path: Path, kind: str, way_out: str) -> str:
    return f"{path} is {kind}, and bench does not read those. {way_out}."


def advice_on(path: Path, suffix: str) -> str:
    return _advice(path, *_BY_SUFFIX[suffix])


def refuse_foreign_hdf5(path: Path, file: Any, groups: list[Any]) -> None:
    """The parts of a sparse matrix, which only its own format explains, are never views."""
    if "biom" in str(file.attrs.get("format-url", "")) or {"observation", "sample"} <= set(file):
        raise InputError(_advice(path, *_BIOM))
    for group in (file, *groups):
        if {"data", "indices", "indptr"} <= set(group) and "encoding-type" not in group.attrs:
            kind = f"an HDF5 file with a sparse matrix of an unknown layout in {group.name}"
            way_out = "Export its matrices as .h5ad, .npz or CSV, with the program that wrote it"
            raise InputError(_advice(path, kind, way_out))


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


def check_is_data(path: Path) -> bytes:
    """The file's first bytes, unless they show that a download went wrong."""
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
