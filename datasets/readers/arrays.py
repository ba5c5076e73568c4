"""The variables of a MATLAB, HDF5 or NumPy file. A cell is a list, and a struct's field `a.b`."""

import io
import math
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy

from imvc.datasets.errors import InputError
from imvc.datasets.memory import check_size
from imvc.datasets.readers.files import check_is_data, refuse_foreign_hdf5

PICKLED, OPAQUE = object(), object()
_HDF5_SIGNATURE = b"\x89HDF"
_MAT_HEADER_BYTES, _MAT_MATRIX, _MAT_COMPRESSED, _MAT_OBJECT = 128, 14, 15, 17
_DEEPEST_CELL = 4
Limit = Callable[[float], None]


def read_variables(path: Path, max_gb: float) -> dict[str, Any]:
    start, limit = check_is_data(path), partial(check_size, path, max_gb=max_gb)
    try:
        if _HDF5_SIGNATURE in (start[:4], start[512:516]):
            check_hdf5(path, max_gb)
            return _read_hdf5(path, limit, is_matlab=start.startswith(b"MATLAB"))
        if start.startswith(b"PK"):
            return _read_npz(path, limit)
        if start.startswith(b"\x93NUMPY"):
            with path.open("rb") as file:
                is_pickled, size = _npy_header(file)
            limit(size)
            return {path.stem: PICKLED if is_pickled else np.load(path, allow_pickle=False)}
        if start[126:_MAT_HEADER_BYTES] in (b"IM", b"MI"):
            return _read_mat(path, limit, "<" if start[126:127] == b"I" else ">")
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the libraries raise a dozen types on a damaged file
        raise InputError(f"{path} is cut short or damaged ({error}). Get it again.") from None
    raise InputError(
        f"{path} is no MATLAB, HDF5 or .npz file, or is cut short. Save it as one of those (from "
        "Octave, with -v7), or as .csv, .tsv, .xlsx or .parquet tables."
    )


def _npy_header(file: IO[bytes]) -> tuple[bool, int]:
    """Whether the array is pickled, and its bytes."""
    is_first = np.lib.format.read_magic(file) == (1, 0)
    shape, _, dtype = getattr(np.lib.format, f"read_array_header_{1 if is_first else 2}_0")(file)
    return dtype.hasobject, math.prod(shape) * dtype.itemsize


def _read_npz(path: Path, limit: Limit) -> dict[str, Any]:
    headers = {}
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(name) as file:
                headers[name.removesuffix(".npy")] = _npy_header(file)
    limit(sum(size for _, size in headers.values()))
    if {"format", "shape", "data"} <= headers.keys():
        return {path.stem: scipy.sparse.csr_array(scipy.sparse.load_npz(path))}
    with np.load(path, allow_pickle=False) as arrays:
        return {name: PICKLED if h[0] else arrays[name] for name, h in headers.items()}


def _mat_elements(path: Path, order: str) -> Iterator[tuple[slice, int, str]]:
    """Each variable's place and unpacked bytes; and a name for what scipy cannot read.

    scipy tells the size of a cell, but not of what is in it.
    """
    end = path.stat().st_size
    with path.open("rb") as file:
        position = _MAT_HEADER_BYTES
        while file.seek(position) < end:
            start = file.read(4096)
            kind, size = struct.unpack(f"{order}II", start[:8].ljust(8, b"\0"))
            if kind not in (_MAT_MATRIX, _MAT_COMPRESSED) and position > _MAT_HEADER_BYTES:
                yield (
                    slice(position, end),
                    0,
                    f"{end - position} stray bytes after the last variable",
                )
                return
            if kind == _MAT_COMPRESSED:
                start = zlib.decompressobj().decompress(start[8:], 128)
            _, unpacked, _, _, flags, _, tag = struct.unpack(
                f"{order}7I", start[:28].ljust(28, b"\0")
            )
            name = start[28 : 28 + (tag >> 16)] if tag >> 16 else start[32:].split(b"\0")[0]
            unread = f"{name.decode('latin-1')} (a MATLAB object)" * (flags & 255 == _MAT_OBJECT)
            yield slice(position, position := position + 8 + size), unpacked, unread


def _read_mat(path: Path, limit: Limit, order: str) -> dict[str, Any]:
    elements = list(_mat_elements(path, order))
    limit(sum(size for _, size, _ in elements))
    source: Path | io.BytesIO = path
    if unread := {name: OPAQUE for *_, name in elements if name}:
        content = path.read_bytes()
        parts = [slice(_MAT_HEADER_BYTES), *(place for place, _, name in elements if not name)]
        source = io.BytesIO(b"".join(content[part] for part in parts))
    limit(sum(math.prod(shape) for _, shape, kind in scipy.io.whosmat(source) if kind != "sparse"))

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

    variables = scipy.io.loadmat(source, spmatrix=False).items()
    return unread | dict(
        pair for name, value in variables if name[:2] != "__" for pair in flatten(name, value)
    )


def _declared(path: Path, item: Any) -> int:
    if item.external or item.is_virtual:
        raise InputError(f"{path} keeps {item.name} in other files. Save it as one file.")
    return int((item.size or 0) * max(item.dtype.itemsize, 4))


def check_hdf5(path: Path, max_gb: float, follows_links: bool = False) -> None:
    import h5py

    def refuse_link(name: str, link: Any) -> None:
        if isinstance(link, h5py.ExternalLink):
            raise InputError(f"{path} keeps {name} in other files. Save it as one file.")

    with h5py.File(path) as file:
        items: dict[str, Any] = {}
        file.visititems(items.__setitem__)
        arrays = [item for item in items.values() if isinstance(item, h5py.Dataset)]
        check_size(path, sum(_declared(path, item) for item in arrays), max_gb)
        if follows_links:
            file.visititems_links(refuse_link)


def _read_hdf5(path: Path, limit: Limit, is_matlab: bool) -> dict[str, Any]:
    import h5py

    declared = 0

    def load(item: Any) -> Any:
        nonlocal declared  # again for each use, since a cell may refer to one array many times
        limit(declared := declared + _declared(path, item))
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
        refuse_foreign_hdf5(path, file, [x for x in items.values() if isinstance(x, h5py.Group)])
        variables = {}
        for name, item in items.items():
            is_part = name.startswith("#") or name.rpartition("/")[0].replace("/", ".") in variables
            if (
                not is_part
                and not isinstance(item, h5py.Datatype)
                and (value := read(item)) is not None
            ):
                variables[name.replace("/", ".")] = value
        return variables
