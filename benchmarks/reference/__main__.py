"""Make the reference runs that are missing, and rewrite all that is drawn from them.

    python benchmarks/reference [--no-training] [--jobs N] [--data-dir DIR]

Runs are made in results/reference-work, which git ignores. Stop it at any time: --no-training
then publishes what has finished.
"""

import logging
import sys
import tempfile
from pathlib import Path

import click
from listed import STUDIES
from pages import write_pages
from publishing import publish_report, publish_store

from imvc.bench import Study, list_runs, run_study
from imvc.bench.api import study_record
from imvc.bench.plan.planner import plan
from imvc.bench.store.merging import merge
from imvc.bench.store.store import Store
from imvc.datasets import InputError

CHECKOUT = Path(__file__).resolve().parents[2]


def has_points(study: Study, store: Store) -> bool:
    """Snapshots are not published, so t-SNE's points tell that they were taken."""
    return bool(study.snapshots) and not store.tsne(list_runs(study)["run_id"]).empty


@click.command(help=__doc__)
@click.option("--training/--no-training", default=True)
@click.option("--jobs", default="auto")
@click.option("--data-dir")
def main(training: bool, jobs: str, data_dir: str | None) -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("imvc").setLevel(logging.INFO)
    reference, work = (Store(CHECKOUT / "results" / x) for x in ("reference", "reference-work"))
    merge(reference, work)
    with tempfile.TemporaryDirectory() as drafts:
        where = {"results": work.root, "reports": drafts, "data_dir": data_dir, "jobs": jobs}
        studies = [Study(**study, **where, select="last") for study in STUDIES]
        for study in studies if training else []:
            if not has_points(study, work):
                run_study(study)
    publish_store([study_record(study, plan(study)) for study in studies], work, reference)
    publish_report(reference, CHECKOUT / "docs/reports/reference")
    write_pages(reference, CHECKOUT)


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        sys.exit(f"Error: {error}")
