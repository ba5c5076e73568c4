"""Whether the shared trainer compiles its steps. Like the device, it is no part of a run's id."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Request:
    """A request to compile the training steps with a backend of `torch.compile`.

    Attributes
    ----------
    is_used
        Whether a step was compiled. A method that does not use the shared trainer never is.
    """

    backend: str
    is_used: bool = False


request: ContextVar[Request | None] = ContextVar("compiling", default=None)


@contextmanager
def compiling(wanted: bool = True, backend: str = "inductor") -> Iterator[Request]:
    """Ask the trainer to compile its steps within the block, if `wanted`. Yield the request."""
    made = Request(backend)
    token = request.set(made if wanted else None)
    try:
        yield made
    finally:
        request.reset(token)
