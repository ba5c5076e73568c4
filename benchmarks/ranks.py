"""How often does the verdict across datasets separate equal methods, and how often unequal ones?

A score is the method's own fit to a dataset plus the mean of three seeds. Methods differ from
dataset to dataset by 5 points, and from seed to seed by 2. Exits 1 if the confidence set errs in
more than 6% of the tables.
"""

import sys

import click
import numpy as np

from imvc.bench.analysis.confidence_set import confidence_set_p
from imvc.bench.analysis.ranking import signed_rank_p
from imvc.bench.analysis.significance import LEVEL, holm

SPREAD = np.hypot(5, 2 / np.sqrt(3))
LEADS = (5, 10)
MOST_ERRORS = 6
CASES = [
    (8, 2, "equal"),
    (8, 5, "equal"),
    (8, 25, "equal"),
    (16, 2, "equal"),
    (16, 5, "equal"),
    (16, 25, "equal"),
    (16, 25, "unequal"),
    (16, 25, "holes"),
]


def equal_methods(datasets: int, methods: int, kind: str, rng: np.random.Generator) -> np.ndarray:
    """Return datasets × methods. `unequal` has spreads from 2 to 15; `holes` also lacks a tenth."""
    spreads = SPREAD if kind == "equal" else rng.permutation(np.linspace(2, 15, methods))
    scores = spreads * rng.normal(size=(datasets, methods))
    if kind == "holes":
        scores[rng.random(scores.shape) < 0.1] = np.nan
    return scores


def ruled_out(scores: np.ndarray) -> np.ndarray:
    return confidence_set_p(scores[:, :, None] - scores[:, None, :]) < LEVEL


def told_from_first(scores: np.ndarray) -> np.ndarray:
    return holm([signed_rank_p(rival - scores[:, 0]) for rival in scores.T[1:]]) < LEVEL


def simulate(datasets: int, methods: int, kind: str, draws: int) -> list[float]:
    """Return, in percent, the set's error and power at each lead, and then the named test's."""
    rng = np.random.default_rng(0)
    tables = [equal_methods(datasets, methods, kind, rng) for _ in range(draws)]
    is_first = np.arange(methods) == 0
    figures = []
    for test in (ruled_out, told_from_first):
        figures.append(np.mean([test(scores).any() for scores in tables]))
        for lead in LEADS:
            found = [test(scores + lead * is_first)[1 - methods :] for scores in tables[::10]]
            figures.append(np.mean(found))
    return [100 * float(figure) for figure in figures]


@click.command(help=__doc__)
@click.option("--draws", default=2000)
def main(draws: int) -> None:
    click.echo("datasets methods spreads   the set, then a named method: error, power at 5 and 10")
    errors = []
    for datasets, methods, kind in CASES:
        figures = simulate(datasets, methods, kind, draws)
        errors.append(figures[0])
        click.echo(f"{datasets:8} {methods:7} {kind:8}" + "".join(f"{x:8.1f}" for x in figures))
    sys.exit(int(max(errors) > MOST_ERRORS))


if __name__ == "__main__":
    main()
