import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from stored import fill, over_seeds, said
from toys import bench

from imvc.bench import report
from imvc.bench.analysis.cells import with_scores
from imvc.bench.analysis.labelling import arrange
from imvc.bench.analysis.ranking import verdicts
from imvc.bench.analysis.significance import pair_tests
from imvc.bench.render.figures.standing import standing_figure
from imvc.bench.render.verdict import test_sentence as sentence
from imvc.datasets.catalogue import SUITE

NOISE = np.random.RandomState(0).normal(0, 0.004, (8, 4, 3))


def board(levels, datasets):
    return [
        run
        for place, dataset in enumerate(SUITE[:datasets])
        for row, (name, level) in enumerate(levels.items())
        for run in over_seeds(name, level + NOISE[place, row], dataset=dataset)
    ]


def verdict_of(records):
    store = fill(records)
    (found,) = verdicts(with_scores(arrange(store.runs().assign(doubt=None)), "last"), "acc")
    return found


def test_two_rows_get_scipys_paired_test():
    scores = np.random.RandomState(0).randn(5, 2)
    ours, theirs = pair_tests(scores), stats.ttest_rel(*scores.T)
    expected = [theirs.pvalue, *theirs.confidence_interval()]
    assert [ours[name][0, 1] for name in ("p_holm", "low", "high")] == pytest.approx(expected)


def test_equal_methods_with_unequal_spreads_are_seldom_called_worse():
    tables = np.random.RandomState(0).randn(300, 3, 15) * np.geomspace(0.2, 3, 15)
    wrong = [(pair_tests(x)["p_holm"][x.mean(axis=0).argmax()] < 0.05).any() for x in tables]
    assert np.mean(wrong) <= 0.05


def test_the_best_is_found_on_the_shared_masks():
    fill(over_seeds("a", [0.8, 0.81, 0.82]) + over_seeds("b", [0.9, 0.91, 0.92, 0.3, 0.3]))
    tests = report()["table1_tests"]
    assert set(tests["Best"]) == {"B"} and tests["Below the best"][0] == pytest.approx(10)
    assert "**66.60" in said("table1")


def test_of_rows_that_beat_each_other_in_a_circle_only_the_highest_mean_is_bold():
    scores = {"a": [0.7, 0.8, 0.75], "b": [0.78], "c": [0.79, 0.6, 0.7], "d": [0.1, 0.1, 0.1]}
    fill([run for name, accs in scores.items() for run in over_seeds(name, accs)])
    report(metrics="acc")
    assert re.findall(r"(\*\*|<u>)(\d+)", said("table1")) == [("<u>", "75"), ("**", "78")]


def test_against_a_named_method():
    fill(board({"a": 0.9, "b": 0.5, "c": 0.5, "d": 0.1}, 1))
    tests = report(against="b", metrics="acc")["table1_tests"]
    marks = [line.partition("<sup>")[2][:1] for line in said("table1").splitlines() if "±" in line]
    assert set(tests["Best"]) == {"B"} and marks[-4:] == ["+", "", "≈", ""]
    assert "Did you mean" in bench("report --against bb", code=2).stderr


@pytest.mark.slow
def test_the_summary_ranks_counts_and_tests():
    fill(board({"a": 0.9, "b": 0.9, "c": 0.5}, 6) + board({"partial": 0.95}, 1))
    summary = report()["summary"].set_index("method")
    assert summary.loc["C", ["rank", "wins", "ties", "losses"]].tolist() == [3, 0, 0, 6]
    assert summary["ties"].max() == 6 and "PARTIAL" in said("summary")
    assert summary.loc["C", "mean"] == pytest.approx(50 + 100 * NOISE[:6, 2].mean())
    assert (
        49.5 < summary.loc["C", "low"] < summary.loc["C", "mean"] < summary.loc["C", "high"] < 50.5
    )
    means = (NOISE[:6, :3].mean(axis=2) + np.array([0.9, 0.9, 0.5])).T
    assert summary["p_ranks"].iloc[0] == pytest.approx(stats.friedmanchisquare(*means).pvalue)
    # Demšar's Table 5 has q = 2.343 for three methods.
    assert summary["critical_difference"].iloc[0] == pytest.approx(2.343 * (12 / 36) ** 0.5, 1e-3)
    assert Path("reports/summary_ranks.pdf").exists()


def test_a_mean_without_an_interval_is_drawn_hollow():
    rows = pd.DataFrame(
        {"mean": [60, 55], "low": [59, np.nan], "high": [61, np.nan], "rank": [1, 2], "record": ""},
        index=["Five seeds", "One seed"],
    )
    figure = standing_figure(rows, "acc")
    drawn = {x.get_fillstyle(): np.nansum(x.get_xdata()) for x in figure.axes[0].lines}
    assert drawn == {"full": 60, "none": 55}
    assert "too few seeds" in figure.legends[0].get_texts()[0].get_text()
    assert not standing_figure(rows[:1], "acc").legends


@pytest.mark.parametrize(
    ("datasets", "expected"),
    [(4, "ranks are not tested"), (5, "cannot reach 0.05"), (6, "tells the two apart")],
)
def test_too_few_datasets_are_said_to_be_so(datasets, expected):
    assert expected in sentence(verdict_of(board({"a": 0.9, "b": 0.5}, datasets)))
