"""How much of what the labels gain does agreement regain, for checkpoints and for settings?

Each method tries the settings of `--tune`, at full length and at a quarter of the epochs. The runs
are stored, so the benchmark resumes.
"""

from itertools import product
from pathlib import Path

import click
import pandas as pd

from imvc.bench import Study, run_study
from imvc.bench.plan.tuning import list_candidates
from imvc.bench.plugins.registry import find_method
from imvc.datasets import load_dataset

FRACTION = 0.25


def tried(method: str, dataset: str, count: int, folder: Path, jobs: int) -> pd.DataFrame:
    """A row per trial, with the agreement of its short version as `short`."""
    listed = list_candidates(find_method(method), load_dataset(dataset), {}, count, FRACTION)
    rows = [
        {"method": method, "label": f"{length} {number}", "set": settings.overrides}
        for number, trial in enumerate(listed, start=1)
        for length, settings in (("full", trial.settings), ("short", trial.tried))
    ]
    places = {"results": folder / "results", "reports": folder / "reports"}
    runs = run_study(
        Study(methods=rows, datasets=[dataset], rates=[0.5], seeds=[0], jobs=jobs, **places)
    )
    full, short = (runs[runs["label"].str.startswith(length)] for length in ("full", "short"))
    return full.assign(short=short["chosen_agreement"].to_numpy()).reset_index(drop=True)


def choices(runs: pd.DataFrame) -> dict[str, float]:
    """ACC under each way to choose among one method's trials on one dataset."""

    def winner(by: str, shown: str, among: int | None = None) -> float:
        return float(runs.loc[runs[by][:among].idxmax(), shown])

    return {
        "preset, last": runs.loc[0, "acc"],
        "mean, last": runs["acc"].mean(),
        "mean, agreement": runs["chosen_acc"].mean(),
        "mean, labels": runs["best_acc"].mean(),
        "agreement, last": winner("agreement", "acc"),
        "labels, last": runs["acc"].max(),
        "agreement, agreement": winner("chosen_agreement", "chosen_acc"),
        "short, agreement": winner("short", "chosen_acc"),
        "first three, agreement": winner("chosen_agreement", "chosen_acc", among=3),
        "labels, labels": runs["best_acc"].max(),
    }


@click.command(help=__doc__)
@click.option("--methods", default="proimp,rpcic,divide,camera")
@click.option("--datasets", default="msrc,cub,3sources")
@click.option("--trials", "count", default=6)
@click.option("--jobs", default=2)
@click.option("--folder", type=Path, default="results/choosing-work")
def main(methods: str, datasets: str, count: int, jobs: int, folder: Path) -> None:
    cells = {
        (dataset, method): choices(tried(method, dataset, count, folder, jobs))
        for dataset, method in product(datasets.split(","), methods.split(","))
    }
    table = 100 * pd.DataFrame(cells).T
    table.loc[("all", "all"), :] = mean = table.mean()
    click.echo("ACC. A heading says what chose the settings, and then the checkpoint.")
    click.echo(table.round(1).to_string())
    for what, (low, ours, high) in {
        "checkpoints": ("mean, last", "mean, agreement", "mean, labels"),
        "settings": ("mean, last", "agreement, last", "labels, last"),
        "both": ("mean, last", "agreement, agreement", "labels, labels"),
        "both, by short trials": ("mean, last", "short, agreement", "labels, labels"),
        "both, from the preset": ("preset, last", "agreement, agreement", "labels, labels"),
    }.items():
        share = (mean[ours] - mean[low]) / (mean[high] - mean[low])
        click.echo(f"Regained for {what}: {share:.0%} (target: half)")


if __name__ == "__main__":
    main()
