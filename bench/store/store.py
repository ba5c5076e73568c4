"""A folder of runs.

A run is written artefacts first and row last, each by an atomic rename. So a kill loses only the
runs in flight, several writers need no lock, and two stores merge by copying.
"""

import logging
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from imvc.bench.store.files import atomic, ensure_writable
from imvc.bench.store.schema import HISTORY, RUNS, SCHEMA_VERSION, RunRecord
from imvc.datasets.errors import InputError

log = logging.getLogger("imvc")


class Store:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser().absolute()

    def ensure_writable(self) -> None:
        for part in ("runs", "history", "artefacts"):
            ensure_writable(self.root / part, "--results")

    def write(self, record: RunRecord) -> None:
        """Store a run. A failure has a file name of its own, so it never replaces a success."""
        run_id = record.row["run_id"]
        done, failed = (self.root / "runs" / f"{run_id}{end}.parquet" for end in ("", "-failed"))
        if record.row["status"] == "failed":
            if not done.exists():
                _write_table(failed, [record.row], RUNS)
            return
        self.write_artefacts(record)
        _write_table(done, [record.row], RUNS)
        failed.unlink(missing_ok=True)

    def write_artefacts(self, record: RunRecord) -> None:
        import h5py

        run_id = record.row["run_id"]
        if record.arrays:
            with atomic(self.arrays_path(run_id)) as path, h5py.File(path, "w") as file:
                for name, array in record.arrays.items():
                    file[name] = array
        if record.history:
            rows = [{"run_id": run_id} | point for point in record.history]
            _write_table(self.root / "history" / f"{run_id}.parquet", rows, HISTORY)

    def runs(self) -> pd.DataFrame:
        """One row per run. Of several copies, a success beats a failure, and then the newest."""
        runs = self._read("runs", RUNS)
        if (runs["schema_version"] > SCHEMA_VERSION).any():
            raise InputError(
                f"{self.root} holds runs in format {runs['schema_version'].max()}, and this "
                f"release reads up to format {SCHEMA_VERSION}. Upgrade imvc-bench."
            )
        ranked = runs.assign(usable=runs["status"] != "failed")
        ranked = ranked.sort_values(["run_id", "usable", "finished_at"], kind="stable")
        latest = ranked.drop_duplicates("run_id", keep="last")
        return latest.drop(columns="usable").reset_index(drop=True)

    def history(self, run_ids: Collection[str]) -> pd.DataFrame:
        wanted = ds.field("run_id").isin(pa.array(list(run_ids), pa.string()))
        points = self._read("history", HISTORY, wanted)
        return points.drop_duplicates(["run_id", "epoch", "kind", "name"], keep="last")

    def arrays(self, run_id: str, names: Collection[str]) -> dict[str, np.ndarray]:
        """Those of the named arrays that the run has."""
        import h5py

        if not (path := self.arrays_path(run_id)).exists():
            return {}
        with h5py.File(path) as file:
            return {name: file[name][()] for name in names if name in file}

    def snapshot_epochs(self, run_id: str) -> list[int]:
        import h5py

        if not (path := self.arrays_path(run_id)).exists():
            return []
        with h5py.File(path) as file:
            return sorted(map(int, file.get("snapshots", ())))

    def arrays_path(self, run_id: str) -> Path:
        return self.root / "artefacts" / f"{run_id}.h5"

    def _read(
        self, part: str, schema: pa.Schema, where: ds.Expression | None = None
    ) -> pd.DataFrame:
        def read(paths: list[Path]) -> pa.Table:
            files = ds.dataset([str(path) for path in paths], schema, format="parquet")
            return files.to_table(filter=where)

        paths = sorted((self.root / part).glob("[!._]*.parquet"))
        try:
            return read(paths).to_pandas()
        except (OSError, pa.ArrowException):
            tables = [schema.empty_table()]
        for path in paths:
            try:
                tables.append(read([path]))
            except FileNotFoundError:
                pass  # a failure that another process has just made good
            except (OSError, pa.ArrowException) as error:
                if getattr(error, "errno", None):  # the system's fault, and not the file's
                    raise
                # pandas skips names that start with _, and would fail on this file otherwise.
                with suppress(OSError):
                    path.replace(path.with_name(f"_damaged-{path.name}"))
                log.warning("%s is damaged, and is set aside. Its runs count as not done.", path)
        return pa.concat_tables(tables).to_pandas()


def _write_table(path: Path, rows: list[dict[str, object]], schema: pa.Schema) -> None:
    with atomic(path) as temporary:
        table = pa.Table.from_pylist(rows, schema)
        pq.write_table(table, temporary, compression="zstd", write_statistics=False)
