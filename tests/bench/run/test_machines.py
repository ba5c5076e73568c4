"""Machines that differ from the one at hand."""

import os
import subprocess
import sys
from concurrent.futures import Future
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits
from toys import bench, blobs

import imvc.bench.cli  # noqa: F401  (registers the error handler)
from imvc.bench import Study, list_runs, load_runs
from imvc.bench.commands.cluster.structure import Sample
from imvc.bench.plan.command_lines import command_line
from imvc.bench.plugins import global_state
from imvc.bench.plugins.registry import find_method
from imvc.bench.run import hardware
from imvc.bench.run.engines import local
from imvc.bench.run.engines.worker import _prepare_environment
from imvc.bench.run.study_runner import likely_time
from imvc.bench.store.schema import RunRecord
from imvc.bench.store.store import Store, as_rows
from imvc.datasets import InputError, load_dataset, memory, platforms
from imvc.methods.adapters.outside import _kill_children
from imvc.methods.core import devices
from imvc.methods.core.devices import resolve_device

SHORT = "run --methods hsacc --rates 0.5 --seeds 0 --set epochs=2"


def test_workers_fit_a_containers_or_a_jobs_memory(monkeypatch):
    monkeypatch.setattr(hardware, "core_count", lambda: 64)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: type("Host", (), {"total": 512e9}))
    monkeypatch.setattr(memory, "_cgroup_limits", lambda: [9e9])
    assert hardware.workers_fed(0, 1) == 4
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "4096")
    assert hardware.workers_fed(0, 1) == 2


@pytest.mark.parametrize(
    ("has_driver", "capability", "cause"),
    [(False, (8, 0), "driver"), (True, (6, 1), "6.1"), (True, (8, 9), ""), (True, (12, 0), "")],
)
def test_a_card_that_torch_cannot_use(has_driver, capability, cause, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_driver)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_86", "compute_100"])
    monkeypatch.setattr("imvc.methods.core.devices.log.warning", lambda *x: told.append(x))
    told = []
    devices._warn_once.cache_clear()
    assert resolve_device("auto") == ("cpu" if cause else "cuda:0") and len(told) == bool(cause)
    if cause:
        with pytest.raises(InputError, match=cause):
            resolve_device("cuda")


@pytest.mark.slow
def test_a_worker_on_the_cpu_sees_no_card(tmp_path):
    (tmp_path / "my.py").write_text(
        "import os\nclass Blind:\n    def __init__(self, n_clusters): pass\n"
        "    def fit_predict(self, views):\n"
        "        assert os.environ['CUDA_VISIBLE_DEVICES'] == '-1'\n"
        "        return [0] * len(views[0])\n"
    )
    bench("run --methods my.py:Blind --rates 0.5 --seeds 0 --device cpu --timeout 60")


def test_a_new_workers_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {"MALLOC_TRIM_THRESHOLD_": "65536"})
    monkeypatch.setattr(sys, "platform", "darwin")
    _prepare_environment(3)
    assert os.environ == {"VECLIB_MAXIMUM_THREADS": "3"}


def test_signs_in_a_windows_pipe():
    assert "≈ ± λ₁ 方".encode("cp1252", "imvc.plain") == b"~ \xb1 lambda1 \\u65b9"


def test_a_programs_children_end_without_process_groups():
    nap = "[sys.executable, '-c', 'import time; print(flush=True); time.sleep(60)']"
    script = f"import subprocess, sys; sys.exit(bool(subprocess.call({nap})))"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        _kill_children(program.pid)
        assert program.wait(30) == 1


@pytest.fixture
def card(monkeypatch):
    """torch reports a usable card, on which nothing can train."""
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(devices, "_fault", lambda _: None)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "RTX 4070")
    yield
    hardware.hardware.cache_clear()


@pytest.fixture
def idle_card(monkeypatch):
    """The driver reports a card, and torch was built without CUDA."""
    listed = subprocess.CompletedProcess([], 0, "NVIDIA GeForce RTX 4070\n")
    monkeypatch.setattr(devices, "subprocess", Mock(wraps=subprocess, run=lambda *a, **k: listed))
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    devices._card_beyond_torch.cache_clear()
    devices._warn_once.cache_clear()
    yield
    devices._card_beyond_torch.cache_clear()


def test_a_card_that_a_cpu_only_torch_cannot_see_is_named_once_with_the_remedy(idle_card):
    said = bench(f"{SHORT} --tune 2").stderr
    assert said.count("RTX 4070") == 1 and said.index("RTX 4070") < said.index("[1/")
    assert "pip install --force-reinstall torch --index-url" in said
    assert "--index-url" in bench(f"{SHORT} --device cuda", code=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "run --methods kmeans --seeds 0",
        "check kmeans",
        "cluster noisy_digits -k 2 --method random",
        "cost --methods random --samples 100",
    ],
)
def test_every_command_that_trains_names_its_device_first(line):
    before_training = bench(line).stderr.partition("[1/")[0]
    assert f"Training on the CPU ({hardware.hardware('cpu')})." in before_training


def test_the_estimate_under_auto_is_that_of_the_device_that_each_method_gets(card):
    def seconds(device):
        study = Study(methods="hsacc,graph", rates=0.5, seeds=0, device=device)
        return list_runs(study).set_index("method")["seconds"]

    auto, cuda, cpu = map(seconds, ("auto", "cuda", "cpu"))
    assert auto["hsacc"] == cuda["hsacc"] != cpu["hsacc"]
    assert auto["graph"] == cuda["graph"] == cpu["graph"]


def test_workers_that_share_a_card_do_not_shorten_the_estimate():
    runs = pd.DataFrame({"stored": False, "seconds": 8 * [60.0], "cards": 1})
    assert "0:08:00" in likely_time(runs, workers=4)
    assert "0:02:00" in likely_time(runs.assign(cards=0), workers=4)


def test_a_deep_method_leaves_the_other_cores_to_the_cpu_only_ones(card, monkeypatch):
    started = []

    def start(parcel, dataset, conditions):
        started.append(conditions.device)
        return Future()

    monkeypatch.setattr(hardware, "workers_fed", lambda *_: 12)
    monkeypatch.setattr(local, "Worker", lambda *_: Mock(start=start))
    monkeypatch.setattr(local, "wait", Mock(side_effect=InputError("all have started")))
    said = bench("run --methods hsacc,kmeans,graph --jobs auto", code=2).stderr
    assert "Training on the GPU cuda:0 (RTX 4070) and the CPU" in said
    assert len(started) == 12 and 0 < started.count("cuda:0") <= 4


def test_snapshots_for_a_run_from_the_cpu_are_made_there(request):
    bench(f"{SHORT} --device cpu")
    request.getfixturevalue("card")
    assert "Training on the CPU" in bench(f"{SHORT} --snapshots 1").stderr
    assert Store("results").snapshot_epochs(load_runs()["run_id"].item()) == [1]


def test_snapshots_for_a_run_from_a_card_are_refused_on_a_cpu_before_training():
    bench(f"{SHORT} --device cpu")
    (row,) = as_rows(Store("results").runs())
    Store("results").write(RunRecord(row | {"device": "cuda:0", "hardware": "RTX 4070"}))
    said = bench(f"{SHORT} --device cpu --snapshots 1", code=2).stderr
    assert "RTX 4070" in said and "--force" in said and "[1/" not in said


@pytest.mark.slow
def test_cluster_gives_threads_to_networks_alone(monkeypatch):
    Path("my.py").write_text(
        "import os\nclass Plain:\n    def __init__(self, n_clusters): pass\n"
        "    def fit_predict(self, views):\n"
        "        print('threads', os.environ['OMP_NUM_THREADS'])\n"
        "        return [n % 2 for n in range(len(views[0]))]\n"
        "class Deep(Plain):\n    def __init__(self, n_clusters, device): pass\n"
    )
    np.savez("d.npz", *blobs().views)
    shuffled, threads = Sample.against_copies, set()

    def watched(sample, counts):
        threads.update(pool["num_threads"] for pool in threadpool_info())
        return shuffled(sample, counts)

    monkeypatch.setattr(Sample, "against_copies", watched)
    monkeypatch.setattr("imvc.bench.commands.cluster.clustering.all_threads", lambda: 3)
    with threadpool_limits(2):
        assert "threads 1" in bench("cluster d.npz -k 2 --method my.py:Plain").stderr
        assert "threads 3" in bench("cluster d.npz -k 2 --method my.py:Deep").stderr
    assert threads == {1}


def test_data_loads_where_the_swap_cannot_be_measured(monkeypatch):
    monkeypatch.setattr(psutil, "swap_memory", Mock(side_effect=RuntimeError("counters are off")))
    np.savez("d.npz", *blobs().views)
    assert load_dataset("d.npz").n_samples == 120


def test_a_card_can_name_data_on_another_drive(monkeypatch):
    np.savez("d.npz", *blobs().views)
    monkeypatch.setattr(os.path, "relpath", Mock(side_effect=ValueError("path is on mount 'D:'")))
    bench("data info d.npz --card cards/d.toml")
    assert load_dataset("cards/d.toml").n_samples == 120


def test_a_program_can_list_sources_on_another_drive(monkeypatch):
    Path("lib").mkdir()
    Path("lib/helper.m").write_text("1")
    Path("p.toml").write_text('command = ["x", "{input}", "{output}"]\nsources = ["lib/*.m"]\n')
    monkeypatch.setattr(os.path, "relpath", Mock(side_effect=ValueError("path is on mount 'D:'")))
    assert {file.name for file in find_method("p.toml").sources} == {"p.toml", "helper.m"}


def test_printed_commands_suit_a_windows_shell(monkeypatch):
    monkeypatch.setattr(platforms, "sys", Mock(platform="win32"))
    options = {"datasets": r"D:\data\a.mat", "labels": "cell type", "set": {"hidden": [8, 8]}}
    assert command_line("run", options, "a&b") == (
        r'bench run "a&b" --datasets D:\data\a.mat --labels "cell type" --set "hidden=[8,8]"'
    )


def test_a_windows_consoles_handle_is_never_closed(monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(global_state, "os", Mock(isatty=lambda _: True))
    with global_state.stdout_to_stderr():
        print("from a method")
    assert capsys.readouterr().err == "from a method\n" and not global_state.os.dup2.called


@pytest.mark.slow
def test_on_macos_faiss_runs_apart_from_torch_and_scikit_learn():
    Path("script.py").write_text(
        "import sys, types, numpy as np\n"
        "from imvc.methods.core import approximate_neighbours as search, neighbours\n"
        "open('started', 'x')\n"
        "points = np.random.RandomState(0).rand(600, 4)\n"
        "search.sys = types.SimpleNamespace(platform='darwin')\n"
        "apart = neighbours.nearest_rows(points, 5, exact_up_to=1)\n"
        "assert 'faiss' not in sys.modules\n"
        "search.sys.platform = 'linux'\n"
        "assert (apart == neighbours.nearest_rows(points, 5, exact_up_to=1)).all()\n"
    )
    subprocess.run([sys.executable, "script.py"], check=True)
    alone = "import imvc.methods.core.approximate_neighbours, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", alone], text=True).split()
    assert not {"torch", "sklearn"} & set(loaded)


def test_an_optional_package_that_is_absent_or_broken(monkeypatch):
    with pytest.raises(InputError, match=r"It needs absent_one\. .*pip install"):
        platforms.import_optional("absent_one.part", "omics", "It")
    Path("broken_one.py").write_text("raise TypeError('non-default argument')")
    monkeypatch.syspath_prepend(Path.cwd())
    with pytest.raises(InputError, match="is installed but cannot be imported .TypeError: non-"):
        platforms.import_optional("broken_one", "omics", "It")


def test_a_broken_mudata_stops_only_its_own_files(monkeypatch):
    anndata = pytest.importorskip("anndata")
    Path("mudata.py").write_text("raise TypeError('non-default argument')")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "mudata", raising=False)
    for index, view in enumerate(blobs().views):
        anndata.AnnData(view).write_h5ad(f"{index}.h5ad")
    assert "None" not in bench("data info 0.h5ad 1.h5ad").output
    Path("0.h5ad").rename("d.h5mu")
    assert "installed but cannot be imported" in bench("data info d.h5mu", code=2).stderr


def test_a_command_freezes_no_objects_at_exit():
    script = (
        "import atexit, gc; atexit.register(lambda: print('frozen', gc.get_freeze_count()));"
        "from imvc.bench.cli import main; print('frozen', gc.get_freeze_count()); main()"
    )
    said = subprocess.check_output([sys.executable, "-c", script, "list", "datasets"], text=True)
    assert said.splitlines()[0] == said.splitlines()[-1]
