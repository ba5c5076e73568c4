"""Fitting one method for several numbers of clusters."""

import numpy as np
import pytest
from toys import blobs, half_missing

from imvc.datasets import InputError
from imvc.methods import HSACC, ConcatKMeans, Concur, Graph


@pytest.mark.parametrize(
    ("method", "params"), [(ConcatKMeans, {}), (Graph, {}), (Concur, {}), (HSACC, {"epochs": 1})]
)
def test_each_copy_equals_a_separate_fit(method, params):
    views = half_missing(blobs(60))
    model = method(5, random_state=3, **params)
    fitted = model.fit_each(views, np.array([8, 2, 3, 2]), overwrite=True)
    assert list(fitted) == [8, 2, 3]
    assert model.n_clusters == 5 and not hasattr(model, "labels_")
    np.testing.assert_array_equal(views[0], half_missing(blobs(60))[0])
    for count, copy in fitted.items():
        alone = method(count, random_state=3, **params).fit(views)
        assert copy.get_params() == alone.get_params()
        assert vars(copy).keys() == vars(alone).keys()
        np.testing.assert_array_equal(copy.labels_, alone.labels_)
        np.testing.assert_array_equal(copy.embedding_, alone.embedding_)


@pytest.mark.parametrize("method", [Graph, Concur])
@pytest.mark.parametrize(("count", "cause"), [(0, "n_clusters"), (61, "cannot form 61 clusters")])
def test_an_impossible_count_is_refused(method, count, cause):
    with pytest.raises(InputError, match=cause):
        method(2).fit_each(blobs(60).views, [count])
