import numpy as np
import pytest

from imvc.datasets import InputError
from imvc.methods import agreement

ROWS, COLUMNS = np.arange(1, 61)[:, None], np.arange(1, 5)
CLASSES = (ROWS[:, 0] - 1) % 3


def sheet_views():
    views = [np.sin(s * ROWS * COLUMNS + COLUMNS) + 1.5 * np.eye(4)[CLASSES] for s in (1, 2)]
    views[0][:10] = views[1][50:] = np.nan
    return views


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (CLASSES, 0.270095),
        (np.minimum(CLASSES, 1), 0.157022),
        ((ROWS[:, 0] - 1) // 20, 0.006036),
        (np.array(list("cab"))[CLASSES], 0.270095),
        (np.zeros(60), 0),
        (np.arange(60), 3 / 60 - 1),
    ],
)
def test_the_check_values(labels, expected):
    assert agreement(sheet_views(), labels, 3) == pytest.approx(expected, abs=5e-7)


def test_too_many_clusters_lose_to_any_answer_with_the_right_number():
    rng, views = np.random.RandomState(0), sheet_views()
    one_split_off = np.where(ROWS[:, 0] == 1, 3, CLASSES)
    scores = [agreement(views, x, 3) for x in (one_split_off, rng.randint(30, size=60))]
    assert agreement(views, np.arange(60) % 3, 3) > scores[0] > scores[1]


def test_the_input_stays_as_it_is():
    views = [view.astype(np.float32) for view in sheet_views()]
    agreement(views, CLASSES, 3)
    np.testing.assert_array_equal(views, np.float32(sheet_views()))


def test_ties_do_not_follow_the_order_of_the_file():
    groups = np.arange(600) // 300
    halves = np.arange(600) // 150
    assert agreement([np.eye(2)[groups]], groups, 2) == 1
    assert agreement([np.eye(2)[groups]], halves % 2, 2) < 0.02


def test_a_view_of_one_row_has_no_links():
    lonely = np.full((60, 2), np.nan)
    lonely[0] = 1
    assert agreement([*sheet_views(), lonely], CLASSES, 3) == pytest.approx(0.270095, abs=5e-7)


def test_a_sample_of_the_links_gives_nearly_the_same(monkeypatch):
    rng = np.random.RandomState(0)
    classes = np.arange(6000) // 2000
    views = [np.eye(3)[classes] + 0.4 * rng.randn(6000, 3)]
    sampled = agreement(views, classes, 3)
    monkeypatch.setattr("imvc.methods.core.criterion._MOST_STARTS", 6000)
    assert 0 < abs(agreement(views, classes, 3) - sampled) < 0.03


@pytest.mark.parametrize(
    ("labels", "count", "cause"), [(CLASSES[1:], 3, "each of 60"), (CLASSES, 0, "from 1")]
)
def test_bad_input_is_named(labels, count, cause):
    with pytest.raises(InputError, match=cause):
        agreement(sheet_views(), labels, count)
