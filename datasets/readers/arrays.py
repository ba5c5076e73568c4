"""The variables of a MATLAB, HDF5 or .npz file. A cell is a list, and a struct's field `a.b`."""

import math
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from imvc.datasets.errors import InputError
from imvc.datasets.limits import check_is_data, check_size

PICKLED = object()
_HDF5_SIGNATURE = b"\x89HDF"
_MAT_HEADER_BYTES, _MAT_COMPRESSED = 128, 15
_DEEPEST_CELL = 4
Limit = Callable[[float], None]


def read_variables(path: Path, max_gb: float) -> dict[str, Any]:
    start, limit = check_is_data(path), partial(check_size, path, max_gb=max_gb)
    try:
        if _HDF5_SIGNATURE in (start[:4], start[512:516]):
            return _read_hdf5(path, limit, is_matlab=start.startswith(b"MATLAB"))
        if start.startswith(b"PK"):
            return _read_npz(path, limit)
        if start[126:_MAT_HEADER_BYTES] in (b"IM", b"MI"):
            return _read_mat(path, limit, "<" if start[126:127] == b"I" else ">")
    except InputError:
        raise
    except Exception as error:  # the libraries raise a dozen types on a damaged file
        raise InputError(f"{path} is cut short or damaged ({error}). Get it again.") from None
    raise InputError(
        f"{path} is no MATLAB, HDF5 or .npz file, or is cut short. Save it as one of those (from "
        "Octave, with -v7), or as .csv, .tsv, .xlsx or .parquet tables."
    )


def _read_npz(path: Path, limit: Limit) -> dict[str, Any]:
    headers = {}
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(name) as file:
                is_first = np.lib.format.read_magic(file) == (1, 0)
                read = getattr(np.lib.format, f"read_array_header_{1 if is_first else 2}_0")
                headers[name.removesuffix(".npy")] = read(file)
    limit(sum(math.prod(shape) * dtype.itemsize for shape, _, dtype in headers.values()))
    with np.load(path, allow_pickle=False) as arrays:
        return {name: PICKLED if h[2].hasobject else arrays[name] for name, h in headers.items()}


def _declared_mat_bytes(path: Path, order: str) -> int:
    """What the variables unpack to. scipy tells the size of a cell, but not of what is in it."""
    total = 0
    with path.open("rb") as file:
        position = file.seek(_MAT_HEADER_BYTES)
        while tag := file.read(8):
            kind, size = struct.unpack(f"{order}II", tag)
            position += 8 + size
            if kind == _MAT_COMPRESSED:
                inner = zlib.decompressobj().decompress(file.read(min(size, 4096)), 8)
                size = struct.unpack(f"{order}II", inner)[1]
            total += size
            file.seek(position)
    return total


def _read_mat(path: Path, limit: Limit, order: str) -> dict[str, Any]:
    limit(_declared_mat_bytes(path, order))
    limit(sum(math.prod(shape) for _, shape, kind in scipy.io.whosmat(path) if kind != "sparse"))

    def plain(value: Any) -> Any:
        is_cell = isinstance(value, np.ndarray) and value.dtype == object
        return [plain(item) for item in value.ravel(order="F")] if is_cell else value

    def flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, np.ndarray) and value.dtype.names:
            for field in value.dtype.names:
                items = value[field]
                yield from flatten(f"{name}.{field}", items.item() if items.size == 1 else items)
        else:
            yield name, plain(value)

    variables = scipy.io.loadmat(path).items()
    return dict(
        pair for name, value in variables if name[:2] != "__" for pair in flatten(name, value)
    )


def _read_hdf5(path: Path, limit: Limit, is_matlab: bool) -> dict[str, Any]:
    import h5py

    declared = 0

    def count(item: Any) -> None:
        nonlocal declared
        if item.external or item.is_virtual:
            raise InputError(f"{path} keeps {item.name} in other files. Save it as one file.")
        declared += (item.size or 0) * max(item.dtype.itemsize, 4)
        limit(declared)

    def load(item: Any) -> Any:
        count(item)  # again for each use, since a cell may refer to one array many times
        return item.asstr()[()] if h5py.check_string_dtype(item.dtype) else item[()]

    def read(item: Any, depth: int = 0) -> Any:
        attributes = item.attrs
        if isinstance(item, h5py.Group):
            if "MATLAB_sparse" in attributes and "data" in item:
                shape = int(attributes["MATLAB_sparse"]), len(item["jc"]) - 1
                return scipy.sparse.csc_array(
                    tuple(load(item[k]) for k in ("data", "ir", "jc")), shape
                )
            if attributes.get("encoding-type") in ("csr_matrix", "csc_matrix"):
                kind = getattr(scipy.sparse, attributes["encoding-type"])
                parts = tuple(load(item[key]) for key in ("data", "indices", "indptr"))
                return kind(parts, tuple(attributes["shape"]))
            return None
        if attributes.get("MATLAB_empty") or not item.size or depth > _DEEPEST_CELL:
            return np.zeros(0)
        value = np.asarray(load(item))
        if h5py.check_ref_dtype(item.dtype):
            return [read(file[reference], depth + 1) for reference in value.flat]
        if attributes.get("MATLAB_class") == b"char":
            return np.array(["".join(map(chr, row)) for row in value.T])
        value = value.astype(str) if value.dtype == object else value
        return value.T if is_matlab else value  # MATLAB stores by column

    with h5py.File(path) as file:
        items: dict[str, Any] = {}
        file.visititems(items.__setitem__)
        for item in items.values():
            if isinstance(item, h5py.Dataset):
                count(item)
        declared, variables = 0, {}
        for name, item in items.items():
            is_part = name.startswith("#") or name.rpartition("/")[0].replace("/", ".") in variables
            if (
                not is_part
                and not isinstance(item, h5py.Datatype)
                and (value := read(item)) is not None
            ):
                variables[name.replace("/", ".")] = value
        return variables
