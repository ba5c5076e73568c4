"""The shipped store, and users' runs beside it."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from stored import fill, made_up, over_seeds, said
from toys import bench, blobs

from imvc.bench import load_contingency, load_runs, plot, report
from imvc.bench.plan.protocol import METHODS
from imvc.bench.plan.settings import resolve
from imvc.bench.plugins.registry import find_method
from imvc.bench.store import reference
from imvc.bench.store.reference import reference_store, shipped_runs
from imvc.bench.store.store import Store
from imvc.methods import COMP
from imvc.methods.core.shipped import BUILT_IN, is_superseded


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}


def data_hash(dataset):
    return next(x.experiment.data_hash for x in shipped_runs().values() if x.dataset == dataset)


def stale_reference_runs():
    """Those whose command would now run another revision, or other settings."""
    runs = shipped_runs().values()
    stale = {(run.method, run.dataset) for run in runs if is_superseded(run.method, run.revision)}
    own = {(x.settings_id, x.dataset, x.views): x for x in runs if x.method in BUILT_IN}
    assert {run.method for run in own.values()} == set(BUILT_IN)
    data, methods = blobs(), {name: find_method(name) for name in BUILT_IN}
    for run in own.values():
        named = replace(data, name=run.dataset, view_indices=run.views)
        settings = resolve(methods[run.method], named, run.overrides)
        if (settings.id, settings.preset) != (run.settings_id, run.preset):
            stale.add((run.method, run.dataset))
    return stale


def test_the_shipped_runs_are_of_todays_methods_each_once_and_hold_no_local_path():
    root = reference_store().root
    runs = pd.read_parquet(root / "runs")
    assert runs["reference"].all() and runs["run_id"].is_unique and runs["doubt"].isna().all()
    assert not stale_reference_runs()
    assert sum(map(len, contents(root).values())) < 30e6
    texts = [*runs["extra"], *runs["error"].dropna(), *map(Path.read_text, root.glob("studies/*"))]
    assert not any(re.search(r'["\s]/\w+/', text) for text in texts)


def test_a_changed_preset_is_caught(monkeypatch):
    monkeypatch.setitem(COMP.presets["landuse_21"], "latent_dim", 65)
    assert stale_reference_runs() == {("comp", "landuse_21")}


def test_a_shipped_table_of_classes_gives_the_stored_score():
    run = next(x for x in shipped_runs().values() if x.method == "concur")
    table = load_contingency(run.id)
    sizes = (table["complete"] + table["incomplete"]).groupby(table["cluster"])
    purity = run.checkpoints["last"].scores["purity"]
    assert 100 * sizes.max().sum() / run.n_samples == pytest.approx(purity)


@pytest.mark.parametrize("line", ["run --methods random", "merge results"])
def test_nothing_is_added_to_the_reference_store(line):
    fill([made_up()])
    shutil.copytree(reference_store().root, "copy")
    before = contents("copy")
    assert "--reference" in bench(f"{line} --results copy", code=2).output
    assert contents("copy") == before


@pytest.mark.slow
def test_a_users_method_stands_beside_ours_and_keeps_its_seeds(checkout):
    plugin = checkout / "examples/first_view.py"
    bench("run --rates 0.5,0.9 --seeds 3-6 --methods", f"{plugin}:FirstView,random")
    table = report(reference=True).pop("table1").set_index(["rate", "method"])
    seeds = table.filter(like="seeds").iloc[:, 0]
    assert seeds[0.5][["Graph", "Random", "FirstView"]].tolist() == [5, 7, 4]
    assert table.index.is_unique and seeds[0.9].to_dict() == {"Random": 4, "FirstView": 4}
    assert "reference runs of imvc-bench" in said("table1")
    tests = pd.read_csv("reports/table1_tests.csv").query("Rate == 0.5").set_index("Method")
    assert set(tests.loc["FirstView", "Seeds"]) == {2}

    chosen = report(reference=True, methods="FirstView,graph", rates=0.5)["table1"]
    assert chosen["method"].tolist() == ["Graph", "FirstView"]
    assert "reference" not in bench("report").stdout and len(load_runs()) == 16
    assert "No reference run" in bench("report --reference --rates 0.9", code=2).output
    assert "your own runs" in bench("report --reference --methods graph", code=2).output


@pytest.mark.parametrize("select", ["agreement", "last"])
def test_an_untuned_method_meets_the_whole_board_with_one_row_for_each(select):
    fill(over_seeds("mine", [0.2, 0.3], dataset="cub", data_hash=data_hash("cub")))
    rows = report(reference=True, select=select)["table1"]["method"].tolist()
    untuned = [row for row in rows if not row.endswith(" (tuned)")]
    assert len(rows) == len(METHODS) + 1 and untuned == ["Random", "k-means", "Concur", "MINE"]


def test_reference_runs_stay_marked_in_a_store_that_was_copied():
    shutil.copytree(reference_store().root, "results")
    fill(over_seeds("mine", [0.2, 0.3], data_hash=data_hash("landuse_21")))
    table = report(methods="mine,hsacc", datasets="landuse_21", rates=0.5, mask="sample")["table1"]
    assert table["method"].tolist() == ["HSACC", "HSACC (tuned)", "MINE"]
    assert "All results but those of MINE are reference runs" in said("table1")


def test_with_no_runs_of_ones_own_the_reference_stands_alone():
    output = bench("report --reference --methods graph --datasets cub").stdout
    assert "Graph" in output and "These are the reference runs" in " ".join(output.split())


def test_nmi_18_is_told_apart_from_32():
    where = {"datasets": "landuse_21", "rates": 0.5, "mask": "sample", "methods": "nemo,mrl_cal"}
    tests = report(results=reference_store().root, **where)["table1_tests"]
    test = tests.set_index(["Metric", "Method"]).loc["NMI", "MRL_CAL"]
    assert "NEMO" in test["Best"] and test["Below the best"] > 13 and test["p (Holm)"] < 0.05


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


def test_a_refused_command_copies_no_shipped_run():
    bench("run --methods kmeans --rates 0.5 --seeds 0 --reference --device cuda:99", code=2)
    assert load_runs().empty


@pytest.mark.slow
def test_a_shipped_failure_is_tried_again_unless_its_search_is_finished(monkeypatch):
    line = "run --methods graph --rates 0.5 --seeds 0"
    bench(f"{line} --tune 3 --results shipped")
    (record,) = Path("shipped/studies").iterdir()
    stored = json.loads(record.read_text())
    (search,) = stored["searches"]
    lost = search["trials"][(search["winner"] + 1) % 3]
    lost["outcome"] = ["failed", None]
    record.write_text(json.dumps(stored))
    path = f"shipped/runs/{lost['run_id']}.parquet"
    pd.read_parquet(path).assign(status="failed", error="boom").to_parquet(path)
    runs = reference.read_runs(store := Store("shipped"))
    monkeypatch.setattr("imvc.bench.run.runner.reference_store", lambda: store)
    monkeypatch.setattr("imvc.bench.run.runner.shipped_runs", lambda: runs)
    studies = reference.read_studies(store, runs)
    monkeypatch.setattr("imvc.bench.run.study_runner.shipped_studies", lambda: studies)
    assert "3 trials: 3 stored" in bench(f"{line} --tune 3 --reference --results a").stderr
    assert "4 trials: 2 stored" in bench(f"{line} --tune 4 --reference --results b").stderr
