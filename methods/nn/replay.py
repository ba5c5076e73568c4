"""A whole update as one CUDA graph: the step, its backward pass and Adam.

These networks are so small that a card spends most of a plain update waiting for Python.
"""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map

from imvc.methods.nn.simulation import Result, SimulatedGraph

Losses = Mapping[str, Tensor]
Step = Callable[[Any], Losses]


def update(step: Step, optimizer: torch.optim.Optimizer, batch: Any) -> Losses:
    """Minimise the sum of a batch's losses by one step, and return them."""
    optimizer.zero_grad()  # first, so that their memory is free for the step
    if losses := step(batch):
        optimizer.zero_grad()  # a step may run a backward pass of its own
        torch.stack(list(losses.values())).sum().backward()
        optimizer.step()
    return {name: loss.detach() for name, loss in (losses or {}).items()}


def can_record(optimizer: torch.optim.Optimizer) -> bool:
    groups = optimizer.param_groups
    return isinstance(optimizer, torch.optim.Adam) and len(groups) == 1 and bool(groups[0]["fused"])


@dataclass(frozen=True, eq=False)
class Steady:
    """A step that runs the same kernels on every batch of one shape, so a card can replay it.

    A replay runs no Python. So the step may read no value that changes, except its batch and
    tensors that change in place, and may leave nothing behind, except in such tensors.
    """

    step: Step

    def __call__(self, batch: Any) -> Losses:
        return self.step(batch)


@cache
def _side_stream(card: torch.device) -> torch.cuda.Stream:
    """One for all graphs, since torch keeps a workspace for each stream it has met."""
    return torch.cuda.Stream(card)


class CudaGraph:
    def __init__(self) -> None:
        self._graph = torch.cuda.CUDAGraph()
        self._stream = _side_stream(torch.cuda.current_stream().device)

    def warm_up(self, update: Callable[[], Result]) -> Result:
        """Make a plain update on the capture's stream, for its workspaces and Adam's state."""
        main = torch.cuda.current_stream()
        self._stream.wait_stream(main)
        with torch.cuda.stream(self._stream):
            result = update()
        main.wait_stream(self._stream)
        return result

    def capture(self, update: Callable[[], Result]) -> Result:
        """Record an update, and make it. Each replay overwrites the tensors that it returns."""
        with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
            result = update()
        self.replay()
        return result

    def replay(self) -> None:
        self._graph.replay()


Graph = CudaGraph | SimulatedGraph


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Keep Python from freeing an earlier graph, which CUDA forbids during a capture."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Recording:
    """The updates on batches of one shape. The first is plain, and the second is captured."""

    def __init__(self, step: Step, optimizer: torch.optim.Optimizer, graph: Graph) -> None:
        self._update = partial(update, step, optimizer)
        self._settings = optimizer.param_groups[0]
        self._graph = graph
        self._is_warm = False
        self._inputs: Any = None

    def __call__(self, batch: Any) -> Losses:
        if not self._is_warm:
            losses = self._graph.warm_up(partial(self._update, batch))
            self._is_warm = bool(losses)
            return losses
        if self._inputs is None:
            self._capture(batch)
        else:
            for slot, tensor in zip(tree_leaves(self._inputs), tree_leaves(batch), strict=True):
                slot.copy_(tensor)
            self._graph.replay()
        return dict(zip(self._names, self._losses.clone(), strict=True))

    def _capture(self, batch: Any) -> None:
        def stacked_update() -> tuple[list[str], Tensor]:
            losses = self._update(self._inputs)
            return list(losses), torch.stack(list(losses.values()))

        self._inputs = tree_map(torch.clone, batch)
        # A fused Adam can always be captured; but with the flag, it warns in plain updates.
        self._settings["capturable"] = isinstance(self._graph, CudaGraph)
        with _collector_paused():
            self._names, self._losses = self._graph.capture(stacked_update)
        self._settings["capturable"] = False


class Replayer:
    """Makes a step's updates from graphs, with the same results as `update`."""

    def __init__(self, step: Step, new_graph: Callable[[], Graph]) -> None:
        self._step = step
        self._new_graph = new_graph
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}
        self._recorded_with: tuple[Any, ...] = ()

    def __call__(self, optimizer: torch.optim.Optimizer, batch: Any) -> Losses:
        # A graph holds one optimiser's state, and its learning rate unless that is a tensor.
        (group,) = optimizer.param_groups
        numbers = [value for value in group.values() if isinstance(value, int | float | tuple)]
        if (optimizer, numbers) != self._recorded_with:
            self._recordings.clear()
            self._recorded_with = (optimizer, numbers)
        shapes = tuple(tensor.shape for tensor in tree_leaves(batch))
        if shapes not in self._recordings:
            self._recordings[shapes] = _Recording(self._step, optimizer, self._new_graph())
        return self._recordings[shapes](batch)
