"""A fit and the true classes to a record. This is the only part of a run that reads them."""

from typing import Any

import numpy as np

from imvc.bench.plan.selection import PEAK, RULES
from imvc.bench.run.metrics import measure, measure_further
from imvc.bench.run.recorder import Fitted
from imvc.bench.store.contingency import contingency_table
from imvc.bench.store.schema import RunRecord


def score(fitted: Fitted, labels: np.ndarray, mask: np.ndarray) -> RunRecord:
    seen = fitted.checkpoints | {epoch: each.labels for epoch, each in fitted.snapshots.items()}
    scores = {epoch: measure(labels, clusters) for epoch, clusters in seen.items()}
    is_complete = np.asarray(mask.all(axis=1))
    candidates = [
        scores[epoch] | measure_further(labels, fitted.checkpoints[epoch], is_complete) | each
        for epoch, each in fitted.measures.items()
    ]
    agreements = {e: {"agreement": each["agreement"]} for e, each in fitted.measures.items()}
    row: dict[str, Any] = {"status": "ok", "notes": fitted.notes, "compiled": fitted.compiled}
    row |= {"tf32": fitted.tf32, **fitted.cost}
    if count := (labels < 0).sum():
        row["notes"] = [*fitted.notes, f"samples without a label are not scored: {count}"]
    for rule in RULES.values():
        row |= rule.stored(candidates)
    history = [
        {"epoch": epoch, "kind": kind, "name": name, "value": value}
        for kind, curve in (("loss", fitted.losses), ("score", scores), ("agreement", agreements))
        for epoch in fitted.losses
        for name, value in curve.get(epoch, {}).items()
    ]
    contingency = []
    for rule in RULES.values() if fitted.losses else [PEAK]:
        clusters = fitted.checkpoints[rule.choose(candidates)["epoch"]]
        table = contingency_table(labels, clusters, mask).assign(select=rule.name)
        contingency += table.to_dict("records")
    return RunRecord(row, history, _arrays(fitted) | {"labels": labels, "mask": mask}, contingency)


def _arrays(fitted: Fitted) -> dict[str, np.ndarray]:
    arrays = {"predictions": fitted.answer.labels, "embedding": fitted.answer.embedding}
    peak = fitted.whole[fitted.chosen(PEAK)["epoch"]]
    if peak is not fitted.answer:
        arrays["chosen_embedding"] = peak.embedding
    arrays |= {f"snapshots/{epoch}": each.embedding for epoch, each in fitted.snapshots.items()}
    for epoch, clusters in fitted.checkpoints.items():
        if epoch is not None:
            arrays[f"checkpoints/{epoch}"] = clusters.astype(np.min_scalar_type(clusters.max()))
    return {name: array for name, array in arrays.items() if array is not None}
