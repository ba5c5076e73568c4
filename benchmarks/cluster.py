"""How often `bench cluster` finds groups that are not there, or misses them, and how long it takes.

    python benchmarks/cluster.py [without] [with] [limits] [speed]

All data is generated. Times are the whole command's CPU seconds on one thread.
Exits 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path

import click
import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from imvc.bench.commands.cluster.structure import Answer, Sample
from imvc.datasets import Dataset, hide, load_dataset, make_mask

Rng = np.random.Generator
Kind = Callable[[Rng, int, tuple[int, int]], list[np.ndarray]]
"""Makes two views of so many samples and these widths."""

SETS_PER_KIND = 10
SIZES = (120, 300)
WIDTHS = ((200, 60), (40, 30), (8, 5), (500, 100), (100, 12))


def normal(rng: Rng, n: int, widths: tuple[int, int]) -> list[np.ndarray]:
    """Return independent normal features."""
    return [rng.normal(size=(n, width)) for width in widths]


def uniform(rng: Rng, n: int, widths: tuple[int, int]) -> list[np.ndarray]:
    """Return independent uniform features."""
    return [rng.random((n, width)) for width in widths]


def _from_factors(rng: Rng, factors: np.ndarray, widths: tuple[int, int]) -> list[np.ndarray]:
    """Return views that are noisy mixtures of the same factors."""
    views = []
    for noise in normal(rng, len(factors), widths):
        loadings = 0.6 * rng.normal(size=(factors.shape[1], noise.shape[1]))
        views.append(factors @ loadings + noise)
    return views


def correlated(rng: Rng, n: int, widths: tuple[int, int]) -> list[np.ndarray]:
    """Return one normal cloud, with one to five factors that the views share."""
    return _from_factors(rng, rng.normal(size=(n, rng.integers(1, 6))), widths)


def heavy_tails(rng: Rng, n: int, widths: tuple[int, int]) -> list[np.ndarray]:
    """Return a correlated cloud in which some samples lie far out: Student's t, 4 degrees."""
    lengths = np.sqrt(4 / rng.chisquare(4, (n, 1)))
    return [lengths * view for view in correlated(rng, n, widths)]


def skewed(rng: Rng, n: int, widths: tuple[int, int]) -> list[np.ndarray]:
    """Return correlated log-normal features."""
    return [np.exp(0.6 * view) for view in correlated(rng, n, widths)]


def uneven_noise(rng: Rng, n: int, widths: tuple[int, int]) -> list[np.ndarray]:
    """Return independent features, with some samples noisier than others."""
    noisiness = rng.lognormal(0, 0.4, (n, 1))
    return [noisiness * view for view in normal(rng, n, widths)]


def depth_alone(rng: Rng, n: int, widths: tuple[int, int]) -> list[np.ndarray]:
    """Return counts, low or high, in which the samples differ only in their depth."""
    depths = rng.lognormal(0, 0.6, (n, 1))
    views = []
    for width in widths:
        means = depths * rng.lognormal(rng.uniform(0, 4), 1.5, width)
        views.append(rng.negative_binomial(10, 10 / (10 + means)))
    return views


def mutations(rng: Rng, n: int, widths: tuple[int, int]) -> list[np.ndarray]:
    """Return independent sparse mutations, beside a view of noise."""
    rates = rng.beta(0.6, 12, 5 * widths[0])
    return [rng.random((n, len(rates))) < rates, rng.normal(size=(n, widths[1]))]


def gradient(rng: Rng, n: int, widths: tuple[int, int]) -> list[np.ndarray]:
    """Return samples that are spread evenly along a line."""
    return _from_factors(rng, rng.uniform(-1.7, 1.7, (n, 1)), widths)


WITHOUT_GROUPS: tuple[Kind, ...] = (
    normal,
    uniform,
    correlated,
    heavy_tails,
    skewed,
    uneven_noise,
    depth_alone,
    mutations,
)


def three_groups(corners: np.ndarray) -> Kind:
    """Return a kind with three groups of unit variance, whose centres lie so in each view."""

    def make(rng: Rng, n: int, widths: tuple[int, int]) -> list[np.ndarray]:
        """Return the views, each with the centres in a random plane."""
        centres = corners[np.arange(n) % 3]
        views = []
        for noise in normal(rng, n, widths):
            plane = np.linalg.qr(rng.normal(size=(noise.shape[1], 2)))[0]
            views.append(centres @ plane.T + noise)
        return views

    return make


TRIANGLE = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
ROW = np.array([[0, 0], [1, 0], [2, 0]])


def generated(kind: Kind, seed: int) -> Dataset:
    """Return one set, as `bench cluster` reads it. Ten seeds give ten shapes."""
    n, widths = list(product(SIZES, WIDTHS))[seed % SETS_PER_KIND]
    mask = make_mask(n, 2, rate=0.3 * (seed % 2), seed=seed)
    views = [view.astype(np.float32) for view in kind(np.random.default_rng(seed), n, widths)]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "set.npz"), *hide(views, mask))
        return load_dataset(Path(folder, "set.npz"))


def answers(name: str, kind: Kind, seeds: Iterable[int]) -> Counter[Answer]:
    """Print and return how often each answer is given at three clusters."""
    found: Counter[Answer] = Counter()
    for seed in seeds:
        dataset = generated(kind, seed)
        sample = Sample(dataset, dataset.prepared(dataset.present, 3), dataset.present, 3)
        found[sample.against_copies([3])["Structure"][3]] += 1
    click.echo(f"  {name}: " + ", ".join(f"{found[answer]} {answer}" for answer in Answer))
    return found


def without_groups(seeds: range) -> bool:
    """Count the false findings, and return whether there are at most 4 in 80."""
    false = sum(answers(kind.__name__, kind, seeds)[Answer.GROUPS] for kind in WITHOUT_GROUPS)
    click.echo(f"Without groups: {false} of {len(seeds) * len(WITHOUT_GROUPS)} have them (≤ 4)")
    return false <= 4


def with_groups(seeds: range) -> bool:
    """Return whether three groups that lie 4 standard deviations apart are always found."""
    found = answers("in a triangle", three_groups(4 * TRIANGLE), seeds)
    found += answers("in a row", three_groups(4 * ROW), seeds)
    click.echo(f"Three groups 4 sd apart: {found[Answer.GROUPS]} of {found.total()} found (all)")
    return found[Answer.GROUPS] == found.total()


def limits(seeds: range) -> bool:
    """Print the answers on data that the test is known to get wrong at times. It has no target."""
    click.echo("Limits:")
    answers("an even gradient", gradient, seeds)
    answers("three groups 3 sd apart", three_groups(3 * TRIANGLE), seeds)
    return True


def save_patients(folder: Path) -> pd.Series:
    """Write RNA counts, proteins and a clinical table of four subtypes. Return the subtypes."""
    rng = np.random.default_rng(0)
    n = 260
    ids = pd.Index([f"PT-{index:04d}" for index in range(n)], name="patient")
    subtypes = rng.choice(4, n, p=[0.4, 0.3, 0.2, 0.1])
    effects = rng.normal(0, 0.9, (4, 6000)) * (rng.random((4, 6000)) < 0.02)
    means = np.exp(rng.normal(4, 2, 6000) + effects[subtypes]) * rng.lognormal(0, 0.45, (n, 1))
    genes = pd.DataFrame(rng.negative_binomial(4, 4 / (4 + means)), ids).add_prefix("gene")
    genes.sample(220, random_state=0).T.to_csv(folder / "rna.csv", index_label="gene")
    effects = rng.normal(0, 0.6, (4, 300)) * (rng.random((4, 300)) < 0.2)
    levels = rng.normal(22, 2, 300) + effects[subtypes] + rng.normal(size=(n, 300))
    levels[rng.random(levels.shape) < 0.06] = np.nan
    proteins = pd.DataFrame(levels.round(3), ids).add_prefix("protein")
    proteins.sample(150, random_state=1).to_csv(folder / "proteins.csv")
    clinical = {"age": rng.normal(58, 10, n).round(), "sex": rng.choice(["F", "M"], n)}
    clinical["site"] = rng.choice(["Leeds", "Oslo"], n)
    pd.DataFrame(clinical, ids).to_csv(folder / "clinical.csv")
    return pd.Series(subtypes, ids)


def save_many_samples(folder: Path) -> pd.Series:
    """Write 4,700 samples of three groups in two 170-wide views. Return the groups."""
    rng = np.random.default_rng(0)
    ids = pd.Index([f"s{index}" for index in range(4700)], name="sample")
    groups = np.arange(len(ids)) % 3
    for name in ("first", "second"):
        view = 0.4 * rng.normal(size=(3, 170))[groups] + rng.normal(size=(len(ids), 170))
        pd.DataFrame(view.round(4), ids).add_prefix(name).to_csv(folder / f"{name}.csv")
    return pd.Series(groups, ids)


def is_quick(save: Callable[[Path], pd.Series], clusters: str, target: float) -> bool:
    """Time the whole command on the data that `save` writes, and return whether it is in time."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "data").mkdir()
        truth = save(folder / "data")
        line = f"cluster data --clusters {clusters} --out out"
        process = subprocess.Popen(
            [sys.executable, "-m", "imvc.bench", *line.split()],
            cwd=folder,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"bench {line} failed.")
        found = pd.read_csv(folder / "out/clusters.csv", index_col="id")["cluster"]
    seconds = usage.ru_utime + usage.ru_stime
    click.echo(
        f"{len(found)} samples, --clusters {clusters}: {seconds:.1f} s (< {target}); "
        f"{found.nunique()} clusters, ARI {adjusted_rand_score(truth[found.index], found):.2f}"
    )
    return seconds < target


def speed(seeds: range) -> bool:
    """Return whether both timings meet their targets. Their data does not depend on the seeds."""
    met = [is_quick(save_patients, "2-8", 20), is_quick(save_many_samples, "3", 12)]
    return all(met)


PARTS = {"without": without_groups, "with": with_groups, "limits": limits, "speed": speed}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--first-seed", default=100, help="Of each kind's ten sets.")
def main(parts: tuple[str, ...], first_seed: int) -> None:
    """Measure the parts that are named, or all of them."""
    seeds = range(first_seed, first_seed + SETS_PER_KIND)
    with threadpool_limits(1):
        met = [PARTS[part](seeds) for part in parts or PARTS]
    sys.exit(int(not all(met)))


if __name__ == "__main__":
    main()
