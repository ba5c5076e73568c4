"""A folder of parquet files, read as one table."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from imvc.bench.store.files import atomic

_OnDamage = Callable[[Path, Exception], None]
_FILE = "__filename"
_FORMAT = ds.ParquetFileFormat(page_checksum_verification=True)
_FILES_WORTH_AN_INDEX = 100


def write_table(path: Path, table: pa.Table) -> None:
    """Write a table atomically, with compression and page checksums."""
    with atomic(path) as temporary:
        pq.write_table(
            table, temporary, compression="zstd", write_statistics=False, write_page_checksum=True
        )


def parquet_files(folder: Path) -> list[Path]:
    """List a folder's parquet files by name, except those that start with `.` or `_`."""
    names = sorted(os.listdir(folder)) if folder.is_dir() else []  # noqa: PTH208
    return [folder / name for name in names if name.endswith(".parquet") and name[0] not in "._"]


def read_files(paths: Sequence[Path], schema: pa.Schema, on_damage: _OnDamage) -> pa.Table:
    """Read the files as one table. Skip each damaged file, and pass it to `on_damage`."""
    return _read_undamaged(paths, schema, on_damage).select(schema.names)


def read_indexed(folder: Path, schema: pa.Schema, on_damage: _OnDamage) -> pa.Table:
    """Read a folder's files as `read_files` does, using a hidden index as a cache.

    The index supplies the rows of the files whose size and time have not changed. It is rewritten
    when it lacks many files.
    """
    stamps = {}
    for path in parquet_files(folder):
        with suppress(FileNotFoundError):
            status = path.stat()
            stamps[path] = f"{path.name} {status.st_size} {status.st_mtime_ns}"
    # Columns are only ever added, so their number tells the releases' indexes apart.
    index = folder / f".index-{len(schema)}"
    stamped = schema.append(pa.field("stamp", pa.string()))
    try:
        known = _read([index], stamped).select(stamped.names)
    except (OSError, pa.ArrowException):
        known = stamped.empty_table()
    known = known.filter(pc.is_in(known["stamp"], pa.array(stamps.values(), pa.string())))
    indexed = set(known["stamp"].to_pylist())
    new = {path.as_posix(): stamp for path, stamp in stamps.items() if stamp not in indexed}
    fresh = _read_undamaged(list(map(Path, new)), schema, on_damage)
    stamp = pa.array([new[file] for file in fresh[_FILE].to_pylist()], pa.string())
    table = pa.concat_tables([known, fresh.select(schema.names).append_column("stamp", stamp)])
    table = table.combine_chunks()
    if len(new) >= _FILES_WORTH_AN_INDEX:
        with suppress(OSError):  # a store may be read-only
            write_table(index, table)
    return table.select(schema.names)


def format_of(path: Path) -> int:
    """Return the newest format version in a file, or 0. Later formats keep this one column."""
    with suppress(OSError, pa.ArrowException, KeyError, TypeError, ValueError):
        return int(pc.max(pq.read_table(path)["schema_version"]).as_py())
    return 0


def _read(paths: Sequence[Path], schema: pa.Schema) -> pa.Table:
    """Read the files as one table, with a column for each row's file. Raise if any is damaged."""
    files = ds.dataset([path.as_posix() for path in paths], schema, _FORMAT)
    table = files.to_table([*schema.names, _FILE])
    if table["run_id"].null_count:
        raise pa.ArrowInvalid("it holds no runs")
    return table


def _read_undamaged(paths: Sequence[Path], schema: pa.Schema, on_damage: _OnDamage) -> pa.Table:
    """Read the files at once, or if that fails, one by one without the damaged ones."""
    with suppress(OSError, pa.ArrowException):
        return _read(paths, schema)
    tables = [_read([], schema)]
    for path in paths:
        try:
            tables.append(_read([path], schema))
        except FileNotFoundError:
            pass  # a failed run that another process has just replaced with a success
        except (OSError, pa.ArrowException) as error:
            on_damage(path, error)
    return pa.concat_tables(tables)
