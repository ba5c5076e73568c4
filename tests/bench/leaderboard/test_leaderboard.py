"""`bench leaderboard`."""

from pathlib import Path

import pandas as pd
import pytest
from toys import bench, write_like

from imvc.bench import load_runs
from imvc.bench.plan import protocol
from imvc.bench.plan.spec import digest
from imvc.datasets.catalogue import BOARD, CATALOGUE

pytestmark = pytest.mark.slow


@pytest.fixture
def first_view(checkout):
    return f"{checkout}/examples/first_view.py:FirstView"


def test_the_version_rises_with_the_protocol_the_datasets_and_their_preparation():
    data = {name: [CATALOGUE[name].views, CATALOGUE[name].prepare] for name in BOARD}
    assert len(data) == 16
    assert (protocol.VERSION, digest([protocol.PROTOCOL, data])) == (2, "b1c485029ae3a3129376")


def test_a_narrowed_board_says_that_it_is_none_and_stores_nothing():
    printed = bench("leaderboard --datasets msrc,CUB").stdout
    assert "This is not the leaderboard: it has 2 of its 16 datasets." in printed
    assert f"(leaderboard {protocol.VERSION})" in Path("reports/leaderboard/scores.tex").read_text()
    assert len(pd.read_csv("reports/leaderboard/leaderboard.csv")) == len(protocol.METHODS)
    assert not Path("results").exists()
    assert "Unknown leaderboard dataset" in bench("leaderboard --datasets hdigit", code=2).stderr
    assert "Name one method" in bench("leaderboard all", code=2).stderr


def test_a_plugin_trains_alone_is_ranked_and_can_be_verified(real_data, first_view):
    line = f"leaderboard {first_view} --datasets msrc,cub --data-dir {real_data}"
    assert "lacks runs" in bench(f"{line} --verify 1", code=2).stderr
    printed = bench(line).stdout
    board = pd.read_csv("reports/leaderboard/leaderboard.csv", index_col="method")["rank"]
    assert len(board) == len(protocol.METHODS) + 1 and board.is_monotonic_increasing
    place = 1 + (board < board["FirstView"]).sum()  # equal ranks share a place
    assert printed.startswith(f"FirstView (untuned) is in place {place} of {len(board)}")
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
