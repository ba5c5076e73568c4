"""Losses and scores by epoch, over a cell's seeds."""

from collections.abc import Iterable

import pandas as pd

from imvc.bench.analysis.cells import Cell
from imvc.bench.analysis.notes import grouped

_CURVE = ["kind", "name", "epoch"]


def seed_curves(cells: Iterable[Cell]) -> dict[Cell, pd.DataFrame]:
    """Return each run's losses, agreement and scores in percent, of each cell that has curves."""
    cells = [cell for cell in cells if any(run.epochs for run in cell.successes)]
    by_store = grouped((run for cell in cells for run in cell.successes), lambda run: run.store)
    by_run = {
        (store, run_id): points
        for store, runs in by_store.items()
        for run_id, points in store.history([run.id for run in runs]).groupby("run_id")
    }
    found = {}
    for cell in cells:
        keys = [(run.store, run.id) for run in cell.successes]
        if histories := [by_run[key] for key in keys if key in by_run]:
            found[cell] = _at_shared_epochs(histories)
    return found


def _at_shared_epochs(histories: list[pd.DataFrame]) -> pd.DataFrame:
    points = pd.concat(histories, ignore_index=True)
    points["value"] = points["value"].mask(points["kind"] == "score", 100 * points["value"])
    # An epoch that only some seeds were scored at would put a false step in the mean.
    is_shared = points.groupby(_CURVE)["value"].transform("size") == len(histories)
    return points[is_shared].sort_values("epoch", kind="stable")


def mean_curves(points: pd.DataFrame) -> pd.DataFrame:
    """Return the mean and the standard deviation over the seeds of one cell's curves."""
    return points.groupby(_CURVE, sort=False)["value"].agg(["mean", "std", "size"]).reset_index()
