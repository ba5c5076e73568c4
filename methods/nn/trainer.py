"""The training loop."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Literal, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from imvc.methods.core import compiling
from imvc.methods.core.base import Callback, Snapshot
from imvc.methods.nn.replay import CudaGraph, Graph, Replayer, Steady, Step, can_record, update
from imvc.methods.nn.simulation import SimulatedGraph, simulation
from imvc.methods.nn.tracing import compiled

Batch = TypeVar("Batch")


def split_epochs(total: int, shares: Sequence[float]) -> list[int]:
    """Return the epochs of each phase, in proportion.

    The last has one at least, and so has every other with a share, where the total allows.

    Args:
        total: The epochs of all phases.
        shares: Each phase's weight.
    """
    least = [int(share > 0) for share in shares[:-1]] + [1]
    if sum(least) > total:
        return [int(index >= len(shares) - total) for index in range(len(shares))]
    epochs, used = [], 0
    for index, reached in enumerate(np.cumsum(shares) / sum(shares)):
        end = min(max(round(reached * total), used + least[index]), total - sum(least[index + 1 :]))
        epochs.append(end - used)
        used = end
    return epochs


def adam(parameters: Iterable[Tensor], learning_rate: float) -> torch.optim.Adam:
    """Return Adam with its default betas, which updates all parameters in one fused kernel.

    Args:
        parameters: The tensors to train.
        learning_rate: Its step size.
    """
    return torch.optim.Adam(parameters, lr=learning_rate, fused=True)


def minibatches(
    tensors: Sequence[Tensor],
    batch_size: int,
    last: Literal["keep", "drop_short", "drop"] = "keep",
) -> Iterator[list[Tensor]]:
    """Yield one epoch: the same shuffled rows of every tensor, gathered on their device.

    A sole batch is always kept. Otherwise a last batch of one row never is, since BatchNorm cannot
    take it.

    Args:
        tensors: All with the same number of rows.
        batch_size: The rows of a full batch.
        last: Whether the last batch is kept, dropped if it is short, or dropped even when full.
    """
    batches = torch.randperm(len(tensors[0]), device=tensors[0].device).split(batch_size)
    smallest = {"keep": 2, "drop_short": batch_size, "drop": math.inf}[last]
    if len(batches) > 1 and len(batches[-1]) < smallest:
        batches = batches[:-1]
    for rows in batches:
        yield [tensor.index_select(0, rows) for tensor in tensors]


def _graph_factory(on_card: bool) -> Callable[[], Graph] | None:
    """Return what makes graphs for this device, or None where steps are not replayed."""
    if state := simulation.get():
        return partial(SimulatedGraph, state) if state.replays else None
    return CudaGraph if on_card else None


class Trainer:
    """Runs a method's phases one after another, counting epochs across them."""

    def __init__(
        self, callback: Callback | None, snapshot: Callable[[], Snapshot], replays: bool = True
    ) -> None:
        """Without `replays`, a `Steady` step is run like any other."""
        self._callback, self._snapshot = callback, snapshot
        self._replays = replays
        # A step's graphs are freed with the step, or with the trainer.
        self._replayers: WeakKeyDictionary[Steady, Replayer] = WeakKeyDictionary()
        self.epoch = 0

    def _fastest_update(self, step: Step, optimizer: torch.optim.Optimizer) -> Step:
        on_card = optimizer.param_groups[0]["params"][0].is_cuda
        if request := compiling.request.get():
            step = compiled(step.step if isinstance(step, Steady) else step, request, on_card)
        new_graph = _graph_factory(on_card) if self._replays else None
        if new_graph and isinstance(step, Steady) and can_record(optimizer):
            replayer = self._replayers.setdefault(step, Replayer(step.step, new_graph))
            return partial(replayer, optimizer)
        return partial(update, step, optimizer)

    def train(
        self,
        step: Callable[[Batch], Mapping[str, Tensor]],
        batches: Callable[[], Iterable[Batch]],
        optimizer: torch.optim.Optimizer,
        epochs: int,
    ) -> None:
        """One phase. `batches()` gives an epoch, and `step` a batch's weighted, named losses.

        Their sum is minimised. They stay on the device until the epoch ends.
        """
        learn = self._fastest_update(step, optimizer)
        for _ in range(epochs):
            history: dict[str, list[Tensor]] = {}
            for batch in batches():
                for name, loss in learn(batch).items():
                    history.setdefault(name, []).append(loss)
            self._end_epoch(history)

    def _end_epoch(self, history: dict[str, list[Tensor]]) -> None:
        self.epoch += 1
        means = {name: torch.stack(values).mean().item() for name, values in history.items()}
        for name, mean in means.items():
            if not math.isfinite(mean):
                raise FloatingPointError(f"the {name} loss is {mean} at epoch {self.epoch}")
        if self._callback is not None:
            self._callback(self.epoch, means, self._snapshot)
