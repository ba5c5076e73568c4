"""`bench paper`."""

import getpass
import hashlib
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toys import bench, blobs, write_like

from imvc.bench import load_runs
from imvc.bench.analysis.baselines import board_entries
from imvc.bench.analysis.cells import arrange
from imvc.bench.analysis.ranking import rank
from imvc.bench.commands.paper.command import _Stages
from imvc.bench.commands.paper.field import default_field
from imvc.bench.commands.paper.request import read_request
from imvc.bench.plan.checkpoints import PEAK
from imvc.datasets.catalogue import CATALOGUE

pytestmark = pytest.mark.slow
PLUGIN = """
import numpy as np
from helper import joined
from sklearn.cluster import KMeans


class Duet:
    title = "DUET_2"
    loss_terms = {"a": "lambda_a", "b": "lambda_b"}
    search_space = {"keep": [2, 5]}

    def __init__(self, n_clusters, random_state=0, lambda_a=1.0, lambda_b=1.0, keep=1, epochs=4):
        self.count, self.keep, self.epochs = n_clusters, keep, epochs
        self.weights = lambda_a, lambda_b

    def fit_predict(self, views, callback=None):
        self.embedding_ = joined(views, self.weights, self.keep)
        labels = KMeans(self.count, n_init=1, random_state=0).fit_predict(self.embedding_)
        for epoch in range(1, self.epochs + 1):
            callback(epoch, {"a": 1 / epoch}, lambda: (labels, self.embedding_))
        return labels
"""
HELPER = """
import numpy as np

def joined(views, weights, keep):
    return np.hstack([w * np.nan_to_num(x[:, :keep]) for w, x in zip(weights, views)])
"""


PRIVATE = """
class Duet:
    def __init__(self, n_clusters, weights=""):
        self.weights = weights

    def unsupported(self, view_dims, mask):
        type(self).calls = calls = getattr(self, "calls", 0) + 1
        return f"it cannot use {self.weights}" if calls == 2 else None

    def fit_predict(self, views):
        for name in (".env", "lab/sent.json", self.weights):
            open(name).close()
        return [row % 3 for row in range(len(views[0]))]
"""
STUDY = """
methods = ["graph", "lab/duet.py:Duet"]
datasets = ["a.npz", "b.npz"]
rates = [0.4, 0.6]
seeds = [0]
tune = 2
set = { "graph.n_neighbors" = 3 }

[paper]
ablation_datasets = ["a.npz", "b.npz"]
variants = { "Two features" = { keep = 2 } }
grids = [{ keep = [1, 3] }]
"""


@pytest.fixture
def no_pictures(monkeypatch):
    """Drawing takes most of a small paper's time. Gives each figure's numbers instead."""
    numbers = {}

    def add_figure(report, name, drawing, command):
        numbers[name] = drawing.data

    monkeypatch.setattr("imvc.bench.render.report.Report.add_figure", add_figure)
    return numbers


@pytest.fixture(autouse=True)
def files(sandbox, monkeypatch):
    monkeypatch.setattr("imvc.bench.analysis.embedding.MOST_POINTS", 60)
    Path("lab").mkdir()
    Path("lab/duet.py").write_text(PLUGIN)
    Path("lab/helper.py").write_text(HELPER)
    for seed, name in enumerate("ab"):
        np.savez(name, *blobs(60, seed=seed).views, labels=blobs(60).labels)


def compiled(name):
    """Returns LaTeX's log."""
    for program in ("pdflatex", "bibtex", "pdflatex", "pdflatex"):
        done = subprocess.run([program, name], cwd="paper", capture_output=True, input=b"")
        assert done.returncode == 0, done.stdout[-1500:]
    return Path(f"paper/{name}.log").read_text("latin-1")


def pages_of_labels(name):
    labels = Path(f"paper/{name}.aux").read_text("latin-1")
    found = re.findall(r"\\newlabel\{(.*?)\}\{\{.*?\}\{(\d+)\}", labels)
    return {label: int(page) for label, page in found}


def test_a_paper_shows_one_model_holds_no_path_and_is_made_again(monkeypatch, request):
    here = Path.cwd()
    line = f"paper {here}/lab/duet.py:Duet --datasets {here}/a.npz,b.npz --rivals kmeans --tune 3"
    assert re.search(r"DUET_2 +\d+ +0 ", bench(f"{line} --dry-run").stdout)
    assert not Path("paper").exists() and not Path("results").exists()
    said = bench(line).stderr
    assert "Stage 5 of 5: the sensitivity grid." in said and "ACC" not in said
    main, ablation = (pd.read_csv(f"paper/{name}.csv") for name in ("table1", "ablation"))
    assert main["method"].tolist() == ["k-means", "DUET_2"]
    assert main["a.npz ACC"][1] == ablation["a.npz ACC"].iloc[-1]
    runs = load_runs().query("method_title == 'DUET_2' and dataset == 'a.npz' and rate == 0.5")
    kept = runs["params"].str.extract(r'"keep":(\d)')[0].groupby(runs["kind"]).agg(set)
    assert kept["tuned"] == kept["ablate"] == kept["sweep"] != {"1"}

    text = Path("paper/experiments.md").read_text("utf-8")
    lead = round(main["a.npz ACC"][1], 1) - round(main["a.npz ACC"][0], 1)
    assert f"Lead over best rival | {lead:+z.1f} |" in text
    assert "Of 2 tests against a rival" in text
    assert pd.read_csv("paper/cost.csv")["MB"].ge(0).all()
    notes = Path("paper/notes.tex").read_text("utf-8")
    assert "tab:ablation" in notes and notes.count("Under the sample mask") == 1
    assert text.count(" (one thread)") == 1  # of many runs on one machine
    figures = {"rates", "completeness", "sensitivity", "convergence", "tsne"}
    assert set(re.findall(r"\((\w+)\.png\)", text)) == figures
    captions = re.findall(r"\\caption\{(.*)\}", Path("paper/experiments.tex").read_text("utf-8"))
    assert len(captions) == 10 and max(len(caption.split()) for caption in captions) <= 60
    for path in filter(Path.is_file, Path("paper").rglob("*")):
        content = path.read_bytes()
        assert str(here).encode() not in content and f"/{getpass.getuser()}".encode() not in content

    if shutil.which("pdflatex"):
        for name in ("main", "main_one_column"):
            log = compiled(name)
            assert not re.search("Overfull|too large|undefined", log)
            pages = pages_of_labels(name)
            references = pages.pop("after:experiments")
            assert pages.pop("tab:settings", references + 1) > references > max(pages.values())
    request.getfixturevalue("no_pictures")
    assert "training takes" not in bench(line).stderr

    monkeypatch.chdir(shutil.copytree("paper/reproduce", "elsewhere/deep"))
    shutil.rmtree(here / "lab")
    for name in ("a.npz", "b.npz"):
        assert f"`{name}`" in Path("README.md").read_text()
        shutil.move(here / name, name)
    bench(re.search(r"^bench (.*)", Path("README.md").read_text(), re.M)[1])
    expected = list(Path("expected").iterdir())
    assert len(expected) == 3
    assert all(x.read_text() == Path("again", x.name).read_text() for x in expected)
    assert " 0 to do" in bench("run --config studies/ablation.toml --dry-run").stdout


def test_the_default_field_is_printable_and_what_is_left_out_is_named(
    checkout, real_data, no_pictures
):
    plugin = f"{checkout}/examples/first_view.py:FirstView"
    said = bench(f"paper {plugin} --datasets msrc --rates 0.5,0.9 --data-dir {real_data}").stderr
    for part in ("ablation", "sensitivity", "convergence", "ranking"):
        assert f"Left out: {part}, since" in said
    assert set(load_runs()["method_title"]) == {"FirstView"}
    main, everyone = (pd.read_csv(f"paper/{name}.csv") for name in ("table1", "all_scores"))
    assert main["rate"].eq(0.5).sum() == 11 and everyone["rate"].eq(0.5).sum() == 26
    assert set(pd.read_csv("paper/table1_tests.csv")["Method"]) < set(main["method"])
    table = Path("paper/table1.md").read_text("utf-8")
    assert "| 0.5, deep | DIVIDE (AAAI’24)" in table and table.count("Lead over") == 1
    assert re.search(r"no runs: .*NEMO.* at rate 0.9", table)
    assert "| 2, 3 of 5 |" in Path("paper/datasets.md").read_text("utf-8")
    cost = pd.read_csv("paper/cost.csv")
    assert len(cost) == 11 and cost["Seconds"].gt(0).all()
    drawn = no_pictures["rates"]["row"]
    assert "DIVIDE" in set(drawn) and "Random" not in set(drawn)


def test_the_default_field_holds_the_best_of_the_board_but_for_the_method_itself():
    best, second = (x.row.method for x in rank(arrange(board_entries(), PEAK), "acc").ranked[:2])
    field = default_field(own=second)
    assert len(field) == 10 and best in field and not {second, "random"} & set(field)


def test_only_what_is_not_shipped_is_trained_and_only_for_the_main_table(real_data):
    def planned(rivals, **flags):
        request = read_request(
            "lab/duet.py:Duet", rivals, datasets="msrc", data_dir=real_data, **flags
        )
        stages = _Stages(request)
        theirs = {name: x for name, x in stages.studies.items() if name.endswith("_rivals")}
        return stages.field, {name: [x.method for x in y.methods] for name, y in theirs.items()}

    field, trained = planned("DIVIDE,proimp,nemo", tune=1)
    assert (field.shipped, field.further, trained) == (["divide", "proimp", "nemo"], [], {})
    field, trained = planned("board,graph", set={"graph.n_neighbors": 5}, tune=1)
    assert "graph" not in [*field.shipped, *field.further] and "nemo" in field.shipped
    assert trained == {"main_rivals": ["graph"]}
    _, trained = planned("kmeans", rival_curves=True, tune=1)
    assert trained == {"rates_rivals": ["kmeans"]}


def test_the_study_file_chooses_variants_datasets_and_grid_at_one_rate(no_pictures):
    Path("study.toml").write_text(STUDY)
    bench("paper --config study.toml --metrics nmi --decimals 3")
    ablation = pd.read_csv("paper/ablation.csv")
    assert ablation["Model"].tolist() == ["M-1", "M-2", "Two features", "M-3"]
    assert ablation[["a.npz NMI", "b.npz NMI"]].notna().all(axis=None)
    assert set(ablation["rate"]) == {0.6} == set(pd.read_csv("paper/sensitivity.csv")["rate"])
    text = Path("paper/experiments.md").read_text("utf-8")
    assert "by epoch of DUET_2 on a.npz at rate 0.6" in text
    assert "We run Graph with n_neighbors=3" in text and "tuned)" not in text
    assert "At rate 0.4, " in text and "At rate 0.6, " in text
    assert re.search(r"The main table has keep = \d \(chosen by the tuning\)\.", text)
    assert re.search(r"has an NMI of \d+\.\d{3},", text)
    again = read_request(config="paper/reproduce/paper.toml").options
    assert again.variants == {"Two features": {"keep": 2}} and again.grids == [{"keep": [1, 3]}]


def test_nothing_private_enters_the_folder(no_pictures):
    for folder in ("2023", "2024", "alice", "paper/moved-aside/old"):
        Path(folder).mkdir(parents=True)
    Path("a.npz").rename("2023/d.npz")
    Path("b.npz").rename("2024/d.npz")
    for name in (
        ".env",
        "alice/w.txt",
        "lab/sent.json",
        "paper/main.tex",
        "paper/moved-aside/old/x",
    ):
        Path(name).write_text("{}" if "sent" in name else "Alice's secret")
    Path("lab/duet.py").write_text(PRIVATE)
    here = Path.cwd()
    said = bench(
        f"paper lab/duet.py:Duet --datasets 2023/d.npz,{here}/2024/d.npz --rivals random --tune 1 "
        f"--seeds 0 --set weights={here}/alice/w.txt --include lab/sent.json"
    ).stderr
    assert "Copied for reviewers: lab/duet.py, lab/sent.json." in said and ".env, " in said
    for path in filter(Path.is_file, Path("paper").rglob("*")):
        assert not re.search(f"(?i)alice|{re.escape(here.name)}", path.read_text("utf-8")), path
    assert "weights = w.txt" in Path("paper/experiments.md").read_text("utf-8")
    assert "cannot use w.txt" in Path("paper/table1.md").read_text("utf-8")
    readme = Path("paper/reproduce/README.md").read_text()
    secret = hashlib.sha256(b"Alice's secret").hexdigest()
    assert f"| `.env` | `{secret}` |" in readme and f"| `w.txt` | `{secret}` |" in readme
    assert "`2023/d.npz`" in readme and "`2024/d.npz`" in readme
    datasets = tomllib.loads(Path("paper/reproduce/paper.toml").read_text())["datasets"]
    assert datasets == ["./2023/d.npz", "./2024/d.npz"]
    kept = {path.name for path in Path("paper-moved-aside").rglob("*") if path.is_file()}
    assert kept == {"main.tex", "x"}


def test_plugins_of_one_folder_stay_together_though_only_one_reads_a_file_above_it(no_pictures):
    Path("notes.txt").touch()
    rival = PLUGIN.replace("Duet", "Solo").replace("DUET_2", "SOLO")
    Path("lab/solo.py").write_text(f"{rival}\nopen('notes.txt').close()")
    bench("paper lab/duet.py:Duet --datasets a.npz --rivals lab/solo.py:Solo --tune 1 --seeds 0")
    folder = Path("paper/reproduce")
    copied = {path.relative_to(folder).as_posix() for path in folder.rglob("*.py")}
    assert copied == {"lab/duet.py", "lab/solo.py", "lab/helper.py"}
    assert "`notes.txt`" in (folder / "README.md").read_text()


def test_the_folder_is_the_old_paper_after_an_interrupt_or_an_edit(no_pictures, monkeypatch):
    def contents():
        return {x: x.read_bytes() for x in Path("paper").rglob("*") if x.is_file()}

    def interrupt(*_):
        raise KeyboardInterrupt

    line = "paper lab/duet.py:Duet --datasets a.npz --rivals random --tune 1 --seeds 0"
    bench(line)
    old = contents()
    with monkeypatch.context() as patch:
        patch.setattr("imvc.bench.commands.paper.command._write_text", interrupt)
        bench(f"{line} --decimals 3", code=130)
    assert contents() == old
    editing = 'self.weights = lambda_a, lambda_b; print("#", file=open("lab/helper.py", "a"))'
    Path("lab/duet.py").write_text(PLUGIN.replace("self.weights = lambda_a, lambda_b", editing))
    assert "was edited, while this command ran" in bench(line, code=2).stderr
    assert contents() == old


def test_a_built_in_method_gets_the_counterparts_of_its_own_paper(monkeypatch, no_pictures):
    monkeypatch.setitem(vars(CATALOGUE["caltech101_20"]), "n_samples", 100)
    write_like(CATALOGUE["caltech101_20"], Path("data/Caltech101-20.mat"))
    grids = [{"lambda_rec": [0.1, 1], "lambda_inf": [0.1, 1]}, {"lambda_mmd": [0.1, 1]}]
    monkeypatch.setattr("imvc.methods.HSACC.sweeps", grids)
    quick = "--set epochs=2 --set hidden=4 --set batch_size=8 --set latent_dim=4 --seeds 0"
    bench(f"paper hsacc --datasets caltech101_20 --tune 1 {quick}")
    assert len(pd.read_csv("paper/ablation.csv")) == 15
    assert {"sensitivity_bars", "sensitivity_2", "convergence", "tsne"} <= no_pictures.keys()
    assert "no run on this data: k-means, " in Path("paper/experiments.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("paper", "Name one method"),
        ("paper graph,kmeans", "Name one method"),
        ("paper graph --rivals graph", "own method"),
        ("paper graph --datasets a.npz --rivals kmean", "Did you mean"),
        ("paper graph --datasets a.npz --include nothing.pt", "no file nothing.pt"),
        ("paper --config table2", 'kind "run"'),
    ],
)
def test_bad_input_is_refused_before_any_training(line, cause):
    assert cause in bench(line, code=2).stderr and not Path("results").exists()
