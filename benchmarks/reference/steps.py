"""The leaderboard's cells, in the order in which they are run."""

from itertools import product
from typing import Any, NamedTuple

from imvc.bench import Study
from imvc.bench.plan.protocol import CLASSICAL, DEEP, PROTOCOL, RATE, SMALL_FIRST, UNTRAINED
from imvc.datasets.catalogue import CATALOGUE, FROM_CATALOGUE, SUITE

UNDER_A_SECOND = [*UNTRAINED, "opimc"]
SLOWEST = ["sure", "mcac"]
QUICKER = [name for name in DEEP if name not in SLOWEST]
OTHER_RATES = (0.1, 0.3, 0.7, 0.9)
# The suite's dense datasets keep their runs, whose ids still hold.
NEW = [x for x in SMALL_FIRST if x not in SUITE or CATALOGUE[x].prepare != "none"]


class Cell(NamedTuple):
    method: str
    dataset: str
    mask: str = "sample"
    rate: float = RATE
    n_seeds: int = 3

    def study(self, **where: Any) -> Study:
        own = {"methods": self.method, "datasets": FROM_CATALOGUE + self.dataset}
        gaps = {"mask": self.mask, "rates": self.rate, "seeds": list(range(self.n_seeds))}
        return Study(**PROTOCOL | own | gaps | where)


def _cells(methods: list[str], datasets: list[str], **rest: Any) -> list[Cell]:
    return [Cell(method, dataset, **rest) for dataset, method in product(datasets, methods)]


def _at_other_rates(methods: list[str]) -> list[Cell]:
    return [cell for rate in OTHER_RATES for cell in _cells(methods, SMALL_FIRST, rate=rate)]


STEPS: dict[str, list[Cell]] = {
    "1": _cells([*UNTRAINED, *CLASSICAL], SMALL_FIRST),
    "1b": _at_other_rates(UNDER_A_SECOND) + _cells(UNDER_A_SECOND, SMALL_FIRST, mask="mnar"),
    "2": _cells(DEEP, NEW, n_seeds=1),
    "3": _cells(QUICKER, SMALL_FIRST),
    "4": _cells(SLOWEST, ["scene_15"], n_seeds=1)
    + _cells(SLOWEST, SMALL_FIRST)
    + _at_other_rates([x for x in (*CLASSICAL, *DEEP) if x not in UNDER_A_SECOND]),
}
