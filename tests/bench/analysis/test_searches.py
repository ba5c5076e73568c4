"""A search is a record: later commands leave its row as it was."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from stored import said
from toys import bench, blobs

from imvc.bench import load_runs, plot, report

pytestmark = pytest.mark.slow
PLUGIN = """
import os
import numpy as np
from sklearn.cluster import KMeans

# Stands for what no run can know: a variable that the code names is part of its settings.
chance = os.environ


class M:
    '''Less noise is better, but with none it ends badly. The third trial has none.'''

    search_space = {"noise": [0.6, 0.0, 0.3]}
    loss_terms = {"a": "a", "b": "b"}

    def __init__(self, n_clusters, random_state=0, noise=0.6, epochs=8, a=1, b=1):
        self.count, self.seed, self.noise, self.epochs = n_clusters, random_state, noise, epochs

    def fit_predict(self, views, callback=None):
        if chance.get("FAIL") in (f"noise={self.noise:g}", f"epochs={self.epochs}"):
            raise FloatingPointError("it diverged")
        if chance.get("STOP") == f"{self.noise:g},{self.epochs}":
            raise KeyboardInterrupt
        points = np.nan_to_num(np.hstack(views))
        good = KMeans(self.count, n_init=1, random_state=0).fit_predict(points)
        rng = np.random.RandomState(self.seed)
        draws, wrong = rng.rand(len(good)), rng.randint(self.count, size=len(good))
        for epoch in range(1, self.epochs + 1):
            share = 0.9 if self.noise == 0 and epoch == self.epochs else self.noise
            labels = np.where(draws < share, wrong, good)
            callback(epoch, {"loss": 1}, lambda: labels)
        return labels
"""
RUN = "run --methods m.py:M --datasets d.npz --rates 0.3"


@pytest.fixture(autouse=True)
def files(sandbox):
    Path("m.py").write_text(PLUGIN)
    np.savez("d.npz", *blobs().views, labels=blobs().labels)


def written(folder="reports"):
    table = pd.read_csv(f"{folder}/table1.csv").fillna("")
    return table[["method", "d.npz ACC", "d.npz seeds", "d.npz flags"]].to_numpy().tolist()


def reported(options="", folder="reports"):
    bench(f"report {options}")
    return written(folder)


def test_run_and_report_agree_under_each_rule():
    shown = {}
    for select in ("agreement", "last"):
        bench(f"{RUN} --seeds 0-1 --tune 3 --select {select}")
        shown[select] = written()
        if select == "agreement":  # the other rule takes this winner, and says so
            assert reported("--select last")[0][0] == "M (tuned)"
            assert "Trials were compared at the checkpoint" in said("table1")
    assert shown["agreement"][0][1] > shown["last"][0][1] + 10
    assert all(reported(f"--select {select}") == rows for select, rows in shown.items())


def test_more_seeds_join_the_same_winner():
    bench(f"{RUN} --seeds 0-2 --tune 3")
    assert "3 trials: 3 stored, 0 to do" in bench(f"{RUN} --seeds 3-4 --tune 3").stderr
    assert [row[::2] for row in reported()] == [["M (tuned)", 5]]


def test_an_interrupted_search_leaves_the_finished_row(monkeypatch):
    line = f"{RUN} --seeds 0-2 --tune-fraction 0.25 --tune"
    bench(f"{line} 2")
    finished = written()
    monkeypatch.setenv("STOP", "0,8")
    bench(f"{line} 3", code=130)
    assert reported() == finished and "3 trials for M on d.npz at rate 0.3 is unfin" in said(
        "table1"
    )
    monkeypatch.delenv("STOP")
    bench(f"{line} 3")
    assert written() == reported() != finished and "unfinished" not in said("table1")


def test_the_trials_of_an_edit_hide_no_row(monkeypatch):
    line = f"{RUN} --seeds 0-1 --tune 3 --tune-fraction 0.25"
    bench(line)
    Path("m.py").write_text(f"{PLUGIN}# edited")
    monkeypatch.setenv("STOP", "0,2")
    bench(line, code=130)
    ((_, _, seeds, flags),) = reported()
    assert seeds == 2 and "Out of date" in flags


def test_a_failed_trial_has_lost_for_good_unless_it_is_forced(monkeypatch):
    Path("s.toml").write_text('methods="m.py:M"\ndatasets="d.npz"\nrates=0.3\nseeds="0-2"\ntune=3')
    with monkeypatch.context() as patch:
        patch.setenv("FAIL", "noise=0")
        bench("run --config s.toml")
    finished = written("reports/s")
    assert "3 trials: 3 stored, 0 to do" in bench("run --config s.toml").stderr
    bench(f"{RUN} --seeds 0 --set noise=0")  # the failed trial's id
    assert reported("--config s.toml", "reports/s") == finished
    bench("run --config s.toml")
    assert written("reports/s") == finished
    bench("run --config s.toml --force")
    assert written("reports/s")[0][1] > finished[0][1]


def test_a_search_whose_trials_all_failed_is_not_called_tuned(monkeypatch):
    line = f"{RUN} --seeds 0-1 --tune 3 --tune-fraction 0.25"
    with monkeypatch.context() as patch:
        patch.setenv("FAIL", "epochs=2")
        assert "is not tuned" in bench(line, code=1).stderr
    ((row, _, seeds, flags),) = reported("--no-marks")
    assert (row, seeds) == ("M", 2) and "all 3 trials failed" in flags
    assert "all 3 trials failed" in said("table1") and "Tuned without" not in said("table1")
    bench(line)
    assert [row[::3] for row in reported()] == [["M (tuned)", ""]]


def test_an_ablation_varies_the_tuned_model_and_adds_no_row():
    bench(f"{RUN} --seeds 0-1 --tune 3")
    main = written()
    ablate = "ablate m.py:M --datasets d.npz --rates 0.3 --seeds 0-1"
    bench(ablate)
    assert "3 trials: 3 stored" in bench(f"{ablate} --tune 3").stderr
    assert pd.read_csv("reports/table2.csv")["d.npz ACC"].iloc[-1] == main[0][1]
    bench("sweep m.py:M --datasets d.npz --rates 0.3 --seeds 0-1 --tune 3 --grid a=1,2")
    assert pd.read_csv("reports/sweep_a.csv")["d.npz ACC"][0] == main[0][1]
    bench("views m.py:M --datasets d.npz --rates 0.3 --seeds 0-1 --tune 3")
    assert pd.read_csv("reports/table3.csv")["d.npz ACC"][0] == main[0][1]
    assert reported("--against m.py:M") == main
    (points,) = plot("rates").values()
    assert points["row"].tolist() == ["M (tuned)"]
    kinds = load_runs()["kind"].value_counts().to_dict()
    assert kinds == {"ablate": 10, "tuned": 2, "sweep": 2, "trial": 1}


def test_rows_that_were_not_tuned_alike_say_so_everywhere():
    shutil.copy("d.npz", "e.npz")
    Path("n.py").write_text(Path("m.py").read_text().replace("class M", "class N"))
    where = "--datasets d.npz,e.npz --rates 0.3 --seeds 0"
    bench(f"run --methods graph,n.py:N --tune 2 {where}")
    bench(f"run --methods m.py:M --tune 3 {where}")
    bench("report --no-marks")
    for name in ("table1.tex", "summary.md", "captions/summary.tex", "index.html"):
        assert "M: 3 trials; the others: 2 trials" in Path("reports", name).read_text("utf-8")


def test_a_record_without_outcomes_takes_them_from_its_trials():
    bench(f"{RUN} --seeds 0-1 --tune 3 --select last")
    tables = report(select="last")
    (path,) = Path("results/studies").iterdir()
    record = json.loads(path.read_text())
    for search in record["searches"]:
        assert search.pop("rule") == "last" and search.pop("winner") == 1
        assert all(trial.pop("outcome") for trial in search["trials"])
    path.write_text(json.dumps(record))
    for name, table in report(select="last").items():
        pd.testing.assert_frame_equal(table, tables[name])
