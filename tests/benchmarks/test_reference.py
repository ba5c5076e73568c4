"""The generator of the shipped store, and the pages that it draws."""

import math
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from stored import cells_of, over_seeds
from toys import bench, write_like

from imvc.bench import load_contingency, load_runs, report
from imvc.bench.store.reference import shipped_runs
from imvc.bench.store.store import Store
from imvc.datasets.catalogue import CATALOGUE


@pytest.fixture(autouse=True)
def generator(checkout, monkeypatch):
    monkeypatch.syspath_prepend(checkout / "benchmarks/reference")


@pytest.mark.slow
def test_the_pages_are_those_of_the_store_and_link_every_kept_report(checkout):
    from pages import pages

    drawn = pages(checkout)
    for path, text in drawn.items():
        assert "HSACC" in text and path.read_text("utf-8") == text
    linked = set(re.findall(r"reports/(\w+\.(?:png|md))", "".join(drawn.values())))
    assert {path.name for path in (checkout / "docs/reports").iterdir()} <= linked


@pytest.mark.slow
def test_the_tracked_reproduction_is_that_of_the_store_and_compiles(checkout):
    from pages import REPRODUCTION

    bench("reproduce")
    folders = Path("reports/reproduction"), checkout / REPRODUCTION
    drawn, tracked = ({x.relative_to(each) for x in each.rglob("[!.]*.*")} for each in folders)
    drawn.remove(Path(".bench/manifest.json"))
    assert drawn == tracked
    for name in drawn:
        new, old = (folder / name for folder in folders)
        if name.suffix == ".csv":
            pd.testing.assert_frame_equal(pd.read_csv(new), pd.read_csv(old))
        elif name.suffix not in (".png", ".pdf", ".html"):  # a record holds its picture's hash
            assert new.read_text("utf-8") == old.read_text("utf-8"), name
    if shutil.which("pdflatex"):
        latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "main"]
        log = subprocess.check_output(latex, cwd=folders[0], text=True, errors="replace")
        assert "Overfull" not in log and "too large" not in log


@pytest.mark.slow
def test_the_report_the_command_the_page_and_the_readme_name_one_leader(checkout):
    opening = r"(\w+) ranks first of (\d+) methods by ACC on (\d+) datasets"
    texts = [
        bench("report --reference --select agreement").stdout,
        bench("leaderboard").stdout,
        Path("reports/leaderboard/index.html").read_text("utf-8"),
        (checkout / "docs/leaderboard.md").read_text("utf-8"),
        (checkout / "README.md").read_text("utf-8"),
    ]
    lines = texts[0].splitlines()
    assert len(lines) <= 38 and max(map(len, lines)) <= 100
    assert Path("reports/tuning.csv").exists() and not Path("reports/tuning.md").exists()
    commands = re.findall(r"<pre>(bench .*?)</pre>", Path("reports/index.html").read_text("utf-8"))
    assert "bench sweep hsacc --datasets noisy_digits" not in commands
    (verdict,) = {re.search(opening, text).groups() for text in texts}
    assert all(text.startswith(verdict[0]) for text in texts[:2])
    board = pd.read_csv("reports/leaderboard/leaderboard.csv")
    summary = pd.read_csv("reports/summary.csv")[: len(board)]
    pd.testing.assert_frame_equal(board[["method", "rank"]], summary[["method", "rank"]])
    assert (
        board["rank"].count() == int(verdict[1]) and board["rank"].dropna().is_monotonic_increasing
    )


def test_the_leaderboard_names_each_cell_with_a_refusal(checkout):
    page = (checkout / "docs/leaderboard.md").read_text("utf-8")
    runs = (x for x in shipped_runs().values() if x.experiment[2:4] == ("sample", 0.5))
    refused = [run for run in runs if run.status == "unsupported" and run.method != "sumo"]
    assert refused and re.search(r": \d of its 8 trials failed", page)
    for run in refused:
        assert f"{run.title} on {CATALOGUE[run.dataset].title} is n/a: {run.error}." in page


def test_the_best_of_a_dataset_is_chosen_on_shared_masks():
    from board import best_of

    runs = over_seeds("three_seeds", [0.9, 0.5, 0.5]) + over_seeds("one_seed", [0.8])
    assert best_of(cells_of(runs)).row.method == "three_seeds"


@pytest.mark.slow
def test_publishing_adds_finished_cells_as_new_files_and_changes_no_number():
    from publishing import publish_runs

    def published():
        before = {x: x.read_bytes() for x in Path("shipped").rglob("*") if x.is_file()}
        added = publish_runs(Store("results"), Store("shipped"))
        assert all(path.read_bytes() == content for path, content in before.items())
        return added

    line = "run --rates 0.5 --tune 2 --methods graph,random --seeds"
    bench(f"{line} 0")
    assert published() == 3 and published() == 0
    bench(f"{line} 0-1")
    unfinished = load_runs().query("seed == 1 and method == 'random'")["run_id"].item()
    Path(f"results/runs/{unfinished}.parquet").rename("kept")
    assert published() == 0
    Path("kept").rename(f"results/runs/{unfinished}.parquet")
    assert published() == 2
    pd.testing.assert_frame_equal(report(results="shipped")["table1"], report()["table1"])
    run_id = load_runs()["run_id"][0]
    kept = Store("shipped").contingency([run_id]).drop(columns=["run_id", "select"])
    assert kept.to_numpy().tolist() == load_contingency(run_id).to_numpy().tolist()
    assert load_runs("shipped")["reference"].all() and not Path("shipped/artefacts").exists()


def test_publishing_removes_an_earlier_revision_and_nothing_else(monkeypatch):
    from publishing import publish_runs

    bench("run --rates 0.5 --tune 2 --methods random,graph --seeds 0")
    publish_runs(Store("results"), Store("shipped"))
    monkeypatch.setattr("publishing.is_superseded", lambda method, _: method == "random")
    assert publish_runs(Store("results"), Store("shipped")) == 0
    left = load_runs("shipped")
    assert set(left["method"]) == {"graph"} and sorted(left["kind"]) == ["trial", "tuned"]


@pytest.mark.slow
def test_a_run_made_again_with_checkpoints_replaces_the_shipped_one_and_brings_its_points():
    from publishing import publish_runs

    write_like(CATALOGUE["msrc"], Path("data/MSRC-v5.mat"))
    line = "run --methods hsacc --datasets msrc --rates 0.5 --seeds 0 --set epochs=2 --set hidden=8"
    bench(line)
    publish_runs(Store("results"), Store("shipped"))
    (file,) = Path("shipped/runs").glob("*.parquet")
    older = pd.read_parquet(file).drop(columns=["agreement", "chosen_acc", "instruction_set"])
    file.unlink()
    older.to_parquet(old_file := "shipped/runs/0-without-checkpoints.parquet")
    bench(f"{line} --snapshots 1")
    assert publish_runs(Store("results"), Store("shipped")) == 1
    (run,) = load_runs("shipped").itertuples()
    assert run.agreement > 0 and not Path(old_file).exists()
    assert Store("shipped").tsne([run.run_id])["panel"].tolist() == 210 * ["Epoch 1"]


def test_a_run_whose_tsne_points_ship_is_not_trained_again(monkeypatch):
    from publishing import publish_runs
    from training import make

    fields = {"methods": "hsacc", "rates": 0.5, "seeds": 0, "snapshots": [1]}
    fields["set"] = {"epochs": 2, "hidden": 8}
    assert make(fields, {"results": "first"}, math.inf)
    publish_runs(Store("first"), Store("shipped"))
    monkeypatch.setattr("training.reference_store", lambda: Store("shipped"))
    assert make(fields, {"results": "second"}, math.inf) is None


def test_runs_that_shared_a_card_are_found():
    from publishing import _shared_a_card

    runs = pd.DataFrame(
        {
            "run_id": list("abcde"),
            "hardware": "H200",
            "device": ["cuda:0", "cuda:0", "cuda:0", "cuda:1", "cpu"],
            "finished_at": pd.to_datetime([10, 15, 30, 30, 30], unit="s", utc=True),
            "fit_seconds": 10.0,
        }
    )
    assert _shared_a_card(runs) == {"a", "b"}
