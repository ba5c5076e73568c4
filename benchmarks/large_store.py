"""`bench report` over 3,000 and over 30,000 stored runs, each in a file of its own.

    python benchmarks/large_store.py

The scores are made up. Exits 1 if ten times the runs take over ten times as long.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from grid import seconds_of

from imvc.bench.metrics import METRICS
from imvc.bench.plan.run_spec import digest
from imvc.bench.store.schema import RunRecord
from imvc.bench.store.store import Store

METHODS = range(20)
RATES = (0.1, 0.3, 0.5, 0.7, 0.9)
SEEDS = range(10)


def fill(folder: Path, datasets: int) -> None:
    seconds_of("run --methods random --rates 0.5 --seeds 0", folder / "model")
    (model,) = pq.read_table(folder / "model/results/runs").to_pylist()
    store = Store(folder / "results")
    rng = np.random.default_rng(0)
    for cell in product(METHODS, range(datasets), RATES, SEEDS):
        method, dataset, rate, seed = cell
        names = dict.fromkeys(("method", "method_title", "settings_id"), f"method{method}")
        place = {"dataset": f"data{dataset}", "rate": rate, "seed": seed, "run_id": digest(cell)}
        scores = {prefix + name: rng.random() for name in METRICS for prefix in ("", "chosen_")}
        store.write(RunRecord(model | names | place | scores))


def report_seconds(datasets: int) -> np.ndarray:
    """Of the first report, and of the next."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        fill(folder, datasets)
        first, again = (seconds_of("report", folder) for _ in range(2))
        count = len(Store(folder / "results").runs())
    print(f"{count} runs: the first report takes {first:.1f} s, and the next {again:.1f} s")
    return np.array([first, again])


def main() -> None:
    few, many = report_seconds(3), report_seconds(30)
    first, again = many / few
    print(f"That is {first:.1f} and {again:.1f} times as long (≤ 10).")
    sys.exit(int(max(first, again) > 10))


if __name__ == "__main__":
    main()
