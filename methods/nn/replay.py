"""Capture and replay of a whole update as one CUDA graph: the step, its backward pass and Adam.

These networks are so small that a GPU spends most of a plain update waiting for Python.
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
    """Return whether the optimiser can be captured: a fused Adam with one parameter group."""
    groups = optimizer.param_groups
    return isinstance(optimizer, torch.optim.Adam) and len(groups) == 1 and bool(groups[0]["fused"])


@dataclass(frozen=True, eq=False)
class Steady:
    """A training step that may be replayed on a GPU as a CUDA graph.

    The step must run the same kernels on every batch of one shape. A replay runs no Python, so the
    step may read no value that changes, except its batch and tensors that change in place. It may
    have no side effects, except on such tensors.

    Parameters
    ----------
    step
        A function from a batch to its weighted losses by name.
    """

    step: Step

    def __call__(self, batch: Any) -> Losses:
        """Run the step on a batch, and return its losses."""
        return self.step(batch)


@cache
def _side_stream(gpu: torch.device) -> torch.cuda.Stream:
    """Return the GPU's one capture stream. torch keeps a workspace for each stream that it uses."""
    return torch.cuda.Stream(gpu)


class CudaGraph:
    """One update, captured on the current GPU for replay."""

    def __init__(self) -> None:
        self._graph = torch.cuda.CUDAGraph()
        self._stream = _side_stream(torch.cuda.current_stream().device)

    def warm_up(self, update: Callable[[], Result]) -> Result:
        """Run a plain update on the capture's stream, to allocate workspaces and Adam's state."""
        main = torch.cuda.current_stream()
        self._stream.wait_stream(main)
        with torch.cuda.stream(self._stream):
            result = update()
        main.wait_stream(self._stream)
        return result

    def capture(self, update: Callable[[], Result]) -> Result:
        """Capture an update, and run it once. Each replay overwrites the returned tensors."""
        with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
            result = update()
        self.replay()
        return result

    def replay(self) -> None:
        """Run the captured update again."""
        self._graph.replay()


Graph = CudaGraph | SimulatedGraph


@contextmanager
def _gc_paused() -> Iterator[None]:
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
        """Run one update, by warm-up, capture or replay, and return its losses."""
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
        """Capture the update on a copy of the batch, into which later batches are written."""

        def stacked_update() -> tuple[list[str], Tensor]:
            """Run the update, and return the losses' names and their values as one tensor."""
            losses = self._update(self._inputs)
            return list(losses), torch.stack(list(losses.values()))

        self._inputs = tree_map(torch.clone, batch)
        # A fused Adam can always be captured; but with the flag, it warns in plain updates.
        self._settings["capturable"] = isinstance(self._graph, CudaGraph)
        with _gc_paused():
            self._names, self._losses = self._graph.capture(stacked_update)
        self._settings["capturable"] = False


class Replayer:
    """A runner of one step's updates from captured graphs, with the same results as `update`."""

    def __init__(self, step: Step, new_graph: Callable[[], Graph]) -> None:
        self._step = step
        self._new_graph = new_graph
        self._recordings: dict[tuple[torch.Size, ...], _Recording] = {}
        self._recorded_with: tuple[Any, ...] = ()

    def __call__(self, optimizer: torch.optim.Optimizer, batch: Any) -> Losses:
        """Run one update with the graph for this batch's shapes, and return its losses."""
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
