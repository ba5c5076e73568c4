"""The faster routes of products and losses give what the plain ones give."""

import numpy as np
import pytest
import torch
from stored import said
from toys import DEEP, bench, blobs, half_missing, tiny

from imvc.bench import load_runs
from imvc.methods.nn import linear, losses
from imvc.methods.nn.precision import rounded_products


@pytest.mark.parametrize("shape", [(7, 4), (2, 5, 3)])
def test_the_large_contrast_is_exact_to_the_second_derivative(shape, monkeypatch):
    torch.manual_seed(0)
    pair = torch.randn(2, *shape, dtype=torch.float64, requires_grad=True)

    def derivatives():
        loss = 3 * losses.nt_xent(*pair, 0.05)
        (first,) = torch.autograd.grad(loss, pair, retain_graph=True)
        (again,) = torch.autograd.grad(loss, pair, create_graph=True)
        return loss, first, torch.autograd.grad(again.square().sum(), pair)[0]

    plain = derivatives()
    monkeypatch.setattr(losses, "_LARGE", 2)
    torch.testing.assert_close(derivatives(), plain, rtol=1e-9, atol=1e-9)


def test_onednn_is_handed_no_slice_with_gaps(monkeypatch):
    seen = []
    monkeypatch.setattr(linear, "_ONEDNN_PAYS", True)
    monkeypatch.setattr(linear, "_LEAST_WORK", 0)
    monkeypatch.setattr(linear._OneDnnLinear, "apply", lambda *given: seen.extend(given[:2]))
    linear.linear(torch.ones(6, 8)[:, :4], torch.ones(3, 8)[:, ::2])
    assert [x.is_contiguous() for x in seen] == [True, True]


@pytest.mark.parametrize(("precision", "rounds"), [("bf16", True), ("tf32", False)])
def test_rounded_products_are_near_and_leave_the_rest_in_float32(precision, rounds):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(8, 4), torch.randn(3, 5, 8, requires_grad=True)

    def results():
        return (y := layer(x)), *torch.autograd.grad(y.square().sum(), [x, *layer.parameters()])

    exact, setting = results(), torch.backends.cuda.matmul.fp32_precision
    with rounded_products(layer, precision):
        near = results()
    torch.testing.assert_close(near, exact, rtol=0.05, atol=0.05)
    assert torch.allclose(near[0], exact[0], atol=1e-6) != rounds
    assert torch.equal(results()[0], exact[0])
    assert torch.backends.cuda.matmul.fp32_precision == setting


@pytest.mark.parametrize("method", DEEP)
def test_every_method_trains_in_bf16(method):
    settings = tiny(method) | {"epochs": 2, "matmul_precision": "bf16"}
    model = method(3, **settings).fit(half_missing(blobs(60)))
    assert np.isfinite(model.embedding_).all()
    assert not any("forward" in vars(layer) for layer in model.network_.modules())


def test_the_precision_is_in_the_id_and_the_caption():
    line = "run --methods comp,random --rates 0.5 --seeds 0 --set epochs=1 --set hidden=4"
    bench(line)
    assert "0 to do" in bench(f"{line} --precision float32").stderr
    assert "1 to do" in bench(f"{line} --precision bf16").stderr
    assert "Trained with bf16 products: COMP." in said("table1") and len(load_runs()) == 3
