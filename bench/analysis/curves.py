"""Losses and scores by epoch, over a cell's seeds."""

from collections.abc import Iterable

import pandas as pd

from imvc.bench.analysis.cells import Cell
from imvc.bench.analysis.notes import grouped


def mean_curves(cells: Iterable[Cell]) -> dict[Cell, pd.DataFrame]:
    """Return the losses, the agreement and the scores in percent, of each cell that has curves."""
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
            found[cell] = _mean(histories)
    return found


def _mean(histories: list[pd.DataFrame]) -> pd.DataFrame:
    points = pd.concat(histories, ignore_index=True)
    values = points["value"].mask(points["kind"] == "score", 100 * points["value"])
    curves = values.groupby([points[key] for key in ("kind", "name", "epoch")], sort=False)
    curves = curves.agg(["mean", "std", "size"]).reset_index()
    # An epoch that only some seeds were scored at would put a false step in the mean.
    return curves[curves["size"] == len(histories)].sort_values("epoch", kind="stable")
