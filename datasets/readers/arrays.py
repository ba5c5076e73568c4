"""Reading the variables of MATLAB, HDF5 and NumPy files."""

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
from imvc.datasets.readers.files import check_is_data, refuse_unsupported_hdf5

PICKLED = object()
"""Stands for a pickled variable, which is never loaded."""
OPAQUE = object()
"""Stands for a MATLAB object, which scipy cannot load."""
_HDF5_SIGNATURE = b"\x89HDF"
_MAT_HEADER_BYTES = 128
_MAT_MATRIX = 14
_MAT_COMPRESSED = 15
_MAT_OBJECT = 17
_DEEPEST_CELL = 4
Limit = Callable[[float], None]


def read_variables(path: Path, max_gb: float) -> dict[str, Any]:
    """Read a file's variables, recognising its format by its content.

    A cell becomes a list, and a struct's field is named `struct.field`.

    Parameters
    ----------
    path
        The file.
    max_gb
        The size limit, in GB.
    """
    start = check_is_data(path)
    limit = partial(check_size, path, max_gb=max_gb)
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
    """Read an .npy header. Return whether the array is pickled, and its size in bytes."""
    is_first = np.lib.format.read_magic(file) == (1, 0)
    shape, _, dtype = getattr(np.lib.format, f"read_array_header_{1 if is_first else 2}_0")(file)
    return dtype.hasobject, math.prod(shape) * dtype.itemsize


def _read_npz(path: Path, limit: Limit) -> dict[str, Any]:
    """Read the arrays of an .npz file, or the sparse matrix that scipy saved in it."""
    headers = {}
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(name) as file:
                headers[name.removesuffix(".npy")] = _npy_header(file)
    limit(sum(size for _, size in headers.values()))
    if {"format", "shape", "data"} <= headers.keys():
        return {path.stem: scipy.sparse.csr_array(scipy.sparse.load_npz(path))}
    with np.load(path, allow_pickle=False) as arrays:
        return {
            name: PICKLED if is_pickled else arrays[name]
            for name, (is_pickled, _) in headers.items()
        }


def _mat_elements(path: Path, order: str) -> Iterator[tuple[slice, int, str]]:
    """Yield each MATLAB v5 variable's byte range, unpacked size and a name if unreadable.

    scipy reports the size of a cell but not of its content, so the headers are parsed here.
    """
    end = path.stat().st_size
    with path.open("rb") as file:
        position = _MAT_HEADER_BYTES
        while file.seek(position) < end:
            start = file.read(4096)
            kind, size = struct.unpack(f"{order}II", start[:8].ljust(8, b"\0"))
            if kind not in (_MAT_MATRIX, _MAT_COMPRESSED) and position > _MAT_HEADER_BYTES:
                stray = f"{end - position} stray bytes after the last variable"
                yield slice(position, end), 0, stray
                return
            if kind == _MAT_COMPRESSED:
                start = zlib.decompressobj().decompress(start[8:], 128)
            header = start[:28].ljust(28, b"\0")
            _, unpacked, _, _, flags, _, name_tag = struct.unpack(f"{order}7I", header)
            unreadable = ""
            if flags & 255 == _MAT_OBJECT:
                short_length = name_tag >> 16  # a name of up to four bytes is stored in its tag
                name = start[28 : 28 + short_length] if short_length else start[32:].split(b"\0")[0]
                unreadable = f"{name.decode('latin-1')} (a MATLAB object)"
            next_position = position + 8 + size
            yield slice(position, next_position), unpacked, unreadable
            position = next_position


def _read_mat(path: Path, limit: Limit, order: str) -> dict[str, Any]:
    """Read a MATLAB v5 file, skipping the objects and stray bytes that scipy cannot read."""
    elements = list(_mat_elements(path, order))
    limit(sum(size for _, size, _ in elements))
    source: Path | io.BytesIO = path
    if unread := {name: OPAQUE for *_, name in elements if name}:
        content = path.read_bytes()
        parts = [slice(_MAT_HEADER_BYTES), *(place for place, _, name in elements if not name)]
        source = io.BytesIO(b"".join(content[part] for part in parts))
    limit(sum(math.prod(shape) for _, shape, kind in scipy.io.whosmat(source) if kind != "sparse"))

    def plain(value: Any) -> Any:
        """Convert cells to lists, recursively."""
        is_cell = isinstance(value, np.ndarray) and value.dtype == object
        return [plain(item) for item in value.ravel(order="F")] if is_cell else value

    def flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        """Yield a variable, or each field of a struct under a dotted name."""
        if isinstance(value, np.ndarray) and value.dtype.names:
            for field in value.dtype.names:
                items = value[field]
                yield from flatten(f"{name}.{field}", items.item() if items.size == 1 else items)
        else:
            yield name, plain(value)

    variables = dict(unread)
    for name, value in scipy.io.loadmat(source, spmatrix=False).items():
        if not name.startswith("__"):
            variables.update(flatten(name, value))
    return variables


def _declared_bytes(path: Path, item: Any) -> int:
    """Return an HDF5 array's size once loaded. Refuse one that is stored in other files."""
    if item.external or item.is_virtual:
        raise InputError(f"{path} keeps {item.name} in other files. Save it as one file.")
    return int((item.size or 0) * max(item.dtype.itemsize, 4))


def check_hdf5(path: Path, max_gb: float, follows_links: bool = False) -> None:
    """Raise an InputError if an HDF5 file is too large or keeps data in other files.

    Parameters
    ----------
    path
        The file.
    max_gb
        The size limit, in GB.
    follows_links
        Whether its reader follows external links, which are then refused too.
    """
    import h5py

    def refuse_link(name: str, link: Any) -> None:
        """Raise an InputError for a link to another file."""
        if isinstance(link, h5py.ExternalLink):
            raise InputError(f"{path} keeps {name} in other files. Save it as one file.")

    with h5py.File(path) as file:
        items: dict[str, Any] = {}
        file.visititems(items.__setitem__)
        arrays = [item for item in items.values() if isinstance(item, h5py.Dataset)]
        check_size(path, sum(_declared_bytes(path, item) for item in arrays), max_gb)
        if follows_links:
            file.visititems_links(refuse_link)


def _read_hdf5(path: Path, limit: Limit, is_matlab: bool) -> dict[str, Any]:
    """Read an HDF5 or MATLAB v7.3 file, naming nested variables with dots."""
    import h5py

    declared = 0

    def load(item: Any) -> Any:
        """Load one array, counting it against the size limit."""
        nonlocal declared  # again for each use, since a cell may refer to one array many times
        declared += _declared_bytes(path, item)
        limit(declared)
        return item.asstr()[()] if h5py.check_string_dtype(item.dtype) else item[()]

    def read(item: Any, depth: int = 0) -> Any:
        """Convert an item to an array, a sparse matrix or a list. A plain group gives None."""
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
        refuse_unsupported_hdf5(
            path, file, [x for x in items.values() if isinstance(x, h5py.Group)]
        )
        variables = {}
        for name, item in items.items():
            parent = name.rpartition("/")[0].replace("/", ".")
            if name.startswith("#") or parent in variables or isinstance(item, h5py.Datatype):
                continue  # a part of a cell or of a sparse matrix, or no data
            value = read(item)
            if value is not None:
                variables[name.replace("/", ".")] = value
        return variables
