import pytest
import torch

from imvc.methods import nn
from imvc.methods.nn import linear
from imvc.methods.nn.dropout import Dropout, ReluDropout


@pytest.mark.parametrize(
    ("n", "last", "sizes"),
    [
        (10, "keep", [4, 4, 2]),
        (9, "keep", [4, 4]),
        (10, "drop_short", [4, 4]),
        (8, "drop_short", [4, 4]),
        (8, "drop", [4]),
        (3, "drop", [3]),
    ],
)
def test_batch_sizes(n, last, sizes):
    batches = list(nn.minibatches([torch.arange(n), -torch.arange(n)], 4, last))
    assert [len(a) for a, _ in batches] == sizes
    assert all(torch.equal(a, -b) for a, b in batches)
    assert len(torch.cat([a for a, _ in batches]).unique()) == sum(sizes)


def test_epochs_count_on_across_phases_and_losses_are_epoch_means():
    weight, seen = torch.zeros((), requires_grad=True), []
    trainer = nn.Trainer(lambda epoch, losses, _: seen.append((epoch, losses)), None)
    optimizer = torch.optim.SGD([weight], lr=1)
    trainer.train(lambda x: {"a": weight * x}, lambda: [1, 3], optimizer, 1)
    trainer.train(lambda x: {"b": weight * x}, lambda: [2], optimizer, 1)
    assert seen == [(1, {"a": -1.5}), (2, {"b": -8})]


def test_a_nan_loss_stops_training():
    weight = torch.zeros((), requires_grad=True)
    with pytest.raises(FloatingPointError, match="the a loss is nan at epoch 1"):
        nn.Trainer(None, None).train(
            lambda x: {"a": weight / x}, lambda: [0], nn.adam([weight], 1), 5
        )


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
def test_the_onednn_product_has_torchs_values_and_first_two_derivatives(monkeypatch):
    monkeypatch.setattr(linear, "_ONEDNN_PAYS", True)
    monkeypatch.setattr(linear, "_LEAST_WORK", 1)
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((7, 5), (3, 5), (3,))]

    def derivatives(function):
        out = function(*inputs)
        first = torch.autograd.grad(out.sin().sum(), inputs, create_graph=True)
        return out, first, torch.autograd.grad(sum(g.square().sum() for g in first), inputs)

    assert "OneDnn" in linear.linear(*inputs).grad_fn.name()
    expected = derivatives(torch.nn.functional.linear)
    torch.testing.assert_close(derivatives(linear.linear), expected, rtol=1e-4, atol=1e-4)


def test_dropout_has_torchs_values_and_gradients_under_its_own_mask():
    torch.manual_seed(0)
    x = torch.randn(301, 333, dtype=torch.float64, requires_grad=True)
    layer = Dropout(0.2)
    out = layer(x)
    kept = out != 0
    torch.testing.assert_close(out, x * kept / 0.8, rtol=1e-12, atol=0)
    torch.testing.assert_close(torch.autograd.grad(out.sum(), x)[0], kept.double() / 0.8)
    assert kept.double().mean() == pytest.approx(0.8, abs=0.005)
    for other in (layer(x) != 0, kept.roll(1, 0), kept.roll(1, 1)):
        assert (kept & other).double().mean() == pytest.approx(0.64, abs=0.005)
    assert torch.equal(layer.eval()(x), x)


def test_the_fused_layer_is_relu_and_then_dropout():
    x = torch.randn(301, 333, dtype=torch.float64, requires_grad=True)

    def derivatives(layer):
        torch.manual_seed(0)
        out = layer(x * 1)
        (first,) = torch.autograd.grad(out.sin().sum(), x, create_graph=True)
        return out, first, torch.autograd.grad(first.square().sum(), x)

    plain = torch.nn.Sequential(torch.nn.ReLU(), Dropout(0.2))
    torch.testing.assert_close(derivatives(ReluDropout(0.2)), derivatives(plain), rtol=1e-9, atol=0)
    assert torch.equal(ReluDropout(0.2).eval()(x * 1), x.relu())
