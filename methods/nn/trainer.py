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
    """Divide the epochs among phases in proportion, and return each phase's number.

    The last phase gets at least one. So does every other with a share, where the total allows.

    Parameters
    ----------
    total
        The epochs of all phases.
    shares
        Each phase's weight.
    """
    least = [int(share > 0) for share in shares[:-1]] + [1]
    if sum(least) > total:
        return [int(index >= len(shares) - total) for index in range(len(shares))]
    epochs = []
    used = 0
    for index, reached in enumerate(np.cumsum(shares) / sum(shares)):
        earliest = used + least[index]
        latest = total - sum(least[index + 1 :])
        end = min(max(round(reached * total), earliest), latest)
        epochs.append(end - used)
        used = end
    return epochs


def adam(parameters: Iterable[Tensor], learning_rate: float) -> torch.optim.Adam:
    """Return Adam with its default betas, which updates all parameters in one fused kernel.

    Parameters
    ----------
    parameters
        The tensors to train.
    learning_rate
        The step size.
    """
    return torch.optim.Adam(parameters, lr=learning_rate, fused=True)


def minibatches(
    tensors: Sequence[Tensor],
    batch_size: int,
    last: Literal["keep", "drop_short", "drop"] = "keep",
) -> Iterator[list[Tensor]]:
    """Yield one epoch's batches: the same shuffled rows of every tensor, gathered on their device.

    A sole batch is always kept. Otherwise a last batch of one row never is, since BatchNorm cannot
    take it.

    Parameters
    ----------
    tensors
        The tensors to batch, all with the same number of rows.
    batch_size
        The number of rows in a full batch.
    last
        Whether the last batch is kept (`keep`), dropped if it is short (`drop_short`), or dropped
        even when full (`drop`).
    """
    batches = torch.randperm(len(tensors[0]), device=tensors[0].device).split(batch_size)
    smallest = {"keep": 2, "drop_short": batch_size, "drop": math.inf}[last]
    if len(batches) > 1 and len(batches[-1]) < smallest:
        batches = batches[:-1]
    for rows in batches:
        yield [tensor.index_select(0, rows) for tensor in tensors]


def _graph_factory(on_gpu: bool) -> Callable[[], Graph] | None:
    """Return what makes graphs for this device, or None where steps are not replayed."""
    if state := simulation.get():
        return partial(SimulatedGraph, state) if state.replays else None
    return CudaGraph if on_gpu else None


class Trainer:
    """The training loop. It runs a method's phases in turn, and counts epochs across them.

    `DeepMethod` creates one, and passes it to `optimise`.

    Parameters
    ----------
    callback
        If not None, it is called after each epoch with the epoch, its mean losses and `snapshot`.
    snapshot
        A function that returns the method's current `Snapshot`.
    replays
        Whether `Steady` steps are replayed on a GPU. If not, they run like any other step.

    Attributes
    ----------
    epoch
        The number of epochs finished so far.
    """

    def __init__(
        self, callback: Callback | None, snapshot: Callable[[], Snapshot], replays: bool = True
    ) -> None:
        self._callback = callback
        self._snapshot = snapshot
        self._replays = replays
        # A step's graphs are freed with the step, or with the trainer.
        self._replayers: WeakKeyDictionary[Steady, Replayer] = WeakKeyDictionary()
        self.epoch = 0

    def _fastest_update(self, step: Step, optimizer: torch.optim.Optimizer) -> Step:
        """Return a function that updates on one batch, compiled or replayed where that applies."""
        on_gpu = optimizer.param_groups[0]["params"][0].is_cuda
        if request := compiling.request.get():
            step = compiled(step.step if isinstance(step, Steady) else step, request, on_gpu)
        new_graph = _graph_factory(on_gpu) if self._replays else None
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
        """Train one phase, by minimising the sum of each batch's losses.

        An epoch whose mean loss is not finite raises `FloatingPointError`.

        Parameters
        ----------
        step
            A function from a batch to its weighted losses by name.
        batches
            A function that returns one epoch's batches.
        optimizer
            The optimiser, which takes one step per batch.
        epochs
            The number of epochs in this phase.
        """
        learn = self._fastest_update(step, optimizer)
        for _ in range(epochs):
            history: dict[str, list[Tensor]] = {}
            for batch in batches():
                for name, loss in learn(batch).items():
                    history.setdefault(name, []).append(loss)
            self._end_epoch(history)

    def _end_epoch(self, history: dict[str, list[Tensor]]) -> None:
        """Average the epoch's losses, check that they are finite, and call the callback."""
        self.epoch += 1
        means = {name: torch.stack(values).mean().item() for name, values in history.items()}
        for name, mean in means.items():
            if not math.isfinite(mean):
                raise FloatingPointError(f"the {name} loss is {mean} at epoch {self.epoch}")
        if self._callback is not None:
            self._callback(self.epoch, means, self._snapshot)
