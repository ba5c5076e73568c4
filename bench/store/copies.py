"""Which copy of a run id counts, within a store and when two are merged."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from imvc.bench.metrics import METRICS


class Counted(NamedTuple):
    runs: pd.DataFrame
    """One row for each id. Its `source` is the place of the table that it came from."""
    conflicts: dict[str, str]
    """Run id → a sentence, where another success with that id has different scores."""


def count_copies(tables: Sequence[pd.DataFrame]) -> Counted:
    """A success beats a failure; then the earlier table wins, and then the newest run."""
    copies = pd.concat([table.assign(source=place) for place, table in enumerate(tables)])
    from_worst = {
        "usable": copies["status"] != "failed",
        "precedence": -copies["source"],
        "finished_at": copies["finished_at"],
        "doubted": copies["doubt"].notna(),
    }
    ranked = copies.assign(**from_worst).sort_values(["run_id", *from_worst], kind="stable")
    is_other = ranked.duplicated("run_id", keep="last")
    kept = ranked.loc[~is_other, copies.columns].reset_index(drop=True)
    return Counted(kept, _conflicts(kept, ranked[is_other]))


def _conflicts(kept: pd.DataFrame, others: pd.DataFrame) -> dict[str, str]:
    pairs = others.merge(kept[["run_id", "status", *METRICS]], on="run_id", suffixes=("", "_kept"))
    return {
        run["run_id"]: (
            f"In doubt: another result exists for seed {run['seed']}, with ACC "
            f"{100 * run['acc']:.2f} on {run['hardware']}."
        )
        for run in pairs.to_dict("records")
        if run["status"] == run["status_kept"] == "ok"
        and any(abs(run[metric] - run[f"{metric}_kept"]) > 1e-9 for metric in METRICS)
    }
