"""A step that a card replays must give what it gives when Python runs it."""

import gc
import runpy
from collections import defaultdict

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from toys import DEEP, blobs, half_missing, tiny

from imvc.methods import CAMERA, GAVIM, HSACC, RPCIC, SURE, nn
from imvc.methods.core.cross_view import CrossViewNetwork
from imvc.methods.nn import dropout, replay

REPLAYED = [method for method in DEEP if method not in (RPCIC, CAMERA, GAVIM)]


class Recipe(TorchDispatchMode):
    """What a recording fixes: the operations, their constants, and which tensors they read."""

    def __init__(self, batch):
        super().__init__()
        self.lines, self.alive = [], tree_leaves(batch)
        self.own = set(map(id, self.alive))

    def _name(self, x):
        if not torch.is_tensor(x):
            return x
        self.alive.append(x)  # or a later tensor could take its id
        return x.shape if id(x) in self.own else id(x)

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.lines.append((function, *map(self._name, tree_leaves((args, kwargs)))))
        result = function(*args, **kwargs or {})
        self.alive += tree_leaves(result)
        self.own |= set(map(id, tree_leaves(result))) - set(map(id, tree_leaves(args)))
        return result


def recipes_per_recording(model, monkeypatch):
    recipes = defaultdict(list)

    def watched(self, batch):
        with Recipe(batch) as recipe:
            losses = self.step(batch)
        recipes[self, *(x.shape for x in tree_leaves(batch))].append(recipe)
        return losses

    monkeypatch.setattr(nn.Steady, "__call__", watched)
    monkeypatch.setattr(dropout.Dropout, "draws_its_own", lambda *_: False)
    model.fit(half_missing(blobs()))
    assert any(len(calls) > 1 for calls in recipes.values())
    return {len({tuple(call.lines) for call in calls}) for calls in recipes.values()}


@pytest.mark.parametrize("method", REPLAYED)
@pytest.mark.slow
def test_a_steady_step_does_the_same_on_every_batch(method, monkeypatch):
    model = method(3, device="cpu", **tiny(method) | {"epochs": 8})
    assert recipes_per_recording(model, monkeypatch) == {1}


def test_the_example_plugin_can_be_replayed(checkout, monkeypatch):
    aligned = runpy.run_path(checkout / "examples/aligned.py")["Aligned"]
    assert recipes_per_recording(aligned(3, device="cpu", epochs=3), monkeypatch) == {1}


@pytest.mark.parametrize("drifting", [1.0, torch.ones(())])
def test_a_step_that_reads_a_changing_value_is_caught(drifting, monkeypatch):
    encode, scale = CrossViewNetwork.forward, [drifting]

    def faulty(self, batch):
        return [z * scale[-1] for z in encode(self, batch)]

    def end_epoch(self, history):
        scale.append(scale[-1] / 2)

    monkeypatch.setattr(CrossViewNetwork, "forward", faulty)
    monkeypatch.setattr(nn.Trainer, "_end_epoch", end_epoch)
    assert recipes_per_recording(HSACC(3, device="cpu", **tiny(HSACC)), monkeypatch) != {1}


def fit_on_the_card(method):
    curves = []

    def note(epoch, losses, snapshot):
        curves.append(losses)
        if epoch % 5 == 0:
            snapshot()

    model = method(3, device="cuda", **tiny(method, negatives=30) | {"epochs": 12})
    model.fit(half_missing(blobs(200)), callback=note)
    assert method is not SURE or model.robust_
    return curves, model.embedding_


@pytest.mark.gpu
@pytest.mark.parametrize("method", REPLAYED)
def test_replays_give_the_plain_losses_and_embedding_exactly(method, monkeypatch):
    plays, play = [], replay._Recording.play
    monkeypatch.setattr(replay._Recording, "play", lambda *a: plays.append(1) or play(*a))
    replayed = fit_on_the_card(method)
    monkeypatch.setattr(nn.Steady, "replay", replay.update)
    assert plays
    np.testing.assert_equal(replayed, fit_on_the_card(method))


@pytest.mark.gpu
def test_recordings_leave_no_memory_on_the_card():
    held = []
    for _ in range(3):
        fit_on_the_card(HSACC)
        gc.collect()
        held.append(torch.cuda.memory_allocated())
    assert held[2] <= held[0]


def test_only_one_fused_adam_is_recorded():
    a, b = (torch.ones(2, requires_grad=True) for _ in range(2))
    groups = torch.optim.Adam([{"params": [a]}, {"params": [b]}], fused=True)
    others = [groups, torch.optim.Adam([a]), torch.optim.SGD([a], fused=True)]
    assert replay.can_record(nn.adam([a], 1)) and not any(map(replay.can_record, others))
