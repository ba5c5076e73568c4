"""A step that a card replays must give what it gives when Python runs it."""

import gc
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from subclasses import Confident, Kept, Ramp, asking
from toys import DEEP, bench, blobs, half_missing, tiny

from imvc.methods import CAMERA, COMP, DCP, GAVIM, HSACC, RPCIC, SURE, nn
from imvc.methods.core.cross_view import CrossViewNetwork
from imvc.methods.nn import replay
from imvc.methods.nn.simulation import SimulatedGraph, simulating

REPLAYED = [method for method in DEEP if method not in (RPCIC, CAMERA, GAVIM)]
ALIGNED = runpy.run_path(Path(__file__).parents[2] / "examples/aligned.py")["Aligned"]


def train(method, device="cpu"):
    curves = []

    def note(epoch, losses, snapshot):
        curves.append(losses)
        if epoch % 5 == 0:
            snapshot()

    negatives = 30 if method is SURE else 2  # enough for it to reach its second phase
    model = method(3, device=device, **tiny(method, negatives) | {"epochs": 12})
    model.fit(half_missing(blobs(200)), callback=note, select="last")
    assert method is not SURE or model.robust_
    return curves, model.embedding_


def simulated(method):
    """Return the captures, the training with simulated replays, and the plain training."""
    with simulating(replays=True) as simulation:
        replayed = train(method)
    with simulating(replays=False):
        return simulation.captures, replayed, train(method)


@pytest.mark.parametrize("method", [*DEEP, ALIGNED])
@pytest.mark.slow
def test_simulated_replays_give_the_plain_losses_and_embedding_exactly(method):
    captures, replayed, plain = simulated(method)
    np.testing.assert_equal(replayed, plain)
    assert bool(captures) == (method in (*REPLAYED, ALIGNED))


@pytest.mark.parametrize("drifting", [1.0, torch.ones(())])
def test_a_step_that_reads_a_changing_value_is_caught(drifting, monkeypatch):
    encode = CrossViewNetwork.forward

    def faulty(self, batch):
        self.scale = getattr(self, "scale", drifting) * 0.99
        return [z * self.scale for z in encode(self, batch)]

    monkeypatch.setattr(CrossViewNetwork, "forward", faulty)
    _, (replayed, _), (plain, _) = simulated(HSACC)
    assert replayed != plain


@pytest.mark.parametrize(
    "plugin", [Ramp, Confident, Kept, *(type("Mine", (x,), {}) for x in (COMP, DCP, SURE, ALIGNED))]
)
def test_a_subclass_is_not_replayed_unless_it_asks(plugin):
    captures, replayed, plain = simulated(plugin)
    np.testing.assert_equal(replayed, plain)
    assert captures == 0


def test_a_request_for_replays_is_not_inherited():
    assert simulated(asking(HSACC))[0] and not simulated(type("Mine", (asking(HSACC),), {}))[0]


def test_no_graph_is_collected_during_a_capture(monkeypatch):
    capture, could_collect = SimulatedGraph.capture, []

    def watched(graph, update):
        could_collect.append(gc.isenabled())
        return capture(graph, update)

    monkeypatch.setattr(SimulatedGraph, "capture", watched)
    _, replayed, plain = simulated(asking(Kept))
    np.testing.assert_equal(replayed, plain)
    assert could_collect == [False] and gc.isenabled()


def test_a_step_follows_a_new_optimiser_and_a_new_learning_rate():
    def trained(replays):
        weight = torch.ones(3, requires_grad=True)
        step = nn.Steady(lambda x: {"loss": (weight * x).square().sum()})
        trainer = nn.Trainer(None, None)
        with simulating(replays):
            for optimizer in (nn.adam([weight], 0.1), nn.adam([weight], 0.1)):
                for _ in range(2):
                    trainer.train(step, lambda: torch.eye(3) + 1, optimizer, 2)
                    optimizer.param_groups[0]["lr"] /= 10
        return weight.tolist()

    assert trained(replays=True) == trained(replays=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plugin", "verdict"),
    [("Kept", "pass"), ("Ramp", "FAIL.*differ from epoch"), ("Confident", "FAIL.*aten.index")],
)
def test_check_tests_a_class_that_asks_for_replays(plugin, verdict, monkeypatch):
    Path("my.py").write_text(
        f"from subclasses import {plugin}\nclass Mine({plugin}):\n    replayable = True\n"
    )
    monkeypatch.setenv("COLUMNS", "300")
    output = bench("check my.py:Mine --set epochs=4", code=None).stdout
    assert re.search(f"replays its steps +{verdict}", output)


@pytest.mark.gpu
@pytest.mark.parametrize("method", [*REPLAYED, ALIGNED])
def test_replays_give_the_plain_losses_and_embedding_exactly(method, monkeypatch):
    plays, play = [], replay.CudaGraph.replay
    monkeypatch.setattr(replay.CudaGraph, "replay", lambda graph: plays.append(1) or play(graph))
    replayed = train(method, "cuda")
    monkeypatch.setattr(method, "replayable", False, raising=False)
    assert plays
    np.testing.assert_equal(replayed, train(method, "cuda"))


@pytest.mark.gpu
@pytest.mark.parametrize("plugin", [Ramp, Confident, Kept, asking(Kept)])
def test_a_subclass_trains_on_the_card_as_it_does_without_replays(plugin, monkeypatch):
    trained = [train(plugin, "cuda") for _ in range(2)]
    monkeypatch.setattr(plugin, "replayable", False, raising=False)
    np.testing.assert_equal(trained, 2 * [train(plugin, "cuda")])


@pytest.mark.gpu
def test_recordings_leave_no_memory_on_the_card():
    held = []
    for _ in range(3):
        train(HSACC, "cuda")
        gc.collect()
        held.append(torch.cuda.memory_allocated())
    assert held[2] <= held[0]


def test_only_one_fused_adam_is_recorded():
    a, b = (torch.ones(2, requires_grad=True) for _ in range(2))
    groups = torch.optim.Adam([{"params": [a]}, {"params": [b]}], fused=True)
    others = [groups, torch.optim.Adam([a]), torch.optim.SGD([a], fused=True)]
    assert replay.can_record(nn.adam([a], 1)) and not any(map(replay.can_record, others))
