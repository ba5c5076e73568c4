"""Score a fit against the true classes. No other part of a run reads them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from imvc.bench.metrics import METRICS, measure
from imvc.bench.plan.checkpoints import LAST, PEAK, RULES, Rule
from imvc.bench.run.recorder import Fitted
from imvc.bench.store.contingency import contingency_table
from imvc.bench.store.schema import RunRecord

_Clusterings = Mapping[int | None, np.ndarray]
"""By epoch, which is None for a method that reports no epochs."""
_Scores = dict[int | None, dict[str, Any]]
"""By epoch, and then by metric."""


def score(fitted: Fitted, labels: np.ndarray, mask: np.ndarray) -> RunRecord:
    """Return the record of a run that is scored on the samples that it was fitted on."""
    snapshots = {epoch: each.labels for epoch, each in fitted.snapshots.items()}
    scores = _scores(fitted.checkpoints | snapshots, labels, mask)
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
    chosen = _chosen_epochs(fitted, _scores(fitted.checkpoints, labels[~held_out], mask[~held_out]))
    if fitted.predicted.keys() != fitted.checkpoints.keys():
        fitted.notes.append("it can predict held-out samples only after its last epoch")
        chosen = {LAST: chosen[LAST]}
    scores = _scores(fitted.predicted, labels[held_out], mask[held_out])
    record = _record(fitted, chosen, fitted.predicted, scores, labels[held_out], mask[held_out])
    record.arrays["held_out"] = np.flatnonzero(held_out)
    return record


def _scores(clusterings: _Clusterings, labels: np.ndarray, mask: np.ndarray) -> _Scores:
    """Return every metric of each clustering."""
    is_complete = mask.all(axis=1)
    return {epoch: measure(labels, each, is_complete) for epoch, each in clusterings.items()}


def _chosen_epochs(fitted: Fitted, scores: _Scores) -> dict[Rule, int | None]:
    """Return the checkpoint that each rule chooses, given the fitted samples' scores."""
    candidates = [scores[epoch] | measures for epoch, measures in fitted.measures.items()]
    return {rule: rule.choose(candidates)["epoch"] for rule in RULES.values()}


def _record(
    fitted: Fitted,
    chosen: Mapping[Rule, int | None],
    clusterings: _Clusterings,
    scores: _Scores,
    labels: np.ndarray,
    mask: np.ndarray,
) -> RunRecord:
    """Return the record, without embeddings.

    `clusterings`, `scores`, `labels` and `mask` cover only the scored samples.
    """
    row: dict[str, Any] = {"status": "ok", "notes": fitted.notes, "compiled": fitted.compiled}
    row |= {"tf32": fitted.tf32, **fitted.cost}
    if count := (labels < 0).sum():
        row["notes"] = [*fitted.notes, f"samples without a label are not scored: {count}"]
    contingency = []
    for rule, epoch in chosen.items():
        row |= rule.stored([scores[epoch] | fitted.measures[epoch]])
        if fitted.losses or rule is PEAK:
            table = contingency_table(labels, clusterings[epoch], mask).assign(select=rule.name)
            contingency += table.to_dict("records")
    arrays = {"predictions": clusterings[chosen[LAST]], "labels": labels, "mask": mask}
    for epoch, clusters in clusterings.items():
        if epoch is not None:
            arrays[f"checkpoints/{epoch}"] = clusters.astype(np.min_scalar_type(clusters.max()))
    return RunRecord(row, _history(fitted, scores), arrays, contingency)


def _history(fitted: Fitted, scores: _Scores) -> list[dict[str, Any]]:
    """Return the points of the curves of the losses, the main metrics and agreement."""
    curves: dict[str, Mapping[Any, Mapping[str, float]]] = {
        "loss": fitted.losses,
        "score": {epoch: {x: each[x] for x in METRICS} for epoch, each in scores.items()},
        "agreement": {epoch: {"agreement": x["agreement"]} for epoch, x in fitted.measures.items()},
    }
    points: list[dict[str, Any]] = []
    for kind, curve in curves.items():
        for epoch in fitted.losses:
            for name, value in curve.get(epoch, {}).items():
                points.append({"epoch": epoch, "kind": kind, "name": name, "value": value})
    return points


def _embeddings(fitted: Fitted) -> dict[str, np.ndarray]:
    """Return the embeddings that a run keeps, by their names in the store."""
    arrays = {"embedding": fitted.answer.embedding}
    peak = fitted.whole[fitted.chosen(PEAK)["epoch"]]
    if peak is not fitted.answer:
        arrays["chosen_embedding"] = peak.embedding
    arrays |= {f"snapshots/{epoch}": each.embedding for epoch, each in fitted.snapshots.items()}
    return {name: array for name, array in arrays.items() if array is not None}
