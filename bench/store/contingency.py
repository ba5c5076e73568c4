"""A run's contingency table of classes against clusters, which gives any external metric."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from imvc.bench.plan.checkpoints import PEAK, RULES, Rule
from imvc.bench.store.runs import Run
from imvc.bench.store.store import Store


def contingency_table(labels: np.ndarray, clusters: np.ndarray, mask: np.ndarray) -> pd.DataFrame:
    """Count the complete and the incomplete samples of each class and cluster."""
    is_complete = mask.all(axis=1)
    samples = pd.DataFrame({"label": labels, "cluster": clusters.astype(int)})
    samples = samples.assign(complete=is_complete, incomplete=~is_complete)
    return samples[samples["label"] >= 0].groupby(["label", "cluster"], as_index=False).sum()


def samples_of(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the labels, the clusters and the completeness of the samples that a table counts."""
    counts = table.melt(["label", "cluster"], ["complete", "incomplete"])
    samples = counts.loc[counts.index.repeat(counts["value"].clip(0))]
    is_complete = samples["variable"] == "complete"
    return samples["label"].to_numpy(), samples["cluster"].to_numpy(), is_complete.to_numpy()


def _from_arrays(run: Run, rule: Rule) -> pd.DataFrame | None:
    """Compute a run's table under a rule from its stored arrays. Return None if any is missing."""
    epoch = run.at(rule).epoch
    name = "predictions" if epoch == run.epochs else f"checkpoints/{epoch}"
    arrays = run.store.arrays(run.id, [name, "labels", "mask"])
    if len(arrays) < 3:
        return None
    return contingency_table(arrays["labels"], arrays[name], arrays["mask"])


def stored_tables(store: Store, runs: Sequence[Run]) -> dict[tuple[Run, Rule], pd.DataFrame]:
    """Return the tables of these successful runs, keyed by run and rule.

    An older run has no stored table, so it is computed from the run's arrays if they exist.
    """
    counts = store.contingency([run.id for run in runs])
    stored = dict(list(counts.groupby(["run_id", "select"])))
    tables = {}
    for run in runs:
        for rule in RULES.values():
            table = stored.get((run.id, rule.name if run.epochs else PEAK.name))
            if table is not None:
                tables[run, rule] = table.drop(columns=["run_id", "select"]).reset_index(drop=True)
            elif (table := _from_arrays(run, rule)) is not None:
                tables[run, rule] = table
    return tables
