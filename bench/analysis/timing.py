"""Stored times: which of them compare, and how long a new run will take."""

import math
from collections.abc import Callable
from functools import cache

import pandas as pd

from imvc.bench.analysis.summary import PLACE
from imvc.bench.plan.spec import RunSpec

_MACHINE = ["hardware", "threads", "compiled"]


def time_estimator(
    own: pd.DataFrame, shipped: pd.DataFrame, on_card: bool
) -> Callable[[RunSpec, int], float]:
    """Of a run on so many samples, by the likest runs of its method, the user's own first."""
    shipped = shipped[(shipped["device"] != "cpu") == on_card]
    runs = pd.concat([own, shipped]).query("status == 'ok'").reset_index(drop=True)
    seconds, epochs = runs["fit_seconds"].fillna(runs["cpu_seconds"]), runs["epochs"].fillna(1)
    runs = runs.assign(pace=seconds / epochs / runs["n_samples"] / runs["n_views"])
    by_method = dict(list(runs.dropna(subset="pace").groupby("method")))

    @cache
    def likest(
        method: str, data_hash: str, rate: float, n_samples: int, n_views: int
    ) -> tuple[float, float]:
        if (like := by_method.get(method)) is None:
            return math.nan, 1
        unlikeness = (
            like["data_hash"] != data_hash,
            (like["n_samples"] - n_samples).abs(),
            (like["n_views"] - n_views).abs(),
            like["reference"],
            like["rate"] != rate,
        )
        for measure in unlikeness:
            like = like[measure[like.index] == measure[like.index].min()]
        return like["pace"].mean(), like["epochs"].max()

    def estimate(spec: RunSpec, n_samples: int) -> float:
        name, n_views = spec.settings.method.name, len(spec.views)
        pace, epochs = likest(name, spec.data_hash, spec.rate, n_samples, n_views)
        passes = 1 if math.isnan(epochs) else spec.settings.epochs or epochs
        return float(pace * n_samples * n_views * passes)

    return estimate


def timed_alike(runs: pd.DataFrame) -> pd.DataFrame:
    """The successful runs of the machine that covers most cells."""
    successes = runs[(runs["status"] == "ok") & runs["fit_seconds"].notna()]
    if successes.empty:
        return successes
    commonest = successes.drop_duplicates(_MACHINE + PLACE).value_counts(_MACHINE).idxmax()
    return successes[(successes[_MACHINE] == list(commonest)).all(axis=1)]
