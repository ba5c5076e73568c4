"""The store, a folder of runs, and the rule for which copy of a run id is kept.

A run is written artefacts first and row last, each by an atomic rename. So a kill loses only the
runs in progress, several writers need no lock, and two stores merge by copying.
"""

import io
import logging
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imvc.bench.metrics import METRICS
from imvc.bench.store import parquet
from imvc.bench.store.files import atomic, ensure_writable
from imvc.bench.store.schema import CONTINGENCY, HISTORY, RUNS, SCHEMA_VERSION, TSNE, RunRecord
from imvc.datasets.errors import InputError

log = logging.getLogger("imvc")
_SEAL = "sealed.txt"
_DAMAGED = "_damaged-"  # pandas skips names that start with _, and would fail on the file otherwise
_RUN_ID = re.compile("[0-9a-f]{20}")
_Result = TypeVar("_Result")


class Store:
    """A folder of stored runs, with their curves, arrays and contingency tables."""

    def __init__(self, root: str | Path, repairs: bool = False) -> None:
        """Refer to the store at `root`, which need not exist yet.

        With `repairs`, damaged files are set aside so that their runs are made again. Only commands
        that train ask for that.
        """
        self.root = Path(root).expanduser().absolute()
        self._repairs = repairs
        self._unreadable: set[Path] = set()

    def _on_damage(self, path: Path, error: Exception) -> None:
        """Warn of a file that failed to open, and set it aside if this store repairs.

        An error with an errno comes from the system and not from damage, so it is raised.
        """
        if getattr(error, "errno", None):
            raise error
        if self._repairs:
            aside = path
            while aside.exists():  # an earlier damaged copy stays too
                aside = aside.with_name(_DAMAGED + aside.name)
            with suppress(OSError):
                path.rename(aside)
            log.warning("%s is damaged, and is set aside. Its runs count as not done.", path)
        elif path not in self._unreadable:
            log.warning(
                "%s is damaged, and is left out. Its training command makes it again.", path
            )
            self._unreadable.add(path)

    def ensure_writable(self) -> None:
        """Create the store's folders. Raise an InputError if it is sealed or not writable."""
        if (self.root / _SEAL).exists():
            raise InputError(
                f"{self.root} holds the reference runs, and its {_SEAL} keeps others out. Use "
                "another --results folder; bench report --reference then shows both side by side."
            )
        for part in ("runs", "history", "artefacts"):
            ensure_writable(self.root / part, "--results")

    def write(self, record: RunRecord) -> None:
        """Store a run. A failure has a file name of its own, so it never replaces a success."""
        run_id = record.row["run_id"]
        row = pa.Table.from_pylist([record.row], RUNS)
        done = self.root / "runs" / f"{run_id}.parquet"
        failed = self.root / "runs" / f"{run_id}-failed.parquet"
        if record.row["status"] == "failed":
            if not done.exists():
                parquet.write_table(failed, row)
            return
        self.write_artefacts(record)
        parquet.write_table(done, row)
        failed.unlink(missing_ok=True)

    def copy_from(self, source: "Store", run_ids: Collection[str]) -> None:
        """Copy these runs' rows, curves and contingency tables from another store."""
        runs = source.runs()
        curves = _records_by_run(source.history(run_ids))
        tables = _records_by_run(source.contingency(run_ids))
        for row in as_rows(runs[runs["run_id"].isin(run_ids)]):
            run_id = row["run_id"]
            self.write(RunRecord(row, curves.get(run_id, []), {}, tables.get(run_id, [])))

    def mark_doubtful(self, doubts: Mapping[str, str]) -> None:
        """Store a reason for doubt with successful runs, by id. It stays until they are rerun."""
        runs = self.runs()
        runs = runs[runs["run_id"].isin(doubts) & (runs["status"] == "ok")]
        for row in as_rows(runs.assign(doubt=runs["run_id"].map(doubts))):
            self.write(RunRecord(row))

    def write_artefacts(self, record: RunRecord) -> None:
        """Write a run's arrays, curves and contingency tables, where it has them."""
        run_id = record.row["run_id"]
        if record.arrays:
            # In memory first: HDF5 does not recover from a write that fails.
            with h5py.File(buffer := io.BytesIO(), "w") as file:
                for name, array in record.arrays.items():
                    file.create_dataset(name, data=array, fletcher32=True)
            with atomic(self.arrays_path(run_id)) as path:
                path.write_bytes(buffer.getbuffer())
        for part, schema, records in (
            ("history", HISTORY, record.history),
            ("contingency", CONTINGENCY, record.contingency),
        ):
            if records:
                table = pa.Table.from_pylist([{"run_id": run_id} | x for x in records], schema)
                parquet.write_table(self.root / part / f"{run_id}.parquet", table)

    def runs(self) -> pd.DataFrame:
        """Return one row per run id, with the columns of the files."""
        unread: dict[Path, Exception] = {}
        runs = parquet.read_indexed(self.root / "runs", RUNS, unread.__setitem__).to_pandas()
        formats = [*runs["schema_version"].dropna().unique(), *map(parquet.format_of, unread)]
        if (newest := max(formats, default=0)) > SCHEMA_VERSION:
            raise InputError(
                f"{self.root} holds runs in format {newest:g}, and this release reads up to format "
                f"{SCHEMA_VERSION}. Upgrade imvc-bench."
            )
        for path, error in unread.items():
            self._on_damage(path, error)
        flags = {name: runs[name].eq(True) for name in ("compiled", "reference", "imported")}
        runs["holdout"] = runs["holdout"].fillna(0)
        # Two rates that differ in their last bits were once stored apart.
        runs, conflicts = deduplicate([runs.assign(rate=runs["rate"].round(12), **flags)])
        for run_id, doubt in conflicts.items():
            runs.loc[runs["run_id"] == run_id, "doubt"] = doubt
        return runs.drop(columns="source")

    def _rows_of(self, run_ids: Collection[str], part: str, schema: pa.Schema) -> pd.DataFrame:
        """Read these runs' rows in the folder `part`: from their own files, or else shared ones."""
        wanted = set(run_ids)
        files = parquet.parquet_files(self.root / part)
        own = [path for path in files if path.stem in wanted]
        shared = [path for path in files if not _RUN_ID.fullmatch(path.stem)]
        rest = pa.array(wanted - {path.stem for path in own}, pa.string())
        older = parquet.read_files(shared, schema, self._on_damage)
        older = older.filter(pc.is_in(older["run_id"], rest))
        newer = parquet.read_files(own, schema, self._on_damage)
        return pa.concat_tables([older, newer]).to_pandas()

    def history(self, run_ids: Collection[str]) -> pd.DataFrame:
        """Return these runs' curves: their losses, scores and agreement by epoch."""
        points = self._rows_of(run_ids, "history", HISTORY)
        return points.drop_duplicates(["run_id", "epoch", "kind", "name"], keep="last")

    def tsne(self, run_ids: Collection[str]) -> pd.DataFrame:
        """Return these runs' stored t-SNE points."""
        paths = parquet.parquet_files(self.root / "tsne")
        points = parquet.read_files(paths, TSNE, self._on_damage).to_pandas()
        points = points[points["run_id"].isin(run_ids)]
        return points.drop_duplicates(["run_id", "panel", "sample"])

    def contingency(self, run_ids: Collection[str]) -> pd.DataFrame:
        """Return these runs' stored contingency tables, under every rule, as one table."""
        counts = self._rows_of(run_ids, "contingency", CONTINGENCY)
        return counts.drop_duplicates(["run_id", "select", "label", "cluster"])

    def arrays(self, run_id: str, names: Collection[str]) -> dict[str, np.ndarray]:
        """Return a run's arrays with these names, leaving out those that it lacks."""

        def read(file: Any) -> dict[str, np.ndarray]:
            """Read the named arrays from the open file."""
            return {name: file[name][()] for name in names if name in file}

        return self._read_hdf5(run_id, read) or {}

    def snapshot_epochs(self, run_id: str) -> list[int]:
        """Return the epochs at which a run's embedding was stored, in order."""
        epochs = self._read_hdf5(run_id, lambda file: sorted(map(int, file.get("snapshots", ()))))
        return epochs or []

    def arrays_path(self, run_id: str) -> Path:
        """Return the path of a run's HDF5 file."""
        return self.root / "artefacts" / f"{run_id}.h5"

    def damaged(self, run_ids: Collection[str], trained: set[str]) -> set[str]:
        """Return the runs that lost arrays to a damaged file, or curves if they are `trained`."""
        lost = set()
        for run_id in run_ids:
            self.arrays(run_id, ["predictions"])
            path = self.arrays_path(run_id)
            is_set_aside = not path.exists() and path.with_name(_DAMAGED + path.name).exists()
            if is_set_aside or path in self._unreadable:
                lost.add(run_id)
        without_curves = trained - set(self.history(trained)["run_id"])
        history = self.root / "history"
        if any(history.glob(f"{_DAMAGED}*")) or history in {x.parent for x in self._unreadable}:
            lost |= without_curves
        return lost

    def _read_hdf5(self, run_id: str, read: Callable[[Any], _Result]) -> _Result | None:
        """Apply `read` to a run's open HDF5 file. Return None if it is missing or damaged."""
        if not (path := self.arrays_path(run_id)).exists():
            return None
        try:
            # Files are replaced and never changed, and many shared disks have no locks.
            with h5py.File(path, locking=False) as file:
                return read(file)
        except (OSError, KeyError, RuntimeError, ValueError) as error:
            self._on_damage(path, error)
            return None


class Deduplicated(NamedTuple):
    """The runs that remain after duplicates are dropped, and the conflicts among them."""

    runs: pd.DataFrame
    """One row for each id. Its `source` is the index of the table that it came from."""
    conflicts: dict[str, str]
    """A message for each run id of which another successful copy has different scores."""


def deduplicate(tables: Sequence[pd.DataFrame]) -> Deduplicated:
    """Keep one copy of each run id from the tables, and report the copies that conflict.

    A failure loses to any other copy. Then the earlier table wins, then the newest run, and then a
    copy that is marked as doubtful.
    """
    copies = pd.concat([table.assign(source=index) for index, table in enumerate(tables)])
    sort_keys = {  # the copy that sorts last is kept
        "usable": copies["status"] != "failed",
        "precedence": -copies["source"],
        "finished_at": copies["finished_at"],
        "doubted": copies["doubt"].notna(),
    }
    ranked = copies.assign(**sort_keys).sort_values(["run_id", *sort_keys], kind="stable")
    is_superseded = ranked.duplicated("run_id", keep="last")
    kept = ranked.loc[~is_superseded, copies.columns].reset_index(drop=True)
    return Deduplicated(kept, _conflicts(kept, ranked[is_superseded]))


def _conflicts(kept: pd.DataFrame, others: pd.DataFrame) -> dict[str, str]:
    """Return a message, by run id, where a dropped success differs from the kept success."""
    pairs = others.merge(kept[["run_id", "status", *METRICS]], on="run_id", suffixes=("", "_kept"))
    conflicts = {}
    for run in pairs.to_dict("records"):
        if run["status"] != "ok" or run["status_kept"] != "ok":
            continue
        if any(abs(run[metric] - run[f"{metric}_kept"]) > 1e-9 for metric in METRICS):
            conflicts[run["run_id"]] = (
                f"In doubt: another result exists for seed {run['seed']}, with ACC "
                f"{100 * run['acc']:.2f} on {run['hardware']}."
            )
    return conflicts


def as_rows(runs: pd.DataFrame) -> list[dict[str, Any]]:
    """Convert a table of runs to dictionaries of plain Python values, with None for nulls."""
    return list(pa.Table.from_pandas(runs, RUNS, preserve_index=False).to_pylist())


def _records_by_run(table: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """Group a table's rows by run id, as lists of dictionaries."""
    return {run_id: rows.to_dict("records") for run_id, rows in table.groupby("run_id")}
