"""What the agreement criterion costs a run: its links, and the measures of ten checkpoints."""

import time
import tracemalloc

import click
import numpy as np
from threadpoolctl import threadpool_limits

from imvc.bench.run.recorder import CheckpointJudge
from imvc.datasets.catalogue import CATALOGUE, SUITE
from imvc.datasets.synthetic import shaped_like


def cost(like: str, n_samples: int) -> tuple[float, float]:
    """Seconds on one thread, and the peak of what it allocates, in MB."""
    data = shaped_like(like, n_samples)
    mask = data.masked("sample", 0.5, 0)
    checkpoints = np.random.RandomState(0).randint(data.n_classes, size=(10, n_samples))
    with threadpool_limits(1):
        started = time.perf_counter()
        judge = CheckpointJudge(data.views, mask, data.n_classes)
        for clusters in checkpoints:
            judge.measure(clusters)
        seconds = time.perf_counter() - started
        tracemalloc.start()  # in a pass of its own, since tracing takes time
        CheckpointJudge(data.views, mask, data.n_classes).measure(checkpoints[0])
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return seconds, megabytes


@click.command(help=__doc__)
@click.option("--like", type=click.Choice(list(CATALOGUE)), multiple=True, default=["landuse_21"])
def main(like: tuple[str, ...]) -> None:
    cost("msrc", 210)  # the first call pays for imports
    for name in SUITE:
        seconds, _ = cost(name, CATALOGUE[name].n_samples)
        click.echo(f"{name}: {seconds:.2f} s, {seconds / 60:.1%} of a minute (target: under 3%)")
    for name in like:
        small, large = np.array(cost(name, 20_000)), np.array(cost(name, 200_000))
        for unit, a, b in zip(("s", "MB"), small, large, strict=True):
            click.echo(f"{name}: {a:.1f} to {b:.1f} {unit}, {b / a:.1f}-fold (target: 12 at most)")


if __name__ == "__main__":
    main()
