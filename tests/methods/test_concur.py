"""Concur, and the neighbour search that it shares with Graph."""

import logging
import pickle

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from sklearn.neighbors import NearestNeighbors
from toys import blobs, half_missing, run_once

from imvc.bench.metrics import accuracy
from imvc.datasets import Dataset, InputError, hide, make_mask
from imvc.methods import Concur, Graph, nearest_rows
from imvc.methods.concur.features import unit, usable_views
from imvc.methods.concur.shared_space import kernel_features, shared_codes
from imvc.methods.concur.voting import with_every_cluster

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
    model = Concur(min(count, n), n_cuts=2)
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
    near = nearest_rows(shared_codes(usable, np.ones(2), 400, 1000, 150, rng), 10)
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
    assert (
        with_every_cluster(np.array([0, 0, 0, 0, 1, 1, 1]), before, 3).tolist() == before.tolist()
    )
    assert with_every_cluster(np.zeros(3, int), np.zeros(3, int), 3).tolist() == [1, 2, 0]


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
