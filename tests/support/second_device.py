"""A stand-in for a card. Its tensors say `meta`, hold values, and do not mix with the host."""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.utils._mode_utils import no_dispatch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
TAKE_HOST_INDICES = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        remote = cls._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device="meta", **layout
        )
        remote.held = values
        return remote

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return dispatch(operation, args, kwargs or {})


def dispatch(operation, args, kwargs):
    tensors = [x for x in tree_leaves((args, kwargs)) if torch.is_tensor(x)]
    remotes = {id(x.held): x for x in tensors if isinstance(x, Remote)}
    target = getattr(kwargs.get("device"), "type", None)
    if not remotes and target != "meta":
        return operation(*args, **kwargs)

    is_copy = operation is aten.copy_.default
    indexes_remote = operation.overloadpacket in TAKE_HOST_INDICES and isinstance(args[0], Remote)
    has_host_array = any(x.ndim and not isinstance(x, Remote) for x in tensors)
    if remotes and has_host_array and not is_copy and not indexes_remote:
        raise RuntimeError(f"{operation} mixes devices")

    on_host = kwargs | {"device": torch.device("cpu")} if target else kwargs
    held_args, on_host = tree_map_only(Remote, lambda x: x.held, (args, on_host))
    result = operation(*held_args, **on_host)
    if target == "cpu" or (is_copy and not isinstance(args[0], Remote)):
        return result
    if torch.Tag.inplace_view in operation.tags:
        with no_dispatch():
            args[0].as_strided_(result.shape, result.stride(), result.storage_offset())

    def as_remote(values):
        return remotes[id(values)] if id(values) in remotes else Remote(values)

    return tree_map_only(torch.Tensor, as_remote, result)


class _Factories(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return dispatch(operation, args, kwargs or {})


@contextmanager
def second_device():
    """Every deep method that is fitted or asked within the block runs on the stand-in."""
    as_tensor = torch.as_tensor

    def moved(values, dtype=None, device=None):  # torch would drop the values on the way
        return as_tensor(values, dtype=dtype).to(device)

    with (
        patch("imvc.methods.core.deep.resolve_device", lambda _: "meta"),
        patch("torch.as_tensor", moved),
        _Factories(),
    ):
        yield
