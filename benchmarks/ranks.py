"""How often does the verdict across datasets separate equal methods, and how often unequal ones?

A score is the sum of its dataset's level, the method's own fit to that dataset, and the mean of
three seeds. Methods differ from dataset to dataset by 5 points, and from seed to seed by 2.
"""

from itertools import product

import click
import numpy as np

from imvc.bench.analysis.ranking import mean_ranks, signed_rank_p
from imvc.bench.analysis.statistics import LEVEL, holm

SPREAD = np.hypot(5, 2 / np.sqrt(3))
LEADS = (5, 10)


def separated(scores: np.ndarray, rival: int | None) -> np.ndarray:
    """Return which methods are told from the rival, or else from the leader."""
    leads = scores[:, :, None] - scores[:, None, :]
    if rival is None:
        rival = int(mean_ranks(leads, np.ones((1, len(scores)))).argmin())
    others = np.delete(np.arange(scores.shape[1]), rival)
    return holm([signed_rank_p(leads[:, other, rival]) for other in others]) < LEVEL


def simulate(datasets: int, methods: int, draws: int) -> list[float]:
    """Return the error against a named method and against the leader, then each lead's power."""
    rng = np.random.default_rng(0)
    found = []
    for _ in range(draws):
        scores = SPREAD * rng.normal(size=(datasets, methods))
        errors = [separated(scores, rival).any() for rival in (0, None)]
        first = np.arange(methods) == 0
        powers = [separated(scores + lead * first, 0).mean() for lead in LEADS]
        found.append(errors + powers)
    return list(100 * np.mean(found, axis=0))


@click.command(help=__doc__)
@click.option("--draws", default=1000)
def main(draws: int) -> None:
    click.echo("datasets  methods  error (named, leader)  power at 5 and 10 points")
    for datasets, methods in product((8, 16), (2, 5, 25)):
        figures = "".join(f"{x:10.1f}" for x in simulate(datasets, methods, draws))
        click.echo(f"{datasets:8} {methods:8} {figures}")


if __name__ == "__main__":
    main()
