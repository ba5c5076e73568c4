"""Formats that hold data, and that no reader here opens: their names, and how to export them."""

from pathlib import Path
from typing import Any

from imvc.datasets.errors import InputError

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
SUFFIXES = tuple(_BY_SUFFIX)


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
