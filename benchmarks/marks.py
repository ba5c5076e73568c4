"""How often do Table 1's marks call an equal method worse, and how often do they see a real gap?

Scores are normal: a method's own noise, and a mask's effect that all methods share.
"""

from collections.abc import Callable
from functools import cache

import click
import numpy as np
import pandas as pd
import scipy

from imvc.bench.analysis.significance import LEVEL, holm, mean_interval, pair_tests
from imvc.bench.store.reference import reference_store

Spreads = Callable[[np.random.Generator, int], np.ndarray]


def reference_spreads() -> np.ndarray:
    """Over seeds, of ACC and NMI, in each reference cell on LandUse-21 with three or more."""
    runs = reference_store().runs().query("status == 'ok' and dataset == 'landuse_21'")
    cells = runs.groupby(["settings_id", "mask_protocol", "rate"])[["acc", "nmi"]]
    return 100 * cells.std()[cells.size() >= 3].to_numpy().ravel()


def ours(scores: np.ndarray, best: int) -> np.ndarray:
    return pair_tests(scores).p_holm[best] < LEVEL


def plain(scores: np.ndarray, best: int) -> np.ndarray:
    """Paired t-tests against the highest mean, with Holm's correction over those alone."""
    others = np.delete(np.arange(scores.shape[1]), best)
    p = np.full(scores.shape[1], np.nan)
    p[others] = scipy.stats.ttest_1samp(scores[:, [best]] - scores[:, others], 0).pvalue
    return holm(p) < LEVEL


def pooled(scores: np.ndarray, best: int) -> np.ndarray:
    """Tukey's test on one error for all methods, which assumes equal spreads."""
    seeds, rows = scores.shape
    residuals = scores - scores.mean(axis=0) - scores.mean(axis=1)[:, None] + scores.mean()
    error = np.sqrt(np.square(residuals).sum() / ((seeds - 1) * (rows - 1)) / seeds)
    return scores[:, best].mean() - scores.mean(axis=0) > _tukey(rows, seeds) * error


@cache
def _tukey(rows: int, seeds: int) -> float:
    return float(scipy.stats.studentized_range.isf(LEVEL, rows, (seeds - 1) * (rows - 1)))


def rates(spreads: Spreads, rows: int, seeds: int, gap: float, draws: int) -> dict[str, float]:
    """With no gap, how often any row is called worse; with one, how often the first row is."""
    rng, counts = np.random.default_rng(0), dict.fromkeys([ours, plain, pooled], 0)
    for _ in range(draws):
        scores = spreads(rng, rows) * rng.normal(size=(seeds, rows)) + rng.normal(size=(seeds, 1))
        scores[:, 0] -= gap
        for test in counts:
            worse = test(scores, int(scores.mean(axis=0).argmax()))
            counts[test] += bool(worse[0] if gap else worse.any())
    return {test.__name__: 100 * count / draws for test, count in counts.items()}


def coverage(spreads: Spreads, datasets: int, seeds: int, draws: int) -> float:
    rng = np.random.default_rng(0)
    cells = (
        spreads(rng, datasets)[:, None] * rng.normal(size=(datasets, seeds)) for _ in range(draws)
    )
    return 100 * float(
        np.mean([low <= 0 <= high for low, high in (mean_interval(list(x)) for x in cells)])
    )


@click.command(help=__doc__)
@click.option("--draws", default=4000, help="Of each error rate; a power takes a quarter.")
def main(draws: int) -> None:
    seen = reference_spreads()
    click.echo(
        f"Reference spreads: {np.percentile(seen, [0, 50, 100]).round(2)} (min, median, max)"
    )
    kinds: dict[str, Spreads] = {
        "equal": lambda _, count: np.ones(count),
        "reference": lambda rng, count: rng.choice(seen, count),
        "one of 5×": lambda _, count: np.r_[np.ones(count - 1), 5],
    }
    found = {
        (kind, rows, seeds, gap): rates(spreads, rows, seeds, gap, draws // (4 if gap else 1))
        for kind, spreads in kinds.items()
        for rows, seeds in ((4, 3), (15, 3), (15, 5))
        for gap in (0, 5, 14)
    }
    table = pd.DataFrame(found).T.rename_axis(["spreads", "methods", "seeds", "gap"])
    click.echo(table.unstack("gap").round(1).to_string())
    for datasets, seeds in ((2, 3), (8, 3), (8, 5)):
        covered = coverage(kinds["reference"], datasets, seeds, draws // 4)
        click.echo(f"Intervals on {datasets} datasets and {seeds} seeds cover {covered:.1f}%.")


if __name__ == "__main__":
    main()
