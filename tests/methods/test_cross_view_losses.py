"""HSACC's, COMP's and DCP's terms, against their formulas written out sum by sum."""

import math
from itertools import combinations, permutations

import pytest
import torch
from formulas import assert_same, assert_same_terms, built, mse

from imvc.methods import COMP, DCP, HSACC, nn
from imvc.methods.hsacc import view_weights

SMALL = {"hidden": (8,), "latent_dim": 4}
FLOOR = 2.220446049250313e-16


def contrast(z1, z2, alpha):
    q = sum(torch.outer(a, b) for a, b in zip(z1, z2, strict=True))
    p = (q + q.T) / (2 * q.sum())

    def floored(x):
        return x if x > FLOOR else x.new_tensor(FLOOR)

    def term(i, j):
        joint, row, column = floored(p[i, j]), floored(p[i].sum()), floored(p[:, j].sum())
        return joint * (joint.log() - alpha * row.log() - alpha * column.log())

    return -sum(term(i, j) for i in range(len(p)) for j in range(len(p)))


def mmd(xs, ys, kernel):
    def mean(first, second):
        return sum(kernel(a, b) for a in first for b in second) / (len(first) * len(second))

    return mean(xs, xs) + mean(ys, ys) - 2 * mean(xs, ys)


def kernel_of(model, xs, ys):
    if model.kernel == "linear":
        return torch.dot
    pairs = combinations(torch.cat([xs, ys]).detach(), 2)
    bandwidths = [torch.stack([((a - b) ** 2).sum() for a, b in pairs]).median()]
    if model.kernel == "gaussian":
        count = model.kernel_num
        bandwidths = [2**15 * model.kernel_mul ** (i - count // 2) for i in range(count)]
    return lambda a, b: sum(torch.exp(-((a - b) ** 2).sum() / width) for width in bandwidths)


def errors(model, batch):
    z = [encoder(x) for encoder, x in zip(model.network_.encoders, batch, strict=True)]
    rec = sum(mse(model.network_.decoders[v](z[v]), batch[v]) for v in range(len(z)))
    return z, rec, lambda u, v: mse(model.network_.predictors[f"{u}_{v}"](z[u]), z[v])


@pytest.mark.parametrize(
    ("n_views", "options"),
    [
        (2, {}),
        (2, {"form": "multi_view"}),
        (2, {"alpha": 1, "kernel": "median", "inference_hidden": (256, 128, 256)}),
        (3, {}),
        (3, {"kernel": "median"}),
        (4, {"kernel": "linear"}),
    ],
)
def test_hsacc(n_views, options):
    model = HSACC(3, kernel_mul=0.1, kernel_num=6, lambda_mmd=5, lambda_inf=0.3, **SMALL, **options)
    model, batch = built(model, (5, 4, 3, 6)[:n_views], rows=6)
    z, rec, inference = errors(model, batch)
    multi = n_views > 2 or "form" in options
    r = sum(z) / n_views
    gaps = [torch.exp(-mmd(x, r.detach() if multi else r, torch.dot)) for x in z]
    h = sum(gap / sum(gaps) * x for gap, x in zip(gaps, z, strict=True))
    ordered, unordered = list(permutations(range(n_views), 2)), list(combinations(z, 2))
    direct = {
        "rec": 0.1 * rec / (n_views if multi else 1),
        "mmi": 10 * sum(contrast(a, b, model.alpha) for a, b in unordered) / len(unordered),
        "mmd": 5 * sum(mmd(x, h, kernel_of(model, x, h)) for x in z) / (n_views if multi else 1),
        "inf": 0.3 * sum(inference(u, v) for u, v in ordered) / (len(ordered) if multi else 1),
    }
    assert_same_terms(model.losses(batch, predicting=True), direct, model.network_)


@pytest.mark.parametrize(
    "model", [COMP(3, **SMALL), DCP(3, **SMALL), DCP(3, form="complete_graph", **SMALL)]
)
def test_comp_and_two_view_dcp(model):
    model, batch = built(model, (5, 4))
    z, rec, e = errors(model, batch)
    direct = {"rec": 0.1 * rec, "cl": contrast(*z, 10), "pre": 0.1 * (e(0, 1) + e(1, 0))}
    assert_same_terms(model.losses(batch, predicting=True), direct, model.network_)


@pytest.mark.parametrize("form", ["core_view", "complete_graph"])
def test_dcp_on_four_views(form):
    model, batch = built(DCP(3, form=form, **SMALL), (5, 4, 3, 6))
    z, rec, e = errors(model, batch)
    others, divisor = [(0, 2), (0, 3)], 3
    if form == "complete_graph":
        others, divisor = [*others, (1, 2), (1, 3), (2, 3)], 4
    cl = contrast(z[0], z[1], 10) + 0.1 * sum(contrast(z[u], z[v], 10) for u, v in others)
    pre = sum(e(u, v) + e(v, u) for u, v in [(0, 1), *others])
    direct = {"rec": 0.1 * rec / 2, "cl": cl / divisor, "pre": 0.1 * pre / divisor}
    assert_same_terms(model.losses(batch, predicting=True), direct, model.network_)


def test_contrast_at_its_two_known_values():
    one_hot, uniform = torch.eye(128), torch.full((128, 128), 1 / 128)
    assert nn.mutual_information_loss(one_hot, one_hot, 10) == pytest.approx(-19 * math.log(128))
    assert nn.mutual_information_loss(uniform, uniform, 10) == pytest.approx(-18 * math.log(128))


def test_contrast_where_the_floor_acts():
    z = torch.eye(4, dtype=torch.float64)[[0, 0, 1, 2]].requires_grad_()
    assert_same(nn.mutual_information_loss(z, z.flip(0), 10), contrast(z, z.flip(0), 10), [z])


def test_view_weights_act_only_from_three_views_up():
    latents = torch.rand(3, 20, 4, generator=torch.Generator().manual_seed(0))
    latents[2] += 1
    torch.testing.assert_close(view_weights(latents[1:], False), torch.tensor([0.5, 0.5]))
    assert view_weights(latents, False)[2] < 0.2
