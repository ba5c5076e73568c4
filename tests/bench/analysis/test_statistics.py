from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from stored import fill, made_up, over_seeds, said
from toys import bench

from imvc.bench import report
from imvc.bench.analysis.significance import holm, t_estimate
from imvc.bench.plan.slots import Slot
from imvc.bench.store.studies import StudyRecord, write_study

BEST = [0.50, 0.60, 0.70, 0.80, 0.90]


def test_t_statistics_are_scipys():
    a, b = np.random.RandomState(0).randn(2, 5)
    ours, theirs = t_estimate(a - b), stats.ttest_rel(a, b)
    expected = [theirs.pvalue, *theirs.confidence_interval()]
    assert [ours.p, ours.low, ours.high] == pytest.approx(expected)


def test_holm():
    adjusted = holm(pd.Series([0.04, 0.01, np.nan, 0.03, 0.005, 0.9]))
    np.testing.assert_allclose(adjusted, [0.09, 0.04, np.nan, 0.09, 0.025, 0.9])


def test_table_1_marks_who_cannot_be_told_from_the_best():
    fill(
        over_seeds("best", BEST)
        # Always a little behind: only pairing by mask can tell.
        + over_seeds("behind", [0.489, 0.59, 0.691, 0.79, 0.888])
        + over_seeds("close", [0.55, 0.50, 0.75, 0.70, 0.92])
        + over_seeds("tied", BEST)
        + over_seeds("short", [0.1, 0.1])
    )
    rows = {
        line.split()[0]: line for line in bench("report").stdout.splitlines()[4:] if line.strip()
    }
    assert "≈" in rows["CLOSE"] and "≈" in rows["TIED"] and "≈" not in rows["SHORT"]
    assert "≈" not in rows["0.5"] and "BEHIND" in rows["0.5"] and "≈" not in rows["BEST"]
    assert "no difference is tested or claimed for SHORT." in said("table1")
    tests = pd.read_csv("reports/table1_tests.csv").query("Metric == 'ACC'").set_index("Method")
    assert tests.loc["BEHIND", "p (Holm)"] == pytest.approx(6 * tests.loc["BEHIND", "p"], 1e-4)


def test_with_two_seeds_nothing_is_claimed():
    fill(over_seeds("a", [0.9, 0.9]) + over_seeds("b", [0.1, 0.1]))
    text = bench("report").stdout
    assert "no difference is tested" in text and "≈" not in text
    assert "table1_tests" not in report()


def test_ranks_share_ties_and_leave_out_a_method_with_under_half_of_the_datasets():
    scores = {
        "mfeat": {"a": 0.9, "b": 0.5, "c": 0.5, "d": 1},
        "cub": {"a": 0.2, "b": 0.3, "c": 0.1},
        "msrc": {"a": 0.3, "b": 0.2, "c": 0.1},
    }
    fill(made_up(m, acc, dataset=name) for name, own in scores.items() for m, acc in own.items())
    ranks = report()["table1_ranks"]
    assert dict(zip(ranks["Method"], ranks["ACC"], strict=True)) == pytest.approx(
        {"A": 4 / 3, "B": 5.5 / 3, "C": 8.5 / 3}
    )


def test_term_effects_have_intervals_over_seeds():
    gains = [4.0, 5.0, 9.0]
    subsets = [{"x": bool(n & 1), "y": bool(n & 2), "z": bool(n & 4)} for n in range(1, 8)]
    records, slots = [], []
    for (seed, gain), terms in product(enumerate(gains), subsets):
        acc = 10 * seed + gain * terms["x"] + 2 * terms["y"]
        records.append(made_up("a", acc / 100, seed, overrides=terms))
        slots.append(Slot("a", records[-1].row["run_id"], terms=terms))
    write_study(fill(records), StudyRecord("ablate", None, "bench ablate a", slots))
    effects = report()["table2_effects"].query("Metric == 'ACC'").set_index("Term")
    assert effects["Gain"].tolist() == pytest.approx([6, 2, 0]) and set(effects["Seeds"]) == {3}
    interval = stats.ttest_1samp(gains, 0).confidence_interval()
    assert effects.loc["X", ["95% low", "95% high"]].tolist() == pytest.approx(list(interval))
