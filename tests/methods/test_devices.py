"""What can be proved about the GPU path without a card, and the tests that need one."""

import io
import pickle
from functools import partial
from types import ModuleType

import cloudpickle
import numpy as np
import pytest
import torch
from second_device import second_device
from subclasses import Confident, Kept, Ramp
from torch.fx.experimental import _config as shapes
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from toys import DEEP, bench, blobs, half_missing, run_once, tiny

from imvc.bench import load_runs
from imvc.methods import HSACC, RPCIC, nn
from imvc.methods.core.cross_view import CrossViewNetwork
from imvc.methods.nn import search
from imvc.methods.nn.simulation import simulating

# The phases, counted from 0, in which a step's shapes depend on the data.
DATA_DEPENDENT = {RPCIC: [1]}


class OneDevice(TorchDispatchMode):
    """Rejects what CUDA would, and `meta` does not. Like CUDA, it lets a CPU scalar pass."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [x for x in tree_leaves((args, kwargs)) if torch.is_tensor(x)]
        if len({x.device for x in tensors if x.ndim or not x.is_cpu}) > 1:
            raise RuntimeError(f"{function} mixes devices")
        result = function(*args, **kwargs or {})
        if any(x.is_cpu and x.ndim for x in tree_leaves(result) if torch.is_tensor(x)):
            raise RuntimeError(f"{function} makes a tensor on the host")
        return result


def on_meta(value):
    """A deep copy, closures included, whose tensors are on `meta` and whose Adams are unfused."""
    twins = {}

    def twin(x):
        if id(x) not in twins:
            if isinstance(x, torch.optim.Optimizer):
                made = torch.optim.Adam(map(twin, x.param_groups[0]["params"]))
            elif isinstance(x, torch.nn.Parameter):
                made = torch.nn.Parameter(x.detach().to("meta"), x.requires_grad)
            else:
                made = x.detach().to("meta") if torch.is_tensor(x) else x
            twins[id(x)] = made
        return twins[id(x)]

    class Out(cloudpickle.Pickler):
        def persistent_id(self, x):
            if isinstance(x, torch.Tensor | torch.optim.Optimizer | ModuleType):
                twin(x)
                return str(id(x))
            return None

    class In(pickle.Unpickler):
        def persistent_load(self, key):
            return twins[int(key)]

    Out(buffer := io.BytesIO()).dump(value)
    return In(io.BytesIO(buffer.getvalue())).load()


def steps_on_meta(method, monkeypatch, n_views=2, **changes):
    """Each call of the trainer in a real fit, as a function that takes that step on `meta`."""
    steps, train = [], nn.Trainer.train

    def take(step, batch, optimizer):
        with OneDevice():
            losses = step(batch)
            assert losses and all(loss.is_meta for loss in losses.values())
            nn.total(losses.values()).backward()
            optimizer.step()

    def watched(self, step, batches, optimizer, epochs):
        def noting(batch):
            if len(steps) == phase:
                steps.append(partial(take, *on_meta((step, batch, optimizer))))
            return step(batch)

        phase = len(steps)
        train(self, noting, batches, optimizer, epochs)

    monkeypatch.setattr(nn.Trainer, "train", watched)
    method(3, device="cpu", **tiny(method), **changes).fit(half_missing(blobs(dims=[4] * n_views)))
    return steps


@pytest.mark.parametrize(
    ("method", "options"),
    [(method, {}) for method in DEEP]
    + [(m, {"n_views": 3}) for m in DEEP if not m(3).unsupported([4] * 3, np.ones((9, 3), bool))]
    + [(HSACC, {"kernel": kernel}) for kernel in ("linear", "median")],
)
@pytest.mark.slow
def test_every_step_stays_on_its_device_and_never_waits_for_it(method, options, monkeypatch):
    steps, dependent = steps_on_meta(method, monkeypatch, **options), []
    for phase, step in enumerate(steps):
        try:
            step()
        except NotImplementedError as error:
            assert "nonzero" in str(error)
            dependent.append(phase)
            with shapes.patch(meta_nonzero_assume_all_nonzero=True):
                step()
    assert steps and dependent == DATA_DEPENDENT.get(method, [])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda z: z.sum().item(), "meta tensor"),
        (lambda z: z.cpu(), "meta tensor"),
        (lambda z: z @ torch.ones(6, 6), "on the host"),
        (lambda z, host=torch.ones(6, 6): z @ host, "mixes devices"),  # noqa: B008
    ],
)
def test_a_planted_fault_is_caught(fault, message, monkeypatch):
    encode = CrossViewNetwork.forward

    def faulty(self, batch):
        latents = encode(self, batch)
        fault(latents[0])
        return latents

    monkeypatch.setattr(CrossViewNetwork, "forward", faulty)
    step = steps_on_meta(HSACC, monkeypatch)[0]
    with pytest.raises((RuntimeError, NotImplementedError), match=message):
        step()


@pytest.mark.parametrize("method", DEEP)
def test_every_tensor_is_made_on_the_methods_device(method, monkeypatch):
    """With `meta` as torch's default, a tensor made without a device spoils the result."""
    views, build = half_missing(blobs()), method.build
    expected = method(3, device="cpu", **tiny(method)).fit(views).embedding_

    def build_on_the_host(self, view_dims):
        with torch.device("cpu"):
            return build(self, view_dims)

    monkeypatch.setattr(method, "build", build_on_the_host)
    with torch.device("meta"):
        model = method(3, device="cpu", **tiny(method)).fit(views)
    np.testing.assert_array_equal(model.embedding_, expected)


@pytest.mark.parametrize("method", [*DEEP, Ramp, Confident, Kept])
@pytest.mark.slow
def test_a_whole_fit_on_a_second_device_gives_what_the_cpu_gives(method, monkeypatch):
    monkeypatch.setattr(nn, "adam", lambda weights, rate: torch.optim.Adam(weights, rate))
    views = half_missing(blobs(60))

    def fitted():
        with simulating(replays=False):
            model = method(3, device="cpu", **tiny(method)).fit(views)
        return model, model.predict(views) if model.inductive else model.labels_

    plain, expected = fitted()
    with second_device():
        model, predicted = fitted()
    assert next(model.network_.parameters()).is_meta
    np.testing.assert_allclose(model.embedding_, plain.embedding_, atol=1e-5)
    np.testing.assert_array_equal([model.labels_, predicted], [plain.labels_, expected])


def test_the_second_device_refuses_a_tensor_from_the_host():
    with second_device(), pytest.raises(RuntimeError, match="mixes devices"):
        torch.ones(2, device="meta") + torch.ones(2)


class Largest(TorchDispatchMode):
    size = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        sizes = [x.numel() for x in tree_leaves(result) if torch.is_tensor(x)]
        self.size = max([self.size, *sizes])
        return result


@pytest.mark.parametrize("method", DEEP)
@pytest.mark.slow
def test_no_tensor_grows_faster_than_the_samples(method, monkeypatch):
    monkeypatch.setattr(search, "_DISTANCES_AT_ONCE", 2**10)
    narrow = {"batch_size": 64, "negatives": 1, "feature_dim": 4, "fusion_width": 4}
    settings = tiny(method) | {k: v for k, v in narrow.items() if k in method(2).get_params()}

    def largest(n):
        with Largest() as seen:
            method(3, device="cpu", **settings).fit(half_missing(blobs(n)))
        return seen.size

    assert largest(1536) <= 4 * largest(384)


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a card")
@pytest.mark.parametrize("device", ["cuda", "cpu,cuda:1"])
def test_asking_for_a_card_where_there_is_none(device):
    assert "sees 0 CUDA devices" in bench(f"run --device {device}", code=2).output


@pytest.mark.gpu
@pytest.mark.parametrize("method", DEEP)
def test_auto_takes_the_card(method):
    model = method(3, **tiny(method)).fit(half_missing(blobs()))
    assert next(model.network_.parameters()).is_cuda and model.labels_.shape == (120,)


@pytest.mark.gpu
@pytest.mark.parametrize("method", DEEP)
def test_cuda_graphs_train_every_term(method):
    record = run_once(method, blobs(), device="cuda:0", compile=True, **tiny(method))
    assert record.row["status"] == "ok", record.row["error"]
    assert {p["name"] for p in record.history if p["kind"] == "loss"} == method.loss_terms.keys()


@pytest.mark.gpu
def test_two_workers_share_each_card():
    cards = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    jobs = 2 * len(cards)
    line = f"run --methods hsacc --rates 0.5 --seeds 0-{jobs - 1} --set epochs=2 --jobs {jobs}"
    bench(line, "--device", ",".join(cards))
    assert sorted(load_runs()["device"]) == sorted(2 * cards)


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["tf32", "bf16"])
@pytest.mark.parametrize("method", DEEP)
def test_a_lower_precision_starts_from_nearly_the_same_losses(method, precision):
    def first_losses(precision):
        record = run_once(
            method, blobs(), device="cuda:0", matmul_precision=precision, **tiny(method)
        )
        assert record.row["status"] == "ok", record.row["error"]
        return [p["value"] for p in record.history if (p["kind"], p["epoch"]) == ("loss", 1)]

    assert first_losses(precision) == pytest.approx(first_losses("float32"), rel=0.1, abs=0.02)


@pytest.mark.gpu
def test_a_run_records_its_own_memory_on_the_card():
    wide = tiny(HSACC) | {"hidden": (1024, 1024)}
    rows = [run_once(HSACC, blobs(), device="cuda:0", **x).row for x in (wide, wide, tiny(HSACC))]
    # Weights, gradients and Adam's two moments, at four bytes each.
    least = 16 * rows[1]["n_parameters"] / 1e6
    assert rows[2]["card_memory_mb"] < least <= rows[1]["card_memory_mb"] < 5 * least


@pytest.mark.gpu
def test_a_command_names_the_card_and_adds_snapshots_where_a_run_was_made():
    line = "run --methods hsacc --rates 0.5 --set epochs=3"
    bench(f"{line} --seeds 0 --device cpu")
    said = bench(f"{line} --seeds 0,1 --snapshots 2").stderr
    assert f"Training on the GPU cuda:0 ({torch.cuda.get_device_name(0)}) and the CPU" in said
    assert list(load_runs().sort_values("seed")["device"]) == ["cpu", "cuda:0"]
    assert "FAILED" not in bench(f"{line} --seeds 0,1 --snapshots 1").stderr
