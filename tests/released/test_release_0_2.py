"""What users made with release 0.2 (a14988b) goes on working.

`release_0_2/concur.pkl` is the first revision of Concur, fitted by that release to generated views:
a dense one, a positive one, sparse counts, noise and a constant. `concur.npz` holds new samples and
that release's answers. Never make them again with a later release.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest

from imvc.methods import Concur

RELEASED = Path(__file__).parent / "release_0_2"


@pytest.fixture
def model():
    return pickle.loads((RELEASED / "concur.pkl").read_bytes())


@pytest.fixture
def stored():
    with np.load(RELEASED / "concur.npz") as arrays:
        return dict(arrays)


def test_the_first_concur_predicts_the_same_also_when_pickled_again(model, stored):
    views = [stored[f"view_{index}"] for index in range(5)]
    for each in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(each.labels_, stored["labels"])
        np.testing.assert_array_equal(each.predict(views), stored["predict"])
        np.testing.assert_allclose(each.transform(views), stored["transform"], atol=1e-5)


def test_fitted_again_it_is_todays_concur_with_the_parameters_that_remain(model, stored):
    views = [stored[f"view_{index}"] for index in range(5)]
    todays = Concur(3, n_neighbors=12, n_landmarks=1000).fit(views)
    assert vars(model).keys() == vars(todays).keys()
    np.testing.assert_array_equal(model.fit(views).embedding_, todays.embedding_)
