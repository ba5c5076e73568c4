"""No command destroys a file."""

import random
import re
import shutil
import subprocess
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toys import bench, blobs

from imvc.bench.render.output_folder import OutputFolder

RUN = "run --methods random,kmeans --rates 0.5 --datasets"
WRITERS = [
    f"{RUN} a.npz,b.npz --seeds 0-2 --methods graph --tune 2 --cite --reports out",
    "sweep graph --grid n_neighbors=3,5 --datasets a.npz --seeds 0 --reports out",
    "views graph --datasets a.npz --seeds 0 --reports out",
    "ablate terms.py:Terms --datasets a.npz --seeds 0 --reports out",
    "plot rates --datasets a.npz --reports out",
    "report --datasets a.npz --methods random --reports out",
    "leaderboard --datasets msrc --reports out",
    "paper kmeans --datasets a.npz --seeds 0 --out out",
    "cost --methods random --samples 100 --reports out",
    "cluster a.npz -k 2-3 --method kmeans --out out",
    "cluster b.npz -k 3 --method random --out out",
    "data export a.npz out/all.mat --force",
    "data export a.npz out --blind --seeds 0 --force",
    "data info a.npz --card out/card.toml",
]
TERMS = """
import numpy as np

class Terms:
    loss_terms = {"a": "a", "b": "b"}
    def __init__(self, n_clusters, a=1, b=1): pass
    def fit_predict(self, views): return np.arange(len(views[0])) % 3
"""


@pytest.fixture(autouse=True)
def data(sandbox):
    for seed, name in enumerate("ab"):
        np.savez(name, *blobs(60, seed=seed).views, labels=blobs(60).labels)


def contents(folder):
    files = [x for x in Path(folder).rglob("*") if x.is_file() and ".bench" not in x.parts]
    return {path: path.read_bytes() for path in files}


def write_tables(*names):
    for name, view in zip(names, blobs(60).views, strict=True):
        Path(name).parent.mkdir(exist_ok=True)
        pd.DataFrame(view).add_prefix("f").assign(label=blobs(60).labels).to_csv(name, index=False)


@pytest.mark.slow
def test_foreign_and_edited_files_under_every_name_keep_their_bytes():
    Path("terms.py").write_text(TERMS)
    names = set()
    for line in WRITERS:
        bench(line)
        names |= {x for x in contents("out") if "moved-aside" not in x.parts}
    names.remove(Path("out/manifest.json"))  # the blind export's, which it refuses to replace
    assert len(names) > 70
    latex = "".join(
        path.read_text("utf-8") for path in names if path.suffix == ".tex" and path.exists()
    )
    assert max(len(caption.split()) for caption in re.findall(r"\\caption\{(.*)\}", latex)) <= 60

    rng, planted = random.Random(0), set()
    for turn, line in enumerate(rng.sample(WRITERS, len(WRITERS))):
        if turn % 4 == 3:  # as in a folder of an earlier release
            shutil.rmtree("out/.bench")
        for path in sorted(names):
            edited = path.read_bytes()[:200] if path.exists() and rng.random() < 0.5 else b""
            planted.discard(path.read_bytes() if path.exists() else b"")
            path.write_bytes(mine := edited + f"mine: {turn} {path}".encode())
            planted.add(mine)
        before = contents("out")
        said = bench(line).stderr
        after = contents("out")
        beside = contents("out-moved-aside")  # a paper's folder keeps no old files in itself
        assert planted <= {*after.values(), *beside.values()}, line
        moved = [path for path in names if after.get(path) != before[path]]
        assert moved and all(path.name in said for path in moved), line


@pytest.mark.parametrize(
    "line",
    [
        "cluster counts.csv other.csv -k 3 --out .",
        "cluster card.toml -k 3 --out .",
        "run --methods random --datasets card.toml --reports .",
        "run --methods random --datasets tables --reports tables",
        "data export a.npz a.npz --force",
        "data export a.npz link.npz --force",
        "data export tables tables --blind",
    ],
)
def test_an_input_in_the_way_is_refused_before_any_work(line):
    write_tables("counts.csv", "other.csv")
    write_tables("summary.csv", "embedding.csv")
    write_tables("tables/a.csv", "tables/b.csv")
    Path("card.toml").write_text('path = ["summary.csv", "embedding.csv"]')
    Path("link.npz").symlink_to("a.npz")
    before = contents(".")
    assert "Choose another" in bench(line, code=2).stderr and contents(".") == before


def test_a_users_own_files_stay_where_they_are_unless_they_are_in_the_way():
    Path("reports").mkdir()
    mine = ["summary.md", "summary.csv", "tuning.md", "table1_notes.tex", "index.html"]
    for name in mine:
        Path("reports", name).write_text("mine")
    assert "Moved" not in bench(f"{RUN} a.npz --seeds 0").stderr
    assert {Path("reports", name).read_text() for name in mine} == {"mine"}


def test_our_own_files_are_replaced_and_those_that_contradict_are_moved_aside():
    bench(f"{RUN} a.npz --seeds 0-2")
    bench("report")
    assert "Moved" not in bench(f"{RUN} a.npz --seeds 0-2").stderr
    tests = Path("reports/table1_tests.tex").read_bytes()
    said = bench(f"{RUN} b.npz --seeds 0").stderr
    aside = {path.name: text for path, text in contents("reports/moved-aside").items()}
    assert aside["table1_tests.tex"] == tests and "table1_tests.tex" in said
    assert "index.html" in aside and "table1.tex" not in aside
    assert sorted(x.name for x in Path("reports").glob("*.tex")) == ["table1.tex"]


def test_the_clusters_of_other_data_or_settings_are_never_replaced():
    bench("cluster a.npz -k 2 --out out")
    assert "Moved" not in bench("cluster a.npz -k 2 --out out").stderr
    assert "of other data or settings" in bench("cluster a.npz -k 3 --out out").stderr
    first = contents("out")
    said = bench("cluster b.npz -k 3 --method random --out out").stderr
    assert "of other data or settings" in said
    assert set(first.values()) <= set(contents("out").values())
    assert not Path("out/embedding.csv").exists()


def test_what_is_moved_aside_in_a_data_folder_is_no_view():
    write_tables("a/a.csv", "b/b.csv")
    Path("tables").mkdir()
    for name in "ab":
        Path(name).rename(f"tables/{name}")
    Path("tables/card.toml").write_text("mine")
    bench("data info tables --card tables/card.toml")
    assert b"mine" in contents("tables/moved-aside").values()
    assert "5 features" in bench("data info tables").stdout


def test_a_second_writer_waits_for_the_first(monkeypatch):
    is_waiting = threading.Event()
    monkeypatch.setattr("imvc.bench.render.output_folder.log.info", lambda *_: is_waiting.set())

    def second():
        with OutputFolder(Path("out"), "--out") as output:
            output.write_text("a", "second")
            output.write_text("b", "second")

    with OutputFolder(Path("out"), "--out") as output:
        output.write_text("a", "first")
        (rival := threading.Thread(target=second)).start()
        assert is_waiting.wait(30)
        output.write_text("b", "first")
    rival.join()
    assert contents("out") == {Path("out/a"): b"second", Path("out/b"): b"second"}


def test_git_tracks_nothing_where_commands_write(checkout):
    if not (checkout / ".git").exists():
        pytest.skip("needs a clone")
    tracked = subprocess.check_output(["git", "ls-files", "reports"], cwd=checkout, text=True)
    assert {path.split("/")[1] for path in tracked.split()} == {"hsacc-paper"}
