"""Rivals, kills, a full disk and damaged files."""

import multiprocessing
import random
import re
import shutil
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toys import bench, bench_logged, blobs

from imvc.bench import load_runs
from imvc.bench.store.store import Store

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals"),
]

PLUGIN = """
import numpy as np

class Quick:
    def __init__(self, n_clusters):
        pass

    def fit_predict(self, views, callback=None):
        for epoch in (1, 2):
            callback(epoch, {"loss": np.random.rand()})
        self.embedding_ = np.random.rand(len(views[0]), 40)
        return np.random.randint(10, size=len(views[0]))
"""
LINE = "run --methods quick.py:Quick --rates 0.5 --datasets small.npz"


@pytest.fixture(autouse=True)
def plugin(sandbox):
    Path("quick.py").write_text(PLUGIN)
    np.savez("small.npz", *blobs(30).views, labels=blobs(30).labels)


def started(line, log):
    """The command in a process of its own, forked from one that has done the slow imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["imvc.bench.api", "torch._dynamo", "toys"])
    Path(log).touch()
    process = context.Process(target=bench_logged, args=(line, log))
    process.start()
    return process


def finished_seeds(text):
    return {int(seed) for seed in re.findall(r"seed (\d+): ACC", text)}


def assert_whole(seeds, folder="results"):
    runs, store = pd.read_parquet(f"{folder}/runs"), Store(folder)
    assert set(runs["seed"]) >= set(seeds) and runs["seed"].is_unique
    assert (store.history(runs["run_id"]).groupby("run_id").size() == [6] * len(runs)).all()
    assert all(store.arrays(run_id, ["embedding"]) for run_id in runs["run_id"])
    assert not list(Path(folder).glob("*/_damaged*"))


def test_two_commands_share_one_store():
    rivals = [started(f"{LINE} --seeds {seeds}", f"{seeds}.log") for seeds in ("0-39", "0-59")]
    assert [process.join(120) or process.exitcode for process in rivals] == [0, 0]
    assert_whole(range(60))


def test_twenty_kills_at_random_moments_lose_no_finished_run():
    moments, finished = random.Random(0), set()
    for kill in range(20):
        log = Path(f"{kill}.log")
        process = started(f"{LINE} --seeds 0-299", log)
        while process.is_alive() and not finished_seeds(log.read_text()):
            time.sleep(0.01)
        time.sleep(moments.uniform(0, 0.05))
        process.kill()
        process.join()
        assert process.exitcode == -9
        new = finished_seeds(log.read_text())
        assert not finished & new
        finished |= new
    assert_whole(finished)
    bench(f"{LINE} --seeds 0-{max(finished) + 2}")
    assert_whole(range(max(finished) + 3))


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_full_disk_loses_no_finished_run(jobs):
    Path("disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=2m tmpfs disk"
    if not shutil.which("unshare") or subprocess.run([*private, mount]).returncode:
        pytest.skip("needs to mount a small disk in a namespace of its own")
    line = f"{LINE.replace('small.npz', 'noisy_digits')} --seeds 0-11"
    script = f'{mount}; "$0" -m imvc.bench {line} --jobs {jobs} --results disk; code=$?'
    script += "; cp -r disk results; exit $code"
    ended = subprocess.run([*private, script, sys.executable], capture_output=True, text=True)
    assert ended.returncode == 2 and "is full" in ended.stderr and "Traceback" not in ended.stderr

    runs, store = load_runs(), Store("results")
    assert sorted(runs["seed"]) == list(range(len(runs))) and 2 < len(runs) < 12
    assert set(runs["seed"]) == finished_seeds(ended.stderr)
    assert 0 < sum(not store.arrays(run_id, ["embedding"]) for run_id in runs["run_id"]) <= jobs
    assert f"{len(runs)} stored" in bench(line).stderr


def flip_a_score(path):
    contents, score = path.read_bytes(), np.float64(pd.read_parquet(path)["nmi"][0]).tobytes()
    assert score in contents
    path.write_bytes(contents.replace(score, bytes([score[0] ^ 1]) + score[1:]))


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-40])


def emptied(path):
    path.write_bytes(b"")


def replace_by_another_table(path):
    pd.DataFrame({"other": [1]}).to_parquet(path)


@pytest.mark.parametrize(
    ("part", "damage"),
    [
        *product(("runs", "history", "artefacts"), (cut_short, emptied)),
        *product(["runs"], (flip_a_score, replace_by_another_table)),
    ],
)
def test_a_damaged_file_is_named_and_set_aside_and_its_run_is_done_again(part, damage):
    bench(line := f"{LINE} --seeds 0,1")
    damage(path := min(Path("results", part).iterdir()))
    output = bench(line).stderr
    assert f"{path} is damaged" in output and "1 stored, 1 to do" in output
    path.with_name(f"_damaged-{path.name}").unlink()
    assert_whole([0, 1])
