"""Comparing a loss and its gradient with a direct transcription, in float64."""

import torch


def built(model, dims, rows=12):
    """The model with float64 networks, and a batch for it."""
    torch.manual_seed(0)
    model.network_ = model.build(dims).double()
    return model, [torch.rand(rows, dim, dtype=torch.float64) for dim in dims]


def assert_same(ours, direct, inputs):
    inputs = [tensor for tensor in inputs if tensor.requires_grad]

    def gradient(loss):
        parts = torch.autograd.grad(loss, inputs, retain_graph=True, materialize_grads=True)
        return torch.cat([part.flatten() for part in parts])

    torch.testing.assert_close(ours, direct, rtol=1e-9, atol=1e-14)
    expected = gradient(direct)
    assert expected.norm() > 0
    assert (gradient(ours) - expected).norm() <= 1e-9 * expected.norm()


def assert_same_terms(ours, direct, network):
    assert ours.keys() == direct.keys()
    for name in ours:
        assert_same(ours[name], direct[name], network.parameters())


def mse(a, b):
    return ((a - b) ** 2).sum() / a.numel()


def cosine(a, b):
    return a @ b / (a.norm() * b.norm())
