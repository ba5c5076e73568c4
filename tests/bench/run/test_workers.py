import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from toys import bench

from imvc.bench import load_runs
from imvc.bench.run import hardware

PLUGIN = """
import os, pathlib, time

class Moody:
    def __init__(self, n_clusters, mood="fine", unpicklable=lambda: 0):
        self.mood = mood

    def fit_predict(self, views):
        if self.mood == "dies":
            os._exit(7)
        if self.mood == "hangs":
            pathlib.Path(f"started-{os.getpid()}").touch()
            time.sleep(120)
        return [index % 10 for index in range(len(views[0]))]
"""


@pytest.mark.slow
def test_workers_give_the_labels_of_a_run_in_this_process():
    line = "run --methods hsacc,kmeans --rates 0.5 --seeds 0,1 --set epochs=2"
    bench(f"{line} --jobs 2")
    bench(f"{line} --results here")
    columns = ["run_id", "acc", "nmi", "best_acc", "params"]
    assert len(load_runs()) == 4 and load_runs()[columns].equals(load_runs("here")[columns])


@pytest.mark.slow
def test_a_worker_that_dies_or_overruns_fails_its_own_run_only():
    Path("moody.py").write_text(PLUGIN)
    bench(
        "sweep moody.py:Moody --grid mood=dies,hangs,fine,good --seeds 0 --jobs 2 --timeout 4",
        code=1,
    )
    assert sorted(load_runs()["error"].fillna("ok")) == [
        "it passed the time limit of 4 s",
        "its worker ended with exit code 7",
        "ok",
        "ok",
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
@pytest.mark.slow
def test_stopping_the_command_leaves_no_process_behind(how):
    Path("moody.py").write_text(PLUGIN)
    line = "run --methods moody.py:Moody --set mood=hangs --jobs 2"
    # A shell's background job ignores SIGINT, and would pass that on.
    script = "from signal import *; signal(SIGINT, default_int_handler)\n"
    script += "from imvc.bench.cli import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", script, *line.split()], stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None and len(list(Path().glob("started-*"))) < 2:
            time.sleep(0.05)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(getattr(signal, how))
        assert process.wait(30) == {"SIGINT": 130, "SIGKILL": -9}[how]
    _, alive = psutil.wait_procs(workers, timeout=10)
    assert len(workers) >= 2 and all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


@pytest.mark.slow
def test_a_plugin_that_crashes_its_worker_on_import_fails_alone():
    crash = "import multiprocessing, os\nif multiprocessing.parent_process(): os._exit(3)\n"
    Path("moody.py").write_text(crash + PLUGIN)
    bench("run --methods moody.py:Moody,random --rates 0.5 --seeds 0 --jobs 2", code=1)
    assert load_runs().set_index("method")["status"].to_dict() == {
        "moody:Moody": "failed",
        "random": "ok",
    }


def test_workers_and_lone_fits_share_out_the_cores(monkeypatch):
    monkeypatch.setattr(hardware, "core_count", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(hardware, "total_memory", lambda: 1e12)
    assert [hardware.workers_fed(0, threads) for threads in (1, 3, 8, 12)] == [8, 2, 1, 1]
    assert hardware.all_threads() == 8
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert hardware.all_threads() == 3
