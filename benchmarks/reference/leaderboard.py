"""Make the leaderboard's missing runs, in the order of docs/leaderboard.md, and publish them.

Runs are made in results/leaderboard-work, which git ignores. Stop it at any time: --no-training
then publishes what has finished into results/leaderboard.
"""

import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import click
import pandas as pd
from board import publish_board
from publishing import listed_ids, publish_store

from imvc.bench import Study, list_runs, run_study
from imvc.bench.api import study_record
from imvc.bench.plan.planner import plan
from imvc.bench.store.merging import merge
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord
from imvc.datasets import InputError
from imvc.datasets.catalogue import CATALOGUE, SUITE, expand_names
from imvc.methods.adapters.classical import CLASSICAL

RESULTS = Path(__file__).resolve().parents[2] / "results"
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
ON_A_CPU = (1, 2, 3, 4, 5)


def _begun(studies: list[Study], runs: pd.DataFrame) -> list[StudyRecord]:
    """Those with a stored run that no earlier study lists: one shared run is no ablation."""
    used, unclaimed = set(runs["dataset"]), set(runs["run_id"])
    # Planning reads the data, so datasets without runs are passed by.
    plannable = (study for study in studies if used.issuperset(expand_names(study.datasets)))
    begun = []
    for study in plannable:
        record = study_record(study, plan(study))
        if own := unclaimed & listed_ids(record):
            begun.append(record)
            unclaimed -= own
    return begun


@click.command(help=__doc__)
@click.option("--training/--no-training", default=True)
@click.option("--dry-run", is_flag=True, help="Count each step's runs, and stop.")
@click.option("--step", "chosen", type=click.Choice(STEPS), multiple=True, help="Only these.")
@click.option("--jobs", default="auto")
@click.option("--data-dir")
def main(
    training: bool, dry_run: bool, chosen: tuple[int, ...], jobs: str, data_dir: str | None
) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"  # so that any one run can be repeated alone
    logging.basicConfig(format="%(message)s")
    board, work = Store(RESULTS / "leaderboard"), Store(RESULTS / "leaderboard-work")
    merge(board, work)
    with tempfile.TemporaryDirectory() as drafts:
        where = {"results": work.root, "reports": drafts, "data_dir": data_dir, "jobs": jobs}
        steps = {step: [Study(**x, **where) for x in listed] for step, listed in STEPS.items()}
        if dry_run:
            for step in chosen or ON_A_CPU:
                stored = [flag for study in steps[step] for flag in list_runs(study)["stored"]]
                click.echo(f"Step {step}: {sum(stored)} of {len(stored)} runs are stored.")
            return
        every = [study for studies in steps.values() for study in studies]
        if training:
            logging.getLogger("imvc").setLevel(logging.INFO)
            for study in (study for step in chosen or ON_A_CPU for study in steps[step]):
                run_study(study)
    publish_store(_begun(every, work.runs()), work, board)
    publish_board(board, RESULTS.parent)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"Error: {error}")
