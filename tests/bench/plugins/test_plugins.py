import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest
from toys import bench

from imvc.bench import load_runs, plot
from imvc.bench.plugins.registry import find_method

ONE = "--rates 0.5 --seeds 0"
HEAD = """\
import numpy as np
from sklearn.cluster import KMeans

class Mine:
    def __init__(self, n_clusters, random_state=0, power=1.0):
        self.kmeans = KMeans(n_clusters, random_state=random_state)

    def solve(self, views):
        return self.kmeans.fit_predict(np.nan_to_num(np.hstack(views)))

    def fit_predict(self, views):
"""


def plugin(body="return self.solve(views)", path="my.py", more=""):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"{HEAD}        {body}\n{dedent(more)}")
    return f"{path}:Mine"


@pytest.fixture
def examples(checkout):
    shutil.copytree(checkout / "examples", "mine")


@pytest.mark.slow
def test_the_pytorch_example_gets_everything_from_outside_the_checkout(examples, monkeypatch):
    monkeypatch.setattr("imvc.bench.analysis.embedding.MOST_POINTS", 120)
    method, quick = "mine/aligned.py:Aligned", f"{ONE} --set aligned.epochs=3"
    bench(f"run --methods {method},kmeans {quick} --snapshots 1")
    assert pd.read_csv("reports/table1.csv")["method"].tolist() == ["k-means", "Aligned"]
    assert "3 runs: 1 stored" in bench(f"ablate {method} {quick}").stderr
    bench(f"sweep {method} --grid lambda_align=0.1,1 {quick}")
    (curves,) = plot("convergence", methods=method).values()
    assert set(curves["name"]) == {"rec", "align", "agreement", "acc", "nmi", "ari"}
    (points,) = plot("tsne", methods="aligned").values()
    assert list(points["panel"].unique()) == ["Epoch 1", "Epoch 3"]


@pytest.mark.parametrize("method", ["first_view.py:FirstView", "aligned.py:Aligned"])
@pytest.mark.slow
def test_the_examples_pass_the_check(examples, method):
    assert "FAIL" not in bench(f"check mine/{method}").stdout


@pytest.mark.slow
def test_a_built_in_method_copied_out_is_a_plugin_with_the_same_result(checkout):
    shutil.copy(checkout / "methods/hsacc.py", "mine.py")
    bench(f"run --methods hsacc,mine.py:HSACC {ONE} --set epochs=2")
    assert len(load_runs()) == 2 and load_runs()["nmi"].nunique() == 1


@pytest.mark.slow
def test_classical_methods_and_the_outside_program_fill_rows(examples):
    imml = pytest.importorskip("imml")
    bench(f"run --methods nemo,eeimvc,mine/outside/ward.toml {ONE}")
    table = pd.read_csv("reports/table1.csv")
    assert table["method"].tolist() == ["NEMO", "EEIMVC", "Ward"]
    assert (table["Noisy digits ACC"] > 20).all()
    assert imml.__version__ in find_method("nemo").revision


def test_pimvc_does_not_apply_to_a_view_narrower_than_the_clusters():
    pytest.importorskip("imml")
    np.savez("d.npz", view_0=2 * np.eye(40, 3), view_1=np.eye(40), labels=np.arange(40) % 4)
    assert "n/a (it needs as many" in bench(f"run --methods pimvc --datasets d.npz {ONE}").stderr


def test_without_imml_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "imml.cluster", None)
    assert 'pip install ".[classical]"' in bench("run --methods nemo", code=2).stderr


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("raise KeyError('x')", "KeyError: 'x' (my.py, line 12)"),
        ("return self.solve([])", "(my.py, line 9)"),
        ("return self.solve(views)[1:]", "shape (1796,) for 1797 samples"),
        ("return self.solve(views) * np.nan", "NaN"),
        ("return (", "my.py:Mine did not load: SyntaxError"),
        ("pass\nimport absent_package", "No module named 'absent_package' (my.py, line 13)"),
    ],
)
@pytest.mark.slow
def test_a_broken_plugin_fails_alone(body, error):
    result = bench(f"run --methods {plugin(body)},kmeans {ONE} --set power=2", code=1)
    runs = load_runs().set_index("method")
    assert error in runs.loc["my:Mine", "error"] and error in result.stderr
    assert runs.loc["kmeans", "acc"] > 0.25 and "Traceback" not in result.output


def test_a_single_cluster_is_flagged():
    assert (
        "Collapsed" in bench(f"run --methods {plugin('return [7] * len(views[0])')} {ONE}").stdout
    )


@pytest.mark.slow
def test_changing_the_input_and_printing_harm_nothing(capfd):
    body = "print('python'); import os; os.write(1, b'raw'); views[0][:] = 0; return [1] * 1797"
    result = bench(f"run --methods {plugin(body)},kmeans {ONE}")
    captured = capfd.readouterr()
    assert "python" in result.stderr and "python" not in result.stdout
    assert "raw" in captured.err and "raw" not in captured.out
    bench(f"run --methods kmeans {ONE} --results alone")
    assert load_runs("alone")["acc"].item() == load_runs().query("method == 'kmeans'")["acc"].item()


def test_a_perfect_middle_snapshot_is_left_out_at_the_last_epoch():
    more = """
        class Lucky(Mine):
            def fit_predict(self, views, callback):
                from imvc.datasets import load_dataset

                data = load_dataset("noisy_digits")
                key = np.lexsort(views[1].T).argsort()
                perfect = data.labels[np.lexsort(data.views[1].T)][key]
                noise = np.random.randint(10, size=len(perfect))
                for epoch, labels in enumerate([noise, perfect, noise], start=1):
                    callback(epoch, {}, lambda: labels)
                return noise
        """
    plugin(more=more)
    bench("run --methods my.py:Lucky --rates 0 --seeds 0 --scaling none --select last")
    assert pd.read_csv("reports/table1.csv")["Noisy digits ACC"].item() < 15
    bench("report --select best")
    assert pd.read_csv("reports/table1.csv")["Noisy digits ACC"].item() == 100


@pytest.mark.slow
def test_editing_a_neighbour_makes_runs_stale_unless_a_revision_is_declared():
    method = plugin("from helpers.outer import go; return self.solve(views)", "lab/my.py")
    Path("lab/helpers").mkdir()
    Path("lab/helpers/outer.py").write_text("from .inner import go")
    Path("lab/unused.py").touch()

    def to_do_after_editing(file):
        with Path("lab", file).open("a") as source:
            source.write("\ngo = 1\n")
        return "1 to do" in bench(f"run --methods {method} {ONE}").stderr

    edits = ["helpers/inner.py", "unused.py", "helpers/inner.py", "my.py"]
    assert list(map(to_do_after_editing, edits)) == [True, False, True, True]
    assert "older revisions" in bench("report").stdout
    plugin("return self.solve(views)\n    revision = 3", "lab/my.py")
    assert list(map(to_do_after_editing, ["my.py", "my.py"])) == [True, False]


def test_two_plugins_each_get_their_own_neighbour():
    for folder, count in (("a", 2), ("b", 3)):
        plugin("import utils; return np.arange(len(views[0])) % utils.K", f"{folder}/{folder}.py")
        Path(folder, "utils.py").write_text(f"K = {count}")
    bench("run --methods a/a.py:Mine,b/b.py:Mine --rates 0.5 --seeds 0,1")
    found = load_runs().groupby("method")["clusters_found"].agg(set).to_dict()
    assert found == {"a:Mine": {2}, "b:Mine": {3}} and "utils" not in sys.modules


@pytest.mark.slow
def test_modules_and_entry_points(monkeypatch):
    plugin(path="local/method.py")
    plugin(path="site/installed_plugin.py")
    Path("site/lab-1.dist-info").mkdir()
    Path("site/lab-1.dist-info/METADATA").write_text("Name: lab\nVersion: 1\n")
    Path("site/lab-1.dist-info/entry_points.txt").write_text(
        "[imvc.methods]\nours = installed_plugin:Mine\nbroken = absent:X\nkmeans = absent:X\n"
    )
    monkeypatch.syspath_prepend(Path("site").resolve())
    bench(f"run --methods local.method:Mine,Ours,kmeans {ONE}")
    assert set(load_runs()["method"]) == {"local.method:Mine", "ours", "kmeans"}
    assert "No module named 'absent'" in bench("list methods").stdout


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("absent.py:Mine", "There is no file"),
        ("my.py", "Add the name of the class"),
        ("my.py:Mien", "Did you mean 'Mine'"),
        ("my.py:np", "is not a method"),
        ("absent:Mine", "There is no module"),
        ("my.py:Mine --set power=high", "like its default"),
        ("my.py:Mine,other/my.py:Mine", "Rename one"),
        ("absent.toml", "Cannot read"),
    ],
)
def test_a_wrong_reference_is_refused(reference, message):
    plugin()
    plugin(path="other/my.py")
    assert message in bench(f"run --methods {reference}", code=2).stderr


@pytest.mark.parametrize(
    ("body", "failed"),
    [
        ("return self.solve(views)[1:]", "One label per sample, on 2"),
        ("a, b = views; return self.solve(views)", "One label per sample, on 3"),
        (
            "return self.solve(views) * 2 + np.random.default_rng().integers(2, size=300)",
            "Repeats",
        ),
        ("views[0][0] = 5; return self.solve(views)", "Leaves its input"),
        ("return np.arange(300) % 3", "Beats chance"),
    ],
)
def test_check_finds_each_fault(body, failed):
    lines = bench("check", plugin(body), code=1).stdout.splitlines()
    assert next(line for line in lines if "FAIL" in line).strip().startswith(failed)


def program(script, *arguments, settings=""):
    Path("tool").mkdir(exist_ok=True)
    Path("tool/run.py").write_text(f"import sys\n{script}")
    command = ["{python}", "run.py", "{input}", "{output}", *arguments]
    Path("tool/tool.toml").write_text(f"command = {command!r}\n{settings}")
    return f"run --methods tool/tool.toml {ONE}"


@pytest.mark.slow
def test_a_program_gets_a_mat_file_and_arguments_that_no_shell_has_seen():
    script = """
import numpy as np, scipy.io
data = scipy.io.loadmat(sys.argv[1])
np.savez('seen', arguments=sys.argv[3:], missing=np.isnan(data['X'][0, 1][:, 0]), mask=data['mask'])
scipy.io.savemat(sys.argv[2], {'labels': 1.0 + np.arange(1797) % data['n_clusters']})
"""
    line = program(script, "{word}", "X{1}", settings="output = 'mat'\nparams.word = 'a'")
    bench(line, "--set", "word=$(echo b); `c` > d")
    seen = np.load("tool/seen.npz")
    assert seen["arguments"].tolist() == ["$(echo b); `c` > d", "X{1}"]
    assert seen["missing"].any() and (seen["missing"] == (seen["mask"][:, 1] == 0)).all()
    assert load_runs()["clusters_found"].item() == 10


@pytest.mark.parametrize(
    ("script", "settings", "error"),
    [
        ("print('last words'); sys.exit(4)", "", "exited with code 4"),
        ("print('last words')", "", "left no readable labels"),
        (
            "import time; print('last words', flush=True); time.sleep(99)",
            "timeout = 2",
            "time limit of 2 s",
        ),
    ],
)
@pytest.mark.slow
def test_a_program_that_fails_keeps_its_last_output(script, settings, error):
    bench(program(script, settings=settings), code=1)
    assert error in load_runs()["error"].item() and "last words" in load_runs()["error"].item()


def test_editing_a_programs_script_changes_its_revision():
    revisions = {(program(script), find_method("tool/tool.toml").revision) for script in "aab"}
    assert len(revisions) == 2


@pytest.mark.slow
def test_a_plugin_that_imports_torch_late_repeats_from_its_first_run():
    method = plugin("import torch; return torch.randint(10, (len(views[0]),))")
    line = f"run --methods {method} {ONE}"
    subprocess.run([sys.executable, "-m", "imvc.bench", *line.split()], check=True)
    bench(f"{line} --results again")
    assert load_runs()["nmi"].item() == load_runs("again")["nmi"].item()


def test_a_plugin_keeps_the_paths_it_adds():
    Path("lib").mkdir()
    Path("lib/faraway.py").write_text("K = 4")
    body = "import faraway; return np.arange(len(views[0])) % faraway.K"
    method = plugin(body, "lab/my.py", more="import sys; sys.path.append('lib')")
    bench(f"run --methods {method} {ONE}")
    assert load_runs()["clusters_found"].item() == 4 and "lib" not in sys.path
