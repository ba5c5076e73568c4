import re
from pathlib import Path

import pandas as pd
from stored import fill, made_up, over_seeds
from toys import bench


def report(records, options=""):
    """The Markdown table, and its ACC cells by (rate, method)."""
    fill(records)
    bench(f"report {options}")
    text = Path("reports/table1.md").read_text("utf-8")
    rows = [re.split(r" \| ", line[2:-2]) for line in text.splitlines() if line.startswith("|")]
    return text, {(row[0], row[1]): row[2] for row in rows[2:]}


def test_mean_sd_best_and_second():
    scores = {"a": [0.1, 0.3], "b": [0.5, 0.7], "c": [0.3, 0.5]}
    text, cells = report([run for name, accs in scores.items() for run in over_seeds(name, accs)])
    assert list(cells.values()) == ["20.00 ± 14.14", "**60.00 ± 14.14**", "<u>40.00 ± 14.14</u>"]
    for part in ("over 2 seeds", "highest agreement", "share of samples that lack"):
        assert part in text
    assert pd.read_csv("reports/table1.csv")["LandUse-21 NMI"].tolist() == [10, 30, 20]
    assert r"\textbf{60.00" in Path("reports/table1.tex").read_text()


def test_one_seed_prints_no_spread_and_ties_are_marked_alike():
    text, cells = report([made_up("a", 0.50001), made_up("b", 0.5), made_up("c", 0.2)])
    assert list(cells.values()) == ["**50.00**", "**50.00**", "<u>20.00</u>"]
    assert "±" not in text and "one seed" in text


def test_failed_collapsed_and_inapplicable_runs_never_pass_for_scores():
    text, cells = report(
        [
            *over_seeds("a", [0.1, 0.1], clusters_found=3),
            made_up("b", 0.4),
            made_up("b", seed=1, status="failed", error="boom"),
            made_up("c", status="failed", error="boom"),
            made_up("d", status="unsupported", error="it needs three views"),
        ]
    )
    assert list(cells.values()) == [
        "<u>10.00 ± 0.00</u><sup>†</sup>",
        "**40.00**<sup>‡</sup>",
        "failed<sup>‡</sup>",
        "n/a<sup>a</sup>",
    ]
    for part in (
        "up to 2 seeds",
        "where fewer than 2: 1 for B",
        "it needs three views",
        "same seeds",
    ):
        assert part in text


def test_runs_that_differ_in_settings_or_mask_are_never_averaged():
    _, cells = report(
        [
            made_up("a", 0.1),
            made_up("a", 0.2, seed=1, overrides={"epochs": 5}),
            made_up("a", 0.3, seed=2, mask_protocol="hsacc"),
        ]
    )
    assert {place: re.sub("[^0-9.]", "", text) for place, text in cells.items()} == {
        ("0.5 (sample)", "A"): "10.00",
        ("0.5 (sample)", "A (epochs=5)"): "20.00",
        ("0.5 (hsacc)", "A"): "30.00",
    }


def test_a_default_that_moved_makes_two_rows():
    _, cells = report([made_up("a"), made_up("a", seed=1, params='{"epochs":9}')])
    assert [row for _, row in cells] == ["A (epochs=500)", "A (epochs=9)"]


def test_other_views_or_another_copy_get_a_column_of_their_own():
    text, _ = report([made_up(), made_up(views=[0, 1]), made_up(data_hash="e" * 16)])
    for column in ("(views 0,1) ACC", "(copy dddddd) ACC", "(copy eeeeee) ACC"):
        assert column in text


def test_changed_settings_are_stated():
    text, _ = report([made_up("a", overrides={"epochs": 5}, preset="fallback")])
    assert "Changed from the defaults: A: epochs=5." in text and "A on LandUse-21" in text


def test_only_the_newest_revision_counts():
    text, cells = report([made_up("a", 0.2, revision="10"), made_up("a", 0.9, revision="9")])
    assert list(cells.values()) == ["20.00"] and "older revisions (9)" in text


def test_select_best_says_so():
    text, cells = report([made_up("a", 0.2)], "--select best")
    assert list(cells.values()) == ["30.00"] and "chosen by the labels" in text
    assert pd.read_csv("reports/table1.csv")["epoch"].tolist() == ["best by labels"]


def test_an_empty_store_gets_a_message():
    assert "holds no runs" in bench("report", code=2).stderr


def test_no_flag_or_format_hides_a_failed_seed_a_stale_run_or_a_caveat():
    def cells(dataset):
        return [
            made_up("lucky", 0.9, dataset=dataset),
            *over_seeds("fine", [0.9, 0.95, 0.99], dataset=dataset),
            *(made_up("lucky", 0, x, dataset, status="failed", error="boom") for x in (1, 2)),
            *over_seeds("sure", [0.5, 0.6, 0.7], dataset=dataset, revision="1"),
            *over_seeds("odd", [0.1, 0.2, 0.3], dataset=dataset, extra='{"caveat": "It peeks."}'),
        ]

    fill(cells("cub") + cells("mfeat"))
    printed = bench("report --no-marks --no-spread").stdout
    texts = {x.name: x.read_text("utf-8") for x in Path("reports").glob("[!r]*.[ctmh]*")}
    texts = {name: text for name, text in texts.items() if "_notes" not in name}
    assert len(texts) == 13
    for name, text in (texts | {"terminal": printed}).items():
        assert "failed" in text and "Out of date" in text and "It peeks." in text, name
    figure = Path("reports/captions/summary.tex").read_text("utf-8")
    for part in ("seeds failed: LUCKY", "Out of date: SURE", "ODD: It peeks."):
        assert part in figure


def test_a_further_measure_is_shown_over_the_seeds_that_have_it():
    old = {"purity": None, "chosen_purity": None}
    records = [made_up("a", 0.2, **old), made_up("a", 0.4, 1), made_up("b", 0.1, **old)]
    text, cells = report(records, "--metrics purity,acc --no-marks")
    assert list(cells.values()) == ["40.00<sup>a</sup>", "–"] and "seeds that have it" in text
    assert pd.read_csv("reports/table1.csv")["LandUse-21 Purity"][0] == 40
    assert "None of these runs has" in bench("report --metrics purity --seeds 0", code=2).stderr
