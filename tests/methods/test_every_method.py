"""What holds for every built-in method."""

import pickle
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone, is_clusterer
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted
from toys import DEEP, METHODS, TINY, bench, blobs, run_once, tiny

from imvc.bench.analysis.citations import facts_of
from imvc.bench.plan.settings import resolve
from imvc.bench.plugins.registry import BUILT_IN, find_method
from imvc.datasets import InputError, hide, make_mask
from imvc.datasets.catalogue import CATALOGUE
from imvc.methods import HSACC, Concur, DeepMethod, Graph, RandomLabels


def answer(method, dataset, **options):
    record = run_once(method, dataset, **tiny(method), **options)
    assert record.row["status"] == "ok", record.row["error"]
    return {name: record.arrays.get(name) for name in ("predictions", "embedding")}


@pytest.mark.parametrize("method", BUILT_IN)
def test_the_registry_says_whether_a_method_has_a_search_space(method):
    assert facts_of(method).is_tunable == bool(find_method(method).contract.search_space)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.slow
def test_a_seed_gives_the_same_labels_whatever_ran_before(method):
    first = answer(method, blobs())
    other = answer(method, blobs(), seed=1)
    random.random(), np.random.rand(), torch.rand(3)
    np.testing.assert_equal(answer(method, blobs()), first)
    with pytest.raises(AssertionError):
        np.testing.assert_equal(other, first)


@pytest.mark.parametrize("method", METHODS)
def test_hidden_values_and_labels_change_no_prediction(method):
    data, mask = blobs(), make_mask(120, 2, rate=0.5)
    views = tuple(np.nan_to_num(view, nan=1e6) for view in hide(data.views, mask))
    changed = replace(data, matrices=views, labels=np.arange(120) % 3)
    np.testing.assert_equal(answer(method, changed), answer(method, data))


@pytest.mark.parametrize("method", DEEP)
def test_snapshots_change_no_result(method):
    views, model = hide(blobs().views, make_mask(120, 2, rate=0.5)), method(3, **tiny(method))
    plain = clone(model).fit(views)
    watched = model.fit(views, callback=lambda epoch, losses, snapshot: snapshot())
    np.testing.assert_array_equal(watched.embedding_, plain.embedding_)
    np.testing.assert_array_equal(watched.labels_, plain.labels_)


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_preset_is_valid_and_says_whose_it_is(name):
    method = find_method(name)
    for key, preset in method.contract.presets.items():
        dataset, _, count = key.partition(":")
        assert dataset in CATALOGUE and preset.source in ("authors", "fallback")
        data = replace(blobs(dims=[2] * int(count or 2)), name=dataset)
        assert resolve(method, data, {}).params.keys() >= preset.params.keys()
    if issubclass(method.contract.factory, DeepMethod):
        assert method.contract.presets.keys() >= CATALOGUE.keys()


@pytest.mark.parametrize("method", METHODS)
def test_scikit_learn_knows_it_as_a_clusterer(method):
    assert is_clusterer(method(3)) and clone(method(3)).get_params() == method(3).get_params()
    with pytest.raises(NotFittedError):
        check_is_fitted(method(3))


@pytest.mark.parametrize("method", DEEP)
def test_its_network_is_a_module_of_its_own_with_a_forward(method):
    network = type(method(3, **tiny(method)).build((4, 3)))
    assert network.__module__.startswith("imvc.")
    assert network.forward is not torch.nn.Module.forward


def test_a_fitted_method_pickles_and_serves_new_samples():
    views = hide(blobs().views, make_mask(120, 2, rate=0.5))
    model = pickle.loads(pickle.dumps(HSACC(3, **TINY).fit(list(map(pd.DataFrame, views)))))
    some = [view[5:25] for view in views]
    np.testing.assert_allclose(model.transform(some), model.embedding_[5:25], atol=1e-6)
    np.testing.assert_array_equal(model.predict(some), model.labels_[5:25])


@pytest.mark.parametrize(
    ("views", "message"),
    [
        (np.ones((4, 2)), "list of views"),
        ([np.ones((4, 2)), np.ones((3, 2))], "4, 3 rows"),
        ([[[1, 2], [3, np.nan]]], "row 1, column 1"),
        ([[[1], [np.inf]]], "holds inf"),
        ([[[1], [np.nan]], [[1], [np.nan]]], "Row 1 is missing from every view"),
        ([[["a"], ["b"]]], "not all numbers"),
        ([[[1]]], "1 samples cannot form 2 clusters"),
    ],
)
def test_bad_views_are_refused(views, message):
    with pytest.raises(InputError, match=message):
        Graph(2).fit(views)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.slow
def test_bench_check_passes(name):
    assert "FAIL" not in bench("check", name).stdout


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "options", [{"rate": 0}, {"rate": 0.9}, {"rate": 1}, {"rate": 0.5, "protocol": "anchor"}]
)
@pytest.mark.slow
def test_hard_masks_on_150_samples_at_the_released_batch_size(method, options):
    settings = {name: value for name, value in tiny(method).items() if name != "batch_size"}
    row = run_once(method, blobs(150), **settings, **options).row
    if options["rate"] == 1 and row["status"] != "ok":
        assert row["status"] == "unsupported" and "complete samples" in row["error"]
    else:
        assert row["status"] == "ok", row["error"]


@pytest.mark.parametrize("method", [method for method in METHODS if method is not RandomLabels])
@pytest.mark.parametrize("n_views", [3, 5])
@pytest.mark.slow
def test_every_view_counts_or_the_run_is_not_applicable(method, n_views):
    data, other = blobs(dims=[4] * n_views), blobs(dims=[4] * n_views, seed=1)
    if method is Concur:  # its embedding is of partitions, which are all one on easy classes
        noise = 4 * np.random.RandomState(0).randn(n_views, 120, 4).astype(np.float32)
        data = replace(data, matrices=tuple(data.views + noise))
    row = run_once(method, data, **tiny(method)).row
    if row["status"] == "unsupported":
        assert row["error"] == "it takes exactly two views"
        return
    plain = answer(method, data)["embedding"]
    for view in range(n_views):
        views = (*data.views[:view], other.views[view], *data.views[view + 1 :])
        assert not np.allclose(answer(method, replace(data, matrices=views))["embedding"], plain)


@pytest.mark.parametrize("method", DEEP)
@pytest.mark.slow
def test_each_loss_term_trains_alone(method):
    for term, weight in method.loss_terms.items():
        others = {name: 0 for name in method.loss_terms.values() if name != weight}
        record = run_once(method, blobs(), **tiny(method), **others)
        assert {point["name"] for point in record.history if point["kind"] == "loss"} == {term}
