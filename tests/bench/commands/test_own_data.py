"""A user's files through run, export and cluster."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import loadmat, savemat
from toys import TINY, bench, blobs, cell

from imvc.bench import load_runs
from imvc.bench.commands.cluster.findings import how_many
from imvc.bench.metrics import accuracy
from imvc.datasets import InputError, hide, make_mask
from imvc.methods import HSACC, MethodNote

DATA, MASK = blobs(90, (12, 10)), make_mask(90, 2, rate=0.4)
IDS = ["007", "NA", "=1+1", *(f"s{index}" for index in range(87))]


def write_tables(views=DATA.views, mask=MASK):
    Path("mice").mkdir()
    for name, view, rows in zip(("genes", "lipids"), views, mask.T, strict=True):
        pd.DataFrame(view, pd.Index(IDS, name="id"))[rows].to_csv(f"mice/{name}.csv")


def test_data_with_gaps_runs_under_its_own_mask_only():
    savemat("gaps.mat", {"X": cell(hide(DATA.views, MASK)), "Y": DATA.labels})
    assert "came with the data" in bench("run --datasets gaps.mat --methods graph --seeds 0").stdout
    row = load_runs().iloc[0]
    assert (row["mask_protocol"], row["rate"], row["acc"]) == ("given", 0.4, 1)
    assert (
        "1 stored" in bench("run --datasets gaps.mat --methods graph --seeds 0 --mask given").stderr
    )
    assert "--mask given" in bench("run --datasets gaps.mat --mask sample", code=2).stderr


@pytest.mark.parametrize("name", ["out.mat", "out.npz"])
@pytest.mark.slow
def test_an_export_runs_the_very_same_benchmark(name):
    bench(f"data export noisy_digits {name} --rates 0.3 --seeds 0-2")
    bench("run --methods kmeans --rates 0.3 --seeds 0-2 --results original")
    bench(f"run --methods kmeans --datasets {name} --mask given --seeds 0-2")
    ours, theirs = (
        load_runs(x).sort_values("seed")[["mask_hash", "acc"]] for x in ("original", "results")
    )
    assert ours.to_numpy().tolist() == theirs.to_numpy().tolist()
    assert "exists" in bench(f"data export noisy_digits {name}", code=2).stderr


@pytest.mark.parametrize(
    ("seeds", "data"), [("1-3", "out.mat"), ("7,2", "noisy_digits --mask-file out.mat")]
)
@pytest.mark.slow
def test_exported_masks_go_back_to_their_own_seeds(seeds, data):
    bench(f"data export noisy_digits out.mat --rates 0.3 --seeds {seeds}")
    bench(f"run --methods random --rates 0.3 --seeds {seeds}")
    bench(f"run --methods random --datasets {data} --seeds {seeds}")
    masks = load_runs().groupby("seed")["mask_hash"].agg(["size", "nunique"])
    assert masks.drop_duplicates().to_numpy().tolist() == [[2, 1]]


def test_an_export_keeps_ids_and_gaps():
    write_tables()
    bench("data export mice out.mat")
    exported = loadmat("out.mat", squeeze_me=True)
    assert set(exported["ids"]) == set(IDS) and (exported["masks"][0] == 0).sum() == 36


def test_a_card_names_the_data_and_chooses_views_and_scaling():
    Path("lab").mkdir()
    views = blobs(dims=(3, 4, 5)).views
    savemat("lab/raw.mat", {"a": views[0], "b": views[1], "c": views[2], "Y": blobs().labels})
    Path("lab/card.toml").write_text(
        'name = "Mice"\npath = "raw.mat"\nviews = ["c", 0]\nscaling = "log1p"'
    )
    bench("run --datasets lab/card.toml --methods kmeans --rates 0.5 --seeds 0")
    row = load_runs().iloc[0]
    assert (row["dataset"], list(row["view_dims"]), row["scaling"]) == ("Mice", [5, 3], "log1p")


def test_views_on_a_five_view_file():
    data = blobs(dims=[4] * 5)
    np.savez("five.npz", *data.views, labels=data.labels)
    bench("views graph --dataset five.npz --seeds 0")
    assert pd.read_csv("reports/table3.csv")["Views"].tolist() == [2, 3, 4, 5]


def test_cluster_writes_the_ids_as_they_came():
    write_tables()
    result = bench("cluster mice/genes.csv mice/lipids.csv --clusters 3 --out out")
    assert "shares 54" in result.stderr and "Warning" not in result.stderr
    clusters, embedding = (
        pd.read_csv(f"out/{name}.csv", dtype={"id": str}, keep_default_na=False).set_index("id")
        for name in ("clusters", "embedding")
    )
    assert accuracy(DATA.labels, clusters.loc[IDS, "cluster"]) == 1
    assert embedding.loc[IDS].shape == (90, 3)
    cells = openpyxl.load_workbook("out/clusters.xlsx").active["A"][1:]
    assert {(each.value, each.data_type) for each in cells} == {(each, "s") for each in IDS}


@pytest.mark.slow
def test_comparing_counts_finds_the_true_one(monkeypatch):
    monkeypatch.setattr("imvc.bench.run.progress._SECONDS_BETWEEN_LOG_LINES", -1)
    write_tables()
    ended = bench("cluster mice --clusters 2-5")
    assert "3 has the best silhouette" in ended.stdout and "[20/20] fits done" in ended.stderr
    counts = pd.read_csv("reports/clusters/mice/counts.csv").set_index("Clusters")
    assert counts.loc[3, "Stability"] == 1 > counts.loc[5, "Stability"]
    assert Path("reports/clusters/mice/counts.pdf").exists()


def test_cluster_warns_when_the_clusters_follow_the_gaps():
    halves = np.arange(90)[:, None] % 2 == [0, 1]
    halves[:2] = True
    write_tables(np.random.RandomState(0).randn(2, 90, 5), halves)
    assert (
        "follow which views are missing"
        in bench("cluster mice --clusters 2 --trust-ids --method graph").stderr
    )


def test_cluster_refusals():
    write_tables()
    assert "90 samples cannot form 91" in bench("cluster mice --clusters 91", code=2).stderr
    assert "another --out" in bench("cluster mice --clusters 2 --out mice", code=2).stderr
    assert "use bench cluster" in bench("run --datasets mice", code=2).stderr


def test_from_python_a_method_says_which_scaling_it_picked():
    frames = [pd.DataFrame(view, IDS).convert_dtypes() for view in hide(DATA.views, MASK)]
    with pytest.warns(MethodNote, match="scaled to"):
        model = HSACC(3, **TINY).fit(frames)
    assert model.scaling_ == "minmax" and len(model.labels_) == 90
    with pytest.warns(MethodNote, match="cannot rebuild"):
        HSACC(3, scaling="standard", **TINY).fit(frames)
    with pytest.raises(InputError, match="different indexes"):
        model.fit([frames[0], frames[1][::-1]])


def test_new_dataframes_are_matched_by_column_name():
    frames = [pd.DataFrame(view).add_prefix("f") for view in DATA.views]
    model = HSACC(3, scaling="minmax", **TINY).fit(frames)
    turned = [frame.iloc[:, ::-1] for frame in frames]
    np.testing.assert_array_equal(model.transform(turned), model.transform(frames))
    with pytest.raises(InputError, match="other columns.*'f0'"):
        model.predict([frames[0].rename(columns={"f0": "g"}), frames[1]])


def test_cluster_says_when_there_is_no_structure():
    write_tables(np.random.RandomState(0).randn(2, 90, 3))
    result = bench("cluster mice --clusters 2-3 --method kmeans")
    assert "No count does better" in result.stderr and "best silhouette" not in result.stdout


def test_the_page_shows_the_one_column_that_decides():
    rng, ids = np.random.RandomState(0), pd.Index(IDS, name="id")
    genes, site = rng.randn(90, 3), rng.randint(2, size=90)
    genes[:, 1] = site
    write_tables([genes, rng.randn(90, 3)], np.ones((90, 2), bool))
    described = {"<b>site</b>": np.array(["Oslo", "Leeds"])[site], "age": rng.randn(90)}
    pd.DataFrame(described, ids).assign(sex=rng.choice(["F", "M"], 90)).to_csv("mice/clinical.csv")
    bench("cluster mice --clusters 2 --method kmeans --scaling minmax --out out")
    page = Path("out/index.html").read_text("utf-8")
    for part in ("One column decides", "closely follow", "Oslo (100%)", "&lt;b&gt;site", "<img"):
        assert part in page
    markers = pd.read_csv("out/markers.csv").drop_duplicates("Cluster")
    assert markers[["View", "Feature"]].to_numpy().tolist() == [["genes", 1]] * 2
    assert pd.read_csv("out/descriptions.csv")["Strength"][0] == pytest.approx(1)


def test_cluster_warns_when_one_view_decides():
    write_tables([DATA.views[0], np.random.RandomState(0).randn(90, 3)], np.ones((90, 2), bool))
    said = bench("cluster mice --clusters 3 --method kmeans").stderr
    assert "one view decides the clusters: genes" in said and "one column" not in said


def test_clusters_of_equal_size_are_each_told():
    finding = how_many([40, 40, 10], counts=[3], has_groups=True)
    assert "90 samples fall into 3 clusters, of 40, 40 and 10 samples." in finding.text


def test_the_page_opens_with_its_findings():
    rng = np.random.RandomState(0)
    good = 0.8 * rng.randn(3, 30)[DATA.labels] + rng.randn(90, 30)
    write_tables([good, rng.randn(90, 2)], np.ones((90, 2), bool))
    described = {
        "stage": np.array(["I", "II", "III"])[DATA.labels],
        "sex": rng.choice(["F", "M"], 90),
    }
    pd.DataFrame(described, pd.Index(IDS, name="id")).to_csv("mice/clinical.csv")
    said = bench("cluster mice --clusters 3 --out out").stderr
    opening = Path("out/index.html").read_text("utf-8").partition("<h2")[0]
    for part in ("fall into 3 clusters", "better than shuffled", "almost the same clusters"):
        assert part in opening and part in said
    assert "differ in 'stage'" in said and "no clear difference in 'sex'" in said
    assert "weights, from 0 to 1, are 1.00 for genes and 0." in opening
    assert 'href="clusters.xlsx"' in opening and "Markers in genes" in opening
    markers = pd.read_csv("out/markers.csv")
    assert markers.groupby("Cluster")["View"].nunique().tolist() == [2, 2, 2]
