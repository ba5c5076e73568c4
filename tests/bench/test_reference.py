"""The committed reference store, all that is drawn from it, and users' runs beside it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from stored import fill, made_up, over_seeds, said
from toys import bench, blobs, write_like

from imvc.bench import Study, load_runs, plot, report, run_study
from imvc.bench.analysis.tuning import settled_studies
from imvc.bench.plan.settings import resolve
from imvc.bench.plugins.registry import BUILT_IN, find_method
from imvc.bench.store.reference import reference_store, shipped_stores
from imvc.bench.store.store import Store
from imvc.datasets.catalogue import CATALOGUE
from imvc.methods import COMP


def contents(folder, *patterns):
    paths = [path for pattern in patterns for path in Path(folder).glob(pattern) if path.is_file()]
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.mark.slow
def test_the_store_rebuilds_the_committed_tables_byte_for_byte(checkout):
    store, tables = checkout / "results/reference", ("*.md", "*.tex", "*.csv", "*.bib")
    before, committed = (
        contents(store, "**/*"),
        contents(checkout / "docs/reports/reference", *tables),
    )
    bench("report --select last --results", store)
    plain = {path: text for path, text in committed.items() if "published" not in path.stem}
    assert Path("table1.tex") in plain and contents("reports", *tables) == plain
    bench("report --select last --published --results", store)
    assert contents("reports", *tables) == committed
    assert contents(store, "**/*") == before


def test_the_pages_are_those_of_the_store(checkout, monkeypatch):
    monkeypatch.syspath_prepend(checkout / "benchmarks/reference")
    from pages import pages

    for path, text in pages(reference_store(), checkout).items():
        assert "| HSACC |" in text and path.read_text("utf-8") == text


@pytest.mark.slow
def test_the_leaderboards_tables_and_page_are_those_of_its_store(checkout, monkeypatch):
    monkeypatch.syspath_prepend(checkout / "benchmarks/reference")
    from board import SHOWN, board_pages

    store, tables = shipped_stores()[0], ("*.md", "*.tex", "*.csv", "*.bib")
    report(results=store.root, **SHOWN)
    drawn = contents("reports", *tables)
    assert Path("summary.tex") in drawn
    assert drawn == contents(checkout / "docs/reports/leaderboard", *tables)
    for path, text in board_pages(store, checkout).items():
        assert path.read_text("utf-8") == text
    assert (
        not stale_reference_runs(store)
        and sum(map(len, contents(store.root, "**/*").values())) < 30e6
    )


def test_the_leaderboard_names_each_cell_with_a_refusal_or_a_failed_trial(checkout):
    page = (checkout / "docs/leaderboard.md").read_text("utf-8")
    runs = shipped_stores()[0].runs()
    amiss = runs.query("status != 'ok' and mask_protocol == 'sample' and rate == 0.5")
    assert set(amiss["status"]) == {"failed", "unsupported"}
    for (method, dataset, status), own in amiss.groupby(["method_title", "dataset", "status"]):
        failed, refused = f": {len(own)} of its 6 trials failed", f" is n/a: {own['error'].iloc[0]}"
        reason = failed if status == "failed" else refused
        assert f"{method} on {CATALOGUE[dataset].title}{reason}." in page


def test_a_cost_stands_beside_the_score_of_all_seeds_wherever_they_ran(checkout, monkeypatch):
    monkeypatch.syspath_prepend(checkout / "benchmarks/reference")
    from board import Board

    board = Board.__new__(Board)
    board.titles = {"cub": "CUB"}
    board.ok = pd.DataFrame(
        [
            ("A", "EPYC", "cpu", 10.0, 1.0),
            ("A", "Xeon", "cpu", 30.0, 9.0),
            ("B", "EPYC", "cpu", 50.0, 2.0),
            *[(name, "H100", "cuda:0", 80.0, 0.1) for name in "BCD"],
        ],
        columns=["row", "hardware", "device", "acc", "cpu_seconds"],
    ).assign(dataset="cub", method=lambda runs: runs["row"])
    dataset, hardware, costs = board.costs()
    assert (dataset, hardware) == ("CUB", "EPYC")
    assert costs.to_numpy().tolist() == [["A", 20.0, 1.0], ["B", 65.0, 2.0]]


def test_a_study_joins_the_leaderboard_with_its_first_run_of_its_own(checkout, monkeypatch):
    monkeypatch.syspath_prepend(checkout / "benchmarks/reference")
    from leaderboard import _begun

    def study(name, seeds, dataset="landuse_21"):
        return Study(name=name, methods="random", datasets=dataset, rates=0.5, seeds=seeds)

    def begun():
        return [record.name for record in _begun(studies, Store("results").runs())]

    write_like(CATALOGUE["landuse_21"], Path("data/LandUse-21.mat"))
    studies = [study("absent", "0", "cub"), study("first", "0"), study("longer", "0-2")]
    run_study(studies[1])
    assert begun() == ["first"]
    run_study(study("part", "1"))
    assert begun() == ["first", "longer"]
    studies.append(study("part", "1"))
    assert begun() == ["first", "part"]


def test_a_step_counts_the_cells_that_have_all_its_seeds_under_its_own_tuning(
    checkout, monkeypatch
):
    monkeypatch.syspath_prepend(checkout / "benchmarks/reference")
    from leaderboard import _begun
    from steps import progress

    write_like(CATALOGUE["msrc"], Path("data/MSRC-v5.mat"))
    plain = {"methods": "graph", "datasets": "msrc", "rates": 0.5, "seeds": 0}
    tuned = plain | {"tune": 2}
    steps = {1: [tuned | {"rates": "0.3,0.5"}], 2: [tuned | {"seeds": "0,1"}], 3: [plain]}
    run_study(Study(**tuned))
    assert progress(Store("results"), steps) == {1: "1 of 2", 2: "0 of 1", 3: "0 of 1"}

    # A second seed of the settings that lost begins no longer study.
    (study,) = settled_studies(Store("results"), runs := Store("results").runs())
    (lost,) = runs.loc[runs["run_id"] != study.slots[0]["run_id"], "overrides"]
    run_study(Study(**plain | {"seeds": 1, "set": json.loads(lost)}))
    studies = [Study(**tuned), Study(**steps[2][0])]
    assert [len(x.slots) for x in _begun(studies, Store("results").runs())] == [1]


def test_the_reference_runs_are_of_todays_methods_and_need_no_code_of_ours():
    runs = pd.read_parquet(reference_store().root / "runs")
    assert runs["reference"].all() and runs["run_id"].is_unique
    assert not stale_reference_runs()


def stale_reference_runs(store=None):
    """Those whose command would now run another revision, or other settings."""
    runs, stale = (store or reference_store()).runs(), set()
    runs = runs[runs["method"].isin(BUILT_IN)].assign(views=runs["views"].map(tuple))
    assert runs["method"].nunique() >= 13
    for run in runs.drop_duplicates(["settings_id", "dataset", "views"]).itertuples():
        data = replace(blobs(), name=run.dataset, view_indices=run.views)
        settings = resolve(find_method(run.method), data, json.loads(run.overrides))
        if (settings.id, settings.preset) != (run.settings_id, run.preset):
            stale.add((run.method, run.dataset))
    return stale


def test_a_changed_preset_is_caught(monkeypatch):
    monkeypatch.setitem(COMP.presets["landuse_21"], "latent_dim", 65)
    assert stale_reference_runs() == {("comp", "landuse_21")}


@pytest.mark.parametrize("line", ["run --methods random", "merge results"])
def test_nothing_is_added_to_the_reference_store(line):
    fill([made_up()])
    shutil.copytree(reference_store().root, "copy")
    before = contents("copy", "**/*")
    assert "--reference" in bench(f"{line} --results copy", code=2).output
    assert contents("copy", "**/*") == before


@pytest.mark.slow
def test_a_users_method_stands_beside_ours_and_keeps_its_seeds(checkout):
    plugin = checkout / "examples/first_view.py"
    bench("run --rates 0.5,0.9 --seeds 3-6 --methods", f"{plugin}:FirstView,random")
    table = report(reference=True).pop("table1").set_index(["rate", "method"])
    seeds = table.filter(like="seeds").iloc[:, 0]
    assert seeds[0.5][["Graph", "Random", "FirstView"]].tolist() == [5, 7, 4]
    assert table.index.is_unique and seeds[0.9].to_dict() == {"Random": 4, "FirstView": 4}
    assert "ship with imvc-bench" in said("table1")
    tests = pd.read_csv("reports/table1_tests.csv").query("Rate == 0.5").set_index("Method")
    assert set(tests.loc["FirstView", "Seeds"]) == {2}

    chosen = report(reference=True, methods="FirstView,graph", rates=0.5)["table1"]
    assert chosen["method"].tolist() == ["Graph", "FirstView"]
    assert "reference" not in bench("report").stdout and len(load_runs()) == 16
    assert "No reference run" in bench("report --reference --rates 0.9", code=2).output
    assert "your own runs" in bench("report --reference --methods graph", code=2).output


@pytest.mark.slow
def test_reference_runs_stay_marked_when_they_are_merged_into_another_store():
    bench("merge", reference_store().root)
    theirs = load_runs().query("method == 'hsacc' and dataset == 'landuse_21'").iloc[0]
    fill(over_seeds("mine", [0.2, 0.3], data_hash=theirs["data_hash"]))
    table = report(methods="mine,hsacc", datasets="landuse_21", rates=0.5, mask="sample")["table1"]
    assert table["method"].tolist() == ["HSACC", "MINE"]
    assert "ship with imvc-bench" in said("table1")


def test_the_variants_of_our_ablation_and_sweeps_stay_out_of_a_users_table():
    runs = load_runs(reference_store().root).query("dataset == 'landuse_21' and rate == 0.5")
    assert runs.groupby("method")["settings_id"].nunique()[["hsacc", "comp"]].min() > 1
    fill(over_seeds("mine", [0.2, 0.3], data_hash=runs["data_hash"].iloc[0]))
    table = report(reference=True, methods="mine,hsacc,comp")["table1"]
    assert table["method"].tolist() == ["COMP", "HSACC", "MINE"]


def test_with_no_runs_of_ones_own_the_reference_stands_alone():
    output = bench("report --reference --methods graph --datasets cub").stdout
    assert "Graph" in output and "These are the reference runs" in " ".join(output.split())


def test_tsne_is_drawn_from_stored_points():
    where = {"results": reference_store().root, "datasets": "landuse_21", "mask": "sample"}
    (points,) = plot("tsne", methods="hsacc", epochs="50,500", **where).values()
    assert points.groupby("panel").size().to_dict() == {"Epoch 50": 2100, "Epoch 500": 2100}


def test_nmi_18_is_told_apart_from_32():
    where = {"datasets": "landuse_21", "rates": 0.5, "mask": "sample"}
    tests = report(results=reference_store().root, **where)["table1_tests"]
    test = tests.set_index(["Metric", "Method"]).loc["NMI", "MRL_CAL"]
    assert test["Best"] == "NEMO" and test["Below the best"] > 13 and test["p (Holm)"] < 0.05


@pytest.mark.slow
def test_a_shipped_run_is_taken_and_only_the_rest_is_trained():
    Path("s.toml").write_text('methods = ["random", "kmeans"]\nrates = [0.5]\nseeds = [0, 7]\n')
    assert "2 to do" in bench("run --config s.toml --reference --dry-run").output
    assert "4 runs: 2 stored, 2 to do" in bench("run --config s.toml --reference").stderr
    assert load_runs().groupby("seed")["reference"].sum().to_dict() == {0: 2, 7: 0}
    assert report(config="s.toml")["table1"]["method"].tolist() == ["Random", "k-means"]
    assert "Graph" in {*report(config="s.toml", reference=True)["table1"]["method"]}
    (curves,) = plot("rates", reference=True).values()
    assert {"Graph", "Random"} <= {*curves["row"]}
