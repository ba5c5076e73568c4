"""The test for groups gives each of its three answers to the data that deserves it."""

import numpy as np
import pandas as pd
import pytest

from imvc.bench.commands.cluster.clustering import suggested_count
from imvc.bench.commands.cluster.findings import how_sure
from imvc.bench.commands.cluster.structure import Answer, Sample
from imvc.datasets import hide, load_dataset, make_mask

N = 150
GROUPS = np.arange(N) % 3


def judged(views, counts=(3,), mask=None):
    mask = make_mask(N, 2, rate=0.3) if mask is None else mask
    np.savez("set.npz", *hide([view.astype(np.float32) for view in views], mask))
    data = load_dataset("set.npz", samples_in="rows")
    sample = Sample(data, data.prepared(mask, counts[-1]), mask, counts[-1])
    return sample.against_copies(counts)


def noise(rng, width):
    return rng.randn(N, width)


def cloud(rng, width):
    factors = np.random.RandomState(1).randn(N, 2)
    return factors @ rng.randn(2, width) + noise(rng, width)


def skewed_cloud(rng, width):
    return np.exp(cloud(rng, width) / 2)


def uneven_noise(rng, width):
    return np.random.RandomState(1).lognormal(0, 0.5, (N, 1)) * noise(rng, width)


def counts_of(rng, levels):
    return rng.poisson(np.random.RandomState(1).lognormal(0, 0.6, (N, 1)) * levels)


def low_counts(rng, width):
    return counts_of(rng, rng.lognormal(1, 1.5, width))


def one_large_count(rng, width):
    levels = np.tile(rng.lognormal(4, 1, width), (N, 1))
    levels[:, 0] = 2 * levels[0].sum() * rng.lognormal(0, 0.3, N)
    return counts_of(rng, levels)


def mutations(rng, width):
    return rng.rand(N, width) < rng.beta(0.6, 12, width)


def groups(rng, width):
    corners = 4 / 2**0.5 * np.linalg.qr(rng.randn(width, 3))[0].T
    return corners[GROUPS] + noise(rng, width)


def groups_of_counts(rng, width):
    return counts_of(rng, rng.lognormal(4, 1, width) * rng.lognormal(0, 0.5, (3, width))[GROUPS])


@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        (noise, Answer.NOTHING),
        (uneven_noise, Answer.NOTHING),
        (low_counts, Answer.NOTHING),
        (mutations, Answer.NOTHING),
        (cloud, Answer.CLOUD),
        (skewed_cloud, Answer.CLOUD),
        (groups, Answer.GROUPS),
        (groups_of_counts, Answer.GROUPS),
    ],
)
def test_each_kind_of_data_gets_its_answer(kind, answer):
    rng = np.random.RandomState(0)
    table = judged([kind(rng, 60), kind(rng, 40)])
    assert table["Structure"][3] == answer
    words = {"groups": "has groups", "one cloud": "may be one cloud", "nothing": "no sign of"}
    finding = how_sure(table, 3, has_counts=False)
    assert words[answer] in finding.text and finding.is_warning == (answer != Answer.GROUPS)


def test_one_feature_with_most_reads_makes_no_groups():
    rng = np.random.RandomState(0)
    table = judged([one_large_count(rng, 60), one_large_count(rng, 40)])
    assert table["Structure"][3] in (Answer.CLOUD, Answer.NOTHING)


def test_a_narrow_view_of_noise_hides_no_groups():
    rng = np.random.RandomState(0)
    views = [groups(rng, 100), groups(rng, 80), noise(rng, 2)]
    assert judged(views, mask=np.ones((N, 3), bool))["Structure"][3] == Answer.GROUPS


def test_groups_are_found_where_hardly_two_samples_have_the_same_views():
    rng = np.random.RandomState(0)
    mask = rng.rand(N, 14) < 0.7
    assert judged([groups(rng, 6) for _ in mask.T], mask=mask)["Structure"][3] == Answer.GROUPS


def test_a_rotated_copy_keeps_the_means_and_the_correlations_across_views():
    rng = np.random.RandomState(0)
    np.savez("set.npz", cloud(rng, 4), cloud(rng, 3))
    data = load_dataset("set.npz")
    sample = Sample(data, data.views, data.present, 3)
    real = sample.joined_features()
    copy = np.hstack([view.features for view in next(sample._rotated_copies(sample._views))])
    np.testing.assert_allclose(np.cov(copy.T), np.cov(real.T), atol=0.05)
    np.testing.assert_allclose(copy.mean(axis=0), real.mean(axis=0), atol=1e-5)
    assert abs(np.corrcoef(copy[:, 0], real[:, 0])[0, 1]) < 0.3


def test_too_many_clusters_and_constant_views_are_not_tested():
    rng = np.random.RandomState(0)
    table = judged([groups(rng, 5), groups(rng, 5)], counts=(3, 80))
    assert table["Structure"].isna().tolist() == [False, True]
    assert judged([np.ones((N, 3)), np.full((N, 2), 2)])["Structure"].isna().all()


def test_a_count_with_groups_is_suggested_before_a_more_stable_one():
    comparison = pd.DataFrame({"Clusters": [2, 3, 4], "Stability": [1, 0.8, 0.9], "Silhouette": 0})
    comparison["Structure"] = [Answer.CLOUD, Answer.GROUPS, Answer.NOTHING]
    assert suggested_count(comparison) == 3
