"""CUDA graphs simulated on the CPU, to test without a GPU whether a step can be replayed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

Result = TypeVar("Result")
_aten = torch.ops.aten


@dataclass
class Simulation:
    """The state of a simulated GPU training.

    Attributes
    ----------
    replays
        Whether steps are replayed. If not, this is the plain training to compare with.
    captures
        The number of graphs captured so far.
    """

    replays: bool
    captures: int = 0


simulation: ContextVar[Simulation | None] = ContextVar("simulation", default=None)


@contextmanager
def simulating(replays: bool) -> Iterator[Simulation]:
    """Train on the CPU as on a GPU: with torch's own dropout, and with or without replays."""
    state = Simulation(replays)
    token = simulation.set(state)
    try:
        yield state
    finally:
        simulation.reset(token)


def _syncs_with_host(operation: Any, args: Sequence[Any]) -> bool:
    """Return whether the operation would move values between a GPU and the host."""
    if operation is _aten.index.Tensor:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    if operation is _aten.lift_fresh.default:  # torch.tensor([...])
        return bool(args[0].ndim)
    waiting = (torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape)
    return any(tag in operation.tags for tag in waiting)


class SimulatedGraph(TorchDispatchMode):
    """A stand-in for `CudaGraph` that repeats the captured operations, but none of the Python."""

    def __init__(self, state: Simulation) -> None:
        super().__init__()
        self._state = state
        self._calls: list[tuple[Any, Any, Any, Any]] = []

    def warm_up(self, update: Callable[[], Result]) -> Result:
        """Run a plain update."""
        return update()

    def capture(self, update: Callable[[], Result]) -> Result:
        """Run an update, and record its operations."""
        self._state.captures += 1
        with self:
            return update()

    def __torch_dispatch__(
        self,
        func: Any,
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        """Run and record one operation, or raise if a CUDA graph could not capture it."""
        if _syncs_with_host(func, args):
            raise RuntimeError(f"a replayed step cannot run {func}, which waits for the host")
        result = func(*args, **kwargs or {})
        changes_no_value = func.is_view or torch.Tag.inplace_view in func.tags
        if not changes_no_value and func.namespace != "profiler":
            # Detached, so that each keeps the shape that it has now.
            call = tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}, result))
            self._calls.append((func, *call))
        return result

    @torch.no_grad()
    def replay(self) -> None:
        """Run the recorded operations again, on the same memory."""
        for operation, args, kwargs, captured in self._calls:
            result = operation(*args, **kwargs)
            for target, value in zip(tree_leaves(captured), tree_leaves(result), strict=True):
                if isinstance(target, Tensor):
                    target.copy_(value)
