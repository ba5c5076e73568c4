"""A run's table of classes against clusters, from which any external measure follows."""

import pandas as pd

from imvc.bench.plan.selection import Rule
from imvc.bench.store.run import Run


def counted(run: Run, rule: Rule) -> pd.DataFrame | None:
    """At the rule's checkpoint, from the run's arrays. None where its store lacks them."""
    epoch = run.at(rule).epoch
    name = "predictions" if epoch == run.epochs else f"checkpoints/{epoch}"
    arrays = run.store.arrays(run.id, [name, "labels", "mask"])
    if len(arrays) < 3:
        return None
    is_complete = arrays["mask"].all(axis=1)
    samples = pd.DataFrame({"label": arrays["labels"], "cluster": arrays[name].astype(int)})
    samples = samples.assign(complete=is_complete, incomplete=~is_complete)
    return samples[samples["label"] >= 0].groupby(["label", "cluster"], as_index=False).sum()


def contingency_of(run: Run, rule: Rule) -> pd.DataFrame | None:
    """As `counted`, or else from the tables that a store keeps in place of arrays."""
    if (table := counted(run, rule)) is not None:
        return table
    kept = run.store.contingency([run.id])
    if run.epochs:  # a run with one answer has one table
        kept = kept[kept["select"] == rule.name]
    return kept.drop(columns=["run_id", "select"]).reset_index(drop=True) if len(kept) else None
