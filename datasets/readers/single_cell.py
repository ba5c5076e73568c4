"""AnnData, MuData and 10x files as tables: a view per modality, and `obs` as a description."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from imvc.datasets.errors import InputError, fold
from imvc.datasets.memory import check_size
from imvc.datasets.platforms import import_optional
from imvc.datasets.read_options import Reading
from imvc.datasets.readers.arrays import check_hdf5
from imvc.datasets.readers.files import check_is_data, tenx_group
from imvc.datasets.readers.names import some
from imvc.datasets.readers.tables import FLATTENED, DataTable, narrowed
from imvc.datasets.sparse import Matrix, SparseView, present_rows


def _read_10x(path: Path, anndata: Any) -> Any:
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
    """One X may hold genes and antibodies side by side. Each kind is a view."""
    kinds = data.var.get("feature_types")
    if kinds is None or kinds.nunique(dropna=False) < 2:
        return {name: data}
    kinds = kinds.astype(str)
    return {f"{name}.{kind}": data[:, (kinds == kind).to_numpy()] for kind in kinds.unique()}


def read_annotated(path: Path, options: Reading) -> list[DataTable]:
    suffix = path.suffix.lower()
    is_single = suffix != ".h5mu"
    package = import_optional("anndata" if is_single else "mudata", "omics", f"Reading {path}")
    check_is_data(path)
    if suffix in (".h5ad", ".h5mu"):
        read = package.read_h5ad if is_single else package.read_h5mu
    else:
        read = partial(_read_10x, anndata=package)
    try:
        check_hdf5(path, options.max_gb, follows_links=True)
        with warnings.catch_warnings(action="ignore"):
            data = read(path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the libraries raise a dozen types on a damaged file
        raise InputError(f"{path} is cut short or damaged ({error}). Get it again.") from None
    modalities = {path.stem: data} if is_single else data.mod
    tables, unused, asked = [], [], list(map(fold, options.variables))
    for name, own in modalities.items():
        start = "" if is_single else f"mod.{name}."
        others = {
            f"{start}{kind}.{k}": x
            for kind in ("layers", "obsm")
            for k, x in getattr(own, kind).items()
            if k is not None  # from anndata 0.13, X is a layer too
        }
        is_whole = fold(f"{start}X") in asked or fold(name) in asked
        whole = {f"{start}X" if fold(f"{start}X") in asked else name: own}
        parts = whole if is_whole else _by_feature_type(name, own)
        tables += [_view(k, x.X, x, path, options) for k, x in parts.items() if x.X is not None]
        tables += [_view(k, x, own, path, options) for k, x in others.items() if fold(k) in asked]
        unused += [key for key in others if fold(key) not in asked]
    if not tables:
        raise InputError(f"{path} has no X. Name one of {some(unused)} with --variables.")
    tables[0].notes += [f"Not used, unless --variables names them: {some(unused)}."] * bool(unused)
    frames = {f"{name}.obs": own.obs for name, own in modalities.items()}
    if not is_single:  # its own obs repeats those of the modalities, behind a colon
        frames["obs"] = data.obs[[x for x in data.obs if x.partition(":")[0] not in modalities]]
    return tables + [_describing(name, obs) for name, obs in frames.items() if obs.shape[1]]


def _view(name: str, matrix: Any, data: Any, path: Path, options: Reading) -> DataTable:
    values: Matrix
    if scipy.sparse.issparse(matrix) and np.isfinite(matrix.data).all():
        values = SparseView.of(matrix)
        lost = np.zeros(0, bool)
    else:
        check_size(path, 4 * matrix.shape[0] * matrix.shape[1], options.max_gb, copies=2)
        dense = matrix.toarray() if scipy.sparse.issparse(matrix) else np.asarray(matrix)
        values, lost = narrowed(dense)
    features = list(map(str, range(1, values.shape[1] + 1) if "obsm." in name else data.var_names))
    blank = ~present_rows(values)
    notes = [f"In {name}, {lost.sum()} features {FLATTENED}."] * bool(lost.any())
    reading = {"role": "view", "samples_in": "rows"}
    return DataTable(name, list(data.obs_names), blank, values, features, {}, notes, reading)


def _describing(name: str, obs: Any) -> DataTable:
    numbers = obs.select_dtypes("floating")
    texts = {
        str(column): np.where(values.isna(), "", values.astype(str)).astype(object)
        for column, values in obs.drop(columns=numbers.columns).items()
    }
    values = numbers.to_numpy(np.float32, na_value=np.nan)
    blank, reading = np.zeros(len(obs), bool), {"role": "describes"}
    return DataTable(name, list(obs.index), blank, values, list(numbers), texts, [], reading)
