"""`bench paper`."""

import getpass
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toys import bench, blobs, write_like

from imvc.bench import load_runs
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


def pages_of_floats(name):
    labels = Path(f"paper/{name}.aux").read_text("latin-1")
    return map(int, re.findall(r"\\newlabel\{(?:tab|fig):.*?\}\{\{.*?\}\{(\d+)\}", labels))


def test_a_paper_shows_one_model_holds_no_path_and_is_made_again(monkeypatch):
    here = Path.cwd()
    line = f"paper {here}/lab/duet.py:Duet --datasets {here}/a.npz,b.npz --rivals kmeans --tune 3"
    assert re.search(r"DUET_2 +\d+ +0 ", bench(f"{line} --dry-run").stdout)
    assert not Path("paper").exists() and not Path("results").exists()
    bench(line)
    main, ablation = (pd.read_csv(f"paper/{name}.csv") for name in ("table1", "ablation"))
    assert main["method"].tolist() == ["k-means", "DUET_2"]
    assert main["a.npz ACC"][1] == ablation["a.npz ACC"].iloc[-1]
    runs = load_runs().query("method_title == 'DUET_2' and dataset == 'a.npz' and rate == 0.5")
    kept = runs["params"].str.extract(r'"keep":(\d)')[0].groupby(runs["kind"]).agg(set)
    assert kept["tuned"] == kept["ablate"] == kept["sweep"] != {"1"}

    text = Path("paper/experiments.md").read_text("utf-8")
    lead = round(main["a.npz ACC"][1], 1) - round(main["a.npz ACC"][0], 1)
    assert f"Lead over best rival | {lead:+z.1f} |" in text
    assert "Of the 2 comparisons with a rival on a dataset that share 3 seeds" in text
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
            last_page = int(re.search(r"\((\d+) pages", log)[1])
            assert max(pages_of_floats(name)) < last_page  # none is among the references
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


def test_what_a_method_cannot_give_is_left_out_with_its_reason(checkout, real_data):
    Path("paper").mkdir()
    Path("paper/main.tex").write_text("mine")
    plugin = f"{checkout}/examples/first_view.py:FirstView"
    said = bench(f"paper {plugin} --datasets msrc --data-dir {real_data}").stderr
    for part in ("ablation", "sensitivity", "convergence", "ranking"):
        assert f"Left out: {part}, since" in said
    assert set(load_runs()["method_title"]) == {"FirstView"}
    assert len(pd.read_csv("paper/table1.csv")) == 26
    assert next(Path("paper/moved-aside").rglob("main.tex")).read_text() == "mine"
    assert "have no runs at other rates: " in Path("paper/notes.tex").read_text()


def test_a_built_in_method_gets_the_counterparts_of_its_own_paper(monkeypatch):
    monkeypatch.setitem(vars(CATALOGUE["caltech101_20"]), "n_samples", 100)
    write_like(CATALOGUE["caltech101_20"], Path("data/Caltech101-20.mat"))
    grids = [{"lambda_rec": [0.1, 1], "lambda_inf": [0.1, 1]}, {"lambda_mmd": [0.1, 1]}]
    monkeypatch.setattr("imvc.methods.HSACC.sweeps", grids)
    quick = "--set epochs=2 --set hidden=4 --set batch_size=8 --set latent_dim=4 --seeds 0"
    bench(f"paper hsacc --datasets caltech101_20 --tune 1 {quick}")
    assert len(pd.read_csv("paper/ablation.csv")) == 15
    for name in ("sensitivity_bars", "sensitivity_2", "convergence", "tsne"):
        assert Path(f"paper/{name}.pdf").exists()
    assert "no run on this data: Random, k-means" in Path("paper/experiments.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("paper", "Name one method"),
        ("paper graph,kmeans", "Name one method"),
        ("paper graph --rivals graph", "own method"),
        ("paper graph --datasets a.npz --rivals kmean", "Did you mean"),
        ("paper --config table2", 'kind "run"'),
    ],
)
def test_bad_input_is_refused_before_any_training(line, cause):
    assert cause in bench(line, code=2).stderr and not Path("results").exists()
