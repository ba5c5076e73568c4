"""Numbers that would be unfair or stale: leaks between runs, hidden inputs and lost trials."""

import json
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from stored import cells_of, made_up, said
from toys import bench, blobs

from imvc.bench import load_runs, report
from imvc.bench.analysis.notes import Kind
from imvc.bench.plan.run_spec import to_json
from imvc.bench.plugins import file_tracking
from imvc.bench.plugins.source_scanning import named_variables
from imvc.datasets import load_dataset

RUN = "run --methods my.py:Mine --datasets d.npz --seeds 0 --metrics acc"


def save(path="d.npz", seed=0):
    data = blobs(seed=seed)
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    np.savez(path, view_0=data.views[0], view_1=data.views[1], labels=data.labels)


def plugin(*body, attributes="", imports=""):
    save()
    lines = "".join(f"        {line}\n" for line in body)
    Path("my.py").write_text(
        f"import hashlib, os, numpy as np\n{imports}\nclass Mine:\n    {attributes}\n"
        "    def __init__(self, n_clusters, level=1): self.level = level\n"
        f"    def fit_predict(self, views):\n{lines}"
        "        return np.arange(len(views[0])) % 3\n"
    )


def outcomes(folder="results"):
    return load_runs(folder).sort_values("rate")["status"].tolist()


@pytest.mark.parametrize(
    ("write", "read"),
    [
        ("np.save('model.npy', views[0])", "np.load('model.npy')"),
        ("torch.save(torch.ones(1), 'model.npy')", "torch.load('model.npy')"),
        ("np.save('part.npy', 1); os.replace('part.npy', 'model.npy')", "np.load('model.npy')"),
    ],
)
def test_a_run_cannot_read_what_a_run_under_another_mask_wrote(write, read):
    plugin(f"if os.path.exists('model.npy'): {read}", f"else: {write}", imports="import torch")
    assert (
        "model.npy, which a run under another mask wrote"
        in bench(f"{RUN} --rates 0.1,0.9", code=1).stderr
    )
    assert outcomes() == ["ok", "failed"]
    bench(f"{RUN} --rates 0.9 --results elsewhere", code=1)
    bench(f"{RUN} --rates 0.1 --set level=2")


@pytest.mark.slow
def test_a_leak_is_also_found_between_workers():
    plugin("if os.path.exists('m.npy'): np.load('m.npy')", "else: np.save('m.npy', 1)")
    bench(f"{RUN} --rates 0.1")
    bench(f"{RUN} --rates 0.1,0.5,0.9 --jobs 2", code=1)
    assert outcomes() == ["ok", "failed", "failed"]


@pytest.mark.parametrize(
    "body",
    [
        ["np.save('best.npy', views[0])", "np.load('best.npy')"],
        [
            "name = hashlib.md5(views[0].tobytes()).hexdigest() + '.npy'",
            "np.load(name) if os.path.exists(name) else np.save(name, views[0])",
        ],
    ],
)
def test_a_runs_own_files_and_an_honest_cache_pass(body):
    plugin(*body)
    bench(f"{RUN} --rates 0.1,0.9")
    bench(f"{RUN} --rates 0.1,0.9 --set level=2")
    assert outcomes() == 4 * ["ok"]


def test_a_file_that_the_user_replaces_is_held_to_no_mask():
    plugin("np.load('m.npy') if os.path.exists('m.npy') else np.save('m.npy', 1)")
    bench(f"{RUN} --rates 0.1")
    np.save("m.npy", [1, 2])
    assert "1 to do" in bench(f"{RUN} --rates 0.9").stderr


def test_a_named_variable_makes_runs_stale_and_its_value_is_never_stored(monkeypatch):
    plugin("os.environ.get('MY_LEVEL')")
    monkeypatch.setenv("MY_LEVEL", "secret-one")
    bench(f"{RUN} --rates 0.5")
    assert "0 to do" in bench(f"{RUN} --rates 0.5").stderr
    assert (
        "secret" not in load_runs().to_csv() + next(Path("results/studies").iterdir()).read_text()
    )
    monkeypatch.setenv("MY_LEVEL", "secret-two")
    report()
    assert "MY_LEVEL changed after it was made" in said("table1")
    assert "1 to do" in bench(f"{RUN} --rates 0.5").stderr
    monkeypatch.delenv("MY_LEVEL")
    assert "1 to do" in bench(f"{RUN} --rates 0.5").stderr


def test_which_variables_count():
    Path("a.py").write_text(
        "os.environ['A'], os.getenv('B', 1), environ.get(\"C\"), 'D' in os.environ\n"
        "os.environ['OWN'] = '1'; os.environ['E'] == '1'; os.getenv('OMP_NUM_THREADS')\n"
    )
    Path("b.R").write_text('Sys.getenv("F")')
    assert named_variables([Path("a.py"), Path("b.R")]) == set("ABCDEF")


def test_a_file_in_a_hidden_folder_makes_runs_stale():
    Path(".settings").mkdir()
    Path(".settings/level.txt").write_text("1")
    plugin("open('.settings/level.txt').close()")
    bench(f"{RUN} --rates 0.5")
    assert "0 to do" in bench(f"{RUN} --rates 0.5").stderr
    Path(".settings/level.txt").write_text("2")
    assert "1 to do" in bench(f"{RUN} --rates 0.5").stderr


@pytest.mark.parametrize(
    ("error", "is_tried_again"),
    [
        ("MemoryError()", True),
        ("RuntimeError('CUDA out of memory')", True),
        ("TimeoutError()", True),
        ("ValueError()", False),
    ],
)
def test_a_failed_trial_is_marked_and_one_that_lacked_memory_or_time_is_tried_again(
    error, is_tried_again
):
    plugin(
        f"if self.level == 2 and os.path.exists('busy'): raise {error}",
        attributes="search_space = {'level': [1, 2]}",
    )
    Path("busy").touch()
    assert "1 of its 2 trials failed" in bench(f"{RUN} --rates 0.5 --tune 2 --no-marks").stdout
    Path("busy").unlink()
    again = bench(f"{RUN} --rates 0.5 --tune 2")
    assert ("1 to do" in again.stderr) == is_tried_again
    assert ("trials failed" in again.stdout) != is_tried_again


@pytest.mark.slow
def test_a_trial_that_passed_the_time_limit_is_tried_again():
    plugin(
        "if self.level == 2 and os.path.exists('busy'): time.sleep(60)",
        attributes="search_space = {'level': [1, 2]}",
        imports="import time",
    )
    Path("busy").touch()
    assert "trials failed" in bench(f"{RUN} --rates 0.5 --tune 2 --timeout 3").stdout
    Path("busy").unlink()
    assert "trials failed" not in bench(f"{RUN} --rates 0.5 --tune 2").stdout


def test_fragments_win_no_search_even_where_an_earlier_release_scored_them():
    plugin(
        "if self.level == 2: return np.arange(len(views[0]))",
        attributes="search_space = {'level': [1, 2]}",
    )
    line = f"{RUN} --rates 0.5 --tune 2"
    assert "trial 1 wins" in bench(line).stderr
    for path in Path("results/runs").iterdir():
        run = pd.read_parquet(path).assign(versions=json.dumps({"imvc-bench": "0.2.0"}))
        if run["clusters_found"].item() > 3:
            run = run.assign(agreement=1.0, chosen_agreement=1.0)
        run.to_parquet(path)
    said = bench(line).stderr
    assert "1 stored, 1 to do" in said and "trial 1 wins" in said


def test_a_plugins_own_preset_that_wins_is_marked():
    plugin(attributes="search_space = {'level': [1, 2]}; presets = {'d.npz': {'level': 9}}")
    assert "own preset for this dataset won" in bench(f"{RUN} --rates 0.5 --tune 2").stdout


def test_files_of_one_name_are_told_apart_by_their_folders():
    save("all/easy/d.npz")
    save("all/hard/d.npz", seed=1)
    paths = f"{Path.cwd()}/all/easy/d.npz,{Path.cwd()}/all/hard/d.npz"
    printed = bench("run --methods kmeans --rates 0 --seeds 0 --datasets", paths).stdout
    assert " easy/d.npz" in printed and " hard/d.npz" in printed and "copy" not in printed


@pytest.mark.parametrize(
    ("method", "epoch", "weight", "is_marked"),
    [
        ("hsacc", 100, 0.1, True),
        ("dcp", 50, 0.1, True),
        ("comp", 150, 0.1, False),
        ("hsacc", 50, 0, False),
        ("proimp", 50, 0.1, False),
    ],
)
def test_a_checkpoint_in_the_warm_up_is_marked(method, epoch, weight, is_marked):
    params = to_json({"epochs": 500, "warmup": 0.2, "lambda_inf": weight, "lambda_pre": weight})
    (cell,) = cells_of([made_up(method, params=params, chosen_epoch=epoch)])
    assert any(note.kind is Kind.IN_WARM_UP for note in cell.notes) == is_marked


@pytest.mark.parametrize("scaling", ["standard", "minmax", "minmax_view"])
def test_a_cards_scaling_of_a_table_is_fitted_on_the_rows_that_the_mask_shows(scaling):
    first, second = blobs().views
    mask = np.ones((120, 2), bool)
    mask[:40, 0] = False
    Path("d.toml").write_text(f'path = "d.npz"\n[tables.view_0]\nscaling = "{scaling}"\n')

    def prepared(hidden_rows):
        view = np.vstack([hidden_rows, first[40:]])
        np.savez("d.npz", view_0=view, view_1=second, labels=blobs().labels)
        return load_dataset("d.toml").prepared(mask, 3)[0][40:]

    shown = prepared(first[:40])
    np.testing.assert_array_equal(shown, prepared(1000 * first[:40]))
    assert (shown.std() if scaling == "standard" else shown.max()) == pytest.approx(1, abs=1e-5)


def test_a_file_is_heard_while_another_thread_opens_one(monkeypatch):
    paused, resumed = threading.Event(), threading.Event()

    def fingerprint(path):
        if path.name == "slow.txt":
            paused.set()
            resumed.wait(10)
        return "content"

    monkeypatch.setattr(file_tracking, "fingerprint", fingerprint)
    for name in ("slow.txt", "weights.txt"):
        Path(name).write_text("1")
    loaded = {}
    with file_tracking.watching(loaded, Path.cwd()):
        other = threading.Thread(target=Path("slow.txt").read_text)
        other.start()
        assert paused.wait(10)
        Path("weights.txt").read_text()
        resumed.set()
        other.join()
    assert {path.name for path in loaded} >= {"slow.txt", "weights.txt"}
