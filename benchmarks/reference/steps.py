"""The studies of the shipped store, in the order in which they are run.

Each study is a dictionary of `Study` fields, and is the unit of work of one process.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

from imvc.bench.analysis.reproduction import FIGURE3_STUDIES
from imvc.bench.plan.protocol import CLASSICAL, DEEP, OTHER_RATES, PROTOCOL, SEEDS, SMALL_FIRST
from imvc.bench.plan.study_files import shipped_study
from imvc.datasets.catalogue import CATALOGUE, FROM_CATALOGUE, STAND_INS

Fields = dict[str, Any]

SMALL_TWO = ["landuse_21", "100leaves"]
LARGE_TWO = ["hdigit", "noisy_mnist_10k"]
TABLE1_DATASETS = [*SMALL_TWO, *LARGE_TWO]
TABLE1_RATES = [0.5, 0.3, 0.7]
CALTECH = "caltech101_20_rebuilt"
FIGURE3_EPOCHS = {
    STAND_INS[study.datasets[0]]: study.snapshots for study in map(shipped_study, FIGURE3_STUDIES)
}

CROSS_VIEW = ["hsacc", "comp", "dcp"]
OTHER_DEEP = ["divide", "proimp", "rpcic", "mrl_cal", "dsimvc", "icmvc"]
SLOWEST = ["sure", "mcac"]
UNDER_A_SECOND = ["random", "kmeans", "graph", "concur", "opimc"]
_SHARDS = 5  # of an ablation or a sweep, so that several processes can share it


def _study(method: str, dataset: str, **fields: Any) -> Fields:
    return {"methods": method, "datasets": [FROM_CATALOGUE + dataset], **fields}


def _untuned(method: str, dataset: str, rate: float, seed: int, mask: str = "sample") -> Fields:
    study = _study(method, dataset, rates=rate, seeds=seed, mask=mask)
    if (method, rate, seed, mask) == ("hsacc", 0.5, 0, "sample") and dataset in FIGURE3_EPOCHS:
        study["snapshots"] = FIGURE3_EPOCHS[dataset]
    return study


def _table1(
    methods: Sequence[str], datasets: Sequence[str], seed: int, mask: str = "sample"
) -> list[Fields]:
    cells = product(datasets, TABLE1_RATES, methods)
    return [_untuned(method, dataset, rate, seed, mask) for dataset, rate, method in cells]


def _hsacc_table1(seed: int) -> list[Fields]:
    """Return Table 1 for HSACC, COMP and DCP, and for HSACC under its released mask."""
    return [
        *_table1(CROSS_VIEW, SMALL_TWO, seed),
        *_table1(["hsacc"], SMALL_TWO, seed, mask="hsacc"),
        *_table1(CROSS_VIEW, LARGE_TWO, seed),
        *(_untuned("hsacc", dataset, 0.5, seed, mask="hsacc") for dataset in LARGE_TWO),
    ]


def _varied(kind: str, dataset: str, seeds: Sequence[int]) -> list[Fields]:
    shards = _SHARDS * len(seeds)
    return [
        _study("hsacc", dataset, kind=kind, seeds=seeds, shard=(shard, shards))
        for shard in range(shards)
    ]


def _board(
    methods: Sequence[str], datasets: Sequence[str] = SMALL_FIRST, **changes: Any
) -> list[Fields]:
    cells = product(datasets, methods)
    return [PROTOCOL | _study(method, dataset, **changes) for dataset, method in cells]


def _on_all_views(methods: str) -> list[Fields]:
    view_counts = {name: len(CATALOGUE[name].widths) for name in SMALL_FIRST}
    return [
        PROTOCOL | _study(methods, dataset, views=list(range(count)))
        for dataset, count in view_counts.items()
        if count > 2
    ]


_QUICK = ",".join(UNDER_A_SECOND)
STEPS: dict[str, list[Fields]] = {
    "1": [
        *(
            _study("concur,graph,kmeans", dataset, rates=TABLE1_RATES, seeds=SEEDS)
            for dataset in TABLE1_DATASETS
        ),
        *_hsacc_table1(seed=0),
    ],
    "2": [
        _untuned("hsacc", CALTECH, 0.5, seed=0),
        *_varied("ablate", "landuse_21", [0]),
        *_varied("ablate", CALTECH, SEEDS),
        *_varied("sweep", CALTECH, [0]),
    ],
    "3": [
        *_board([_QUICK, *(name for name in CLASSICAL if name not in UNDER_A_SECOND)]),
        *_board([name for name in DEEP if name not in SLOWEST]),
        *_board(SLOWEST, [name for name in SMALL_FIRST if name != "scene_15"], seeds=0),
        *_board([_QUICK], rates=OTHER_RATES),
        *_board([_QUICK], mask="mnar"),
        *_on_all_views(_QUICK),
    ],
    "4": _table1(OTHER_DEEP, TABLE1_DATASETS, seed=0),
    "5": [study for rate in OTHER_RATES for study in _board(["divide"], rates=rate)],
    "6": _table1(SLOWEST, SMALL_TWO, seed=0),
    # From here on, the runs need a card.
    "7": [
        *_table1(SLOWEST, LARGE_TWO, seed=0),
        *(
            study
            for rate in OTHER_RATES
            for study in _board([name for name in DEEP if name != "divide"], rates=rate)
        ),
    ],
    "8": [
        *(study for seed in SEEDS[1:] for study in _hsacc_table1(seed)),
        *(study for seed in SEEDS[1:] for study in _table1(OTHER_DEEP, TABLE1_DATASETS, seed)),
        *(study for seed in SEEDS[1:] for study in _table1(SLOWEST, TABLE1_DATASETS, seed)),
    ],
    # Runs that share a card ship without their times, so make these with --jobs 1.
    "times": [
        _untuned(method, "landuse_21", 0.5, seed=3)
        for method in (*CROSS_VIEW, *OTHER_DEEP, *SLOWEST)
    ],
}
