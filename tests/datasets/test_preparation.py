"""What is done to the views before any method sees them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy
from toys import bench

from imvc.bench import load_runs
from imvc.datasets import Dataset, InputError, hide, load_dataset, make_mask
from imvc.datasets.catalogue import BOARD, CATALOGUE
from imvc.datasets.preparation import Recipe, choose_kind
from imvc.datasets.sparse import SparseView

N = 90
LABELS = np.arange(N) % 3
MASK = make_mask(N, 2, rate=0.5)


def documents(seed=0, width=400):
    rng = np.random.RandomState(seed)
    topics = 0.01 + 0.4 * (rng.rand(3, width) < 0.1)
    return rng.poisson(topics[LABELS]).astype(np.float32)


def sequenced(seed=0, width=60):
    rng = np.random.RandomState(seed)
    levels = rng.lognormal(4, 1.2, width) * rng.lognormal(0, 0.3, (3, width))
    return rng.poisson(rng.lognormal(0, 0.6, (N, 1)) * levels[LABELS]).astype(np.float32)


def depth_alone(levels):
    rng = np.random.RandomState(0)
    return rng.poisson(rng.lognormal(0, 0.6, (N, 1)) * levels)


def ratings(highest):
    rng = np.random.RandomState(0)
    return np.round(highest * (0.3 + 0.2 * rng.randn(N, 1) + 0.05 * rng.randn(N, 12)).clip(0, 1))


def with_recipe(view, recipe):
    return replace(Dataset.from_arrays("d", [view, view], LABELS), recipes={0: recipe})


def save(*views, folder="d"):
    Path(folder).mkdir(exist_ok=True)
    np.save(f"{folder}/labels.npy", LABELS)
    for index, view in enumerate(views):
        if scipy.sparse.issparse(view):
            scipy.sparse.save_npz(f"{folder}/view{index}.npz", view)
        else:
            np.save(f"{folder}/view{index}.npy", view)
    return folder


@pytest.mark.parametrize("n_clusters", [3, 12])
def test_lsi_follows_its_formula(n_clusters):
    counts = documents()
    counts[np.flatnonzero(MASK[:, 0])[0]] = 0
    x = counts[MASK[:, 0]].astype(float)
    x = np.log1p(x) * np.log((1 + len(x)) / np.count_nonzero(x, axis=0).clip(1))
    x /= np.linalg.norm(x, axis=1, keepdims=True).clip(1e-12)
    left, sizes, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    expected = (left * sizes)[:, : max(20, 2 * n_clusters)]
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    found = with_recipe(counts, Recipe("lsi")).prepared(MASK, n_clusters)[0][MASK[:, 0]]
    assert found.shape == expected.shape
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-4)


@pytest.mark.parametrize("rows", [np.zeros((N, 30)), np.ones((N, 30)), np.eye(N)[:, :5]])
@pytest.mark.parametrize("observed", [1, 4, N])
def test_lsi_of_views_with_little_in_them_is_finite(rows, observed):
    mask = np.column_stack([np.arange(N) < observed, np.ones(N, bool)])
    assert np.isfinite(with_recipe(rows, Recipe("lsi")).prepared(mask, 3)[0][:observed]).all()


@pytest.mark.parametrize(
    ("view", "kind"),
    [
        (documents(), "lsi"),
        (documents()[:, :20], "none"),
        (-documents(), "none"),
        (sequenced(), "log_cpm"),
        (sequenced() * 1234.5, "log_cpm"),
        (np.log1p(sequenced()), "none"),
        (np.round(1e5 * sequenced() / sequenced().sum(axis=1, keepdims=True)), "none"),
        (np.random.RandomState(0).randint(256, size=(N, 64)) * (1 + LABELS[:, None]) // 3, "none"),
        (np.c_[sequenced(), 1e4 * sequenced().sum(axis=1)], "none"),
        (sequenced(width=12), "log_cpm"),
        (depth_alone(np.r_[30_000, np.geomspace(1, 1000, 59)]), "log_cpm"),
        (depth_alone(np.linspace(2, 4, 60)), "log_cpm"),
        (ratings(4), "none"),
        (ratings(40), "none"),
        (np.round(np.random.RandomState(0).lognormal(np.arange(12) / 2, 0.5, (N, 12))), "none"),
    ],
)
def test_auto_goes_by_the_content(view, kind):
    view = view.astype(np.float32)
    sparse = SparseView.of(scipy.sparse.csr_array(view))
    assert choose_kind("x", view, "auto", 3) == choose_kind("x", sparse, "auto", 3) == kind


@pytest.mark.slow
def test_auto_agrees_with_the_catalogue(real_data):
    for name in BOARD:
        data = load_dataset(name, data_dir=real_data)
        kinds = {choose_kind(name, view, "auto", data.n_classes) for view in data.matrices}
        assert kinds == {CATALOGUE[name].prepare} == {x.kind for x in data.view_recipes}
    assert len(BOARD) == 16


@pytest.mark.parametrize("kind", ["none", "lsi", "log_cpm"])
@pytest.mark.parametrize("fill", ["median", "mean"])
def test_no_hidden_value_reaches_a_prepared_or_a_filled_one(kind, fill):
    view = documents() + sequenced(width=400) * (kind != "lsi")
    view[np.random.RandomState(1).rand(*view.shape) < 0.05] = np.nan
    poisoned = np.where(MASK[:, :1], view, 1e6)
    seen = with_recipe(view, Recipe(kind, fill)).prepared(MASK, 3)[0]
    np.testing.assert_array_equal(
        with_recipe(poisoned, Recipe(kind, fill)).prepared(MASK, 3)[0], seen
    )
    assert np.isfinite(seen[MASK[:, 0]]).all() and np.isnan(seen[~MASK[:, 0]]).all()


def test_a_single_value_gets_the_median_of_the_observed_rows():
    view, rows = sequenced()[:, :5], np.flatnonzero(MASK[:, 0])
    view[rows[0], 0] = np.nan
    data = load_dataset(save(view, sequenced(1)[:, :4]))
    assert data.present.all() and data.preparation == ["median", ""]
    assert data.prepared(MASK, 3)[0][rows[0], 0] == np.median(view[rows[1:], 0])


def test_a_sparse_file_stays_sparse_and_equals_the_dense_one():
    counts = np.c_[documents(), np.arange(N), LABELS == 0, LABELS == 1].astype(np.float32)
    counts[3] *= np.arange(403) >= 400
    for options in ({}, {"prepare": "none"}):
        dense = load_dataset(save(counts, sequenced(), folder="dense"), **options)
        sparse = load_dataset(save(scipy.sparse.csc_array(counts), sequenced()), **options)
        assert isinstance(sparse.matrices[0], SparseView) and sparse.view_dims == (400, 60)
        assert (sparse.content_hash, sparse.notes) == (dense.content_hash, dense.notes)
        np.testing.assert_equal(sparse.prepared(MASK, 3), dense.prepared(MASK, 3))
        np.testing.assert_equal(sparse.views, dense.views)


@pytest.mark.slow
def test_a_view_too_wide_to_be_dense_is_described_run_and_clustered(monkeypatch):
    def check_size(path, size, limit):
        assert size < 4 * N * 100, "it was made dense"

    monkeypatch.setattr("imvc.datasets.sparse.check_size", check_size)
    save(scipy.sparse.csr_array(documents(width=3000)), sequenced())
    limit = "--max-gb 0.0005"
    assert "prepared by lsi" in bench(f"data info d {limit}").stdout
    bench(f"run --methods kmeans --datasets d --rates 0.2 --seeds 0 {limit}")
    assert load_runs()["acc"].item() > 0.9
    assert "in view0: high column" in bench(f"cluster d -k 3 --method kmeans {limit}").stderr
    assert "--max-gb" in bench(f"run --datasets d --prepare none {limit}", code=2).stderr


def test_sparse_modalities_are_joined_by_their_cells():
    anndata = pytest.importorskip("anndata")
    cells = pd.DataFrame(index=[f"c{i}" for i in range(N)])
    anndata.AnnData(sequenced(), cells).write_h5ad("a.h5ad")
    anndata.AnnData(scipy.sparse.csr_matrix(documents()[:9:-1]), cells[:9:-1]).write_h5ad("b.h5ad")
    data = load_dataset(["a.h5ad", "b.h5ad"])
    assert isinstance(data.matrices[1], SparseView)
    np.testing.assert_array_equal(data.views[1], hide([documents()], np.arange(N)[:, None] > 9)[0])


@pytest.mark.slow
def test_preparation_is_in_the_id_and_the_table_only_where_it_does_something():
    line = "run --methods kmeans --rates 0.5 --seeds 0 --datasets"
    save(documents(), sequenced())
    save(np.log1p(sequenced()), np.log1p(sequenced(1)), folder="plain")
    bench(f"{line} d,plain")
    assert "1 stored, 1 to do" in bench(f"{line} d,plain --prepare none").stderr
    assert [list(x) for x in load_runs()["preparation"].dropna()] == [["lsi", "log_cpm"]]
    shown = bench("report").stdout
    assert "d (unprepared)" in shown and "latent semantic indexing" in shown


def test_a_card_prepares_each_table_and_negative_values_are_refused():
    save(documents(), -sequenced())
    Path("c.toml").write_text('path = "d"\ntables.view0.prepare = "log_cpm"')
    assert load_dataset("c.toml").preparation == ["log_cpm", ""]
    with pytest.raises(InputError, match="view1 has negative values"):
        load_dataset("d", prepare="lsi")
    assert "--prepare log_cpm" in bench("cluster d -k 3 --scaling log_cpm", code=2).stderr


def test_a_blind_export_holds_the_prepared_features():
    bench(f"data export {save(documents(), sequenced())} out --blind --format npz --seeds 0")
    (path,) = Path("out").glob("*.npz")
    assert np.load(path)["view_0"].shape == (N, 20)
    path.with_suffix(".txt").write_text("0 1 2 " * 30)
    assert "1 of 1" in bench("score out --name Theirs").stdout


def test_clusters_that_follow_the_depth_draw_a_warning():
    rng = np.random.RandomState(0)
    depths = rng.lognormal(0, 0.7, (N, 1))
    save(*(rng.poisson(depths * rng.lognormal(1, 1.2, width)) for width in (60, 200)))
    said = bench("cluster d -k 2 --method kmeans").stderr
    assert "follow the samples' total of view" in said.partition("How many")[0]
    assert "has groups" not in said
