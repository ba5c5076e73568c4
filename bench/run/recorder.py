"""The callback that a method is handed: it keeps the curves and scores the checkpoints."""

import math
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from imvc.bench.run.isolation import generators_restored
from imvc.methods.base import Callback, Snapshot
from imvc.methods.contract import ContractError

_CHECKPOINTS = 10


def is_checkpoint(epoch: int, total: int | None) -> bool:
    """Each tenth of the training; with no known total, epochs 1, 2 … 10, 20 … 100, 200 …"""
    if total is None:
        return len(str(epoch).rstrip("0")) <= 1
    return epoch * _CHECKPOINTS // total > (epoch - 1) * _CHECKPOINTS // total


class Recorder:
    def __init__(
        self,
        judge: Callable[[Any], tuple[Snapshot, dict[str, float]]],
        total_epochs: int | None,
        keep_embeddings: Collection[int],
        on_epoch: Callable[[int], None],
    ) -> None:
        self._judge, self._total = judge, total_epochs
        self._keep, self._on_epoch = keep_embeddings, on_epoch
        self.last_epoch: int | None = None
        self.seconds = 0.0
        self.embeddings: dict[int, np.ndarray] = {}
        self._losses: dict[int, dict[str, float]] = {}
        self._scores: dict[int, dict[str, float]] = {}

    def callback(self) -> Callback:
        """A plain function, so that the method is handed no attribute that leads to labels."""

        def record(
            epoch: int, losses: Mapping[str, Any], snapshot: Callable[[], Any] | None = None
        ) -> None:
            start = time.perf_counter()
            self._record(int(epoch), losses, snapshot)
            self.seconds += time.perf_counter() - start

        return record

    def _record(
        self, epoch: int, losses: Mapping[str, Any], snapshot: Callable[[], Any] | None
    ) -> None:
        if self.last_epoch is not None and epoch <= self.last_epoch:
            raise ContractError(
                f"it reported epoch {epoch} after epoch {self.last_epoch}; "
                "count epochs on across phases"
            )
        self.last_epoch = epoch
        self._losses[epoch] = {
            str(name): float(loss.item() if hasattr(loss, "item") else loss)
            for name, loss in losses.items()
        }
        for name, loss in self._losses[epoch].items():
            if not math.isfinite(loss):
                raise FloatingPointError(f"the {name} loss is {loss} at epoch {epoch}")
        wanted = epoch in self._keep or is_checkpoint(epoch, self._total)
        if snapshot is not None and wanted and epoch != self._total:  # the last is the answer
            with generators_restored():
                self._note(epoch, *self._judge(snapshot()))
        self._on_epoch(epoch)

    def _note(self, epoch: int, answer: Snapshot, scores: dict[str, float]) -> None:
        self._scores[epoch] = scores
        if epoch in self._keep and answer.embedding is not None:
            self.embeddings[epoch] = answer.embedding

    def finish(self, answer: Snapshot, scores: dict[str, float]) -> dict[str, Any]:
        """The columns of the best checkpoint by ACC; of equals, the latest."""
        if self.last_epoch is not None:
            self._note(self.last_epoch, answer, scores)
        # Epochs asked for as snapshots are no candidates, or asking would change a stored score.
        candidates = [(e, s) for e, s in self._scores.items() if is_checkpoint(e, self._total)]
        epoch, best = max([(self.last_epoch, scores), *candidates[::-1]], key=lambda c: c[1]["acc"])
        return {"best_epoch": epoch} | {f"best_{name}": value for name, value in best.items()}

    def history(self) -> list[dict[str, Any]]:
        return [
            {"epoch": epoch, "kind": kind, "name": name, "value": value}
            for kind, curve in (("loss", self._losses), ("score", self._scores))
            for epoch, values in curve.items()
            for name, value in values.items()
        ]
