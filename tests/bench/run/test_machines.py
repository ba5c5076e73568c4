"""Machines that differ from the one at hand."""

import os
import subprocess
import sys

import psutil
import pytest
import torch
from toys import bench

import imvc.bench.cli  # noqa: F401  (registers the error handler)
from imvc.bench.run import machine
from imvc.bench.run.engines.worker import _prepare_environment
from imvc.datasets import InputError, memory
from imvc.methods.adapters.outside import _kill_children
from imvc.methods.core.devices import resolve_device


def test_workers_fit_a_containers_or_a_jobs_memory(monkeypatch):
    monkeypatch.setattr(machine, "core_count", lambda: 64)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: type("Host", (), {"total": 512e9}))
    monkeypatch.setattr(memory, "_cgroup_limits", lambda: [9e9])
    assert machine.workers_fed(0, 1) == 4
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "4096")
    assert machine.workers_fed(0, 1) == 2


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
