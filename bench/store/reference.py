"""The runs that ship with the package."""

from collections.abc import Collection, Sequence
from functools import cache
from importlib.resources import files

import pandas as pd

from imvc.bench.store.schema import RunRecord
from imvc.bench.store.store import Store, as_rows


def reference_store() -> Store:
    return Store(str(files("imvc.reference")))


def shipped_stores() -> list[Store]:
    """The leaderboard comes first, since its runs have every rule's checkpoint."""
    return [Store(str(files("imvc.leaderboard"))), reference_store()]


class Stack(Store):
    """Several stores, read as one. Of the runs with one id, the first success counts."""

    def __init__(self, stores: Sequence[Store]) -> None:
        super().__init__(stores[0].root)
        self._stores = stores
        self._runs = pd.concat([store.runs() for store in stores], keys=range(len(stores)))
        self._runs = self._runs.sort_values("status", key=lambda x: x == "failed", kind="stable")
        self._runs = self._runs.drop_duplicates("run_id")

    def runs(self) -> pd.DataFrame:
        return self._runs.reset_index(drop=True)

    def history(self, run_ids: Collection[str]) -> pd.DataFrame:
        ids = self._runs.loc[self._runs["run_id"].isin(list(run_ids)), "run_id"]
        curves = [self._stores[place].history(own) for place, own in ids.groupby(level=0)]
        return pd.concat(curves or [super().history([])], ignore_index=True)

    def contingency(self, run_ids: Collection[str]) -> pd.DataFrame:
        return pd.concat([store.contingency(run_ids) for store in self._stores])

    def tsne(self, run_ids: Collection[str]) -> pd.DataFrame:
        shipped = self._runs[self._runs["reference"] & self._runs["run_id"].isin(list(run_ids))]
        points = pd.concat([store.tsne(shipped["run_id"]) for store in self._stores])
        return points.drop_duplicates(["run_id", "panel", "sample"])


@cache
def shipped_runs() -> Stack:
    return Stack(shipped_stores())


def copy_runs(runs: pd.DataFrame, source: Store, target: Store) -> None:
    """Their rows and curves."""
    curves = dict(list(source.history(runs["run_id"]).groupby("run_id")))
    for row in as_rows(runs):
        own = curves.get(row["run_id"])
        target.write(RunRecord(row, [] if own is None else own.to_dict("records")))
