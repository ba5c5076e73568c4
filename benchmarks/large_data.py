"""Wide sparse counts with k-means, and many samples with Graph, each on one core.

    python benchmarks/large_data.py [sparse] [graph]

Exits 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import scipy

from imvc.bench import load_runs

CLASSES = 10


def run(folder: Path, method: str) -> tuple[float, float, float]:
    """Return the fit's CPU seconds, the whole command's peak in GB, and the ACC."""
    line = f"run --methods {method} --datasets data --rates 0.5 --seeds 0 --jobs 1"
    command = [sys.executable, "-m", "imvc.bench", *line.split()]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"bench {line} failed.")
    (row,) = load_runs(folder / "results").to_dict("records")
    return row["cpu_seconds"], usage.ru_maxrss * 1024 / 1e9, 100 * row["acc"]


def save_dense(folder: Path, n_samples: int, n_views: int) -> np.ndarray:
    """Views of 50 features, in which the classes overlap a little. Returns the labels."""
    rng, labels = np.random.default_rng(0), np.arange(n_samples) % CLASSES
    (folder / "data").mkdir(parents=True)
    np.save(folder / "data/labels.npy", labels)
    for index in range(n_views):
        view = rng.normal(size=(CLASSES, 50))[labels] + 1.5 * rng.normal(size=(n_samples, 50))
        np.save(folder / f"data/view{index}.npy", view.astype(np.float32))
    return labels


def save_sparse(folder: Path) -> None:
    """100,000 × 30,000 counts at 1%. A tenth of each document's words are its class's own."""
    n, width, words = 100_000, 30_000, 300
    labels, rng = save_dense(folder, n, 1), np.random.default_rng(1)
    columns = rng.integers(width, size=(n, words), dtype=np.int32)
    columns[:, : words // 10] = 500 * labels[:, None] + rng.integers(500, size=(n, words // 10))
    entries = np.ones(n * words, np.float32), columns.ravel(), np.arange(n + 1) * words
    counts = scipy.sparse.csr_array(entries, shape=(n, width))
    counts.sum_duplicates()
    scipy.sparse.save_npz(folder / "data/words.npz", counts, compressed=False)


def sparse(folder: Path) -> bool:
    save_sparse(folder)
    _, peak, acc = run(folder, "kmeans")
    click.echo(f"100,000 × 30,000 at 1%, with kmeans: {peak:.2f} GB (< 4), ACC {acc:.1f}")
    return peak < 4


def growth(folder: Path, method: str) -> bool:
    found = []
    for n_samples in (20_000, 200_000):
        save_dense(folder / str(n_samples), n_samples, 2)
        found.append(run(folder / str(n_samples), method))
    (small, _, _), (large, peak, acc) = found
    click.echo(
        f"{method}: {small:.1f} s at 20,000 samples and {large:.1f} s at 200,000 (< 180), "
        f"{large / small:.1f}-fold (≤ 13), in {peak:.2f} GB (< 2), with ACC {acc:.1f}"
    )
    return large < 180 and large / small <= 13 and peak < 2


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(["sparse", "graph"]))
def main(parts: tuple[str, ...]) -> None:
    met = []
    for part in parts or ("sparse", "graph"):
        with tempfile.TemporaryDirectory() as folder:
            met.append(sparse(Path(folder)) if part == "sparse" else growth(Path(folder), part))
    sys.exit(int(not all(met)))


if __name__ == "__main__":
    main()
