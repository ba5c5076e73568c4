"""The callback that a method is given: it records the losses, and measures each checkpoint."""

import math
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

from imvc.bench.plan.checkpoints import Rule
from imvc.bench.run.isolation import generators_restored
from imvc.bench.run.meter import clocks
from imvc.methods.core.base import Callback, Snapshot
from imvc.methods.core.checkpoints import Checkpoints
from imvc.methods.core.contract import ContractError
from imvc.methods.core.criterion import Neighbours


class CheckpointJudge:
    """Measures clusterings of one masked dataset, without labels."""

    def __init__(self, views: Sequence[np.ndarray], mask: np.ndarray, n_clusters: int) -> None:
        self._neighbours = Neighbours(views, mask, n_clusters)
        self._missing_patterns = np.unique(mask, axis=0, return_inverse=True)[1].ravel()

    def measure(self, clusters: np.ndarray) -> dict[str, float]:
        """Return a clustering's number of clusters, its agreement, and its `gap_ami`.

        `gap_ami` is the adjusted mutual information between the clusters and the patterns of
        missing views.
        """
        patterns = self._missing_patterns
        gap_ami = adjusted_mutual_info_score(patterns, clusters) if patterns.any() else 0.0
        return {
            "clusters_found": int(clusters.max()) + 1,
            "agreement": self._neighbours.agreement(clusters),
            "gap_ami": float(gap_ami),
        }


_judge_cache: dict[tuple[Any, ...], tuple[list[weakref.ref[np.ndarray]], CheckpointJudge]] = {}


def shared_judge(views: Sequence[np.ndarray], mask: np.ndarray, n_clusters: int) -> CheckpointJudge:
    """Return a judge for this data, reusing the last one if the data is the same.

    Runs on one mask follow each other, so only the latest judge is cached.
    """
    key = *map(id, views), mask.tobytes(), n_clusters
    # A dead weak reference means that a new array has reused an old one's id.
    if key not in _judge_cache or any(view() is None for view in _judge_cache[key][0]):
        _judge_cache.clear()
        _judge_cache[key] = list(map(weakref.ref, views)), CheckpointJudge(views, mask, n_clusters)
    return _judge_cache[key][1]


@dataclass
class Fitted:
    """The results of a fit, with the rows in the order in which they were given."""

    answer: Snapshot = field(init=False)
    checkpoints: dict[int | None, np.ndarray] = field(default_factory=dict)
    """The clusters by epoch. The last are the answer's, under None if no epoch was reported."""
    measures: dict[int | None, dict[str, Any]] = field(default_factory=dict)
    """Each checkpoint's measures that need no labels."""
    whole: dict[int | None, Snapshot] = field(default_factory=dict)
    """The last checkpoint and the one of highest agreement, with their embeddings."""
    snapshots: dict[int, Snapshot] = field(default_factory=dict)
    """The answers at the epochs that were asked for."""
    losses: dict[int, dict[str, float]] = field(default_factory=dict)
    epoch_ends: list[float] = field(default_factory=list)
    """When each epoch ended, on a clock that excludes the time spent on checkpoints."""
    view_weights: np.ndarray | None = None
    """The weight of each view, if the method has such weights."""
    notes: list[str] = field(default_factory=list)
    cost: dict[str, Any] = field(default_factory=dict)
    """Time, memory and parameter count, keyed by the store's column names."""
    compiled: bool = False
    tf32: bool = False
    changed_input: bool = False
    predicted: dict[int | None, np.ndarray] = field(default_factory=dict)
    """The clusters of the held-out samples, at each checkpoint that the method can go back to."""

    def chosen(self, rule: Rule) -> Mapping[str, Any]:
        """Return the measures of the checkpoint that a rule chooses without labels."""
        return rule.choose(list(self.measures.values()))


class Recorder:
    """Records a fit's losses, checkpoints and snapshots.

    `seconds` holds the wall and CPU time spent on recording, which is no part of the run's cost.
    """

    def __init__(
        self,
        read: Callable[[Any], Snapshot],
        judge: CheckpointJudge,
        total_epochs: int | None,
        snapshot_epochs: Collection[int],
        on_epoch: Callable[[int], None],
        on_checkpoint: Callable[[int, Any], None],
    ) -> None:
        """Start an empty record.

        Parameters
        ----------
        read
            Validates what the method returns, and converts it to a snapshot.
        judge
            Measures each checkpoint.
        total_epochs
            The number of epochs that the method declares, if any.
        snapshot_epochs
            The epochs whose embeddings are kept.
        on_epoch
            Called with each reported epoch.
        on_checkpoint
            Called with each checkpoint but the last: its epoch, and the answer as the method gave
            it.
        """
        self._on_checkpoint = on_checkpoint
        self._read = read
        self._judge = judge
        self._snapshot_epochs = snapshot_epochs
        self._on_epoch = on_epoch
        self._checkpoints: Checkpoints[Snapshot] = Checkpoints(total_epochs)
        self._fitted = Fitted()
        self.seconds = np.zeros(2)

    def callback(self) -> Callback:
        """Return the callback to give to the method.

        It is a plain function, so that the method gets no attribute that leads to the data.
        """

        def record(
            epoch: int, losses: Mapping[str, Any], snapshot: Callable[[], Any] | None = None
        ) -> None:
            """Record an epoch, and count the time that this takes."""
            start = clocks()
            self._fitted.epoch_ends.append(float(start[0] - self.seconds[0]))
            self._record(int(epoch), losses, snapshot)
            self.seconds += clocks() - start

        return record

    def _record(
        self, epoch: int, losses: Mapping[str, Any], snapshot: Callable[[], Any] | None
    ) -> None:
        """Keep an epoch's losses, and its snapshot if that is due or was asked for."""
        last_epoch = self._checkpoints.last_epoch
        if last_epoch is not None and epoch <= last_epoch:
            raise ContractError(
                f"it reported epoch {epoch} after epoch {last_epoch}; count epochs on across phases"
            )
        is_due = self._checkpoints.advance(epoch)
        self._fitted.losses[epoch] = {
            str(name): float(loss.item() if hasattr(loss, "item") else loss)
            for name, loss in losses.items()
        }
        for name, loss in self._fitted.losses[epoch].items():
            if not math.isfinite(loss):
                raise FloatingPointError(f"the {name} loss is {loss} at epoch {epoch}")
        # The final answer stands for the last epoch.
        is_asked = epoch in self._snapshot_epochs and epoch != self._checkpoints.declared_epochs
        if snapshot is not None and (is_due or is_asked):
            with generators_restored():
                raw = snapshot()
                self._keep(epoch, self._read(raw), is_due)
                if is_due:
                    self._on_checkpoint(epoch, raw)
        self._on_epoch(epoch)

    def _keep(self, epoch: int | None, answer: Snapshot, is_checkpoint: bool) -> None:
        """Keep an epoch's answer as a checkpoint, as a snapshot that was asked for, or as both."""
        fitted = self._fitted
        if epoch is not None and epoch in self._snapshot_epochs:
            fitted.snapshots[epoch] = answer
        # An epoch that was only asked for is no checkpoint, or asking would change a stored score.
        if is_checkpoint:
            fitted.checkpoints[epoch] = answer.labels
            fitted.measures[epoch] = self._judge.measure(answer.labels) | {"epoch": epoch}
            if epoch is not None:
                self._checkpoints.add(epoch, fitted.measures[epoch]["agreement"], lambda: answer)

    def finish(self, answer: Snapshot) -> Fitted:
        """Add the final answer as the last checkpoint, and return all that was recorded."""
        fitted = self._fitted
        fitted.answer = answer
        last_epoch = self._checkpoints.last_epoch
        self._keep(last_epoch, answer, is_checkpoint=True)
        if last_epoch is not None:
            for dropped in fitted.measures.keys() - self._checkpoints.agreements.keys():
                del fitted.measures[dropped], fitted.checkpoints[dropped]
            peak = self._checkpoints.peak
            fitted.whole[peak] = self._checkpoints.states[peak]
        fitted.whole[last_epoch] = answer
        return fitted
