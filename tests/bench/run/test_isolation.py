"""One run cannot affect the next, every run ends, and sizes have limits."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import scipy
import torch
from toys import bench, blobs, cell

from imvc.bench import load_runs
from imvc.bench.run.engines.child import is_alive
from imvc.methods import nn

ONE = "--datasets d.npz --rates 0.3 --seeds 0"
PLUGIN = """
import os, subprocess, sys, time
{head}

class Mine:
    def __init__(self, n_clusters, widths=[8, 4], how=""):
        self.widths, self.how = widths, how

    def fit_predict(self, views):
        {body}
        return [index % 3 for index in range(len(views[0]))]
"""


def plugin(body, head="", path="my.py"):
    Path(path).write_text(PLUGIN.format(head=head, body=body))
    return f"{path}:Mine"


@pytest.fixture(autouse=True)
def data(sandbox):
    np.savez("d.npz", *blobs().views, labels=blobs().labels)


@pytest.mark.parametrize("flags", ["", "--set widths=1,2"])
def test_a_changed_parameter_reaches_no_other_run(flags):
    method = plugin("self.widths.append(0); assert len(self.widths) == 3")
    bench(f"run --methods {method} {ONE} --seeds 1 {flags}")
    assert load_runs()["params"].nunique() == 1 and ",0]" not in load_runs()["params"][0]


STATE = (
    "(torch.get_float32_matmul_precision(), torch.get_default_dtype(), torch.is_anomaly_enabled(),"
    " torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.benchmark)"
)
MEDDLING = (
    "torch.set_default_dtype(torch.float64); torch.set_anomaly_enabled(True); "
    "torch.use_deterministic_algorithms(True); torch.backends.cudnn.benchmark = True; "
)


@pytest.mark.parametrize(
    ("on_import", "tf32"),
    [
        (False, "torch.set_float32_matmul_precision('high')"),
        (False, "torch.backends.cuda.matmul.fp32_precision = 'tf32'"),
        (True, "torch.backends.cuda.matmul.allow_tf32 = True"),
    ],
)
def test_torchs_settings_reach_no_other_run(on_import, tf32):
    usual, own = eval(STATE), "assert torch.get_default_dtype() == torch.float64"
    head, body = (MEDDLING + tf32, own) if on_import else ("", MEDDLING + tf32)
    first = plugin(body, f"import torch; {head}")
    check = f"assert {STATE} == {usual} and not torch.backends.cudnn.allow_tf32"
    bench(f"run --methods {first},{plugin(check, 'import torch', 'next.py')} {ONE}")
    assert eval(STATE) == usual and torch.backends.cudnn.allow_tf32
    recorded = load_runs().set_index("method")["tf32"].to_dict()
    assert recorded == {"my:Mine": not on_import, "next:Mine": False}


def wait_for_the_end(pid_file):
    try:
        process = psutil.Process(int(Path(pid_file).read_text()))
    except psutil.NoSuchProcess:
        return
    deadline = time.monotonic() + 20
    while is_alive(process):
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.slow
def test_a_lone_run_that_exits_with_zero_fails_and_leaves_no_process():
    body = (
        "open('child', 'w').write(str(subprocess.Popen(['sleep', '99']).pid)); time.sleep(2); "
        "pid = os.fork(); pid or time.sleep(99); print(pid, file=open('fork', 'w'), flush=True); "
        "os._exit(0)"
    )
    bench(f"run --methods {plugin(body)} {ONE} --jobs auto", code=1)
    assert "without an answer" in load_runs()["error"].item()
    wait_for_the_end("child")
    wait_for_the_end("fork")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.slow
def test_a_stopped_command_leaves_no_outside_program_and_no_file(jobs, monkeypatch):
    script = "echo $$ > pid.tmp; mv pid.tmp pid; exec sleep 99"
    Path("o.toml").write_text(f'command = ["sh", "-c", "{script}", "{{input}}", "{{output}}"]')
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(Path("tmp").resolve()))
    line = f"-m imvc.bench run --methods o.toml {ONE} --jobs {jobs}"
    with subprocess.Popen([sys.executable, *line.split()]) as process:
        while process.poll() is None and not Path("pid").exists():
            time.sleep(0.05)
        process.terminate()
        assert process.wait(30) == 128 + signal.SIGTERM
    wait_for_the_end("pid")
    assert not list(Path("tmp").iterdir())


LOSSES = {
    "nt_xent": lambda a, b: nn.nt_xent(a, b, 0.5),
    "cluster_contrast": lambda a, b: nn.cluster_contrast(a, b, 0.5),
    "imbalance": lambda a, b: nn.imbalance(a),
    "attention_regulariser": lambda a, b: nn.attention_regulariser(a, 0.1),
    "mutual_information_loss": nn.mutual_information_loss,
    "gaussian_mmd": lambda a, b: nn.gaussian_mmd(a[None], b, [1])[0],
    "linear_mmd": lambda a, b: nn.linear_mmd(a[None], b)[0],
    "median_mmd": lambda a, b: nn.median_mmd(a[None], b)[0],
    "summed_mse": lambda a, b: nn.summed_mse([a], [b]),
}


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("rows", [0, 1])
def test_every_public_loss_takes_no_row_and_one(name, rows):
    logits = torch.randn(2, 3, 4, generator=torch.Generator().manual_seed(0), requires_grad=True)
    (loss := LOSSES[name](*logits.softmax(dim=2)[:, :rows])).backward()
    assert loss.isfinite() and logits.grad.isfinite().all()
    assert rows or (loss == 0 and not logits.grad.any())


def test_too_many_runs_are_refused_before_they_are_listed():
    weights = [f"w{index}" for index in range(40)]
    Path("many.py").write_text(
        f"class M:\n loss_terms = {dict(zip(weights, weights, strict=True))}\n fit_predict = None\n"
        f" def __init__(self, n_clusters, {'=1, '.join(weights)}=1): pass"
    )
    values = ",".join(map(str, range(1000)))
    for line in (
        "ablate many.py:M",
        f"sweep many.py:M --grid w0={values} --grid w1={values}",
        "run --methods graph --seeds 0-999 --tune 50",
    ):
        assert "--max-runs" in bench(line, code=2).stderr
    line = f"run --methods random {ONE} --seeds 1,2 --dry-run --max-runs"
    assert "3 seeds" in bench(f"{line} 2", code=2).stderr and "3 runs" in bench(f"{line} 3").stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs resource limits")
def test_a_sparse_view_is_refused_by_the_memory_that_is_there():
    view = scipy.sparse.eye_array(20_000, 50_000, format="csc")
    scipy.io.savemat("wide.mat", {"X": cell([view, view[:, :5]]), "Y": np.arange(20_000) % 3})
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 3 * 10**9, before[1]))
    try:
        line = "run --methods random --datasets wide.mat --prepare none"
        assert "GB are free" in bench(line, code=2).stderr
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)
