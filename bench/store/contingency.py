"""A run's table of classes against clusters, from which any external measure follows."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from imvc.bench.plan.selection import Rule
from imvc.bench.store.store import Store


def counted(store: Store, run: Mapping[str, Any], rule: Rule) -> pd.DataFrame | None:
    """At the rule's checkpoint, from the run's arrays. None where the store lacks them."""
    epoch = run[rule.columns["epoch"]]
    is_last = pd.isna(epoch) or epoch == run["epochs"]
    name = "predictions" if is_last else f"checkpoints/{epoch:.0f}"
    arrays = store.arrays(run["run_id"], [name, "labels", "mask"])
    if len(arrays) < 3:
        return None
    is_complete = arrays["mask"].all(axis=1)
    samples = pd.DataFrame({"label": arrays["labels"], "cluster": arrays[name].astype(int)})
    samples = samples.assign(complete=is_complete, incomplete=~is_complete)
    return samples[samples["label"] >= 0].groupby(["label", "cluster"], as_index=False).sum()


def contingency_of(store: Store, run: Mapping[str, Any], rule: Rule) -> pd.DataFrame | None:
    """As `counted`, or else from the tables that a store keeps in place of arrays."""
    if (table := counted(store, run, rule)) is not None:
        return table
    kept = store.contingency([run["run_id"]])
    # A run with one answer has one table.
    kept = kept if pd.isna(run["epochs"]) else kept[kept["select"] == rule.name]
    return kept.drop(columns=["run_id", "select"]).reset_index(drop=True) if len(kept) else None
