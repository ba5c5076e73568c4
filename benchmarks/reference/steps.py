"""The leaderboard's studies, in the order in which they are run, and how far a store has them."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from imvc.bench import Study
from imvc.bench.analysis.tuning import settled_studies
from imvc.bench.plan.registry import expand_all
from imvc.bench.store.store import Store
from imvc.datasets.catalogue import CATALOGUE, SUITE, expand_names
from imvc.datasets.masks import GIVEN
from imvc.methods.adapters.classical import CLASSICAL

Cell = tuple[str, bool, str, str, str, float | None]
"""Its study's kind, whether that is tuned, and the method, dataset, mask and rate."""

TUNED = {"tune": 6, "tune_fraction": 0.25, "select": "agreement"}
SMALL_FIRST = sorted(SUITE, key=lambda name: CATALOGUE[name].n_samples)
QUICKER = "divide,proimp,gavim,camera,rpcic,mrl_cal,dsimvc,dcp,comp,hsacc,icmvc"
SLOWER = "sure,mcac"
LATER = {"suite": "0.3,0.7", "hdigit": "0.3,0.5,0.7", "noisy_mnist_10k": "0.3,0.5,0.7"}
GAPS: list[dict[str, Any]] = [
    {"rates": 0.5},
    {"rates": "0.3,0.7"},
    {"rates": 0.5, "mask": "mar"},
    {"rates": 0.5, "mask": "mnar"},
]


def _deep(methods: str, seeds: str) -> list[dict[str, Any]]:
    options = {"methods": methods, "rates": 0.5, "seeds": seeds, **TUNED}
    return [options | {"datasets": dataset} for dataset in SMALL_FIRST]


STEPS: dict[int, list[dict[str, Any]]] = {
    1: [
        {"methods": "random,kmeans,graph", "datasets": "suite", "seeds": "0-4", **gaps, **TUNED}
        for gaps in GAPS
    ]
    + [
        {"methods": ",".join(CLASSICAL), "datasets": dataset, "seeds": "0-4", **gaps, **TUNED}
        for gaps in GAPS
        for dataset in SMALL_FIRST
    ],
    2: _deep(f"{QUICKER},{SLOWER}", "0"),
    3: _deep(QUICKER, "0-2") + _deep(SLOWER, "0-2"),
    4: [{"methods": "hsacc,comp", "datasets": "suite", "rates": "0.3,0.5,0.7", "seeds": 0}],
    5: [
        {"kind": "ablate", "methods": "hsacc", "datasets": "landuse_21", "seeds": "0-2"},
        {"kind": "views", "methods": "hsacc", "datasets": "mfeat", "seeds": "0-2"},
        {"methods": "hsacc,comp,dcp", "datasets": "cub,landuse_21", "seeds": "0-2"}
        | GAPS[3]
        | TUNED,
        {"methods": "all", "datasets": "3sources_full", "mask": "given", "seeds": "0-2", **TUNED},
    ],
    6: _deep(f"{QUICKER},{SLOWER}", "0-4")
    + [
        {"methods": "all", "datasets": datasets, "rates": rates, "seeds": "0-4", **TUNED}
        for datasets, rates in LATER.items()
    ],
}


def _cell(kind: str, tuned: bool, method: str, dataset: str, mask: str, rate: float) -> Cell:
    return kind, tuned, method, dataset, mask, None if mask == GIVEN else rate


def _planned(study: Study) -> Iterator[Cell]:
    methods = [name for row in study.methods for name in expand_all(row.method)]
    places = product(methods, expand_names(study.datasets), [study.mask or "sample"], study.rates)
    return (_cell(study.kind, study.tune > 1, *place) for place in places)


def _stored(store: Store) -> set[tuple[Cell, int]]:
    """Cells and their seeds. The variants of an ablation or of view counts count only together."""
    runs = store.runs()
    made = runs[runs["status"] != "failed"].set_index("run_id")
    columns = ["method", "dataset", "mask_protocol", "rate", "seed"]
    found = set()
    for study in settled_studies(store, runs):
        ids = [slot["run_id"] for slot in study.slots if slot["run_id"] in made.index]
        if study.kind == "run" or len(ids) == len(study.slots):
            for *place, seed in made.loc[ids, columns].itertuples(index=False):
                found.add((_cell(study.kind, bool(study.searches), *place), seed))
    return found


def progress(store: Store, steps: dict[int, list[dict[str, Any]]] = STEPS) -> dict[int, str]:
    """How many of each step's cells have all their seeds."""
    stored, counts = _stored(store), {}
    for step, listed in steps.items():
        studies = [Study(**study) for study in listed]
        seeds = {cell: study.seeds for study in studies for cell in _planned(study)}
        whole = sum(all((cell, seed) in stored for seed in own) for cell, own in seeds.items())
        counts[step] = f"{whole} of {len(seeds)}"
    return counts
