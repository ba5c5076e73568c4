"""The verdict across datasets, and the marks of one dataset."""

import re
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from stored import cells_of, fill, made_up, over_seeds, said
from toys import bench

from imvc.bench import report
from imvc.bench.analysis.baselines import board_entries
from imvc.bench.analysis.cells import arrange
from imvc.bench.analysis.confidence_set import confidence_set_p, place_intervals, signed_ranks
from imvc.bench.analysis.ranking import rank
from imvc.bench.analysis.results import Results
from imvc.bench.analysis.significance import pair_tests
from imvc.bench.plan.checkpoints import PEAK
from imvc.bench.render.verdict import place_sentences, verdict_sentences
from imvc.datasets.catalogue import BOARD

NOISE = np.random.RandomState(0).normal(0, 0.004, (16, 4, 3))


def board(levels, datasets, start=0):
    return [
        run
        for place, dataset in list(enumerate(BOARD))[start:datasets]
        for row, (name, level) in enumerate(levels.items())
        for run in over_seeds(name, level + NOISE[place, row], dataset=dataset)
    ]


def ranking_of(records, against=None):
    cells = cells_of(records)
    return rank(cells, "acc", next((x for x in cells.rows if x.method == against), None))


def ranks(ranking):
    return {each.row.method: each.rank for each in ranking.ranked}


def test_two_rows_get_scipys_paired_test():
    scores = np.random.RandomState(0).randn(5, 2)
    ours, theirs = pair_tests(scores), stats.ttest_rel(*scores.T)
    mean, margin = ours.mean[0, 1], ours.margin[0, 1]
    expected = [theirs.pvalue, *theirs.confidence_interval()]
    assert [ours.p_holm[0, 1], mean - margin, mean + margin] == pytest.approx(expected)


def test_equal_methods_with_unequal_spreads_are_seldom_called_worse():
    tables = np.random.RandomState(0).randn(300, 3, 15) * np.geomspace(0.2, 3, 15)
    wrong = [(pair_tests(x).p_holm[x.mean(axis=0).argmax()] < 0.05).any() for x in tables]
    assert np.mean(wrong) <= 0.05


def test_bold_is_the_highest_number_while_tests_pair_by_mask():
    fill(over_seeds("a", [0.8, 0.81, 0.82]) + over_seeds("b", [0.9, 0.91, 0.92, 0.3, 0.3]))
    tests = report(metrics="acc")["table1_tests"]
    assert set(tests["Best"]) == {"A"} and tests["Below the best"][0] == pytest.approx(-10)
    assert "**81.00 ± 1.00**" in said("table1") and "33.42</u><sup>+</sup>" in said("table1")


def test_one_note_names_the_rows_with_few_seeds_and_no_mark_is_a_number():
    scores = {"a": [0.7, 0.8, 0.75], "b": [0.74], "c": [0.79, 0.6, 0.7], "d": [0.1, 0.1]}
    fill([run for name, accs in scores.items() for run in over_seeds(name, accs)])
    report(metrics="acc")
    text = said("table1")
    assert re.findall(r"(\*\*|<u>)(\d+)", text) == [("**", "75"), ("<u>", "74")]
    assert "Seeds, where fewer than 3: 1 for B; 2 for D." in text and "claimed for B, D." in text
    assert not re.search(r"<sup>[^<]*[\d?]|\[\d", text)


def test_against_a_named_method():
    fill(board({"a": 0.9, "b": 0.5, "c": 0.5, "d": 0.1}, 1))
    tests = report(against="b", metrics="acc")["table1_tests"]
    marks = [line.partition("<sup>")[2][:1] for line in said("table1").splitlines() if "±" in line]
    assert set(tests["Best"]) == {"B"} and marks[-4:] == ["+", "", "≈", ""]
    assert "Did you mean" in bench("report --against bb", code=2).stderr


def test_with_no_holes_the_rank_is_the_mean_rank_and_the_tests_are_scipys():
    levels = {"a": 0.9, "b": 0.9, "c": 0.5, "d": 0.5}
    ranking = ranking_of(board(levels, 9), against="a")
    means = NOISE[:9].mean(axis=2) + list(levels.values())
    expected = dict(zip(levels, stats.rankdata(-means, axis=1).mean(axis=0), strict=True))
    assert ranks(ranking) == pytest.approx(expected)
    leader = means[:, list(levels).index(ranking.rival.method)]
    for each in ranking.others:
        own = means[:, list(levels).index(each.row.method)]
        assert each.p == pytest.approx(stats.wilcoxon(own, leader).pvalue)
        assert ranking.places[each.row][0] <= each.rank <= ranking.places[each.row][1]
    assert [each.p_holm for each in ranking.others[1:]] == pytest.approx([3 / 256] * 2)
    ranking = ranking_of([])
    assert list(ranking.places.values()) == [(1, 2), (1, 2), (3, 4), (3, 4)]
    first, second, *rest = (each.row.name for each in ranking.ranked)
    assert verdict_sentences(ranking) == [
        f"{first} ranks first of 4 methods by ACC on 9 datasets at rate 0.5, and cannot be told "
        f"apart from {second}.",
        f"Losses across datasets rule out as the best: {' and '.join(rest)}.",
    ]


def sheet_leads():
    scores = np.array(
        [
            [80, 62, 91, 45, 70, 55, 66, 83],
            [78, 65, 90, 41, 72, 50, 66, 77],
            [70, 55, 88, 42, 61, 49, 59, 75],
            [60, 50, 70, 30, np.nan, 41, 52, 64],
        ]
    ).T
    return scores[:, :, None] - scores[:, None, :]


def test_the_confidence_sets_check_values():
    leads = sheet_leads()
    z = signed_ranks(leads).sum(axis=0)[np.triu_indices(4, 1)]
    assert z == pytest.approx([1.2700, 2.5267, 2.3707, 2.3161, 2.3664, 2.3664], abs=5e-5)
    assert list(128 * confidence_set_p(leads)) == [128, 30, 2, 4]
    assert place_intervals(leads) == [(1, 2), (1, 2), (3, 3), (4, 4)]
    assert list(confidence_set_p(leads[:, 1:3, 1:3])) == [1, 0.0234375]


# That board had Concur's first revision, which no longer ships: its samples right, by seed.
FIRST_CONCUR = {
    "100leaves": [1213, 1250, 1205],
    "3sources": [133, 135, 141],
    "aloi_10": [945, 955, 956],
    "bbcsport": [522, 513, 519],
    "cub": [474, 502, 490],
    "landuse_21": [607, 600, 607],
    "mfeat": [1670, 1684, 1633],
    "msrc": [160, 170, 166],
    "orl": [348, 342, 352],
    "pie": [241, 246, 248],
    "prokaryotic": [250, 187, 199],
    "reuters_1200": [719, 778, 769],
    "scene_15": [2031, 2020, 1880],
    "scgem": [147, 147, 139],
    "sensit_300": [153, 158, 182],
    "snare_seq": [1008, 1020, 1020],
}


def as_on_version_2(run):
    scores = {"acc": 100 * (FIRST_CONCUR[run.dataset][run.seed] / run.n_samples)}
    checkpoints = {name: x._replace(scores=scores) for name, x in run.checkpoints.items()}
    return replace(run, checkpoints=checkpoints)


@pytest.mark.slow
def test_the_check_values_on_version_2_of_the_board(monkeypatch):
    concur = [entry for entry in board_entries() if entry.run.method == "concur"]
    shipped = Results.shipped()
    earlier = [x for x in shipped.studies if all(len(each.trials) <= 6 for each in x.searches)]
    monkeypatch.setattr(Results, "shipped", lambda: replace(shipped, studies=earlier))
    entries = [entry for entry in board_entries() if entry.run.method != "concur"]
    entries += [entry._replace(run=as_on_version_2(entry.run)) for entry in concur]
    ranking = rank(arrange(entries, PEAK), "acc")
    p = {row.name: each for row, each in ranking.set_p.items()}
    kept = {"Concur", "NEMO", "DIVIDE", "Graph", "PIMVC", "GAVIM", "SURE", "IMSR", "EEIMVC"}
    assert {name for name, each in p.items() if each >= 0.05} == kept
    assert [p["CAMERA"], p["LFIMVC"]] == pytest.approx([0.0445, 0.0493], abs=5e-5)
    places = {row.name: each for row, each in ranking.places.items()}
    assert [places[name] for name in ("Concur", "NEMO", "HSACC")] == [(1, 9), (1, 4), (7, 24)]


@pytest.mark.parametrize(("datasets", "tolerance"), [(12, 1e-12), (20, 0.01)])
def test_with_two_methods_the_set_is_wilcoxons_exact_test(datasets, tolerance):
    gaps = np.random.RandomState(0).randn(datasets) - 0.1
    p = confidence_set_p(gaps[:, None, None] * np.array([[0, 1], [-1, 0]]))
    assert p.min() == pytest.approx(stats.wilcoxon(gaps, method="exact").pvalue, abs=tolerance)


def test_methods_that_are_level_or_beat_each_other_in_a_circle_all_stay():
    circle = np.array([[0, 1, -1], [-1, 0, 1], [1, -1, 0]], float)
    assert list(confidence_set_p(np.zeros((8, 3, 3)))) == [1, 1, 1]
    assert list(confidence_set_p(np.stack(8 * [circle]))) == [1, 1, 1]


@pytest.mark.slow
def test_equal_methods_are_seldom_ruled_out(checkout):
    ranks = runpy.run_path(checkout / "benchmarks/ranks.py")
    rng = np.random.default_rng(0)
    kinds = 70 * ["equal", "unequal", "holes"]
    tables = [ranks["equal_methods"](16, 25, kind, rng) for kind in kinds]
    assert np.mean([ranks["ruled_out"](scores).any() for scores in tables]) <= 0.06


@pytest.mark.slow
def test_the_sentence_the_table_and_the_figures_keep_the_same_methods():
    fill(board({"a": 0.9, "b": 0.9, "c": 0.9, "d": 0.5}, 9))
    printed = bench("report").stdout
    summary = pd.read_csv("reports/summary.csv")
    kept = set(summary.query("p_set >= 0.05")["method"])
    assert set(re.findall(r"\b[A-D]\b", printed.partition("Losses")[0])) == kept == set("ABC")
    drawn = report()["summary_ranks"]
    assert set(drawn.loc[~drawn["differs"], "name"]) == kept


def test_one_datasets_sentence_agrees_with_its_marks():
    scores = {"a": [0.7, 0.8, 0.75], "b": [0.79, 0.6, 0.7], "c": [0.2, 0.3, 0.25], "d": [0.1]}
    ranking = ranking_of([run for name, own in scores.items() for run in over_seeds(name, own)])
    assert verdict_sentences(ranking)[0].endswith(
        "and is better than C; it cannot be told apart from B (tests paired by mask)."
    )


def test_a_named_method_is_told_whom_it_beats_and_who_beats_it():
    sentences = place_sentences(ranking_of(board({"a": 0.9, "b": 0.5, "c": 0.1}, 8), against="b"))
    assert sentences == [
        "B is in place 2 of 3 methods by ACC on 8 datasets at rate 0.5.",
        "It is significantly worse than A.",
        "It is significantly better than C.",
        "First is A.",
    ]


def test_a_newcomer_does_not_change_which_datasets_count():
    standing = board({"a": 0.9, "b": 0.8}, 5) + board({"c": 0.7, "d": 0.6, "e": 0.5}, 2)
    cells = cells_of(standing + board({"new": 0.1}, 5))
    (new,) = (row for row in cells.rows if row.method == "new")
    joined = rank(cells, "acc", against=new, newcomer=new)
    assert len(joined.datasets) == 2 and joined.place_of(new) == 6
    assert len(rank(cells, "acc").datasets) == 5


def test_holes_drop_out_while_failures_and_refusals_lose():
    first, second, third, rare = BOARD[:4]
    scores = {
        first: {"a": 0.9, "b": 0.5, "c": 0.1, "few": 1.0},
        second: {"a": 0.9, "c": 0.1},
        third: {"b": 0.5, "c": 0.1},
        rare: {"c": 0.9},
    }
    records = [made_up(m, x, dataset=name) for name, own in scores.items() for m, x in own.items()]
    records.append(made_up("a", dataset=third, status="unsupported", error="no"))
    ranking = ranking_of(records)
    # A has lost 2 of its 5 comparisons, B 1 of 4, and C 3 of 5.
    assert ranks(ranking) == pytest.approx({"b": 1.5, "a": 1.8, "c": 2.6})
    assert [len(each.cells) for each in ranking.ranked] == [2, 3, 3]
    assert [each.row.method for each in ranking.unranked] == ["few"] and len(ranking.left_out) == 1


def test_a_method_gains_nothing_from_the_seeds_on_which_it_failed():
    lucky = [made_up("lucky", 0.9)]
    lucky += [made_up("lucky", seed=seed, status="failed", error="boom") for seed in (1, 2)]
    assert ranks(ranking_of(lucky + over_seeds("steady", [0.5] * 3))) == {"steady": 1, "lucky": 2}


def test_the_test_across_datasets_takes_the_seeds_that_both_have():
    records = board({"a": 0.5, "b": 0.5}, 7)
    records += [made_up("b", 0.1, seed, dataset) for seed in (3, 4) for dataset in BOARD[:7]]
    ranking = ranking_of(records, against="a")
    (other,) = ranking.others
    assert other.p == pytest.approx(stats.wilcoxon(*NOISE[:7, :2].mean(axis=2).T).pvalue)
    assert not ranking.differs(other)


@pytest.mark.parametrize(
    ("datasets", "expected"),
    [
        (1, "and is better than B (tests paired by mask)."),
        (5, "and is better than B on 5 of 5 (tests paired by mask)."),
        (6, "the only one that wins across datasets leave"),
    ],
)
def test_too_few_datasets_get_the_paired_tests(datasets, expected):
    assert expected in verdict_sentences(ranking_of(board({"a": 0.9, "b": 0.5}, datasets)))[0]


@pytest.mark.slow
def test_every_format_gives_the_one_verdict():
    fill(board({"a": 0.9, "b": 0.89, "c": 0.5}, 8) + board({"partial": 0.95}, 1))
    printed = bench("report").stdout
    verdict = "A ranks first of 3 methods by ACC on 8 datasets at rate 0.5, and is the only one"
    assert printed.startswith(verdict)
    for name in ("summary.md", "summary.tex", "index.html", "captions/summary_notes.md"):
        assert verdict in Path("reports", name).read_text("utf-8")
    summary = pd.read_csv("reports/summary.csv").set_index("method")
    assert summary.loc["C", ["rank", "wins", "ties", "losses"]].tolist() == [3, 0, 0, 8]
    assert pd.isna(summary.loc["PARTIAL", "rank"]) and summary.loc["PARTIAL", "datasets"] == 1
    low, mean, high = summary.loc["C", ["low", "mean", "high"]]
    assert 49.5 < low < mean < high < 50.5
    assert mean == pytest.approx(50 + 100 * NOISE[:8, 2].mean())
    assert Path("reports/summary_ranks.pdf").exists()


@pytest.mark.slow
def test_an_unchanged_figure_is_not_drawn_again_and_a_changed_or_edited_one_is(monkeypatch):
    fill(board({"a": 0.9, "b": 0.5}, 2))
    bench("report")
    picture = Path("reports/summary.png")
    first = picture.read_bytes()
    with monkeypatch.context() as patch:
        patch.delattr("imvc.bench.render.figures.standing.standing_figure")
        assert "Moved" not in bench("report").stderr and picture.read_bytes() == first
    picture.write_bytes(b"mine")
    assert "edited" in bench("report").stderr and picture.read_bytes() == first
    fill(board({"a": 0.1, "b": 0.5}, 3, start=2))
    bench("report")
    assert picture.read_bytes() != first
