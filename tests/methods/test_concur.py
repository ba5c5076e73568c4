"""Concur, and the neighbour search that it shares with Graph."""

import logging
import pickle
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from sklearn import linear_model
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors
from toys import blobs, half_missing, run_once

from imvc.bench.metrics import accuracy
from imvc.datasets import Dataset, InputError, hide, make_mask
from imvc.methods import Concur, Graph, Heartbeat, nearest_rows
from imvc.methods.concur import search
from imvc.methods.concur.components import kernel_features, principal_axes
from imvc.methods.concur.cutting import fine_counts, kmeans, merged
from imvc.methods.concur.features import on_sphere, unit, usable_views
from imvc.methods.concur.graphs import joint_graph, neighbour_graph
from imvc.methods.concur.judging import Judge, Ridge, favourites, table_score
from imvc.methods.concur.neighbours import nearest_by_cosine
from imvc.methods.concur.partitions import Components, indicators, with_every_cluster
from imvc.methods.concur.polishing import log_likelihoods
from imvc.methods.concur.shared_space import canonical_directions, shared_codes

SAY = Heartbeat("Concur")
KINDS = {
    "dense": lambda rng, n: rng.randn(n, 5),
    "wide": lambda rng, n: rng.rand(n, 160),
    "constant": lambda rng, n: np.full((n, 3), 7.0),
    "zeros": lambda rng, n: np.zeros((n, 4)),
    "duplicated": lambda rng, n: rng.randn(2, 4)[rng.randint(2, size=n)],
    "sparse": lambda rng, n: rng.poisson(0.05, (n, 40)).astype(float),
    "one feature": lambda rng, n: rng.randn(n, 1),
    "one flag": lambda rng, n: (np.arange(n) == 0)[:, None] * 1.0,
    "huge": lambda rng, n: 1e30 * rng.randn(n, 2),
}


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    kinds=st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=3),
    n=st.sampled_from([2, 3, 5, 12, 60]),
    count=st.sampled_from([1, 2, 3, 12]),
    rate=st.sampled_from([0, 0.5, 1]),
    seed=st.integers(0, 99),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_it_returns_every_cluster_or_says_why_not(kinds, n, count, rate, seed):
    rng = np.random.RandomState(seed)
    mask = make_mask(n, len(kinds), rate=rate * (len(kinds) > 1), seed=seed)
    views = hide([KINDS[kind](rng, n) for kind in kinds], mask)
    model = Concur(min(count, n))
    try:
        labels = model.fit_predict(views)
    except InputError as error:
        assert "No view has two observed rows that differ" in str(error)
        for view in views:  # an empty document counts as missing
            assert len(np.unique(view[np.nan_to_num(view).any(axis=1)], axis=0)) < 2
        return
    assert set(labels) == set(range(model.n_clusters)) and model.view_weights_.max() == 1
    assert np.isfinite(model.embedding_).all() and np.isfinite(model.transform(views)).all()
    assert set(model.predict(views)) <= set(labels)


def weak_classes(rng, n=120):
    labels = np.arange(n) % 3
    return labels, 0.7 * rng.randn(3, 30)[labels] + rng.randn(n, 30)


def test_narrow_views_of_noise_weigh_little_and_do_no_harm():
    rng = np.random.RandomState(0)
    labels, good = weak_classes(rng)
    views = [rng.randn(120, 3), good, rng.randn(120, 2), np.ones((120, 2))]
    model = Concur(3).fit(views)
    assert model.view_weights_[1] == 1 and model.view_weights_[[0, 2]].max() < 0.3
    assert model.view_weights_[3] == 0
    assert (
        accuracy(labels, model.labels_) > 0.9 > 0.8 > accuracy(labels, Graph(3).fit_predict(views))
    )


def test_the_shared_space_holds_what_the_views_share_and_not_their_own_nuisance():
    rng = np.random.RandomState(0)
    labels, own = rng.randint(3, size=400), rng.randint(3, size=(2, 400))
    views = [np.c_[np.eye(3)[labels], 3 * np.eye(3)[x]] + 0.2 * rng.randn(400, 6) for x in own]
    usable = usable_views(views, make_mask(400, 2, rate=0.5))
    features = [kernel_features(view.points, 300, 150, rng) for view in usable]
    near = nearest_rows(shared_codes(features, [view.rows for view in usable], 400, rng), 10)
    assert (
        np.mean(labels[near] == labels[:, None])
        > 0.95
        > 0.6
        > np.mean(own[0][near] == own[0][:, None])
    )


def test_kernel_features_give_the_centred_kernel():
    rng = np.random.RandomState(0)
    points = unit(rng.randn(200, 4)).astype(np.float32)
    features = kernel_features(points, 120, 60, rng)
    features -= features.mean(axis=0)
    centring = np.eye(200) - 1 / 200
    expected = centring @ np.exp(points @ points.T - 1) @ centring
    np.testing.assert_allclose(features @ features.T, expected, atol=0.01)


def test_an_emptied_cluster_takes_its_members_back():
    before = np.array([0, 0, 1, 1, 2, 2, 2])
    assert with_every_cluster(np.array([0, 0, 0, 0, 1, 1, 1]), before, 3).tolist() == list(before)


def test_k_means_fills_every_cluster_of_equal_rows():
    with pytest.warns(match="distinct clusters"):
        labels = kmeans(unit(np.ones((3, 2), np.float32)), 3, 1, np.random.RandomState(0))
    assert sorted(labels) == [0, 1, 2]


def test_very_unequal_groups_are_found():
    rng = np.random.RandomState(0)
    labels = np.repeat(range(4), [200, 60, 20, 8])
    views = [2 * rng.randn(4, width)[labels] + rng.randn(288, width) for width in (40, 15)]
    assert accuracy(labels, Concur(4).fit_predict(hide(views, make_mask(288, 2, rate=0.3)))) > 0.95


def test_a_sample_with_only_a_view_set_aside_follows_its_neighbours_there(monkeypatch):
    monkeypatch.setattr("imvc.methods.concur.view_weights", lambda *_: np.array([1, 0.1]))
    data = blobs()
    views = half_missing(data)
    model = Concur(3).fit(views)
    assert np.isnan(views[0]).any() and accuracy(data.labels, model.labels_) == 1
    np.testing.assert_allclose(np.linalg.norm(model.embedding_, axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(model.predict(views), model.labels_)
    misleading = [data.views[0], np.roll(data.views[1], 41, axis=0)]
    np.testing.assert_array_equal(model.predict(misleading), model.labels_)


def test_fits_for_several_counts_build_the_shared_metric_once(monkeypatch):
    counted = Mock(wraps=search.kernel_features)
    monkeypatch.setattr(search, "kernel_features", counted)
    Concur(2).fit_each(blobs(60).views, [2, 3, 4])
    assert counted.call_count == 4  # two views, before and after the shared metric


@pytest.mark.parametrize("shape", [(40, 8), (8, 40), (510, 510)])
def test_the_principal_axes_hold_all_the_variance_and_no_rounding(shape):
    rng = np.random.RandomState(0)
    x = (rng.randn(shape[0], 3) @ rng.randn(3, shape[1])).astype(np.float32)
    x -= x.mean(axis=0)
    lengths = np.linalg.norm(x @ principal_axes(x, 5, rng), axis=0)
    np.testing.assert_allclose(lengths, np.linalg.svd(x, compute_uv=False)[:3], rtol=1e-4)


def test_many_views_get_the_directions_of_the_whole_decomposition(monkeypatch):
    rng = np.random.RandomState(0)
    blocks = [np.linalg.qr(rng.randn(90, 40))[0] * rng.rand(40) for _ in range(6)]
    whitened = np.hstack(blocks).astype(np.float32)
    whole = canonical_directions(whitened, rng)
    monkeypatch.setattr("imvc.methods.concur.shared_space._WIDEST_DECOMPOSED_WHOLE", 0)
    leading = canonical_directions(whitened, rng)
    np.testing.assert_allclose(leading @ leading.T, whole @ whole.T, atol=1e-3)
    assert np.abs(whole @ whole.T).max() > 0.1


def test_a_link_weighs_by_its_rank_and_its_length():
    angles = np.array([0, 0.1, 0.25, 0.45, 0.7, 1.0])
    points = np.c_[np.cos(angles), np.sin(angles)].astype(np.float32)
    # Nothing links back to a row that is no candidate.
    graph = neighbour_graph(points, 4, np.random.RandomState(0), SAY, np.arange(1, 6))
    lengths = 1 - np.cos(angles) + 1e-4
    expected = np.array([1, 1, 1, (lengths[3] / lengths[4]) ** 4]) / np.sqrt([2, 3, 4, 5])
    np.testing.assert_allclose(graph.toarray()[0], [0, *expected / expected.sum(), 0], rtol=1e-4)
    assert (graph != graph.T).nnz == 0


def test_the_joint_graph_links_incomplete_samples_only_to_complete_ones():
    rng = np.random.RandomState(0)
    points = [unit(rng.randn(30, 3)), unit(rng.randn(20, 4))]
    rows = [np.arange(30), np.arange(20)]
    graph = joint_graph(points, rows, 30, 10, rng, SAY).toarray()
    assert not graph[20:, 20:].any() and (np.count_nonzero(graph[20:], axis=1) == 5).all()
    assert joint_graph(points, rows, 30, 20, rng, SAY).nnz == 0


@pytest.mark.parametrize(("n", "least_share"), [(300, 1), (4000, 0.98)])
def test_the_search_by_cosine_finds_the_nearest_other_rows_despite_ties(n, least_share):
    points = on_sphere(blobs(n, (12,), classes=20).views[0])
    points[:40] = points[0]
    found, distances = nearest_by_cosine(points, np.arange(n), 10, np.random.RandomState(0), SAY)
    exact, _ = NearestNeighbors(n_neighbors=10).fit(points).kneighbors()
    assert (found != np.arange(n)[:, None]).all() and np.diff(np.sort(found)).min() > 0
    cosines = np.einsum("id,ikd->ik", points, points[found])
    np.testing.assert_allclose(distances, 1 - cosines, atol=1e-5)
    assert np.isclose(distances, exact**2 / 2, atol=1e-5).mean() >= least_share


def test_the_fine_cuts_are_bounded():
    assert fine_counts(4, 1000) == [4, 8, 12, 20]
    assert fine_counts(100, 600) == [100, 130, 160, 200]
    assert fine_counts(4, 9) == [4, 4, 4, 4]


def test_the_lower_power_joins_large_pieces_and_the_higher_small_ones():
    links = np.array([[90, 10, 0, 0], [10, 90, 0, 0], [0, 0, 9.5, 0.5], [0, 0, 0.5, 9.5]])
    assert merged(links, 3, 0.5).tolist() == [0, 0, 1, 2]
    assert merged(links, 3, 1).tolist() == [0, 1, 2, 2]
    assert merged(links, 2, 1).tolist() == [0, 0, 1, 1]


def test_the_likelihoods_are_those_of_a_fit_without_the_row():
    x = np.random.RandomState(0).randn(30, 4).astype(np.float32)
    labels = np.arange(30) % 3
    components = Components(x)
    ridge = 0.1 * components.summarise(labels, 3)[2].diagonal().mean()
    sizes, means, within = Components(x[1:]).summarise(labels[1:], 3)
    offsets = x[0] - means
    distances = np.diag(offsets @ np.linalg.inv(within + ridge * np.eye(4)) @ offsets.T)
    expected = -30 / 2 * distances / (1 + 1 / sizes)
    np.testing.assert_allclose(log_likelihoods(components, labels, 3)[0], expected, rtol=1e-3)


def test_clusters_of_many_equal_rows_have_no_scatter_and_keep_their_rows():
    labels = np.arange(20_000) % 2
    components = Components(np.float32([[-0.7], [0.7]])[labels])
    assert abs(components.summarise(labels, 2)[2].item()) < 1e-6
    np.testing.assert_array_equal(log_likelihoods(components, labels, 2).argmax(axis=1), labels)


def test_the_judges_guess_is_that_of_a_ridge_regression_without_the_row():
    rng = np.random.RandomState(0)
    x = PCA().fit_transform(rng.randn(20, 3))
    targets = indicators(rng.randint(2, size=20), 2)
    refitted = linear_model.Ridge(0.3 * x.var(axis=0).sum()).fit(x[1:], targets[1:])
    guesses = Ridge(x, 0.3).left_out_guesses(targets)
    np.testing.assert_allclose(guesses[:1], refitted.predict(x[:1]), atol=1e-5)


def test_the_judge_prefers_what_both_views_see_to_what_one_does():
    rng = np.random.RandomState(0)
    shared, own = rng.randint(2, size=(2, 200))
    views = [np.c_[shared, 3 * own], np.c_[shared, np.zeros(200)]]
    linear = [PCA().fit_transform(x + 0.05 * rng.randn(200, 2)) for x in views]
    judge = Judge(linear, linear, [np.arange(200)] * 2, 200)
    assert judge.score(shared, 2) == pytest.approx(np.sqrt(np.log(2)), abs=0.01)
    assert judge.score(own, 2) < 0.1
    assert table_score(np.eye(4)) == pytest.approx(np.sqrt(np.log(4)))


def test_the_favourites_weigh_by_the_twentieth_power_of_their_scores():
    kept, weights = favourites([(1.8, "near"), (2, "best"), (1.5, "far")])
    assert kept == ["near", "best"]
    np.testing.assert_allclose(weights, np.array([0.9**20, 1]) / (1 + 0.9**20))


def test_new_samples_join_their_clusters_whichever_views_they_have():
    data = blobs(240)
    views = half_missing(data)
    model = pickle.loads(pickle.dumps(Concur(3).fit([view[::2] for view in views])))
    new = [view[1::2] for view in views]
    together = np.r_[model.labels_, model.predict(new)]
    assert accuracy(np.r_[data.labels[::2], data.labels[1::2]], together) == 1
    nearest = (model.transform(new) @ model.embedding_.T).argmax(axis=1)
    np.testing.assert_array_equal(model.labels_[nearest], model.predict(new))
    np.testing.assert_array_equal(model.predict([view[:1] for view in new]), model.predict(new)[:1])


def test_neither_hidden_values_nor_the_labels_reach_it():
    labels, good = weak_classes(np.random.RandomState(0))
    views, mask = [good[:, :15], good[:, 15:]], make_mask(120, 2, rate=0.5)
    poisoned = [np.where(mask[:, [v]], view, 1e9) for v, view in enumerate(views)]
    first = run_once(Concur, Dataset.from_arrays("d", views, labels))
    second = run_once(Concur, Dataset.from_arrays("d", poisoned, np.sort(labels)))
    np.testing.assert_array_equal(first.arrays["embedding"], second.arrays["embedding"])
    np.testing.assert_array_equal(first.arrays["predictions"], second.arrays["predictions"])


def test_the_approximate_search_finds_most_neighbours_and_never_the_row_itself():
    points = blobs(6000, (12,), classes=20).views[0]
    points[:40] = points[0]
    found = nearest_rows(points, 10, exact_up_to=1000)
    exact = NearestNeighbors(n_neighbors=10).fit(points).kneighbors(return_distance=False)
    np.testing.assert_array_equal(nearest_rows(points, 10), exact)
    assert (found != np.arange(6000)[:, None]).all() and found.min() >= 0
    assert (found[:, :, None] == exact[:, None]).any(axis=2).mean() > 0.95


@pytest.mark.parametrize("method", [Concur, Graph])
def test_a_long_fit_shows_its_progress(method, monkeypatch):
    lines = []
    monkeypatch.setattr(logging.getLogger("imvc"), "info", lambda text, *x: lines.append(text % x))
    method(3).fit(blobs().views)
    assert not lines
    monkeypatch.setattr("imvc.methods.core.heartbeat._SECONDS_BETWEEN_LINES", 0)
    method(3).fit([view + np.random.RandomState(0).randn(120, 1) * 9 for view in blobs().views])
    assert any(method.title in line and "eigenvectors" in line for line in lines)
