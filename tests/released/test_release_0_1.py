"""What users made with release 0.1 (1b74355) goes on working.

`release_0_1/project.tar.xz` is a project as that release left it: generated data, plugins, the
store of `commands.txt` and of `bench score theirs --name Theirs`, its reports, their CSV files
under each rule, and fitted methods with their answers. Never make it again with a later release.
"""

import pickle
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toys import bench

from imvc.bench import load_runs
from imvc.bench.store.store import Store
from imvc.datasets import hide, make_mask

pytestmark = pytest.mark.slow
RELEASED = Path(__file__).parent / "release_0_1"
COMMANDS = (RELEASED / "commands.txt").read_text().splitlines()
# By method, the step with which CHANGELOG.md keeps a command's old runs.
UPGRADE_STEPS = {"dcp": "--select last", "aligned.py:Aligned": "--set scaling=minmax"}
# Those for which it says why no step can: a wider search, and ten starts of k-means.
TRAIN_AGAIN = ("graph,", "nemo", "eeimvc")


@pytest.fixture(autouse=True)
def project(sandbox, unpacked):
    shutil.copytree(unpacked, ".", dirs_exist_ok=True)


def contents(folder, pattern):
    return {path: path.read_bytes() for path in Path(folder).glob(pattern) if path.is_file()}


def test_the_store_opens_whole():
    written, runs = pd.read_parquet("results/runs").set_index("run_id"), load_runs()
    assert len(runs) == len(written) and runs["imported"].sum() == 3
    columns = written.columns.drop(["compiled", "reference", "imported"])  # null reads as false
    pd.testing.assert_frame_equal(runs.set_index("run_id")[columns], written[columns].sort_index())
    store = Store("results")
    pd.testing.assert_frame_equal(store.history(runs["run_id"]), pd.read_parquet("results/history"))
    assert all(store.arrays(run_id, ["predictions"]) for run_id in runs["run_id"])


@pytest.mark.parametrize("select", ["last", "agreement", "best"])
def test_its_reports_give_the_same_numbers(select):
    bench(f"report --select {select}")
    for path in Path("tables", select).iterdir():
        old, new = pd.read_csv(path), pd.read_csv(Path("reports", path.name))
        if path.stem == "table1":  # EEIMVC has moved on, and its row says so
            is_stale = new["method"].str.startswith("EEIMVC")
            assert "Out of date" in new.loc[is_stale, "toy.npz flags"].item()
            new.loc[is_stale, "toy.npz flags"] = old.loc[is_stale, "toy.npz flags"]
        pd.testing.assert_frame_equal(new[old.columns], old)
    assert Path("reports/tuning.csv").exists()


def test_its_commands_train_nothing_again_but_for_the_changelogs_reasons(monkeypatch, checkout):
    monkeypatch.setattr("imvc.methods.adapters.classical.version", lambda _: "0.6.0")
    before, changelog = (
        contents("results", "[rha]*/*"),
        (checkout / "CHANGELOG.md").read_text("utf-8"),
    )
    for line in COMMANDS:
        if any(f"--methods {method}" in line for method in TRAIN_AGAIN):
            continue
        step = UPGRADE_STEPS.get(line.split()[2], "")
        assert step in changelog
        if "--tune" in line:  # the new search tries the scalings first, and reuses what it shares
            said = bench(f"{line} {step} --dry-run").stdout
            assert re.search(r"runs: [1-9]\d* stored, [1-9]\d* to do", said), said
            continue
        assert "training takes" not in (said := bench(f"{line} {step}").stderr)
        assert " 0 to do." in said, line
    # The export names its data by an absolute path, and the project has moved since.
    assert "3 of 3" in bench("score theirs --name Theirs --dataset toy.npz").stdout
    assert contents("results", "[rha]*/*") == before


def test_its_reports_folder_loses_no_file_and_keeps_no_stale_table():
    before = set(contents("reports", "**/*").values())
    bench("run --methods kmeans --datasets toy.npz --rates 0.5 --seeds 0")
    assert before <= set(contents("reports", "**/*").values())
    assert not list(Path("reports").glob("tuning.*")) + list(Path("reports").glob("table1_*"))


@pytest.mark.parametrize("name", ["divide", "camera", "gavim", "aligned"])
def test_a_pickled_method_predicts_the_same(name, monkeypatch):
    monkeypatch.syspath_prepend(".")
    model = pickle.loads(Path(f"pickles/{name}.pkl").read_bytes())
    sys.modules.pop("aligned", None)
    data, expected = np.load("toy.npz"), np.load(f"pickles/{name}.npz")
    views = hide([data["view_0"], data["view_1"]], make_mask(90, 2, rate=0.5))
    np.testing.assert_allclose(model.transform(views), expected["transform"], atol=1e-5)
    np.testing.assert_array_equal(model.predict(views), expected["predict"])
