"""A row shows the code, data and settings that the user has now, or says that it does not."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from stored import fill, made_up
from toys import bench, blobs

from imvc.bench import list_runs, load_runs, load_study, report
from imvc.bench.plugins.registry import BUILT_IN, find_method
from imvc.methods.core.shipped import shipped_revision

pytestmark = pytest.mark.slow
PLUGIN = """
import importlib, os, runpy, sys
import numpy as np
{head}
class Mine:
    {body}
    def __init__(self, n_clusters, power=1):
        pass

    def fit_predict(self, views):
        return np.arange(len(views[0])) % {count}
"""
RUN = "run --datasets d.npz --rates 0.3 --seeds 0 --methods"


def plugin(count, path="my.py", head="", body=""):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(PLUGIN.format(count=count, head=head, body=body))
    return f"{path}:Mine"


def save(seed=0):
    np.savez("d.npz", *blobs(seed=seed).views, labels=blobs().labels)


@pytest.fixture(autouse=True)
def data(sandbox):
    save()


def shown(**options):
    """By row: whether it has as few clusters as `count=2` gives, and whether it is out of date."""
    flags = report(**options)["table1"].set_index("method")["d.npz flags"]
    return {row: ("collapsed" in text, "Out of date" in text) for row, text in flags.items()}


def test_an_edit_is_marked_until_it_is_run_and_an_undone_edit_shows_the_first_runs():
    bench(RUN, plugin(2))
    plugin(3)
    assert shown() == {"Mine": (True, True)}
    bench(RUN, "my.py:Mine")
    assert shown() == {"Mine": (False, False)}
    plugin(2)
    assert shown() == {"Mine": (True, False)}


def test_a_harmless_edit_under_a_declared_revision_marks_nothing():
    bench(RUN, plugin(2, body="revision = 1"))
    plugin(2, head="# a comment", body="revision: int = 1")
    assert shown() == {"Mine": (True, False)}
    plugin(3, body="revision = 2")
    assert shown() == {"Mine": (True, True)}


@pytest.mark.parametrize("body", ["", "revision = 1"])
def test_two_plugins_with_one_name_are_two_rows(body):
    bench(RUN, plugin(2, "alice/my.py", body=body))
    assert "1 to do" in bench(RUN, plugin(3, "bob/my.py", body=body)).stderr
    assert all("0 to do" in bench(RUN, f"{who}/my.py:Mine").stderr for who in ("alice", "bob"))
    rows = shown()
    assert rows.pop("bob/my:Mine") == (False, False) and list(rows.values()) == [(True, False)]
    assert list(shown(methods="bob/my.py:Mine").values()) == [(False, False)]


def test_a_plugin_or_a_whole_project_may_move(monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    save()
    bench(RUN, plugin(2, "a/my.py", body="revision = 1"))
    Path("a").rename("b")
    assert "0 to do" in bench(RUN, "b/my.py:Mine").stderr and shown() == {"Mine": (True, False)}
    monkeypatch.chdir(shutil.copytree(".", "../copy"))
    plugin(3, "b/my.py", body="revision = 2")
    assert shown() == {"Mine": (True, True)}


@pytest.mark.parametrize(
    ("head", "count"),
    [
        ("sys.path.insert(0, 'lib'); import core", "core.K"),
        ("sys.path.insert(0, 'lib')", "importlib.import_module('core').K"),
        ("", "runpy.run_path('lib/core.py')['K']"),
    ],
)
def test_an_edit_to_any_file_that_was_run_is_seen(head, count):
    Path("lib").mkdir()
    Path("lib/core.py").write_text("K = 2")
    bench(f"{RUN} {plugin(count, head=head)} --seeds 1")
    assert "0 to do" in bench(RUN, "my.py:Mine").stderr
    Path("lib/core.py").write_text("K = 3")
    assert shown() == {"Mine": (True, True)}
    assert "1 to do" in bench(RUN, "my.py:Mine").stderr
    assert shown() == {"Mine": (False, False)}  # and so without the old seed


def test_a_programs_script_elsewhere_and_its_imports_are_watched():
    for folder in ("lib", "prog"):
        Path(folder).mkdir()
    script = Path("lib/main.py").resolve()
    script.write_text("import sys, core\nopen(sys.argv[2], 'w').write(core.TEXT)")
    Path("lib/core.py").write_text("TEXT = '0 1 ' * 60")
    command = ["{python}", "-B", str(script), "{input}", "{output}"]
    Path("prog/p.toml").write_text(f"command = {json.dumps(command)}")
    assert "edit to core.py, main.py, p.toml" in bench(RUN, "prog/p.toml").stderr
    Path("lib/core.py").write_text("TEXT = '0 1 2 ' * 40")
    assert shown() == {"p": (True, True)}
    assert "1 to do" in bench(RUN, "prog/p.toml").stderr and shown() == {"p": (False, False)}


def test_runs_of_an_earlier_revision_of_a_built_in_method_are_marked():
    assert all(str(shipped_revision(name)) == find_method(name).revision for name in BUILT_IN)
    fill([made_up("sure", dataset="d.npz", revision="1"), made_up("comp", dataset="d.npz")])
    assert shown() == {"SURE": (False, True), "COMP": (False, False)}


def test_edited_data_is_marked_and_then_gives_way():
    bench(RUN, "kmeans")
    save(seed=1)
    assert shown() == {"k-means": (False, True)}
    bench(RUN, "random")
    assert shown() == {"Random": (False, False)} and "earlier contents" in bench("report").stdout


def test_a_figure_is_moved_aside_once_its_runs_change():
    def is_moved():
        said = bench("report").stderr
        is_there = bool(list(Path("reports").glob("rates*.pdf")))
        assert is_there == ("bench plot" in Path("reports/index.html").read_text("utf-8"))
        assert is_there == ("To draw it again: bench plot" not in said)
        bench("plot rates")
        return not is_there

    bench(RUN, plugin(2))
    bench("plot rates")
    bench(f"{RUN} random --rates 0.5")
    assert not is_moved()
    bench(RUN, plugin(3))
    assert is_moved() and not is_moved()
    bench(f"{RUN} my.py:Mine --seeds 1")
    assert is_moved()
    next(Path("reports/captions").glob("*.json")).write_text("")
    assert is_moved() and len(list(Path("reports/moved-aside").rglob("rates*.pdf"))) == 3


def test_a_copy_of_a_built_in_file_is_watched_like_any_plugin(checkout):
    copy = Path(shutil.copy(checkout / "methods/graph.py", "mine.py"))
    bench(RUN, "mine.py:Graph")
    copy.write_text(copy.read_text().replace("Snapshot(labels,", "Snapshot(labels % 2,"))
    assert shown() == {"Graph": (False, True)}
    assert "1 to do" in bench(RUN, "mine.py:Graph").stderr and shown() == {"Graph": (True, False)}


def write_count(path, count):
    Path(path).parent.mkdir(exist_ok=True)
    if path.endswith(".h5"):
        with h5py.File(path, "w") as file:
            file["count"] = count
    elif path.endswith(".pt"):
        torch.save(count, path)
    else:
        Path(path).write_text(str(count))


@pytest.mark.parametrize(
    ("file", "head", "count"),
    [
        ("k.json", "", "int(open('k' + '.' + 'json').read())"),
        ("lab/k.txt", "K = int(open(os.path.dirname(__file__) + '/k.txt').read())", "K"),
        ("settings/k.txt", "", "int(np.loadtxt('settings/k.txt'))"),
        ("lab/weights.pt", "import torch", "torch.load('lab/weights.pt')"),
        ("lab/weights.h5", "import h5py", "h5py.File('lab/weights.h5')['count'][()]"),
    ],
)
def test_an_edit_to_settings_or_weights_is_seen(file, head, count):
    write_count(file, 2)
    bench(RUN, method := plugin(count, "lab/my.py", head))
    assert "0 to do" in bench(RUN, method).stderr and shown() == {"Mine": (True, False)}
    write_count(file, 3)
    assert shown() == {"Mine": (True, True)}
    assert "1 to do" in bench(RUN, method).stderr and shown() == {"Mine": (False, False)}


def test_what_a_run_writes_and_reads_back_leaves_it_current():
    saves = "torch.save(np.random.rand(), 'best.pt'), torch.load('best.pt')"
    count = f"({saves}, open('log', 'a').write('x'), open('log').read(), 3)[-1]"
    line = f"{RUN} {plugin(count, head='import torch')} --seeds 1"
    bench(line)
    bench(f"{line} --seeds 2")
    assert "0 to do" in bench(line).stderr and shown() == {"Mine": (False, False)}


def test_under_a_declared_revision_an_edit_to_settings_marks_nothing():
    write_count("k.txt", 2)
    bench(RUN, plugin("int(open('k.txt').read())", body="revision = 1"))
    write_count("k.txt", 3)
    assert "0 to do" in bench(RUN, "my.py:Mine").stderr and shown() == {"Mine": (True, False)}


def test_the_files_that_a_programs_scripts_name_are_watched():
    Path("main.py").write_text("import sys\nopen(sys.argv[2], 'w').write(open('k.json').read())")
    Path("k.json").write_text("0 1 " * 60)
    Path("p.toml").write_text('command = ["{python}", "main.py", "{input}", "{output}"]')
    assert "edit to k.json, main.py, p.toml" in bench(RUN, "p.toml").stderr
    Path("k.json").write_text("0 1 2 " * 40)
    assert shown() == {"p": (True, True)} and "1 to do" in bench(RUN, "p.toml").stderr


def test_a_matlab_function_that_a_script_calls_is_watched():
    Path("lib").mkdir()
    texts = {"main.m": "y = solve(X);", "lib/solve.m": "step(1)", "lib/step.m": "", "lib/x2.m": ""}
    for name, text in texts.items():
        Path(name).write_text(text)
    Path("p.toml").write_text('command = ["octave", "main.m", "{input}", "{output}"]')
    assert {file.name for file in find_method("p.toml").mentioned} == {"solve.m", "step.m"}


def test_imported_answers_go_stale_with_their_data():
    bench("data export d.npz out --blind --seeds 0")
    next(Path("out").glob("*.mat")).with_suffix(".txt").write_text("0 1 2 " * 40)
    bench("score out --name Theirs")
    assert shown() == {"Theirs": (False, False)}
    save(seed=1)
    assert shown() == {"Theirs": (False, True)}
    bench(RUN, "random")
    assert shown() == {"Random": (False, False)}


def test_an_edited_study_is_marked_and_its_old_sweep_stays_out_of_table_1():
    text = 'kind = "sweep"\nmethods = "graph"\ndatasets = "d.npz"\nseeds = 0\n'
    text += "[[grids]]\nn_neighbors = "

    def table():
        return report(config="s.toml")["sweep_n_neighbors"]

    Path("s.toml").write_text(f"{text}[3]")
    bench("run --config s.toml")
    Path("s.toml").write_text(f"{text}[4]")
    assert "s.toml changed" in table()["d.npz flags"].item()
    bench("run --config s.toml")
    Path("s.toml").write_text(f"{text}[3]  # as it was")
    assert table()[["n_neighbors", "d.npz flags"]].to_numpy().tolist() == [[3, ""]]
    bench(RUN, "random")
    assert list(shown()) == ["Random"]


def test_a_failed_force_marks_the_old_success_until_one_succeeds(monkeypatch):
    monkeypatch.setenv("K", "3")
    bench(RUN, plugin("int(os.environ['K'])"))
    monkeypatch.delenv("K")
    assert "failed when it was run again" in bench(f"{RUN} my.py:Mine --force", code=1).stdout
    assert "failed when it was run again" in bench("report").stdout
    monkeypatch.setenv("K", "3")
    assert "In doubt" not in bench(f"{RUN} my.py:Mine --force").stdout


def test_two_results_for_one_id_are_never_chosen_between_silently():
    for name, acc in (("a", 0.2), ("b", 0.7), ("same", 0.2)):
        fill([made_up(acc=acc)], name)
    assert not bench("merge a same --results agreed").stderr
    for order, other in (("a b", "70.00"), ("b a", "20.00")):
        assert "another result" in bench(f"merge {order} --results {order[0]}_first").stderr
        assert f"with ACC {other}" in bench(f"report --results {order[0]}_first").stdout
    shutil.copy(next(Path("a/runs").iterdir()), "b/runs/packed.parquet")
    assert "with ACC 20.00" in bench("report --results b").stdout


@pytest.mark.parametrize("key", ["power", "Mine.power", "my.power", "my:Mine.power"])
def test_a_flag_wins_over_the_file_however_either_names_the_method(key):
    row = f'[[methods]]\nmethod = "{plugin(2)}"\nset.power = 2\nper_dataset."d.npz".power = 3'
    Path("s.toml").write_text(f'datasets = "d.npz"\nseeds = 0\nset.mine.power = 4\n{row}')
    assert set(list_runs(load_study("s.toml", set={key: 9}))["changes"]) == {"power=9"}


def test_a_reports_filter_may_name_the_method():
    fill([made_up("graph", overrides={"n_neighbors": k}) for k in (3, 5)] + [made_up("comp")])
    assert report(set={"graph.n_neighbors": 5})["table1"]["method"].tolist() == ["GRAPH", "COMP"]


@pytest.mark.parametrize("name", ["all", "ALL"])
def test_a_study_of_one_method_refuses_all(name):
    assert "Name one method" in bench(f"views {name}", code=2).stderr


def test_numbers_that_differ_in_their_last_bits():
    bench(f"{RUN} random --rates {0.1 * 3}")
    assert load_runs()["rate"].tolist() == [0.3]
    shutil.rmtree("results")
    fill(
        [made_up(rate=rate, overrides={"a": a}) for rate in (0.3, 0.1 * 3) for a in (0.3, 0.1 * 3)]
    )
    assert report()["table1"]["LandUse-21 seeds"].tolist() == [1, 1]


def files_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*.*")}


@pytest.mark.parametrize("line", ["report", "plot rates", "plot tsne", f"{RUN} kmeans --dry-run"])
def test_reading_changes_no_stored_file(line):
    bench(f"{RUN} kmeans --seeds 1,2")
    min(Path("results/runs").iterdir()).write_bytes(b"PAR1")
    for path in Path("results/artefacts").iterdir():
        path.write_bytes(b"")
    before = files_of("results")
    assert "is damaged" in bench(line, code=2 * ("tsne" in line)).stderr
    bench("merge results --results other")
    assert files_of("results") == before


@pytest.mark.parametrize("line", ["report", f"{RUN} random", "merge results --results other"])
def test_a_newer_format_is_refused_untouched(line):
    fill([made_up()])
    (path,) = Path("results/runs").iterdir()
    pd.read_parquet(path).assign(schema_version=99, views="1,2").to_parquet(path)
    before = files_of("results")
    assert "Upgrade" in bench(line, code=2).stderr and files_of("results") == before
