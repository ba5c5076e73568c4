"""`--holdout`: the split, what never sees it, and that its runs stay apart from all others."""

import pickle
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from sklearn.cluster import KMeans
from stored import cells_of, fill, made_up, over_seeds, said
from toys import TINY, bench, blobs, cell, spec_for

from imvc.bench import Study, list_runs, load_runs, plot, report, run_study
from imvc.bench.analysis.baselines import beside
from imvc.bench.analysis.filters import Filter
from imvc.bench.analysis.published import counterparts
from imvc.bench.analysis.ranking import rankings
from imvc.bench.analysis.reproduction import Reproduction
from imvc.bench.analysis.results import Results
from imvc.bench.analysis.significance import compare
from imvc.bench.metrics import accuracy
from imvc.bench.plan.checkpoints import PEAK
from imvc.bench.plan.planner import plan
from imvc.bench.run.engines.parcel import Parcel
from imvc.bench.run.execute import execute
from imvc.bench.run.task import Conditions, Task
from imvc.bench.store.merging import merge
from imvc.bench.store.runs import read_runs
from imvc.bench.store.store import Store
from imvc.datasets import Dataset, hide
from imvc.datasets.errors import InputError
from imvc.datasets.preparation import Recipe, prepare
from imvc.datasets.sparse import SparseView
from imvc.datasets.streams import Stream, random_stream
from imvc.methods import COMP, SURE, Graph
from imvc.methods.core.criterion import Neighbours

SHARE = 0.25
calls = []


class Spy:
    """k-means on the first view, which notes all that it is given."""

    search_space = {"n_init": [1, 2, 3]}

    def __init__(self, n_clusters, random_state=0, n_init=1):
        self.kmeans = KMeans(n_clusters, n_init=n_init, random_state=random_state)

    def fit_predict(self, views):
        calls.append(("fit", [view.copy() for view in views]))
        return self.kmeans.fit_predict(np.nan_to_num(views[0]))

    def predict(self, views):
        calls.append(("predict", [view.copy() for view in views]))
        return self.kmeans.predict(np.nan_to_num(views[0]))


class Stepwise(Spy):
    def fit_predict(self, views, callback):
        for epoch in (1, 2):
            callback(epoch, {"loss": 1.0}, lambda: np.arange(len(views[0])) % 3)
        return super().fit_predict(views)


def held_out_run(factory, data, **options):
    calls.clear()
    spec = replace(spec_for(factory, data, **options), holdout=SHARE)
    return execute(Task(spec, data, Conditions(debug=True)))


def overlapping():
    """Classes that are hard enough for the checkpoints to differ."""
    data = blobs(80)
    noise = np.random.RandomState(1)
    views = [view + 5 * noise.randn(*view.shape) for view in data.views]
    return Dataset.from_arrays("overlapping", views, data.labels)


def spoilt(data):
    """The same split, with other values and labels in the held-out samples."""
    held_out = data.held_out(SHARE)
    views = [np.where(held_out[:, None], 50 - 9 * view, view) for view in data.views]
    labels = data.labels.copy()
    labels[held_out] = np.random.RandomState(0).permutation(labels[held_out])
    other = Dataset.from_arrays(data.name, views, labels)
    vars(other)["_rows_by_content"] = data._rows_by_content
    return other


@pytest.fixture
def on_file():
    data = blobs(40)
    savemat("blobs.mat", {"X": cell(data.views), "Y": data.labels[:, None]})
    return {"datasets": "blobs.mat", "rates": 0.5, "seeds": 0}


def test_the_split_goes_by_neither_the_labels_nor_the_order_of_the_rows():
    data = blobs()
    held_out = data.held_out(SHARE)
    assert held_out.sum() == 30
    assert set(data.labels[held_out]) == {0, 1, 2}
    order = np.random.RandomState(0).permutation(120)
    shuffled = Dataset.from_arrays("other", [view[order] for view in data.views], np.zeros(120))
    assert (shuffled.held_out(SHARE) == held_out[order]).all()
    sparse = replace(data, matrices=tuple(map(SparseView.of, data.views)))
    assert (sparse.held_out(SHARE) == held_out).all()


def test_the_split_and_the_id_are_pinned():
    views = [np.eye(8), np.ones((8, 2))]
    savemat("pinned.mat", {"X": cell(views), "Y": np.arange(8)[:, None] % 2})
    study = Study(methods="kmeans", datasets="pinned.mat", rates=0, seeds=0, samples_in="rows")
    ((spec, data),) = plan(study.model_copy(update={"holdout": 0.5})).specs.values()
    assert (np.flatnonzero(data.held_out(0.5)).tolist(), spec.run_id) == (
        [0, 5, 6, 7],
        "8cc7c35aa0149ad6446e",
    )


def test_only_a_share_above_zero_moves_the_id(on_file):
    def ids(**fields):
        return list(plan(Study(methods="concur", **on_file, **fields)).specs)

    assert ids(holdout=0) == ids()
    assert len({*ids(), *ids(holdout=0.2), *ids(holdout=0.3)}) == 3


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"holdout": 20}, "write 0.2"),
        ({"holdout": 1}, "below 1"),
        ({"holdout": "nan"}, "below 1"),
        ({"holdout": 0.05}, "2 labelled samples .* Raise"),
        ({"holdout": 0.95}, "2 labelled samples .* Lower"),
        ({"holdout": 0.2, "snapshots": 5}, "--snapshots"),
    ],
)
def test_bad_shares_are_refused(on_file, fields, words):
    with pytest.raises(InputError, match=words):
        plan(Study(methods="kmeans", **on_file, **fields))


def test_the_held_out_samples_are_scored_under_the_ordinary_mask():
    data = blobs()
    held_out = data.held_out(SHARE)
    mask = data.masked("anchor", 0.5, 0)
    record = held_out_run(Spy, data, protocol="anchor", scaling="none")
    assert [name for name, _ in calls] == ["fit", "predict"]
    for (_, given), rows in zip(calls, (~held_out, held_out), strict=True):
        expected = np.hstack(hide(data.views, mask))[rows]
        given = np.hstack(given)
        assert not np.array_equal(given[:, 0], expected[:, 0])  # the file is sorted by class
        in_order = [each[each[:, 0].argsort()] for each in (given, expected)]
        np.testing.assert_array_equal(*in_order)
    assert record.row["acc"] == 1
    assert (record.arrays["held_out"] == np.flatnonzero(held_out)).all()
    assert (record.arrays["labels"] == data.labels[held_out]).all()
    assert (record.arrays["mask"] == mask[held_out]).all()
    assert sum(row["complete"] + row["incomplete"] for row in record.contingency) == 30


def test_held_out_values_reach_neither_the_fit_nor_its_scaler_or_preparation():
    recipes = {0: Recipe(scaling="minmax"), 1: Recipe(scaling="standard")}
    given = []
    for data in (blobs(), spoilt(blobs())):
        prepared = replace(data, recipes=recipes)
        vars(prepared)["_rows_by_content"] = data._rows_by_content
        held_out_run(Spy, prepared, scaling="standard")
        given.append({name: np.hstack(views) for name, views in calls})
    np.testing.assert_array_equal(given[0]["fit"], given[1]["fit"])
    assert np.nanmean(given[1]["predict"]) > 5  # a scaler fitted on them would centre them


@pytest.mark.parametrize("width", [12, 40])
@pytest.mark.parametrize(
    "recipe",
    [
        Recipe("lsi"),
        Recipe("lsi", "median"),
        Recipe("log_cpm", "mean"),
        Recipe(fill="median", scaling="standard"),
    ],
)
def test_a_preparation_is_fitted_without_the_held_out_rows(recipe, width):
    rng = np.random.RandomState(0)
    view = rng.poisson(1, (60, width)).astype(np.float32)
    if recipe.fill:
        view[rng.rand(60, width) < 0.1] = np.nan
    view[50:55] = view[:5]
    view[55:] *= 30
    held_out = np.arange(60) >= 50
    observed = np.arange(60) != 7
    prepared = prepare(view, observed, recipe, 2, held_out)
    alone = prepare(view[:50], observed[:50], recipe, 2)
    np.testing.assert_allclose(prepared[:50], alone, atol=1e-6)
    np.testing.assert_allclose(prepared[50:55], alone[:5], atol=1e-4)


def test_held_out_samples_choose_no_checkpoint():
    data = overlapping()
    first, second = (held_out_run(COMP, x, rate=0.1, **TINY) for x in (data, spoilt(data)))
    for column in ("chosen_epoch", "best_epoch", "chosen_agreement", "agreement"):
        assert first.row[column] == second.row[column]
    assert first.row["chosen_acc"] != second.row["chosen_acc"]

    def training(record):
        return [point for point in record.history if point["kind"] != "score"]

    assert training(first) == training(second)


def test_the_chosen_checkpoint_predicts_as_the_estimator_does(monkeypatch):
    agreements = cycle([0.1, 0.9, 0.2, 0.2, 0.2, 0.3])
    monkeypatch.setattr(Neighbours, "agreement", lambda *_: next(agreements))
    data = overlapping()
    settings = TINY | {"epochs": 6, "learning_rate": 0.1}
    record = held_out_run(COMP, data, rate=0, **settings)
    epoch = record.row["chosen_epoch"]
    assert epoch == 2
    held_out = data.held_out(SHARE)
    order = random_stream(0, Stream.SHUFFLE).permutation(60)
    seed = int(random_stream(0, Stream.MODEL).randint(2**31 - 1))
    model = COMP(3, random_state=seed, device="cpu", **settings)
    model.fit([view[~held_out][order] for view in data.views])
    clusters = model.predict([view[held_out] for view in data.views])
    assert model.epoch_ == epoch
    assert accuracy(clusters, record.arrays[f"checkpoints/{epoch}"]) == 1
    assert accuracy(clusters, record.arrays["predictions"]) < 1
    assert record.row["chosen_acc"] == accuracy(data.labels[held_out], clusters)


def test_a_method_that_cannot_go_back_has_only_its_last_epoch():
    record = held_out_run(Stepwise, blobs(), protocol="anchor")
    assert [name for name, _ in calls] == ["fit", "predict"]
    assert (record.row["epochs"], record.row["acc"]) == (2, 1)
    (only,) = cells_of([record])
    assert "LAST_EPOCH_ONLY" in [note.kind.name for note in only.notes]


@pytest.mark.parametrize(("method", "why"), [(Graph, "no predict"), (SURE, "embeds only")])
def test_a_method_that_cannot_predict_is_not_trained(method, why, monkeypatch):
    monkeypatch.setattr(method, "cluster", lambda *_: pytest.fail("it was trained"))
    row = held_out_run(method, blobs()).row
    assert row["status"] == "unsupported"
    assert why in row["error"]


def test_no_trial_and_no_seed_is_fitted_on_a_held_out_sample(on_file):
    spy = type("Spy", (Spy,), {})
    fields = on_file | {"seeds": [0, 1], "mask": "anchor", "scaling": "none", "tune": 3}
    run_study(Study(methods=[spy], **fields))  # whose search must not be taken over
    calls.clear()
    runs = run_study(Study(methods=[spy], holdout=SHARE, **fields))
    data = blobs(40)
    others = set(data.views[0][~data.held_out(SHARE), 0])
    assert [set(views[0][:, 0]) for name, views in calls if name == "fit"] == [others] * 4
    assert list(runs["holdout"]) == [SHARE, SHARE]
    kinds = load_runs()["kind"].value_counts().to_dict()
    assert kinds == {"trial": 2, "tuned": 2, "held_out_trial": 2, "held_out_tuned": 2}
    assert list(report()["table1"]["holdout"]) == [0, SHARE]


def test_the_command_says_what_was_scored_and_who_cannot_be(on_file):
    line = "run --methods concur,graph --datasets blobs.mat --rates 0.5 --seeds 0 --holdout 0.25"
    bench(line)
    text = said("table1")
    assert "on the held-out 25% of the samples" in text
    assert "it has no predict" in text
    assert "2 stored, 0 to do" in bench(line).output
    assert not list_runs(Study(methods="concur", **on_file))["stored"].any()
    assert all("--holdout 0.25" in run.command() for run in read_runs(Store("results")).values())
    with pytest.raises(InputError, match="--holdout keeps none"):
        plot("tsne")


def test_a_worker_makes_the_held_out_run_or_none(on_file):
    ((spec, data),) = plan(Study(methods="concur", holdout=SHARE, **on_file)).specs.values()
    parcel = pickle.loads(pickle.dumps(Parcel.of(spec)))
    row = execute(Task(parcel.unpack(), data, Conditions())).row
    assert (row["run_id"], row["holdout"]) == (spec.run_id, SHARE)
    assert row["schema_version"] == 2  # which 0.2 refuses
    with pytest.raises(RuntimeError, match="another version"):  # a worker without the option
        parcel._replace(spec=replace(parcel.spec, holdout=0)).unpack()


def both_kinds():
    """HSACC leads on all samples, and COMP on the held-out ones."""
    return [
        *over_seeds("hsacc", [0.80, 0.82, 0.84]),
        *over_seeds("comp", [0.50, 0.51, 0.55]),
        *over_seeds("hsacc", [0.20, 0.22, 0.24], holdout=0.2),
        *over_seeds("comp", [0.40, 0.41, 0.45], holdout=0.2),
    ]


def test_the_two_kinds_are_averaged_ranked_and_tested_apart():
    cells = cells_of(both_kinds())
    held = "0.5 (20% held out)"
    means = {(x.block, x.row.method): round(x.mean("acc")) for x in cells}
    assert means == {
        ("0.5", "hsacc"): 82,
        ("0.5", "comp"): 52,
        (held, "hsacc"): 22,
        (held, "comp"): 42,
    }
    assert [(x.block, x.rival.method) for x in rankings(cells, "acc")] == [
        ("0.5", "hsacc"),
        (held, "comp"),
    ]
    tests = [test for rivals in cells.rivals() for test in compare(rivals, "acc", None)]
    assert [round(test.below) for test in tests] == [30, 20]


def test_filters_published_figures_and_shipped_runs_tell_them_apart():
    results = Results.read(fill(both_kinds()))
    held_out = results.where(Filter(holdout=0.2))
    ordinary = results.where(Filter(holdout=0))
    assert [run.holdout for run in held_out.runs.values()] == [0.2] * 6
    assert [run.holdout for run in ordinary.runs.values()] == [0] * 6
    assert beside(held_out.main(PEAK), ordinary.main(PEAK)) == []
    assert {round(x.cell.mean("acc")) for x in counterparts(cells_of([]))} == {82, 52}
    assert round(Reproduction([results], PEAK).cell("hsacc", "landuse_21", 0.5).mean("acc")) == 82


def test_a_curve_of_rates_holds_one_kind():
    fill([made_up(acc=0.8), made_up(acc=0.2, holdout=0.2)])
    curves = {name: list(points["acc"]) for name, points in plot("rates").items()}
    assert sorted(curves.values()) == [[20], [80]]
    assert curves["rates_acc_landuse_21_sample"] == [80]


def test_merging_keeps_both_kinds_and_an_old_file_has_no_holdout():
    old = fill([made_up(acc=0.8)], "old")
    (file,) = Path("old/runs").glob("*.parquet")
    pd.read_parquet(file).drop(columns="holdout").to_parquet(file)
    assert merge(fill([made_up(acc=0.2, holdout=0.2)], "new"), old) == 1
    runs = old.runs().set_index("holdout")
    assert runs["acc"].to_dict() == {0: 0.8, 0.2: 0.2}
    assert runs["doubt"].isna().all()
