"""What `bench cluster` refits, keeps and shows."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from browser import browser, clipped, needs_browser, show
from toys import bench, blobs

from imvc.bench.commands.cluster import clustering, traits
from imvc.bench.commands.cluster.page import _descriptions_table
from imvc.bench.plan.tuning import list_candidates
from imvc.bench.plugins.registry import find_method
from imvc.datasets import Dataset
from imvc.methods import Snapshot

DATA = blobs(60, (12, 10))


@pytest.fixture
def no_map(monkeypatch):
    monkeypatch.setattr("imvc.bench.commands.cluster.page._add_map", lambda *_: None)


def write_tables(data=DATA):
    Path("mice").mkdir()
    ids = pd.Index([f"m{index}" for index in range(data.n_samples)], name="id")
    for name, view in zip(("genes", "lipids"), data.views, strict=True):
        pd.DataFrame(view, ids).add_prefix(name).to_csv(f"mice/{name}.csv")
    return ids


def clusterer_of(method, data, counts, n_subsamples=2):
    trials = list_candidates(find_method(method), data, {}, 1, 1)
    return clustering.Clusterer(data, trials, counts, n_subsamples, "agreement", 0, "cpu")


@pytest.mark.parametrize("other", ["-k 2 --method kmeans", "-k 3 --method random"])
def test_the_result_of_another_count_or_method_is_moved_aside(other, no_map):
    write_tables()
    bench("cluster mice -k 3 --method kmeans --out out")
    first = Path("out/clusters.csv").read_text()
    bench(f"cluster mice {other} --out out")
    (kept,) = Path("out/moved-aside").glob("*/clusters.csv")
    assert kept.read_text() == first != Path("out/clusters.csv").read_text()


def test_the_same_command_moves_nothing_and_its_file_holds_more_markers_than_the_page(no_map):
    write_tables()
    for _ in range(2):
        bench("cluster mice -k 3 --method kmeans --out out")
    assert not Path("out/moved-aside").exists()
    in_file = pd.read_csv("out/markers.csv").groupby(["Cluster", "View"]).size()
    assert in_file.tolist() == [12, 10] * 3
    assert Path("out/markers.md").read_text().count("| genes ") == 3 * 3


def test_a_shift_of_all_features_is_the_first_finding(no_map):
    rng = np.random.RandomState(0)
    level = rng.randn(60, 1)
    views = [level + rng.randn(60, width) for width in (30, 10)]
    write_tables(Dataset.from_arrays("shifted", views, DATA.labels))
    bench("cluster mice -k 2 --method kmeans --out out")
    first = Path("out/index.html").read_text("utf-8").partition("<dd>")[2].partition("</dd>")[0]
    assert "follow the samples&#39; mean of genes" in first


def test_groups_whose_means_differ_by_chance_show_no_shift():
    data = blobs(60, (40, 100))
    features = traits.Features(data, list(data.views), data.present, data.labels)
    assert features.shifted_means == {}


def test_shared_fits_equal_separate_ones(monkeypatch):
    rng = np.random.RandomState(0)
    data = Dataset.from_arrays("noise", [rng.randn(40, 4), rng.randn(40, 3)], np.zeros(40))
    clusterer = clusterer_of("concur", data, [2, 3])
    found = []
    for shares_work in (True, False):
        monkeypatch.setattr(clusterer, "_shares_work", lambda shares=shares_work: shares)
        answers, stability = clusterer.run()
        found.append([answers, stability.to_numpy(), {**clusterer.view_weights}])
    np.testing.assert_equal(*found)
    assert stability["Stability"].max() < 1


def test_only_a_count_of_uncertain_stability_gets_more_subsamples(monkeypatch):
    def refit(counts, rows):
        asked.append(counts)
        halves = rows % 2 if len(asked) == 1 else DATA.labels[rows] > 0
        return {count: DATA.labels[rows] if count == 3 else halves for count in counts}

    asked = []
    clusterer = clusterer_of("kmeans", DATA, [2, 3])
    answers = {2: Snapshot(DATA.labels > 0), 3: Snapshot(DATA.labels)}
    monkeypatch.setattr(clusterer, "_refit", refit)
    monkeypatch.setattr(clusterer, "_answers", lambda: answers)
    _, stability = clusterer.run()
    assert asked == [[2, 3], [2, 3], [2], [2]]
    assert stability["Stability"].tolist() == pytest.approx([0.75, 1], abs=0.01)


def test_large_data_is_refitted_on_a_sample_and_the_time_is_said_first(monkeypatch):
    events = []
    fit = clustering.fit

    def counted(settings, views, *others):
        events.append(len(views[0]))
        return fit(settings, views, *others)

    monkeypatch.setattr(clustering, "fit", counted)
    monkeypatch.setattr(clustering.log, "info", lambda text, *values: events.append(text % values))
    _, stability = clusterer_of("kmeans", blobs(2000), [3]).run()
    assert events.pop(1).startswith("The 3 fits will take about")
    assert events == [600, 2000, 600] and stability["Stability"].item() == 1


def test_the_time_left_follows_the_pace(monkeypatch):
    said = []
    clock = iter([0, 1, 30, 60])
    monkeypatch.setattr(clustering, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(clustering.log, "info", lambda text, *values: said.append(text % values))
    forecast = clustering._Forecast(n_fits=11, work=1100)
    forecast.say(10, after_seconds=2)
    forecast.say(100)
    forecast.say(200)
    assert said == ["The 11 fits will take about 5 minutes."]


def test_a_tie_is_no_majority_and_no_p_is_zero():
    clusters = np.arange(4000) // 2000
    columns = {
        "sex": np.array(["F", "M"] * 1000 + ["F", "F", "F", "M"] * 500),
        "stage": np.array(["I", "II", "III", "IV"] * 1000),
        "site": np.array(["Oslo", "Leeds"])[clusters],
    }
    described = traits.descriptions(columns, clusters)
    shown = {
        line.stub[0]: [value.text for value in line.values[1:]]
        for line in _descriptions_table(described).lines
    }
    assert shown["sex"] == ["< 0.001", "tie: F, M (50% each)", "F (75%)"]
    assert shown["stage"] == ["1.000", *["tie: 4 values (25% each)"] * 2]
    assert shown["site"][0] == "< 0.001" and described["p (Holm)"].min() > 0


@pytest.mark.slow
@needs_browser
def test_the_clinical_table_fits_a_phone(no_map):
    data = blobs(60, (12, 10), classes=6)
    ids = write_tables(data)
    histology = np.array(["adenocarcinoma, poorly differentiated", "squamous"])[data.labels % 2]
    described = {"histology_at_first_diagnosis": histology, "sex": ["F", "M"] * 30}
    pd.DataFrame(described, ids).to_csv("mice/clinical.csv")
    bench("cluster mice -k 6 --method kmeans --out out")
    with browser() as driver:
        show(driver, "out/index.html", 390)
        assert clipped(driver) == []
        hidden, label = driver.execute_script("""
            const box = document.getElementById("table-descriptions-part-1");
            const last = box.querySelector("tbody td:last-child");
            return [box.scrollWidth - box.clientWidth, getComputedStyle(last, "::before").content];
        """)
    assert hidden == 0 and label == '"Cluster 5: "'
