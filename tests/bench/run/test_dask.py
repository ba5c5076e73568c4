"""A real Dask scheduler and two workers on loopback, in a folder that has none of our files."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from toys import bench, blobs

from imvc.bench import load_runs
from imvc.bench.store.store import Store

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.slow

PLUGIN = """
import os, pathlib, time
from helpers.rule import labels

def takes(token):
    try:
        return token.unlink() or True
    except FileNotFoundError:
        return False

class Watched:
    def __init__(self, n_clusters, random_state=0, mood="fine"):
        self.n_clusters, self.random_state, self.mood = n_clusters, random_state, mood

    def fit_predict(self, views):
        signals = pathlib.Path(os.environ["SIGNALS"])
        if self.mood == "dies":
            os._exit(7)
        if self.mood == "hangs" or takes(signals / "hold"):
            (signals / f"held-{os.getpid()}").touch()
            time.sleep(120)
        return labels(views, self.n_clusters, self.random_state)
"""
RULE = """
import numpy as np

def labels(views, count, seed):
    return (np.nan_to_num(views[0]).argmax(axis=1) + np.random.randint(2, size=120)) % count
"""


def until(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    contact = folder / "scheduler.json"
    common = ["--host", "127.0.0.1", "--scheduler-file", contact, "--no-dashboard"]
    common += ["--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--nthreads", "1", "--local-directory", folder]
    with (folder / "log").open("w") as log:
        processes = [
            subprocess.Popen(
                [sys.executable, "-m", "dask", *role, *common],
                cwd=folder,
                env=os.environ | {"SIGNALS": str(folder)},
                stderr=log,
                start_new_session=True,
            )
            for role in (["scheduler", "--port", "0"], worker, worker)
        ]
    try:
        until(contact.exists)
        with distributed.Client(scheduler_file=contact, set_as_default=False) as client:
            yield client, folder
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture
def study(cluster, monkeypatch):
    client, folder = cluster
    client.wait_for_workers(2, timeout=90)
    monkeypatch.setenv("SIGNALS", str(folder))
    for held in folder.glob("held-*"):
        held.unlink()
    Path("mine/helpers").mkdir(parents=True)
    Path("mine/watched.py").write_text(PLUGIN)
    Path("mine/helpers/rule.py").write_text(RULE)
    data = blobs()
    np.savez("data.npz", view_0=data.views[0], view_1=data.views[1], labels=data.labels)
    return f"--datasets data.npz --rates 0.5 --scheduler {client.scheduler.address}"


def held_process(folder):
    return psutil.Process(int(until(lambda: next(folder.glob("held-*"), None)).name[5:]))


def test_a_worker_killed_mid_run_costs_no_run_and_changes_no_label(cluster, study, checkout):
    _, folder = cluster
    shutil.copytree(checkout / "examples/outside", "outside")
    line = "run --methods mine/watched.py:Watched,comp,outside/ward.toml --seeds 0-2"
    line += " --set epochs=2 --set hidden=16"

    def kill_the_dask_worker():
        child = held_process(folder)
        child.parent().kill()
        return child

    (folder / "hold").touch()
    with ThreadPoolExecutor() as background:
        killing = background.submit(kill_the_dask_worker)
        output = bench(f"{line} {study}").stderr
    until(lambda: has_ended(killing.result()))
    bench(f"{line} --datasets data.npz --rates 0.5 --results here")

    assert len(re.findall(r"^\[\d/9\]", output, re.M)) == len(pd.read_parquet("results/runs")) == 9
    columns = ["run_id", "acc", "threads", "extra"]
    assert load_runs()[columns].equals(load_runs("here")[columns])
    for run_id in load_runs()["run_id"]:
        there, here = (Store(x).arrays(run_id, ["predictions"]) for x in ("results", "here"))
        np.testing.assert_array_equal(there["predictions"], here["predictions"])


def test_a_run_that_crashes_or_overruns_fails_alone_and_nothing_stays_behind(cluster, study):
    client, _ = cluster
    workers = client.run(os.getpid)
    grid = "--grid mood=dies,hangs,fine,good --seeds 0 --timeout 4"
    bench(f"sweep mine/watched.py:Watched {grid} {study}", code=1)
    assert sorted(load_runs()["error"].fillna("ok")) == [
        "it passed the time limit of 4 s",
        "its worker ended with exit code 7",
        "ok",
        "ok",
    ]
    assert client.run(os.getpid) == workers
    folders = client.run(lambda dask_worker: dask_worker.local_directory).values()
    assert not [left for folder in folders for left in Path(folder).glob("imvc-*")]
    assert not [
        child
        for pid in workers.values()
        for child in psutil.Process(pid).children()
        if "spawn_main" in " ".join(child.cmdline())
    ]


CONFIGURED = """
import os, pathlib
import numpy as np

class Configured:
    {revision}
    def __init__(self, n_clusters, name="k"):
        self.name = name

    def fit_predict(self, views):
        settings = pathlib.Path(__file__).with_name(self.name + ".txt")
        count = int(settings.read_text() or 1) if settings.exists() else 1
        assert "secret" in os.listdir() and not os.path.getsize("secret")
        return np.arange(len(views[0])) % (count + int(np.loadtxt("more.txt")))
"""


@pytest.mark.parametrize("revision", ["", "revision = 1"])
def test_the_files_that_a_run_opens_travel_and_no_others(study, revision):
    Path("mine/configured.py").write_text(CONFIGURED.format(revision=revision))
    for name, text in {"mine/k.txt": "4", "more.txt": "3", "secret": "stays here"}.items():
        Path(name).write_text(text)
    line = f"run --methods mine/configured.py:Configured --seeds 0 {study}"
    bench(line)
    assert load_runs()["clusters_found"].tolist() == [7] and "0 to do" in bench(line).stderr
    Path("more.txt").write_text("1")
    assert ("Out of date" in bench("report").stdout) == (not revision)


def test_killing_the_command_stops_its_runs(cluster, study):
    line = f"run --methods mine/watched.py:Watched --set mood=hangs --seeds 0 {study}"
    with subprocess.Popen([sys.executable, "-m", "imvc.bench", *line.split()]) as command:
        try:
            child = held_process(cluster[1])
        finally:
            command.kill()
    until(lambda: has_ended(child))


def test_bad_requests_are_refused_before_any_run(monkeypatch):
    monkeypatch.setattr("imvc.bench.run.engines.dask._SECONDS_TO_ANSWER", 0.2)
    line = "run --methods random --scheduler"
    assert "No Dask scheduler answers" in bench(f"{line} pigeon://loft", code=2).output
    assert "one device" in bench(f"{line} x --device cuda:0,cuda:1", code=2).output
    assert "Unknown device" in bench(f"{line} x --device gpu", code=2).output
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert ".[cluster]" in bench(f"{line} x", code=2).output
    assert not list(Path("results").glob("*/*"))
