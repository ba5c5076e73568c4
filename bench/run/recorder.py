"""The callback that a method is handed: it keeps the curves and the checkpoints' clusters."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from imvc.bench.plan.selection import PEAK, Rule
from imvc.bench.run.isolation import generators_restored
from imvc.bench.run.judge import Judge
from imvc.bench.run.meter import clocks
from imvc.methods.core.base import Callback, Snapshot
from imvc.methods.core.checkpoints import is_checkpoint
from imvc.methods.core.contract import ContractError


@dataclass
class Fitted:
    """All that a fit leaves behind, in the order of the rows that it was given."""

    answer: Snapshot = field(init=False)
    checkpoints: dict[int | None, np.ndarray] = field(default_factory=dict)
    """The clusters by epoch. The last are the answer's, under None if no epoch was reported."""
    measures: dict[int | None, dict[str, Any]] = field(default_factory=dict)
    """Of each checkpoint, those that need no labels."""
    whole: dict[int | None, Snapshot] = field(default_factory=dict)
    """With their embeddings: the last checkpoint, and the one of highest agreement before it."""
    snapshots: dict[int, Snapshot] = field(default_factory=dict)
    """The epochs that were asked for."""
    losses: dict[int, dict[str, float]] = field(default_factory=dict)
    epoch_ends: list[float] = field(default_factory=list)
    """On a clock that stands still during checkpoints."""
    view_weights: np.ndarray | None = None
    """If the method weighs its views."""
    notes: list[str] = field(default_factory=list)
    cost: dict[str, Any] = field(default_factory=dict)
    """Time, memory and size, by their columns."""
    compiled: bool = False
    tf32: bool = False
    changed_input: bool = False

    def chosen(self, rule: Rule) -> Mapping[str, Any]:
        """The measures of the checkpoint that a rule chooses without labels."""
        return rule.choose(list(self.measures.values()))


class Recorder:
    def __init__(
        self,
        read: Callable[[Any], Snapshot],
        judge: Judge,
        total_epochs: int | None,
        snapshot_epochs: Collection[int],
        on_epoch: Callable[[int], None],
    ) -> None:
        self._read, self._judge, self._total = read, judge, total_epochs
        self._asked, self._on_epoch = snapshot_epochs, on_epoch
        self._last_epoch: int | None = None
        self._fitted, self.seconds = Fitted(), np.zeros(2)

    def callback(self) -> Callback:
        """A plain function, so that the method is handed no attribute that leads to the data."""

        def record(
            epoch: int, losses: Mapping[str, Any], snapshot: Callable[[], Any] | None = None
        ) -> None:
            start = clocks()
            self._fitted.epoch_ends.append(float(start[0] - self.seconds[0]))
            self._record(int(epoch), losses, snapshot)
            self.seconds += clocks() - start

        return record

    def _record(
        self, epoch: int, losses: Mapping[str, Any], snapshot: Callable[[], Any] | None
    ) -> None:
        if self._last_epoch is not None and epoch <= self._last_epoch:
            raise ContractError(
                f"it reported epoch {epoch} after epoch {self._last_epoch}; "
                "count epochs on across phases"
            )
        self._last_epoch = epoch
        self._fitted.losses[epoch] = {
            str(name): float(loss.item() if hasattr(loss, "item") else loss)
            for name, loss in losses.items()
        }
        for name, loss in self._fitted.losses[epoch].items():
            if not math.isfinite(loss):
                raise FloatingPointError(f"the {name} loss is {loss} at epoch {epoch}")
        wanted = epoch in self._asked or is_checkpoint(epoch, self._total)
        if snapshot is not None and wanted and epoch != self._total:  # the last is the answer
            with generators_restored():
                self._keep(epoch, self._read(snapshot()))
        self._on_epoch(epoch)

    def _keep(self, epoch: int | None, answer: Snapshot, is_last: bool = False) -> None:
        fitted = self._fitted
        if epoch is not None and epoch in self._asked:
            fitted.snapshots[epoch] = answer
        # An epoch that was only asked for is no checkpoint, or asking would change a stored score.
        if epoch is None or is_last or is_checkpoint(epoch, self._total):
            # An epoch that proves to be the last is replaced by the answer, so it displaces none.
            if earlier := [each for at, each in fitted.measures.items() if at != epoch]:
                peak = PEAK.choose(earlier)["epoch"]
                fitted.whole = {peak: fitted.whole[peak]}
            fitted.checkpoints[epoch], fitted.whole[epoch] = answer.labels, answer
            fitted.measures[epoch] = self._judge.measure(answer.labels) | {"epoch": epoch}

    def finish(self, answer: Snapshot) -> Fitted:
        self._fitted.answer = answer
        self._keep(self._last_epoch, answer, is_last=True)
        return self._fitted
