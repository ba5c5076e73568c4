from functools import partial
from itertools import permutations

import numpy as np
import pytest
from toys import blobs, run_once

from imvc.bench.metrics import accuracy, measure
from imvc.bench.store.schema import Cause
from imvc.methods import ConcatKMeans
from imvc.methods.adapters.outside import ProgramError
from imvc.methods.core.checkpoints import Checkpoints


def method(fit_predict, **attributes):
    def construct(self, n_clusters):
        self.n_clusters = n_clusters

    return type("Toy", (), {"__init__": construct, "fit_predict": fit_predict, **attributes})


def solve(views):
    return ConcatKMeans(3).fit_predict(views)


def test_accuracy_equals_brute_force():
    rng = np.random.RandomState(0)
    for _ in range(60):
        labels, clusters = (rng.randint(rng.randint(1, 6), size=25) for _ in range(2))
        best = max((np.array(names)[clusters] == labels).mean() for names in permutations(range(5)))
        assert accuracy(labels, clusters) == pytest.approx(best)


def test_scores_of_a_worked_example():
    scores = measure(np.array([0, 0, 1, 1]), np.array([0, 0, 1, 2]))
    assert [scores[name] for name in ("acc", "nmi", "ari")] == pytest.approx([0.75, 0.8, 4 / 7])


def test_guessing_from_the_row_number_scores_at_chance():
    data = blobs(3000)
    assert accuracy(data.labels, np.arange(3000) * 3 // 3000) == 1
    guess = method(lambda self, views: np.arange(3000) * 3 // 3000)
    assert run_once(guess, data).row["acc"] < 0.37


def test_arrays_come_back_in_the_datasets_order():
    data = blobs()
    record = run_once(ConcatKMeans, data, rate=0, scaling="none")
    np.testing.assert_array_equal(record.arrays["embedding"], np.hstack(data.views))
    assert record.row["acc"] == accuracy(data.labels, record.arrays["predictions"]) == 1


def test_the_harness_standardises_for_a_method_without_scaling():
    seen = []
    row = run_once(method(lambda self, views: seen.extend(views) or solve(views)), blobs()).row
    assert (row["scaling"], row["incomplete_share"], row["missing_share"]) == (
        "standard",
        0.5,
        0.25,
    )
    assert sum(np.isnan(view).all(axis=1).sum() for view in seen) == 60
    np.testing.assert_allclose(np.nanstd(seen[0], axis=0), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("toy", "error"),
    [
        (method(lambda self, views: 1 / 0), "ZeroDivisionError"),
        (method(lambda self, views: exit(3)), "SystemExit"),
        (method(lambda self, views: None), "returned None"),
        (method(lambda self, views: [0, 1]), "shape (2,) for 120"),
        (method(lambda self, views: np.full(120, np.nan)), "NaN"),
        (method(lambda self, views: np.linspace(0, 1, 120)), "not whole"),
        (
            method(lambda self, views: solve(views), embedding_=np.full((120, 2), np.nan)),
            "embedding",
        ),
        (method(lambda self, views, callback: callback(1, {"a": np.nan}, None)), "a loss is nan"),
    ],
)
def test_a_failure_is_a_record_without_scores(toy, error):
    row = run_once(toy, blobs()).row
    assert row["status"] == "failed" and error in row["error"] and "acc" not in row


def test_the_last_epoch_counts_and_the_best_is_kept_beside_it():
    def fit_predict(self, views, callback):
        noise = np.arange(120) % 3
        for epoch, labels in enumerate([noise, solve(views), noise], start=1):
            callback(epoch, {"loss": 1.0}, lambda labels=labels: labels)
        return noise

    row = run_once(method(fit_predict), blobs(), rate=0).row
    assert row["acc"] < 0.5 and (row["best_acc"], row["best_epoch"], row["epochs"]) == (1, 2, 3)


def test_a_snapshot_that_draws_random_numbers_changes_nothing():
    def fit_predict(self, views, callback):
        for epoch in range(1, 13):
            callback(epoch, {}, lambda: np.random.randint(3, size=120))
        return np.random.randint(3, size=120)

    plain, watched = (run_once(method(fit_predict), blobs(), epochs) for epochs in ([], [11]))
    np.testing.assert_array_equal(plain.arrays["predictions"], watched.arrays["predictions"])
    assert plain.row["best_acc"] == watched.row["best_acc"]


@pytest.mark.parametrize(
    ("declared", "trained", "expected"),
    [
        (500, 500, list(range(50, 501, 50))),
        (3, 3, [1, 2, 3]),
        (100, 35, [10, 20, 30, 35]),
        (100, 500, [80, 160, 240, 320, 400, 480, 500]),
        (None, 10, list(range(1, 11))),
        (None, 100, [16, 32, 48, 64, 80, 96, 100]),
    ],
)
def test_a_method_has_at_most_ten_checkpoints_however_it_counts(declared, trained, expected):
    def fit_predict(self, views, callback):
        for epoch in range(1, trained + 1):
            callback(epoch, {"loss": 1.0}, lambda: np.arange(120) % 3)
        return np.arange(120) % 3

    def construct(self, n_clusters, epochs=declared):
        pass

    record = run_once(method(fit_predict, __init__=construct), blobs())
    assert [x["epoch"] for x in record.history if x["kind"] == "agreement"] == expected


@pytest.mark.parametrize("declared", [None, 3, 7, 50, 333])
def test_the_peaks_state_is_kept_through_every_thinning_and_few_others(declared):
    rng = np.random.RandomState(0)
    for trained in rng.randint(1, 700, size=40):
        checkpoints = Checkpoints(declared)
        for epoch in range(1, trained + 1):
            if checkpoints.advance(epoch):
                checkpoints.add(epoch, rng.randint(5), partial(int, epoch))
        checkpoints.add(trained, rng.randint(5), partial(int, trained))
        assert len(checkpoints.agreements) <= 10 and len(checkpoints.states) <= 5
        peak = max(checkpoints.agreements.items(), key=lambda pair: pair[::-1])[0]
        assert checkpoints.states[checkpoints.peak] == peak


def test_a_state_that_cannot_become_the_peak_is_not_copied():
    checkpoints = Checkpoints(100)
    copied = []
    for epoch in range(1, 101):
        if checkpoints.advance(epoch):
            checkpoints.add(epoch, 1 / epoch, partial(copied.append, epoch))
    # Each is the first that would be left if the training went on for longer than it declared.
    assert copied == [10, 20, 40, 80]


def test_fragments_never_win_a_checkpoint():
    def fit_predict(self, views, callback):
        callback(1, {}, lambda: np.arange(120) % 3)
        callback(2, {}, lambda: np.arange(120))
        return np.arange(120)

    assert run_once(method(fit_predict), blobs()).row["chosen_epoch"] == 1


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (ValueError("it passed the time limit, out of memory"), Cause.ERROR),
        (RuntimeError("shapes differ"), Cause.ERROR),
        (RuntimeError("CUDA out of memory"), Cause.MEMORY),
        (MemoryError(), Cause.MEMORY),
        (ProgramError("Its last output: MemoryError"), Cause.MEMORY),
        (TimeoutError(), Cause.TIME),
    ],
)
def test_a_failure_carries_its_cause(error, cause):
    def fit_predict(self, views):
        raise error

    record = run_once(method(fit_predict), blobs())
    assert record.cause is cause
    assert ('"transient":true' in record.row["extra"]) == (cause is not Cause.ERROR)
