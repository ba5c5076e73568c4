"""What users made with the release of format 1 (f29c153) goes on working.

`format1/stored.tar.xz` holds what that release wrote: the store of `commands.txt`, the CSV files
of its reports, and fitted methods with their answers. Their widest weights were thinned before
pickling, so that they compress. Never make these files again with a later release.
"""

import pickle
import shutil
import sys
import tarfile
from importlib import import_module
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from toys import bench

from imvc.bench import load_runs, plot
from imvc.bench.store.store import Store
from imvc.datasets import hide, make_mask

RELEASED = Path(__file__).parent / "format1"
*COMMANDS, FAILING = (RELEASED / "commands.txt").read_text().splitlines()
with tarfile.open(RELEASED / "stored.tar.xz") as _archive:
    PICKLES = sorted(Path(name).stem for name in _archive.getnames() if name.endswith(".pkl"))
ALL = "random,kmeans,graph,rpcic,mrl_cal,icmvc,mcac,dsimvc,proimp,sure,comp,dcp,hsacc"  # back then
NAMES = {
    "imvc.bench": "Study list_runs load_runs load_study plot report run_study",
    "imvc.datasets": "Dataset InputError hide load_dataset make_mask",
    "imvc.methods": "COMP DCP DSIMVC HSACC ICMVC MCAC MRLCAL RPCIC SURE ConcatKMeans DeepMethod "
    "Graph Method MethodNote ProImp RandomLabels Snapshot",
    "imvc.methods.nn": "Trainer adam gaussian_mmd imbalance linear_mmd minibatches mlp "
    "mutual_information_loss nearest nt_xent",
}


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format1")
    shutil.copytree(RELEASED, folder, dirs_exist_ok=True)
    with tarfile.open(RELEASED / "stored.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def copy(unpacked):
    shutil.copytree(unpacked, ".", dirs_exist_ok=True)


def stored_bytes():
    return {path: path.read_bytes() for path in Path("results").glob("[rha]*/*")}


def test_the_store_opens_whole(copy):
    before, store = stored_bytes(), Store("results")
    written, runs = pd.read_parquet("results/runs").set_index("run_id"), load_runs()
    assert runs["status"].value_counts().to_dict() == {"ok": 34, "failed": 1, "unsupported": 1}
    assert runs["compiled"].sum() == 1
    columns = written.columns.drop(["compiled", "reference"])  # in which null reads as false
    pd.testing.assert_frame_equal(runs.set_index("run_id")[columns], written[columns].sort_index())
    curves = pd.read_parquet("results/history")
    pd.testing.assert_frame_equal(store.history(runs["run_id"]), curves)
    for run_id in runs.query("status == 'ok'")["run_id"]:
        with h5py.File(f"results/artefacts/{run_id}.h5", locking=False) as file:
            names = [
                name for name in (*file, "snapshots/1") if name in file and name != "snapshots"
            ]
            np.testing.assert_equal(store.arrays(run_id, names), {n: file[n][()] for n in names})
    (points,) = plot("tsne", methods="hsacc").values()
    assert list(points["panel"].unique()) == ["Epoch 1", "Epoch 4"]
    assert stored_bytes() == before


@pytest.mark.parametrize(
    ("options", "tables", "folder"),
    [
        ("--select last", "last", "reports"),
        ("--select best", "best", "reports"),
        ("--config paper.toml", "paper", "reports/paper"),
    ],
)
@pytest.mark.slow
def test_its_reports_give_the_same_numbers(copy, options, tables, folder):
    bench(f"report {options}")
    paths = list(Path("tables", tables).iterdir())
    assert len(paths) > 1
    for path in paths:
        old, new = pd.read_csv(path), pd.read_csv(Path(folder, path.name))
        assert all(name.endswith("flags") for name in new.columns.difference(old.columns))
        pd.testing.assert_frame_equal(new[old.columns], old)


@pytest.mark.slow
def test_its_commands_train_nothing_again(copy, monkeypatch):
    monkeypatch.setattr("imvc.methods.adapters.classical.version", lambda _: "0.6.0")
    before = stored_bytes()
    for line in COMMANDS:
        if "aligned.py" in line:  # the changelog's step for a plugin on DeepMethod
            line += " --set aligned.scaling=minmax"
        assert " stored, 0 to do." in bench(line.replace(" all ", f" {ALL} ")).stderr, line
    assert stored_bytes() == before
    assert "0 stored, 1 to do" in bench(FAILING, code=1).stderr and len(load_runs()) == 36


@pytest.mark.slow
def test_its_deep_plugin_still_trains_and_keeps_the_contract(copy):
    assert "FAIL" not in bench("check aligned.py:Aligned --set epochs=10").stdout


@pytest.mark.parametrize("name", PICKLES)
@pytest.mark.slow
def test_a_pickled_method_loads_and_predicts_the_same(unpacked, name, monkeypatch):
    monkeypatch.syspath_prepend(unpacked)
    model = pickle.loads((unpacked / f"pickles/{name}.pkl").read_bytes())
    expected, data = np.load(unpacked / f"pickles/{name}.npz"), np.load(unpacked / "three.npz")
    model = pickle.loads(pickle.dumps(model))
    sys.modules.pop("aligned", None)
    count = len(model.view_dims_)
    mask = make_mask(60, count, rate=0.6, seed=1)
    views = hide([data[f"arr_{view}"] for view in range(count)], mask)
    np.testing.assert_array_equal(model.labels_, expected["labels"])
    if "predict" in expected:
        np.testing.assert_allclose(model.transform(views), expected["transform"], atol=1e-5)
        np.testing.assert_array_equal(model.predict(views), expected["predict"])
    np.testing.assert_array_equal(model.fit_predict(views), clone(model).fit_predict(views))


@pytest.mark.parametrize("module", NAMES)
def test_its_names_are_still_exported(module):
    package = import_module(module)
    for name in NAMES[module].split():
        assert name in package.__all__ and callable(getattr(package, name))
