"""Time and memory of loading two views of 50 features, at 20,000 and 200,000 samples.

    python benchmarks/loading.py

Each load runs in a process of its own. Memory is the growth of that process's peak.
"""

import multiprocessing
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from imvc.bench.run.meter import PeakMemory
from imvc.datasets.read_options import ReadOptions
from imvc.datasets.user_files import read_paths
from imvc.datasets.writers import write_views

SIZES, WIDTH = (20_000, 200_000), 50


def write(folder: Path, n: int) -> None:
    views = list(np.random.default_rng(0).normal(size=(2, n, WIDTH)).round(5).astype(np.float32))
    labels = np.arange(n) % 10
    for suffix in (".mat", ".npz"):
        write_views(folder / f"data{suffix}", suffix, views, labels=labels)
    with h5py.File(folder / "data.h5", "w") as file:
        file["view_0"], file["view_1"], file["labels"] = *views, labels
    for kind, save in (("csv", pa.csv.write_csv), ("parquet", pa.parquet.write_table)):
        (folder / kind).mkdir()
        for index, view in enumerate(views):
            columns = {f"f{column}": values for column, values in enumerate(view.T.copy())}
            ids = {"id": [f"s{row}" for row in range(n)]}
            save(pa.table(ids | columns), folder / kind / f"view{index}.{kind}")


def measure(path: Path) -> tuple[float, float]:
    with PeakMemory() as before:
        pass
    with PeakMemory() as during:
        start = time.perf_counter()
        dataset, _ = read_paths([path], ReadOptions())
        seconds = time.perf_counter() - start
    assert dataset.view_dims == (WIDTH, WIDTH)
    return seconds, during.megabytes - before.megabytes


def main() -> None:
    print(f"{'file':10} {'samples':>8} {'data MB':>8} {'seconds':>8} {'peak MB':>8}")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for n in SIZES:
            with tempfile.TemporaryDirectory() as scratch:
                write(Path(scratch), n)
                for path in sorted(Path(scratch).iterdir()):
                    seconds, memory = pool.apply(measure, [path])
                    size = 8 * WIDTH * n / 1e6
                    print(f"{path.name:10} {n:8} {size:8.0f} {seconds:8.2f} {memory:8.0f}")


if __name__ == "__main__":
    main()
