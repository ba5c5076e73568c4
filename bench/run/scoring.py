"""A fit and the true classes to a record. This is the only part of a run that reads them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from imvc.bench.plan.selection import LAST, PEAK, RULES, Rule
from imvc.bench.run.metrics import measure, measure_further
from imvc.bench.run.recorder import Fitted
from imvc.bench.store.contingency import contingency_table
from imvc.bench.store.schema import RunRecord

Clusterings = Mapping[int | None, np.ndarray]
"""By epoch, which is None for a method that reports no epochs."""


def score(fitted: Fitted, labels: np.ndarray, mask: np.ndarray) -> RunRecord:
    """Return the record of a run that is scored on the samples that it was fitted on."""
    snapshots = {epoch: each.labels for epoch, each in fitted.snapshots.items()}
    clusterings = fitted.checkpoints | snapshots
    scores = {epoch: measure(labels, clusters) for epoch, clusters in clusterings.items()}
    chosen = _chosen_epochs(fitted, scores)
    record = _record(fitted, chosen, fitted.checkpoints, scores, labels, mask)
    record.arrays |= _embeddings(fitted)
    return record


def score_held_out(
    fitted: Fitted, labels: np.ndarray, mask: np.ndarray, held_out: np.ndarray
) -> RunRecord:
    """Return the record of a run that is scored on the samples that `held_out` marks.

    Every rule chooses its checkpoint by the other samples. Where the method cannot go back to its
    checkpoints, only the last is stored.
    """

    def scored(clusterings: Clusterings, classes: np.ndarray) -> dict[int | None, dict[str, float]]:
        return {epoch: measure(classes, clusters) for epoch, clusters in clusterings.items()}

    chosen = _chosen_epochs(fitted, scored(fitted.checkpoints, labels[~held_out]))
    if fitted.predicted.keys() != fitted.checkpoints.keys():
        fitted.notes.append("it can predict held-out samples only after its last epoch")
        chosen = {LAST: chosen[LAST]}
    scores = scored(fitted.predicted, labels[held_out])
    record = _record(fitted, chosen, fitted.predicted, scores, labels[held_out], mask[held_out])
    record.arrays["held_out"] = np.flatnonzero(held_out)
    return record


def _chosen_epochs(
    fitted: Fitted, scores: Mapping[int | None, dict[str, float]]
) -> dict[Rule, int | None]:
    """Return the checkpoint that each rule chooses, given the fitted samples' scores."""
    candidates = [scores[epoch] | measures for epoch, measures in fitted.measures.items()]
    return {rule: rule.choose(candidates)["epoch"] for rule in RULES.values()}


def _record(
    fitted: Fitted,
    chosen: Mapping[Rule, int | None],
    clusterings: Clusterings,
    scores: Mapping[int | None, dict[str, float]],
    labels: np.ndarray,
    mask: np.ndarray,
) -> RunRecord:
    """Return the record, without embeddings. The last four arguments are of the scored samples."""
    row: dict[str, Any] = {"status": "ok", "notes": fitted.notes, "compiled": fitted.compiled}
    row |= {"tf32": fitted.tf32, **fitted.cost}
    if count := (labels < 0).sum():
        row["notes"] = [*fitted.notes, f"samples without a label are not scored: {count}"]
    contingency = []
    for rule, epoch in chosen.items():
        further = measure_further(labels, clusterings[epoch], np.asarray(mask.all(axis=1)))
        row |= rule.stored([scores[epoch] | further | fitted.measures[epoch]])
        if fitted.losses or rule is PEAK:
            table = contingency_table(labels, clusterings[epoch], mask).assign(select=rule.name)
            contingency += table.to_dict("records")
    agreements = {e: {"agreement": each["agreement"]} for e, each in fitted.measures.items()}
    history = [
        {"epoch": epoch, "kind": kind, "name": name, "value": value}
        for kind, curve in (("loss", fitted.losses), ("score", scores), ("agreement", agreements))
        for epoch in fitted.losses
        for name, value in curve.get(epoch, {}).items()
    ]
    arrays = {"predictions": clusterings[chosen[LAST]], "labels": labels, "mask": mask}
    for epoch, clusters in clusterings.items():
        if epoch is not None:
            arrays[f"checkpoints/{epoch}"] = clusters.astype(np.min_scalar_type(clusters.max()))
    return RunRecord(row, history, arrays, contingency)


def _embeddings(fitted: Fitted) -> dict[str, np.ndarray]:
    """Return the embeddings that a run keeps, by their names in the store."""
    arrays = {"embedding": fitted.answer.embedding}
    peak = fitted.whole[fitted.chosen(PEAK)["epoch"]]
    if peak is not fitted.answer:
        arrays["chosen_embedding"] = peak.embedding
    arrays |= {f"snapshots/{epoch}": each.embedding for epoch, each in fitted.snapshots.items()}
    return {name: array for name, array in arrays.items() if array is not None}
