"""Means and standard deviations over seeds."""

from collections.abc import Sequence

import pandas as pd

from imvc.bench.store.schema import METRICS
from imvc.datasets.errors import match_name

PLACE = ["block", "row", "column"]
EPOCH_RULES = {
    "last": "at the last epoch",
    "best": "at the checkpoint with the best ACC, chosen by the labels",
}


def with_scores(runs: pd.DataFrame, select: str) -> pd.DataFrame:
    """The runs with `acc`, `nmi` and `ari` in percent, under one epoch rule."""
    prefix = "best_" if match_name(select, EPOCH_RULES, "epoch rule") == "best" else ""
    return runs.assign(**{metric: 100 * runs[prefix + metric] for metric in METRICS})


def summarise(runs: pd.DataFrame, by: Sequence[str] = PLACE) -> pd.DataFrame:
    """One row per cell. Only successful runs enter a mean; `sd` divides by n − 1."""
    status = runs["status"]
    marked = runs.assign(
        ok=status == "ok",
        failed=status == "failed",
        unsupported=status == "unsupported",
        collapsed=runs["clusters_found"] < runs["n_classes"],
        scattered=runs["clusters_found"] > runs["n_classes"],
    )
    # A fixed order of summing keeps the last digits the same, whatever order the store has.
    cells = marked.sort_values("seed", kind="stable").groupby(list(by), observed=True)
    counts = ("failed", "unsupported", "collapsed", "scattered")
    return cells.agg(
        seeds=("ok", "sum"),
        **{name: (name, "sum") for name in counts},
        **{metric: (metric, "mean") for metric in METRICS},
        **{f"{metric}_sd": (metric, "std") for metric in METRICS},
        fit_seconds=("fit_seconds", "mean"),
    )
