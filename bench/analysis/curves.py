"""Read the training curves of a cell's runs: losses and scores by epoch."""

from collections.abc import Iterable

import pandas as pd

from imvc.bench.analysis.cells import Cell
from imvc.bench.analysis.notes import grouped

_POINT_KEYS = ["kind", "name", "epoch"]


def seed_curves(cells: Iterable[Cell]) -> dict[Cell, pd.DataFrame]:
    """Return every run's losses, agreement and scores in percent, keyed by cell.

    Cells without curves are left out.
    """
    cells = [cell for cell in cells if any(run.epochs for run in cell.successes)]
    successes = [run for cell in cells for run in cell.successes]
    by_run = {}
    for store, runs in grouped(successes, lambda run: run.store).items():
        history = store.history([run.id for run in runs])
        for run_id, points in history.groupby("run_id"):
            by_run[store, run_id] = points
    curves = {}
    for cell in cells:
        keys = [(run.store, run.id) for run in cell.successes]
        if histories := [by_run[key] for key in keys if key in by_run]:
            curves[cell] = _at_shared_epochs(histories)
    return curves


def _at_shared_epochs(histories: list[pd.DataFrame]) -> pd.DataFrame:
    """Join the runs' histories, keeping the points that all have. Scores become percent."""
    points = pd.concat(histories, ignore_index=True)
    points["value"] = points["value"].mask(points["kind"] == "score", 100 * points["value"])
    # An epoch that only some seeds were scored at would put a false step in the mean.
    is_shared = points.groupby(_POINT_KEYS)["value"].transform("size") == len(histories)
    return points[is_shared].sort_values("epoch", kind="stable")


def mean_curves(points: pd.DataFrame) -> pd.DataFrame:
    """Return the mean and the standard deviation over the seeds of one cell's curves."""
    return (
        points.groupby(_POINT_KEYS, sort=False)["value"].agg(["mean", "std", "size"]).reset_index()
    )
