"""Make the leaderboard's missing runs, in the order of docs/leaderboard.md, and publish them.

Runs are made in results/leaderboard-work, which git ignores. Stop it at any time: --no-training
then publishes what has finished into results/leaderboard.
"""

import logging
import sys
import tempfile
from pathlib import Path

import click
import pandas as pd
from board import publish_board
from publishing import publish_store
from steps import STEPS

from imvc.bench import Study, list_runs, run_study
from imvc.bench.analysis.tuning import settled
from imvc.bench.api import study_record
from imvc.bench.plan.planner import plan
from imvc.bench.store.merging import merge
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord
from imvc.datasets import InputError
from imvc.datasets.catalogue import expand_names

RESULTS = Path(__file__).resolve().parents[2] / "results"
ON_A_CPU = (1, 2, 3, 4, 5)


def _needed_ids(record: StudyRecord, runs: pd.DataFrame) -> set[str]:
    """Its trials and its runs. Of a tuned cell, those are the winner's."""
    trials = [trial for search in record.searches for trial in search["trials"]]
    return {each["run_id"] for each in (*trials, *settled(record, runs).slots)}


def _begun(studies: list[Study], runs: pd.DataFrame) -> list[StudyRecord]:
    """Those with a stored run of their own: one shared run is no ablation.

    A shared run belongs to a finished study, or else to the first that needs it.
    """
    used, unclaimed = set(runs["dataset"]), set(runs["run_id"])
    # Planning reads the data, so datasets without runs are passed by.
    plannable = (study for study in studies if used.issuperset(expand_names(study.datasets)))
    records = [study_record(study, plan(study)) for study in plannable]
    needed, begun = [_needed_ids(record, runs) for record in records], set()
    for index in sorted(range(len(records)), key=lambda i: not needed[i] <= unclaimed):
        if own := unclaimed & needed[index]:
            begun.add(index)
            unclaimed -= own
    return [records[index] for index in sorted(begun)]


@click.command(help=__doc__)
@click.option("--training/--no-training", default=True)
@click.option("--dry-run", is_flag=True, help="Count each step's runs, and stop.")
@click.option("--step", "chosen", type=click.Choice(STEPS), multiple=True, help="Only these.")
@click.option("--jobs", default="auto")
@click.option("--data-dir")
def main(
    training: bool, dry_run: bool, chosen: tuple[int, ...], jobs: str, data_dir: str | None
) -> None:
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
