"""What a figure was drawn from, so that a later report can tell whether it still holds."""

from typing import Any

import pandas as pd

from imvc.bench.analysis.baselines import is_tuned
from imvc.bench.plan.spec import digest

_CELL = ["settings_id", "dataset", "data_hash", "mask_protocol", "rate"]
Basis = dict[str, Any]
NO_RUNS: Basis = {"cells": [], "seeds": None, "content": digest([])}
"""Of a figure that shows no stored run, and so always holds."""


def _cells(runs: pd.DataFrame) -> pd.Series:
    places = runs[_CELL].assign(tuned=is_tuned(runs)).itertuples(index=False, name=None)
    return pd.Series(list(map(digest, places)), runs.index, dtype=object)


def _content(runs: pd.DataFrame) -> str:
    # Shipped runs do not change, and only a report with --reference has them.
    runs = runs[(runs["status"] == "ok") & ~runs["reference"]]
    rows = zip(
        runs["run_id"], runs["finished_at"].astype(str), runs["doubt"].fillna(""), strict=True
    )
    return digest(sorted(set(rows)))


def basis_of(runs: pd.DataFrame, seeds: list[int] | None) -> Basis:
    """`seeds` are those that the figure was limited to."""
    return {"cells": sorted(set(_cells(runs))), "seeds": seeds, "content": _content(runs)}


def still_holds(basis: Basis, runs: pd.DataFrame) -> bool:
    """Whether the figure's cells have the very same runs among these."""
    runs = runs[runs["seed"].isin(basis["seeds"])] if basis["seeds"] else runs
    return bool(_content(runs[_cells(runs).isin(basis["cells"])]) == basis["content"])
