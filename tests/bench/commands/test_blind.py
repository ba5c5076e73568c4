"""Predictions made elsewhere."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat
from toys import bench, blobs

from imvc.bench import load_runs, plot, report

SCRIPT = """
import sys
import numpy as np

data = np.load(sys.argv[1])
points = np.nan_to_num(np.hstack([data["view_0"], data["view_1"]]))
starts = np.random.RandomState(int(data["seed"])).permutation(len(points))[: data["n_clusters"]]
np.savetxt(sys.argv[2], ((points[:, None] - points[starts]) ** 2).sum(axis=2).argmin(axis=1))
"""
PLACE = "--rates 0.5 --seeds 1-3 --mask mar"


@pytest.fixture(autouse=True)
def data(sandbox):
    np.savez("d.npz", *blobs().views, labels=blobs().labels)


def answered(text="0\n1\n2\n" * 40, seeds="0-2", encoding="utf-8"):
    bench(f"data export d.npz out --blind --seeds {seeds}")
    answers = [path.with_suffix(".txt") for path in sorted(Path("out").glob("*.mat"))]
    for answer in answers:
        answer.write_text(text, encoding)
    return answers


@pytest.mark.slow
def test_an_answer_scores_just_as_the_same_script_as_an_outside_program():
    Path("theirs.py").write_text(SCRIPT)
    Path("inside.toml").write_text(
        'command = ["{python}", "theirs.py", "{input}", "{output}"]\ninput = "npz"'
    )
    bench(f"run --methods inside.toml --datasets d.npz {PLACE}")
    bench(f"data export d.npz out --blind --format npz {PLACE}")
    for path in Path("out").glob("*.npz"):
        subprocess.run([sys.executable, "theirs.py", path, path.with_suffix(".txt")], check=True)
    assert "3 of 3" in bench("score out --name Theirs").stdout
    ours, theirs = (
        runs.sort_values("seed")[["seed", "mask_hash", "acc", "nmi", "ari", "agreement"]]
        for _, runs in load_runs().groupby("imported")
    )
    assert ours.to_numpy().tolist() == theirs.to_numpy().tolist() and ours["acc"].nunique() > 1
    tables = report()
    assert tables["table1_tests"][["Seeds", "Below the best"]].to_numpy().tolist() == [[3, 0]] * 3
    flags = tables["table1"].set_index("method")["d.npz flags"]
    assert "Imported" in flags["Theirs"] and "Imported" not in flags["inside"]
    (timed,) = plot("time").values()
    assert timed["row"].tolist() == ["inside"]
    assert "no training time" in bench("plot time --methods theirs", code=2).stderr


def test_a_blind_file_holds_no_labels_no_hidden_value_and_not_the_order():
    bench("data export d.npz out --blind --seeds 0 --scaling none")
    (path,) = Path("out").glob("*.mat")
    held = {name: x for name, x in loadmat(path).items() if not name.startswith("__")}
    assert held.keys() == {"X", "mask", "n_clusters", "seed"}
    for view, observed, original in zip(
        held["X"][0], held["mask"].T == 1, blobs().views, strict=True
    ):
        assert np.isnan(view[~observed]).all() and not observed.all()
        rows = [original[:, 0].tolist().index(value) for value in view[observed, 0]]
        assert abs(np.corrcoef(rows, range(len(rows)))[0, 1]) < 0.3


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("\r\n".join("123" * 40) + "\r\n\r\n", "utf-8-sig"),
        ("\n".join("012" * 40), "utf-16"),
        (",".join("012" * 40), "utf-8"),
        ("".join(f"   {x}.0000000e+00" for x in "123" * 40), "utf-8"),
    ],
)
def test_an_answer_as_programs_save_it(text, encoding):
    (plain,) = answered(seeds="0")
    bench("score out --name Plain")
    plain.unlink()
    other = plain.with_suffix(".mat.txt")
    other.write_text(text, encoding)
    bench("score out --name Other")
    assert len(load_runs()) == 2 and load_runs()["nmi"].nunique() == 1


@pytest.mark.parametrize(
    "text", [None, "", "1 2", "label\n" + "1\n" * 120, "0.5\n" * 120, "nan " * 120]
)
def test_a_bad_answer_is_named_and_the_rest_are_stored(text):
    bad = answered()[1]
    bad.unlink() if text is None else bad.write_text(text)
    ended = bench("score out --name Theirs", code=1)
    assert bad.name in ended.stderr and sorted(load_runs()["seed"]) == [0, 2]


def test_a_changed_answer_replaces_the_stored_one_only_on_request():
    (answer,) = answered(seeds="0")
    bench("score out --name Theirs")
    bench("score out --name Theirs")
    answer.write_text("1\n" * 120)
    assert "--force" in bench("score out --name Theirs", code=1).stderr
    assert load_runs()["clusters_found"].tolist() == [3]
    bench("score out --name Theirs --force")
    assert load_runs()["clusters_found"].tolist() == [1]


def test_answers_are_never_scored_against_other_data():
    answered(seeds="0")
    line = "data export d.npz out --blind --seeds 0"
    assert "exists" in bench(line, code=2).stderr
    assert "other data" in bench(f"{line} --force --scaling none", code=2).stderr
    Path("old").mkdir()
    Path("d.npz").rename("old/d.npz")
    np.savez("d.npz", *blobs(seed=1).views, labels=blobs().labels)
    assert "differs from what was exported" in bench("score out --name T", code=1).stderr
    bench("score out --name T --dataset old/d.npz")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("score . --name T", "no manifest.json"),
        ("data export d.npz out.mat --blind", "a folder"),
        ("data export d.npz out.mat --format npz", "--blind"),
    ],
)
def test_bad_input_is_named(line, cause):
    assert cause in bench(line, code=2).stderr
