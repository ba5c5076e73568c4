"""`bench leaderboard`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toys import bench, write_like

from imvc.bench import load_runs
from imvc.bench.commands.leaderboard import verifying
from imvc.bench.plan import protocol
from imvc.bench.plan.run_spec import digest
from imvc.datasets.catalogue import BOARD, CATALOGUE

pytestmark = pytest.mark.slow


@pytest.fixture
def first_view(checkout):
    return f"{checkout}/examples/first_view.py:FirstView"


def test_the_version_rises_with_the_protocol_the_datasets_and_their_preparation():
    data = {name: [CATALOGUE[name].views, CATALOGUE[name].prepare] for name in BOARD}
    assert len(data) == 16
    assert (protocol.VERSION, digest([protocol.PROTOCOL, data])) == (3, "c879e2bf0a894c20488c")


def test_a_narrowed_board_says_that_it_is_none_and_stores_nothing():
    printed = bench("leaderboard --datasets msrc,CUB").stdout
    assert "This is not the leaderboard: it has 2 of its 16 datasets." in printed
    assert f"(leaderboard {protocol.VERSION})" in Path("reports/leaderboard/scores.tex").read_text()
    assert len(pd.read_csv("reports/leaderboard/leaderboard.csv")) == len(protocol.METHODS)
    assert not Path("results").exists()
    assert "Unknown leaderboard dataset" in bench("leaderboard --datasets hdigit", code=2).stderr
    assert "Name one method" in bench("leaderboard all", code=2).stderr


def test_the_board_of_all_views_has_its_own_runs_and_the_page_lists_failed_trials(monkeypatch):
    monkeypatch.setattr("imvc.bench.render.report.Report.add_figure", lambda *_: None)
    printed = bench("leaderboard --datasets msrc,cub --views all").stdout
    assert "takes all views of each dataset" in printed
    assert re.search("n/a, for taking exactly two views: .*DIVIDE", printed)
    assert re.search("no shipped runs on all views: .*HSACC", printed)
    scores = pd.read_csv("reports/leaderboard_all_views/scores.csv", index_col="method")
    assert scores.loc["k-means", ["CUB seeds", "MSRC-v1 (views 0,1,2,3,4) seeds"]].tolist() == [
        3,
        3,
    ]
    bench("leaderboard --datasets 100leaves")
    failures = Path("reports/leaderboard/index.html").read_text("utf-8").partition('"failed">F')[2]
    assert re.search(r"LFIMVC.* on 100leaves at rate 0.5: \d of its 8 trials failed", failures)
    assert "<p>None.</p>" not in failures


def test_a_plugin_trains_alone_is_ranked_and_can_be_verified(real_data, first_view):
    line = f"leaderboard {first_view} --datasets msrc,cub --data-dir {real_data}"
    assert "lacks runs" in bench(f"{line} --verify 1", code=2).stderr
    printed = bench(line).stdout
    board = pd.read_csv("reports/leaderboard/leaderboard.csv", index_col="method")["rank"]
    assert len(board) == len(protocol.METHODS) + 1 and board.is_monotonic_increasing
    place = 1 + (board < board["FirstView"]).sum()  # equal ranks share a place
    assert printed.startswith(f"FirstView is in place {place} of {len(board)}")
    assert "untuned" not in printed and re.search("nothing to tune: .*FirstView", printed)
    assert set(load_runs()["method_title"]) == {"FirstView"} and len(load_runs()) == 6
    assert bench(f"{line} --verify 2").stdout.count("holds") == 2
    for path in Path("results/runs").iterdir():
        pd.read_parquet(path).assign(chosen_acc=0.99).to_parquet(path)
    assert "DIFFERS" in bench(f"{line} --verify 1", code=1).stdout


def test_another_copy_of_a_dataset_is_not_ranked(first_view):
    write_like(CATALOGUE["msrc"], Path("data/MSRC-v5.mat"))
    said = bench(f"leaderboard {first_view} --datasets msrc", code=2).stderr
    assert "Your copy of msrc is not the leaderboard's" in said
    assert not Path("results").exists()


PLUGIN = """
import numpy as np
from sklearn.cluster import KMeans
class Mine:
    revision = 1
    search_space = {"starts": [1, 2]}
    def __init__(self, n_clusters, random_state=0, starts=1):
        self.model = KMeans(n_clusters, n_init=starts, random_state=random_state)
    def fit_predict(self, views):
        assert views[0].shape[1] > 60, "too narrow"
        return self.model.fit_predict(np.nan_to_num(np.hstack(views)))
"""
DEEP_PLUGIN = """
from imvc.methods import HSACC
class Mine(HSACC):
    epochs, hidden, latent_dim, search_space = 2, (8,), 4, {}
"""


def edit_stored(part, change):
    for path in Path("results", part).glob("*.parquet"):
        change(pd.read_parquet(path)).to_parquet(path)


def test_verify_takes_failed_cells_and_refuses_other_code_under_one_revision(real_data):
    Path("my.py").write_text(PLUGIN)
    line = f"leaderboard my.py:Mine --datasets msrc,scgem --data-dir {real_data}"
    bench(line, code=1)
    assert bench(f"{line} --verify 3").stdout.count("same kind of processor: holds") == 3
    Path("my.py").write_text(PLUGIN + "# harmless, but not the sender's")
    assert "The code DIFFERS" in bench(f"{line} --verify 1", code=1).stdout


def test_verify_recomputes_each_score_and_falls_back_on_repeats_for_older_runs(real_data):
    Path("my.py").write_text(PLUGIN)
    line = f"leaderboard my.py:Mine --datasets msrc --data-dir {real_data}"
    bench(line)
    edit_stored("runs", lambda runs: runs.assign(instruction_set="other"))
    assert bench(f"{line} --verify 3").stdout.count("on other hardware") == 3
    edit_stored("runs", lambda runs: runs.assign(chosen_acc=runs["chosen_acc"] + 0.02))
    assert "A stored score DIFFERS" in bench(f"{line} --verify 1", code=1).stdout
    for path in [*Path("results/contingency").iterdir(), *Path("results/artefacts").iterdir()]:
        path.unlink()
    printed = bench(f"{line} --verify 3", code=1).stdout
    assert "No clusters are stored for 3" in printed and "+2.00 (p = 0): DIFFERS" in printed


def test_verify_holds_a_deep_method_to_its_first_losses(real_data):
    Path("my.py").write_text(DEEP_PLUGIN)
    line = f"leaderboard my.py:Mine --datasets scgem --data-dir {real_data} --device cpu"
    bench(line)
    edit_stored("history", lambda points: points.assign(value=points["value"] * (1 + 1e-5)))
    assert "differ by 1.0e-05: holds" in bench(f"{line} --verify 1").stdout
    edit_stored("history", lambda points: points.assign(value=points["value"] * 1.002))
    assert "differ by 2.0e-03: DIFFERS" in bench(f"{line} --verify 1", code=1).stdout


def test_the_mean_of_the_repeats_seldom_refuses_an_honest_store():
    moves = np.random.RandomState(0).normal(0, 2, (300, 12))
    honest, raised = (
        np.mean([not verifying._check_excess(list(x + added)).holds for x in moves])
        for added in (0, 3)
    )
    assert honest <= 0.02 and raised > 0.9
    assert verifying._check_excess(12 * [0.4]).holds


def test_the_board_takes_the_options_of_tables(monkeypatch):
    monkeypatch.setattr("imvc.bench.render.report.Report.add_figure", lambda *_: None)
    said = bench("leaderboard --datasets msrc,cub --metrics nmi --decimals 3").stdout
    assert "by NMI on 2 datasets" in said and "By ACC" in said and "By NMI" not in said
    assert re.search(r"\d\d\.\d{3} ±", Path("reports/leaderboard/scores.md").read_text("utf-8"))
