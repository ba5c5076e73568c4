import subprocess
import sys
import time
from pathlib import Path

import h5py
import pandas as pd
import pytest
from toys import bench

from imvc.bench.plugins.registry import BUILT_IN
from imvc.methods import RandomLabels

COMMAND = [sys.executable, "-m", "imvc.bench"]


@pytest.mark.slow
def test_the_main_job_end_to_end():
    line = "run --methods hsacc,comp,kmeans --rates 0.3,0.7 --seeds 0,1 --set epochs=2"
    first = bench(line)
    assert "HSACC" in first.stdout and "[1/12]" in first.stderr and "[1/12]" not in first.stdout
    runs = pd.read_parquet("results/runs")
    assert (
        len(runs) == 12 and (runs["status"] == "ok").all() and (runs["peak_memory_mb"] > 50).all()
    )
    hsacc = runs.query("method == 'hsacc' and rate == 0.3")
    table = pd.read_csv("reports/table1.csv").set_index(["rate", "method"])
    assert table.loc[(0.3, "HSACC"), "Noisy digits ACC"] == pytest.approx(
        100 * hsacc["chosen_acc"].mean(), 1e-5
    )
    with h5py.File(f"results/artefacts/{hsacc['run_id'].iloc[0]}.h5") as arrays:
        assert arrays["embedding"].shape == (1797, 40)
    assert set(pd.read_parquet("results/history")["name"]) >= {"mmi", "cl", "acc"}

    again = bench(line)
    assert "12 stored, 0 to do" in again.stderr and again.stdout == first.stdout
    bench("report --reports redrawn")
    for name in ("table1.md", "table1.tex", "table1.csv"):
        assert Path("redrawn", name).read_bytes() == Path("reports", name).read_bytes()


def test_dry_run_lists_what_is_stored_and_writes_nothing():
    line = "run --methods random --rates 0.5"
    assert "5 runs: 0 stored" in bench(f"{line} --dry-run").stdout
    assert not list(Path().iterdir())
    bench(f"{line} --seeds 1")
    assert "1 stored, 4 to do" in bench(f"{line} --dry-run").stdout
    assert "0 stored, 1 to do" in bench(f"{line} --seeds 1 --force").stderr


def test_a_failure_stops_no_other_run_and_is_tried_again(monkeypatch):
    line = "run --methods random,kmeans --rates 0.5 --seeds 0"
    with monkeypatch.context() as broken:
        broken.setattr(RandomLabels, "cluster", lambda *_: 1 / 0)
        assert "failed" in bench(line, code=1).stdout
        with pytest.raises(ZeroDivisionError):
            bench(f"{line} --debug")
    assert "1 stored, 1 to do" in bench(line).stderr
    assert pd.read_parquet("results/runs")["status"].tolist() == ["ok", "ok"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--methods hsac", "Did you mean 'hsacc'"),
        ("--datasets landuse", "Did you mean 'landuse_21'"),
        ("--datasets paper", "landuse_21 is not on disk"),
        ("--rates 0.3,50", "write 0.5"),
        ("--rates half", "Cannot read the rates"),
        ("--mask entry", "up to 1/2"),
        ("--seeds 4-1", "Cannot read '4-1'"),
        ("--seeds -1", "Cannot read '-1'"),
        ("--seeds ,", "Cannot read"),
        ("--set epoch=3", "Did you mean 'epochs'"),
        ("--set epochs", "key=value"),
        ("--set epochs=0", "greater than or equal to 1"),
        ("--set epochs=many", "valid integer"),
        ("--set learning_rate=nan", "finite"),
        ("--set kernel=rbf", "'gaussian', 'linear' or 'median'"),
        ("--set kmeans.epochs=3", "Unknown kmeans parameter"),
        ("--set dcp.epochs=3", "Unknown method in --set"),
        ("--set random_state=3", "--seeds"),
        ("--scaling standardise", "Did you mean 'standard'"),
        ("--views 0,2", "no view 2"),
        ("--views 0,0", "each view once"),
        ("--device gpu", "Unknown device"),
        ("--device cuda:99", "no device cuda:99"),
        ("--data-dir nowhere", "does not exist"),
        ("--results file/store", "--results"),
        ("--reports file", "--reports"),
    ],
)
def test_bad_input_is_refused_before_any_training(options, message, monkeypatch):
    monkeypatch.setattr(
        "imvc.bench.run.engines.local.execute", lambda *_: pytest.fail("it trained")
    )
    Path("file").touch()
    assert message in bench(f"run {options}", code=2).stderr
    assert not list(Path().rglob("*.parquet"))


@pytest.mark.slow
def test_after_a_kill_the_same_command_does_only_what_is_left():
    line = "run --methods random --rates 0.5 --seeds 0-29"
    with subprocess.Popen([*COMMAND, *line.split()], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and len(list(Path("results/runs").glob("*.parquet"))) < 3:
            time.sleep(0.01)
        process.kill()
    before = pd.read_parquet("results/runs").set_index("run_id")["finished_at"]
    assert 3 <= len(before) < 30
    assert f"{len(before)} stored, {30 - len(before)} to do" in bench(line).stderr
    after = pd.read_parquet("results/runs").set_index("run_id")["finished_at"]
    assert len(after) == 30 and after[before.index].equals(before)


def imported_by(*lines):
    """The modules of a fresh process after these commands."""
    script = "import sys; from imvc.bench.cli import main\n"
    script += f"for line in {lines}: assert not main(line.split(), standalone_mode=False)\n"
    script += "print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_help_imports_nothing_heavy():
    imported = imported_by("--help", "run --help")
    assert "click" in imported and not imported & {"torch", "sklearn", "pandas"}


@pytest.mark.slow
def test_torch_is_imported_only_to_resolve_a_deep_method():
    bench("run --methods hsacc --rates 0.5 --seeds 0 --set epochs=1")
    assert "torch" not in imported_by(
        "data info noisy_digits",
        "data fetch noisy_digits",
        "data export noisy_digits out.npz",
        "list datasets",
        "run --methods kmeans,graph --rates 0.5 --seeds 0 --device cpu",
        "cluster noisy_digits -k 3",
        "merge results --results joined",
        "plot convergence",
        "report --reference",
    )
    assert "torch" in imported_by("list methods hsacc")


def test_listings():
    assert all(name in bench("list methods").stdout for name in BUILT_IN)
    assert "landuse_21 (authors): scaling=none" in bench("list methods hsacc").stdout
    assert "get by hand" in bench("list datasets").stdout


@pytest.mark.slow
def test_shards_cover_a_study_once_and_merge_into_its_table():
    line = "run --methods random,dcp --rates 0.7 --seeds 0-3 --set epochs=1"
    for shard in (1, 2, 3):
        bench(f"{line} --shard {shard}/3 --results part{shard}")
    assert sum(len(list(Path(f"part{shard}/runs").iterdir())) for shard in (1, 2, 3)) == 8
    assert "part1: added 0 runs" in bench("merge part1 part2 part3 part1").stdout.splitlines()[-1]
    assert (
        len(pd.read_parquet("results/runs")) == len(list(Path("results/artefacts").iterdir())) == 8
    )
    assert pd.read_parquet("results/history")["run_id"].nunique() == 4
    assert bench("report").stdout == bench(f"{line} --results whole").stdout
    assert "Write i/n" in bench(f"{line} --shard 4/3", code=2).stderr
