"""Reading AnnData, MuData and 10x files: a view per modality, and `obs` as sample metadata."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from imvc.datasets.errors import InputError, fold
from imvc.datasets.memory import check_size
from imvc.datasets.platforms import import_optional
from imvc.datasets.read_options import DatasetReadOptions
from imvc.datasets.readers.arrays import check_hdf5
from imvc.datasets.readers.files import check_is_data, tenx_group
from imvc.datasets.readers.names import list_briefly
from imvc.datasets.readers.tables import FLATTENED, DataTable, to_float32
from imvc.datasets.sparse import Matrix, SparseView, present_rows


def _read_10x(path: Path, anndata: Any) -> Any:
    """Read a 10x HDF5 file as an AnnData object."""
    import h5py

    with h5py.File(path) as file:
        group = tenx_group(file)
        parts = tuple(group[key][()] for key in ("data", "indices", "indptr"))
        counts = scipy.sparse.csc_matrix(parts, tuple(group["shape"]))
        counts.check_format()
        # Cell Ranger 2 has genes alone.
        var = {"var_names": group.get("features/name", group.get("gene_names")).asstr()[()]}
        if "features/feature_type" in group:
            var["feature_types"] = group["features/feature_type"].asstr()[()]
        return anndata.AnnData(counts.T.tocsr(), {"obs_names": group["barcodes"].asstr()[()]}, var)


def _by_feature_type(name: str, data: Any) -> dict[str, Any]:
    """Split an AnnData object by `feature_types`, such as genes and antibodies."""
    kinds = data.var.get("feature_types")
    if kinds is None or kinds.nunique(dropna=False) < 2:
        return {name: data}
    kinds = kinds.astype(str)
    return {f"{name}.{kind}": data[:, (kinds == kind).to_numpy()] for kind in kinds.unique()}


def read_single_cell(path: Path, options: DatasetReadOptions) -> list[DataTable]:
    """Read an AnnData, MuData or 10x file as tables of views and of metadata.

    Parameters
    ----------
    path
        The file.
    options
        The options that say how files are read.
    """
    is_mudata = path.suffix.lower() == ".h5mu"
    data = _read_file(path, options)
    modalities = data.mod if is_mudata else {path.stem: data}
    asked = set(map(fold, options.variables))
    tables = []
    unused = []
    for name, modality in modalities.items():
        prefix = f"mod.{name}." if is_mudata else ""
        if fold(f"{prefix}X") in asked:
            parts = {f"{prefix}X": modality}
        elif fold(name) in asked:
            parts = {name: modality}
        else:
            parts = _by_feature_type(name, modality)
        for key, part in parts.items():
            if part.X is not None:
                tables.append(_view(key, part.X, part, path, options))
        for key, matrix in _other_matrices(modality, prefix).items():
            if fold(key) in asked:
                tables.append(_view(key, matrix, modality, path, options))
            else:
                unused.append(key)
    if not tables:
        raise InputError(f"{path} has no X. Name one of {list_briefly(unused)} with --variables.")
    if unused:
        tables[0].notes.append(f"Not used, unless --variables names them: {list_briefly(unused)}.")

    frames = {f"{name}.obs": modality.obs for name, modality in modalities.items()}
    if is_mudata:  # its own obs repeats the modalities' columns, as "modality:column"
        frames["obs"] = data.obs[[x for x in data.obs if x.partition(":")[0] not in modalities]]
    return tables + [_metadata_table(name, obs) for name, obs in frames.items() if obs.shape[1]]


def _read_file(path: Path, options: DatasetReadOptions) -> Any:
    """Check a file's size, and open it with the library for its format."""
    suffix = path.suffix.lower()
    package_name = "mudata" if suffix == ".h5mu" else "anndata"
    package = import_optional(package_name, "omics", f"Reading {path}")
    check_is_data(path)
    if suffix == ".h5mu":
        read = package.read_h5mu
    elif suffix == ".h5ad":
        read = package.read_h5ad
    else:
        read = partial(_read_10x, anndata=package)
    try:
        check_hdf5(path, options.max_gb, follows_links=True)
        with warnings.catch_warnings(action="ignore"):
            return read(path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the libraries raise a dozen types on a damaged file
        raise InputError(f"{path} is cut short or damaged ({error}). Get it again.") from None


def _other_matrices(modality: Any, prefix: str) -> dict[str, Any]:
    """Return a modality's `layers` and `obsm`, under the names that --variables takes."""
    matrices = {}
    for kind in ("layers", "obsm"):
        for key, matrix in getattr(modality, kind).items():
            if key is not None:  # from anndata 0.13, X is a layer too
                matrices[f"{prefix}{kind}.{key}"] = matrix
    return matrices


def _view(name: str, matrix: Any, data: Any, path: Path, options: DatasetReadOptions) -> DataTable:
    """Convert a matrix to a table, keeping it sparse where possible."""
    values: Matrix
    if scipy.sparse.issparse(matrix) and np.isfinite(matrix.data).all():
        values = SparseView.of(matrix)
        lost = np.zeros(0, bool)
    else:
        check_size(path, 4 * matrix.shape[0] * matrix.shape[1], options.max_gb, copies=2)
        dense = matrix.toarray() if scipy.sparse.issparse(matrix) else np.asarray(matrix)
        values, lost = to_float32(dense)
    features = list(map(str, range(1, values.shape[1] + 1) if "obsm." in name else data.var_names))
    blank = ~present_rows(values)
    notes = [f"In {name}, {lost.sum()} features {FLATTENED}."] if lost.any() else []
    reading = {"role": "view", "samples_in": "rows"}
    return DataTable(name, list(data.obs_names), blank, values, features, {}, notes, reading)


def _metadata_table(name: str, obs: Any) -> DataTable:
    """Convert an `obs` frame to a table of sample metadata."""
    numbers = obs.select_dtypes("floating")
    texts = {}
    for heading, column in obs.drop(columns=numbers.columns).items():
        texts[str(heading)] = np.where(column.isna(), "", column.astype(str)).astype(object)
    return DataTable(
        name,
        ids=list(obs.index),
        blank=np.zeros(len(obs), bool),
        values=numbers.to_numpy(np.float32, na_value=np.nan),
        features=list(numbers),
        texts=texts,
        reading={"role": "describes"},
    )
