"""The studies of the shipped store, in the order in which they are run."""

from itertools import product
from typing import Any

from reproduced import STUDIES

from imvc.bench.plan.protocol import CLASSICAL, DEEP, OTHER_RATES, PROTOCOL, SMALL_FIRST, UNTRAINED
from imvc.datasets.catalogue import CATALOGUE, FROM_CATALOGUE, SUITE

UNDER_A_SECOND = [*UNTRAINED, "opimc"]
SLOWEST = ["sure", "mcac"]
QUICKER = [name for name in DEEP if name not in SLOWEST]
# The suite's dense datasets keep their runs, whose ids still hold.
NEW = [x for x in SMALL_FIRST if x not in SUITE or CATALOGUE[x].prepare != "none"]


def _cells(methods: list[str], datasets: list[str], **changes: Any) -> list[dict[str, Any]]:
    """Each is the fields of a study."""
    return [
        PROTOCOL | {"methods": method, "datasets": [FROM_CATALOGUE + dataset]} | changes
        for dataset, method in product(datasets, methods)
    ]


def _at_other_rates(methods: list[str]) -> list[dict[str, Any]]:
    return [cell for rate in OTHER_RATES for cell in _cells(methods, SMALL_FIRST, rates=rate)]


STEPS: dict[str, list[dict[str, Any]]] = {
    "1": _cells([*UNTRAINED, *CLASSICAL], SMALL_FIRST),
    "1b": _at_other_rates(UNDER_A_SECOND) + _cells(UNDER_A_SECOND, SMALL_FIRST, mask="mnar"),
    "2": _cells(DEEP, NEW, seeds=0),
    "3": _cells(QUICKER, SMALL_FIRST),
    "4": _cells(SLOWEST, ["scene_15"], seeds=0)
    + _cells(SLOWEST, SMALL_FIRST)
    + _at_other_rates([x for x in (*CLASSICAL, *DEEP) if x not in UNDER_A_SECOND]),
    # These take the shipped runs that lack checkpoints as they are.
    "reproduction": [study | {"reference": True} for study in STUDIES],
}
