"""Choosing checkpoints and settings without labels."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toys import TINY, bench, blobs, run_once

from imvc.bench import Study, list_runs, load_runs, plot, report, run_study
from imvc.bench.plan.protocol import METHODS as BOARD_METHODS, PROTOCOL
from imvc.bench.plan.tuning import list_candidates
from imvc.bench.plugins.registry import find_method
from imvc.bench.store.store import Store
from imvc.datasets import Dataset, hide, load_dataset
from imvc.datasets.catalogue import BOARD
from imvc.methods import COMP, HSACC, agreement
from imvc.methods.core.shipped import BUILT_IN, CLASSICAL

PLUGIN = """
import numpy as np
from sklearn.cluster import KMeans


class Fading:
    '''Finds the clusters by `peak`, and has lost a share `noise` of them by the end.'''

    search_space = {"noise": [0.1, 0.3, 0.5, 0.7, 2], "peak": [1, 2]}

    def __init__(self, n_clusters, random_state=0, epochs=4, noise=0.9, peak=2):
        self.count, self.seed = n_clusters, random_state
        self.epochs, self.noise, self.peak = epochs, noise, peak

    def fit_predict(self, views, callback=None):
        if self.noise > 1:
            raise ValueError("too noisy")
        points = np.nan_to_num(np.hstack(views))
        found = KMeans(self.count, n_init=1, random_state=0).fit_predict(points)
        rng = np.random.RandomState(self.seed)
        draws, wrong = rng.rand(len(found)), rng.randint(self.count, size=len(found))
        for epoch in range(1, self.epochs + 1):
            share = self.noise / (10 if epoch == self.peak else 1)
            labels = np.where(draws < share, wrong, found)
            self.embedding_ = points + epoch
            callback(epoch, {"loss": 1 / epoch}, lambda: (labels, self.embedding_))
        return labels


class Gaps:
    def __init__(self, n_clusters):
        pass

    def fit_predict(self, views):
        return sum(2**v * np.isnan(view[:, 0]) for v, view in enumerate(views))
"""
FADING = "toy.py:Fading"
RUN = f"run --methods {FADING} --datasets d.npz --rates 0.3"


def save(path="d.npz", labels=None):
    data = blobs()
    views = {f"view_{index}": view for index, view in enumerate(data.views)}
    np.savez(path, **views, labels=data.labels if labels is None else labels)


@pytest.fixture(autouse=True)
def files(sandbox):
    Path("toy.py").write_text(PLUGIN)
    save()


def study(**options):
    return Study(**{"methods": [FADING], "datasets": ["d.npz"], "rates": [0.3]} | options)


def table1(**options):
    return report(**options)["table1"].set_index("method")


@pytest.mark.slow
def test_the_chosen_checkpoint_is_stored_and_shown():
    ended = bench(f"{RUN} --seeds 0 --methods kmeans --select last")
    assert "Warning: in Fading on d.npz at rate 0.3 (seed 0), agreement fell" in ended.stderr
    assert "--select agreement" in ended.stderr and "[↓]" in ended.stdout
    runs = load_runs().set_index("method_title")
    run, one_answer = runs.loc["Fading"], runs.loc["k-means"]
    assert run["chosen_epoch"] == 2 and run["chosen_acc"] > 0.85 > 0.5 > run["acc"]
    arrays = Store("results").arrays(run["run_id"], ["mask", "predictions", "checkpoints/2"])
    views = hide(blobs().views, arrays["mask"])
    assert run["agreement"] == agreement(views, arrays["predictions"], 3)
    assert run["chosen_agreement"] == agreement(views, arrays["checkpoints/2"], 3)
    assert one_answer["chosen_acc"] == one_answer["acc"] and pd.isna(one_answer["chosen_epoch"])
    for acc in (run["acc"], one_answer["acc"]):  # one score in a line: that of the table
        assert f"ACC {100 * acc:.2f} in" in ended.stderr

    ended = bench(f"{RUN} --seeds 0 --methods kmeans")
    assert "0 to do" in ended.stderr and "Warning" not in ended.stderr and "↓" not in ended.stdout
    assert "highest agreement" in ended.stdout and f"{100 * run['chosen_nmi']:.2f}" in ended.stdout


@pytest.mark.slow
def test_figures_show_the_chosen_checkpoint():
    bench(f"{RUN} --seeds 0")
    (curves,) = plot("convergence").values()
    assert curves.query("kind == 'agreement'").set_index("epoch")["mean"].idxmax() == 2
    (points,) = plot("tsne").values()
    assert set(points["panel"]) == {"Epoch 2"}
    (rates,) = plot("rates").values()
    assert rates["acc"].item() == 100 * load_runs()["chosen_acc"].item()
    captions = [json.loads(path.read_text())["caption"] for path in Path().rglob("captions/*.json")]
    assert len(captions) == 3 and all("highest agreement" in caption for caption in captions)


def test_clusters_that_follow_the_gaps_draw_a_warning():
    ended = bench("run --methods toy.py:Gaps --datasets d.npz --rates 0.5 --seeds 0")
    assert "follow which views are missing" in ended.stderr and "--tune" not in ended.stderr
    Path("toy.py").write_text(PLUGIN + "    search_space = {'scaling': ['none', 'minmax']}")
    line = "run --methods toy.py:Gaps --datasets d.npz --rates 0.5 --seeds 0"
    assert "--tune 8 may" not in bench(f"{line} --tune 2").stderr
    assert "--tune 8 may" in bench(line).stderr
    assert "follows_gaps" in table1().loc["Gaps", "d.npz flags"]


@pytest.mark.slow
def test_the_winner_has_the_highest_agreement_and_runs_every_seed():
    ended = bench(f"{RUN} --seeds 0,1 --tune 11 --methods kmeans")
    assert "kmeans has no search_space" in ended.stderr and "too noisy" in ended.stderr
    runs = load_runs().query("method_title == 'Fading'")
    trials, (other,) = runs[runs["seed"] == 0], runs[runs["seed"] == 1].to_dict("records")
    assert len(trials) == 11 and (trials["status"] == "failed").sum() == 2
    assert trials.groupby("settings_id")["chosen_agreement"].max()[other["settings_id"]] == (
        trials["chosen_agreement"].max()
    )
    tables = report()
    assert tables["table1"]["method"].tolist() == ["k-means", "Fading (tuned)"]
    won = runs[runs["settings_id"] == other["settings_id"]]
    assert tables["table1"]["d.npz ACC"][1] == pytest.approx(100 * won["chosen_acc"].mean())
    assert tables["tuning"]["Settings"][0] == "noise=0.9, peak=2"
    assert tables["tuning"]["Outcome"].value_counts().to_dict() == {"": 8, "failed": 2, "won": 1}
    note = "in 11 trials on seed 0's mask: Fading (tuned) (noise, peak)"
    assert note in ended.stdout and "Changed from" not in ended.stdout
    assert table1(views=[0, 1]).index.tolist() == ["k-means", "Fading (tuned)"]


@pytest.mark.slow
def test_more_trials_keep_those_made_and_replace_the_row():
    assert list_runs(study(seeds=[0, 1], tune=2))["trial"].tolist() == [True, True, False]
    bench(f"{RUN} --seeds 0-1 --tune 2")
    assert list_runs(study(seeds=[0, 1], tune=2))["stored"].tolist() == [True] * 3
    assert "7 runs: 2 stored, 5 to do" in bench(f"{RUN} --seeds 0-1 --tune 6 --dry-run").stdout
    assert "6 trials: 2 stored, 4 to do" in bench(f"{RUN} --seeds 0-1 --tune 6").stderr
    tables = report()
    assert len(tables["tuning"]) == 6 and tables["table1"]["d.npz seeds"].tolist() == [2]


@pytest.mark.slow
def test_tuned_and_untuned_rows_stay_apart():
    untuned = run_study(study(seeds=[0, 1, 2]))
    tuned = run_study(study(seeds=[0, 1], tune=6))
    fixed = run_study(study(seeds=[0, 1], tune=3, set={"noise": 0.2}))
    assert {json.loads(text)["noise"] for text in fixed["params"]} == {0.2}
    assert table1()["d.npz ACC"].to_dict() == pytest.approx(
        {
            "Fading": 100 * untuned["chosen_acc"].mean(),
            "Fading (tuned)": 100 * tuned["chosen_acc"].mean(),
            "Fading (tuned) (noise=0.2)": 100 * fixed["chosen_acc"].mean(),
        }
    )


@pytest.mark.slow
def test_a_preset_that_wins_stands_in_both_rows_and_is_marked_if_its_authors():
    presets = 'presets = {"d.npz": {"_source": "authors", "noise": 0}}\n    search_space'
    Path("toy.py").write_text(PLUGIN.replace("search_space", presets))
    bench(f"{RUN} --seeds 0-1")
    bench(f"{RUN} --seeds 0-1 --tune 3")
    table = table1()
    assert table["d.npz seeds"].tolist() == [2, 2] and table["d.npz ACC"].nunique() == 1
    assert ["authors' own preset" in flags for flags in table["d.npz flags"]] == [False, True]


@pytest.mark.slow
def test_short_trials_choose_for_runs_of_full_length():
    ended = bench(f"{RUN} --seeds 0-1 --tune 3 --tune-fraction 0.5")
    assert "at 50% of the epochs" in ended.stdout
    runs = load_runs().assign(planned=lambda r: [json.loads(p)["epochs"] for p in r["params"]])
    assert runs["planned"].value_counts().to_dict() == {2: 3, 4: 2}
    assert table1()["d.npz ACC"].item() == pytest.approx(
        100 * runs.query("planned == 4").chosen_acc.mean()
    )


def test_where_every_trial_fails_the_cell_fails():
    bench(f"{RUN} --seeds 0 --tune 2 --set noise=2", code=1)
    assert table1()["d.npz flags"].tolist() == ["failed"]


@pytest.mark.slow
def test_shards_of_a_study_file_add_up_to_the_whole():
    Path("paper.toml").write_text(
        f'methods = ["{FADING}", "graph"]\ndatasets = ["d.npz"]\nrates = [0.3, 0.5]\n'
        'seeds = "0-1"\ntune = 3\nselect = "agreement"\n'
    )
    bench("run --config paper.toml --results whole")
    whole = Path("reports/paper/table1.csv").read_text()
    for shard in range(3):
        bench(f"run --config paper.toml --shard {shard}/3 --results part{shard}")
    bench("merge part0 part1 part2")
    assert sum(len(load_runs(f"part{shard}")) for shard in range(3)) == len(load_runs("whole"))
    shutil.rmtree("reports")
    bench("report --config paper.toml")
    assert Path("reports/paper/table1.csv").read_text() == whole
    bench("run --config paper.toml --tune 2")
    assert table1().index.tolist() == ["Graph (tuned)", "Fading (tuned)"] * 2


@pytest.mark.parametrize("select", ["last", "best", "agreement"])
@pytest.mark.slow
def test_with_the_labels_shuffled_every_choice_is_the_same(select):
    save("shuffled.npz", np.random.RandomState(0).permutation(blobs().labels))
    options = {"methods": [FADING, "graph"], "seeds": [0, 1], "tune": 3, "select": select}
    true, shuffled = (
        run_study(study(datasets=[name], **options)) for name in ("d.npz", "shuffled.npz")
    )
    choices = ["params", "chosen_epoch", "chosen_agreement", "agreement"]
    pd.testing.assert_frame_equal(true[choices], shuffled[choices])
    assert (true["chosen_acc"] > shuffled["chosen_acc"] + 0.2).all()


def test_a_deep_methods_epoch_is_chosen_alike_under_shuffled_labels():
    data = blobs()
    shuffled = Dataset.from_arrays("blobs", data.views, np.roll(data.labels, 20))
    first, second = (run_once(COMP, each, **TINY).row for each in (data, shuffled))
    assert first["acc"] != second["acc"]
    assert all(first[name] == second[name] for name in ("chosen_epoch", "chosen_agreement"))


def as_format_1():
    for path in Path("results/runs").iterdir():
        old = pd.read_parquet(path)
        old.drop(columns=old.filter(regex="agreement|chosen|gap_ami|best_clu").columns).to_parquet(
            path
        )


@pytest.mark.slow
def test_older_runs_show_their_last_epoch_marked_and_train_again_only_on_request():
    bench(f"{RUN} --seeds 0-1 --methods kmeans")
    peak, last = table1(), table1(select="last")
    as_format_1()
    assert table1()["d.npz ACC"].equals(last["d.npz ACC"])
    assert table1()["d.npz flags"].to_dict() == {"k-means": "", "Fading": "last_epoch_only"}
    assert (
        "[°]" in bench("report --no-marks").stdout
        and "°" not in bench("report --select last").stdout
    )
    bench("plot rates")
    assert "without checkpoints" in next(Path("reports/captions").glob("rates*.tex")).read_text()
    assert "0 to do" in bench(f"{RUN} --seeds 0-1 --select agreement").stderr
    bench(f"{RUN} --seeds 0-1 --force")
    pd.testing.assert_frame_equal(table1(), peak)


@pytest.mark.slow
def test_an_older_run_trains_again_to_be_a_trial():
    bench("run --methods graph --datasets d.npz --rates 0.3 --seeds 0")
    as_format_1()
    bench("run --methods graph --datasets d.npz --rates 0.3 --seeds 0 --tune 2")
    assert report()["tuning"]["Agreement"].notna().all()


@pytest.mark.slow
def test_cluster_takes_the_chosen_checkpoint_and_settings():
    def clustered(flags):
        ended = bench(f"cluster d.npz -k 3 --method {FADING} --out out {flags}")
        return ended.stderr, agreement(blobs().views, pd.read_csv("out/clusters.csv").cluster, 3)

    said, last = clustered("--select last")
    assert "--select agreement" in said
    said, peak = clustered("")
    assert "Warning" not in said and peak > 5 * last
    said, tuned = clustered("--tune 11")
    assert "too noisy" in said
    assert tuned == pytest.approx(pd.read_csv("out/tuning.csv")["Agreement"].max(), abs=1e-5)
    assert clustered("--tune 11 --tune-fraction 0.75")[1] == tuned
    clustered("")
    assert not Path("out/tuning.csv").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run --tune 0", "tune"),
        ("run --tune 2 --tune-fraction 25", "fraction"),
        ("run --tune-fraction 0.5", "Add --tune"),
        ("cluster d.npz -k 3 --select best", "reads the labels"),
    ],
)
def test_bad_flags_are_refused(line, cause):
    assert cause in bench(line, code=2).stderr


@pytest.mark.parametrize("space", ['{"nose": [1]}', '{"noise": 1}', '{"noise": []}', "[1]"])
def test_a_bad_search_space_stops_tuning_alone(space):
    Path("toy.py").write_text(PLUGIN.replace("search_space =", f"search_space = {space}  #"))
    bench(f"{RUN} --seeds 0")
    assert "search_space" in bench(f"{RUN} --seeds 0 --tune 2", code=2).stderr


WITHOUT_A_SEARCH = ("random", "kmeans", "concur")


@pytest.mark.parametrize("name", [x for x in (*BUILT_IN, *CLASSICAL) if x not in WITHOUT_A_SEARCH])
@pytest.mark.slow
def test_every_method_has_eight_trials_that_start_with_its_preset(name):
    if name in CLASSICAL:
        pytest.importorskip("imml")
    method, data = find_method(name), load_dataset("noisy_digits")
    trials = list_candidates(method, data, {}, 8)
    ids = [trial.settings.id for trial in trials]
    assert len(set(ids)) == 8 and trials[0].settings.overrides == {}
    assert [trial.settings.id for trial in list_candidates(method, data, {}, 3)] == ids[:3]


def test_the_draws_are_pinned_and_follow_the_scalings():
    trials = list_candidates(find_method("hsacc"), blobs(), {}, 4)
    assert [list(trial.values.values()) for trial in trials] == [
        [0.0001, "minmax", 128, 10, 1],
        [0.0001, "minmax_view", 128, 10, 1],
        [0.0001, "standard", 128, 10, 1],
        [0.0013, "minmax", 32, 49, 0.33],
    ]


@pytest.mark.parametrize("name", [x for x in BOARD_METHODS if x not in WITHOUT_A_SEARCH])
def test_on_the_board_every_method_meets_each_of_its_scalings(name):
    if name in CLASSICAL:
        pytest.importorskip("imml.cluster")
    method = find_method(name)
    scalings = set(method.contract.search_space.get("scaling", ()))
    assert scalings
    for dataset in BOARD:
        data = replace(blobs(), name=dataset)
        preset, *others = list_candidates(method, data, {}, PROTOCOL["tune"])
        rescaled = [x for x in others if x.settings.overrides.keys() == {"scaling"}]
        assert {x.settings.params["scaling"] for x in (preset, *rescaled)} >= scalings


def test_a_fixed_scaling_takes_no_trials():
    trials = list_candidates(find_method("hsacc"), blobs(), {"scaling": "none"}, 2)
    assert trials[1].values["learning_rate"] == 0.0013


def test_a_grid_too_large_to_number_is_drawn_from(monkeypatch):
    names = ["lambda_rec", "lambda_inf", "lambda_mmi", "lambda_mmd", "alpha", "latent_dim"]
    monkeypatch.setattr(HSACC, "search_space", dict.fromkeys(names, range(1, 10_001)))
    trials = list_candidates(find_method("hsacc"), blobs(), {}, 6)
    assert all(len({trial.values[name] for trial in trials}) == 6 for name in names)
