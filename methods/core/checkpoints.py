"""When a training is looked at, and which of those states an estimator keeps."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

import numpy as np

from imvc.methods.core.criterion import Neighbours

Select = Literal["agreement", "last"]
_CHECKPOINTS = 10
default_select: ContextVar[Select] = ContextVar("select", default="agreement")


def is_checkpoint(epoch: int, total: int | None) -> bool:
    """Each tenth of the training; with no known total, epochs 1, 2 … 10, 20 … 100, 200 …"""
    if total is None:
        return len(str(epoch).rstrip("0")) <= 1
    return epoch * _CHECKPOINTS // total > (epoch - 1) * _CHECKPOINTS // total


@contextmanager
def keeping_last_epochs() -> Iterator[None]:
    """For a run, which stores every checkpoint, and needs the last to be the true one."""
    token = default_select.set("last")
    try:
        yield
    finally:
        default_select.reset(token)


def _remembered(value: Any) -> Callable[[], Any]:
    """Return a function that gives `value` back as it is now. A network is restored in place."""
    torch = sys.modules["torch"]
    if isinstance(value, torch.nn.Module):
        weights = _remembered(dict(value.state_dict()))

        def network() -> Any:
            value.load_state_dict(weights())
            return value

        return network
    if type(value) in (list, tuple):
        items = [_remembered(item) for item in value]
        return lambda: type(value)(item() for item in items)
    if type(value) is dict:
        entries = {key: _remembered(item) for key, item in value.items()}
        return lambda: {key: item() for key, item in entries.items()}
    if isinstance(value, torch.Tensor):
        value = value.detach().clone()
    elif isinstance(value, np.ndarray):
        value = value.copy()
    return lambda: value


class Peak:
    """Follows a deep method's training, and remembers its checkpoint of highest agreement."""

    def __init__(self, method: Any, neighbours: Neighbours, callback: Any) -> None:
        self._method = method
        self._neighbours = neighbours
        self._callback = callback
        self._agreement = -1.0
        self._last_epoch: int | None = None

    def after_epoch(
        self, epoch: int, losses: Mapping[str, float], snapshot: Callable[[], Any] | None = None
    ) -> None:
        self._last_epoch = epoch
        total = self._method.epochs
        if snapshot is not None and epoch != total and is_checkpoint(epoch, total):
            answer = snapshot()
            agreement = self._neighbours.agreement(answer[0])
            if agreement >= self._agreement:  # of equal ones, the latest
                self._agreement = agreement
                self._epoch = epoch
                self._answer = answer
                self._state = _remembered(vars(self._method))
        if self._callback is not None:
            self._callback(epoch, losses, snapshot)

    def choose(self, last: Any) -> Any:
        """Put the method into its best state, and return that state's answer."""
        if self._neighbours.agreement(last[0]) >= self._agreement:
            self._method.epoch_ = self._last_epoch
            return last
        vars(self._method).update(self._state())
        self._method.epoch_ = self._epoch
        return self._answer
