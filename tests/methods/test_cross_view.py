import numpy as np
import pytest
import torch
from toys import TINY, blobs, run_once

from imvc.datasets import hide, make_mask
from imvc.methods import COMP, DCP, HSACC
from imvc.methods.core.cross_view import complete_from_all, complete_through_core


def tagged(latent, source, target):
    return latent + 10 * source + 100 * target


def test_completion_through_the_core_and_from_all():
    mask = torch.tensor([[True, True, True], [False, True, True], [False, False, True]])
    latents = [(value * mask[:, [view]]).float() for view, value in enumerate((1, 2, 4))]
    core = torch.cat(complete_through_core(latents, mask, tagged), dim=1)
    assert core.tolist() == [[1, 2, 4], [(12 + 24) / 2, 2, 4], [24, 124, 4]]
    every = torch.cat(complete_from_all(latents, mask, lambda z, u, v: z * (u + v)), dim=1)
    assert every.tolist() == [[1, 2, 4], [(2 + 8) / 2, 2, 4], [8, 12, 4]]


@pytest.mark.parametrize("method", [HSACC, COMP, DCP])
def test_gaps_in_the_second_view_alone_are_completed(method):
    mask = make_mask(120, 2, rate=0.5, protocol="anchor")
    model = method(3, device="cpu", **TINY).fit(hide(blobs().views, mask))
    first, second = np.hsplit(model.embedding_[~mask[:, 1]], 2)
    predicted = model.network_.eval().predictors["0_1"](torch.from_numpy(first))
    np.testing.assert_allclose(second, predicted.detach(), atol=1e-6)
    np.testing.assert_allclose(second.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("weight", "idle"), [("lambda_rec", "decoders"), ("lambda_inf", "predictors")]
)
def test_a_term_of_weight_zero_runs_no_network(weight, idle):
    model = HSACC(3, **TINY, **{weight: 0}).fit(blobs().views, select="last")
    passes = {
        part: sum(int(x) for name, x in nets.state_dict().items() if name.endswith("tracked"))
        for part, nets in model.network_.named_children()
    }
    assert [part for part, count in passes.items() if not count] == [idle]


def test_the_warm_up_shrinks_with_the_epochs():
    for epochs, expected in ((10, list(range(3, 11))), (1, [1])):
        history = run_once(HSACC, blobs(), **TINY | {"epochs": epochs}).history
        assert [point["epoch"] for point in history if point["name"] == "inf"] == expected


def test_without_inference_a_missing_latent_is_the_observed_one_and_the_run_says_so():
    record = run_once(HSACC, blobs(), lambda_inf=0, **TINY)
    first, second = np.hsplit(record.arrays["embedding"][~record.arrays["mask"].all(axis=1)], 2)
    np.testing.assert_array_equal(first, second)
    assert "mean of the sample's observed latents" in record.row["notes"][0]


@pytest.mark.parametrize("method", [HSACC, COMP, DCP])
def test_fewer_complete_samples_than_a_batch_train_and_none_is_not_applicable(method):
    record = run_once(method, blobs(), rate=0.9, **TINY | {"epochs": 20})
    contrast = [point["value"] for point in record.history if point["name"] in ("mmi", "cl")]
    assert contrast[-1] < contrast[0]
    row = run_once(method, blobs(), rate=1, **TINY).row
    assert row["status"] == "unsupported" and "complete samples" in row["error"]
