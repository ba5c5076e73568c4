"""Which epochs of a training are checkpoints, and which checkpoint an estimator keeps."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from imvc.methods.core.criterion import Neighbours

Select = Literal["agreement", "last"]
State = TypeVar("State")
Item = TypeVar("Item")
CHECKPOINTS = 10
default_select: ContextVar[Select] = ContextVar("select", default="agreement")


def is_checkpoint(epoch: int, span: int) -> bool:
    """Return whether the epoch ends a tenth of a training of `span` epochs."""
    return epoch * CHECKPOINTS // span > (epoch - 1) * CHECKPOINTS // span


def latest_highest(checkpoints: Sequence[Item], value: Callable[[Item], float]) -> Item:
    """Return the checkpoint with the highest value, and of equal ones the latest.

    An estimator and a run both choose by this, and so always agree.

    Parameters
    ----------
    checkpoints
        The checkpoints, in the order of training.
    value
        A function that returns a checkpoint's value, such as its agreement.
    """
    return max(reversed(checkpoints), key=value)


class Checkpoints(Generic[State]):
    """At most ten evenly spaced checkpoints of a training, and the one of highest agreement.

    A training may outlast its declared epochs, or declare none. Each time that it passes the
    expected length, that length is doubled and every other checkpoint is dropped.
    """

    def __init__(self, declared_epochs: int | None) -> None:
        self.declared_epochs = declared_epochs
        self._span = declared_epochs or CHECKPOINTS
        self.last_epoch: int | None = None
        self.agreements: dict[int, float] = {}
        self.states: dict[int, State] = {}
        """The states of the checkpoints that can still become the peak. A state may be large."""

    def advance(self, epoch: int) -> bool:
        """Record that the training has reached this epoch, and return whether to take a snapshot.

        The last declared epoch needs none, since the final result is used for it.
        """
        self.last_epoch = epoch
        while epoch > self._span:
            self._span *= 2
            self.agreements = {x: self.agreements[x] for x in self._checkpoints_within(self._span)}
        return is_checkpoint(epoch, self._span) and epoch != self.declared_epochs

    def add(self, epoch: int, agreement: float, copy_state: Callable[[], State]) -> None:
        """Add a checkpoint. Its state is copied only if it can still become the peak."""
        self.agreements[epoch] = agreement
        candidates = set(self._candidates())
        self.states = {x: kept for x, kept in self.states.items() if x in candidates}
        if epoch in candidates:
            self.states[epoch] = copy_state()

    @property
    def peak(self) -> int:
        """Return the epoch of highest agreement."""
        return self._best(self.agreements)

    def _checkpoints_within(self, span: int) -> list[int]:
        """Return the epochs that are still checkpoints in a training of `span` epochs."""
        return [epoch for epoch in self.agreements if is_checkpoint(epoch, span)]

    def _best(self, epochs: Iterable[int]) -> int:
        """Return the one of these epochs with the highest agreement."""
        return latest_highest(sorted(epochs), self.agreements.__getitem__)

    def _candidates(self) -> Iterator[int]:
        """Yield the peak, and what the peak would be after each further doubling."""
        yield self.peak
        # The latest may prove to be the last epoch, where the final result replaces it.
        *earlier, _ = self.agreements
        if earlier:
            yield self._best(earlier)
        for doublings in range(1, CHECKPOINTS):
            if survivors := self._checkpoints_within(self._span * 2**doublings):
                yield self._best(survivors)


@contextmanager
def keeping_last_epochs() -> Iterator[None]:
    """Make `select="last"` the default of `fit` within the block.

    A run stores every checkpoint's clusters, and needs the final result to be the last epoch's.
    """
    token = default_select.set("last")
    try:
        yield
    finally:
        default_select.reset(token)


def _save_state(value: Any) -> Callable[[], Any]:
    """Save `value`, and return a function that restores it. A network is restored in place."""
    torch = sys.modules["torch"]
    if isinstance(value, torch.nn.Module):
        weights = _save_state(dict(value.state_dict()))

        def network() -> Any:
            """Load the saved weights into the network, and return it."""
            value.load_state_dict(weights())
            return value

        return network
    if type(value) in (list, tuple):
        items = [_save_state(item) for item in value]
        return lambda: type(value)(item() for item in items)
    if type(value) is dict:
        entries = {key: _save_state(item) for key, item in value.items()}
        return lambda: {key: item() for key, item in entries.items()}
    if isinstance(value, torch.Tensor):
        value = value.detach().clone()
    elif isinstance(value, np.ndarray):
        value = value.copy()
    return lambda: value


def remember(method: Any, answer: Any) -> Callable[[], None]:
    """Return a function that puts a deep method back into its present state.

    Parameters
    ----------
    method
        A method in training, just after its snapshot.
    answer
        That snapshot, which becomes its `labels_` and `embedding_`.
    """
    attributes = _save_state(vars(method))
    labels, embedding = answer
    return lambda: vars(method).update(attributes(), labels_=labels, embedding_=embedding)


class Peak:
    """A tracker that saves a deep method's checkpoint of highest agreement during training."""

    def __init__(self, method: Any, neighbours: Neighbours, callback: Any) -> None:
        self._method = method
        self._neighbours = neighbours
        self._callback = callback
        self._checkpoints: Checkpoints[Callable[[], None]] = Checkpoints(method.epochs)

    def after_epoch(
        self, epoch: int, losses: Mapping[str, float], snapshot: Callable[[], Any] | None = None
    ) -> None:
        """Score the method's snapshot if a checkpoint is due, and then call the user's callback."""
        if self._checkpoints.advance(epoch) and snapshot is not None:
            answer = snapshot()
            agreement = self._neighbours.agreement(answer[0])
            self._checkpoints.add(epoch, agreement, lambda: remember(self._method, answer))
        if self._callback is not None:
            self._callback(epoch, losses, snapshot)

    def choose(self, last: Any) -> Any:
        """Restore the method's best checkpoint, and return its labels and embedding."""
        method = self._method
        checkpoints = self._checkpoints
        if checkpoints.last_epoch is None:
            method.epoch_ = None
            return last

        def stay() -> None:
            """Keep the final state, and set its labels and embedding."""
            method.labels_, method.embedding_ = last

        checkpoints.add(checkpoints.last_epoch, self._neighbours.agreement(last[0]), lambda: stay)
        restore = checkpoints.states[checkpoints.peak]
        restore()
        method.epoch_ = checkpoints.peak
        return method.labels_, method.embedding_
