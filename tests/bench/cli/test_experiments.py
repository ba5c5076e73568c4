"""The commands of an experiments section, end to end."""

import shlex
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from stored import fill, made_up
from toys import bench, write_like

from imvc.bench import Study, list_runs, load_runs, load_study, plot, report, run_study
from imvc.bench.published import table2_subsets
from imvc.bench.store.parquet import write_table
from imvc.bench.store.schema import TSNE
from imvc.datasets.catalogue import CATALOGUE

QUICK = "--set epochs=2 --set hidden=8 --set latent_dim=4 --set batch_size=256"


@pytest.fixture(autouse=True)
def few_points(monkeypatch):
    monkeypatch.setattr("imvc.bench.analysis.embedding.MOST_POINTS", 120)


def assert_figure(name):
    assert Path(f"reports/{name}.pdf").read_bytes().startswith(b"%PDF")
    assert Path(f"reports/{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_ablate_gives_table_2_and_reuses_the_run_of_table_1():
    bench(f"run --methods hsacc --rates 0.5 --seeds 0 {QUICK}")
    result = bench(f"ablate hsacc --seeds 0 {QUICK}")
    assert "15 runs: 1 stored, 14 to do" in result.stderr
    assert "mean of the sample's observed latents" in result.stdout
    assert "nothing is claimed" in result.stdout
    kept = pd.read_csv("reports/table2.csv")[["REC", "MMI", "MMD", "INF"]]
    absent = [tuple(kept.columns[~row].str.lower()) for row in kept.to_numpy()]
    assert absent == table2_subsets() and len(absent) == 15
    assert_figure("table2_effects")
    before = Path("reports/table2.tex").read_bytes()
    tables = report()
    assert tables["table1"]["Noisy digits ACC"].tolist() == [
        tables["table2"]["Noisy digits ACC"][14]
    ]
    assert Path("reports/table2.tex").read_bytes() == before
    assert "bench ablate hsacc --seeds 0" in Path("reports/index.html").read_text("utf-8")


@pytest.mark.slow
def test_ablate_on_caltechs_layout_stands_beside_the_published_table():
    write_like(CATALOGUE["caltech101_20"], Path("data/Caltech101-20.mat"))
    bench(f"ablate hsacc --dataset caltech101_20 --seeds 0 {QUICK} --set epochs=1")
    assert {tuple(dims) for dims in load_runs()["view_dims"]} == {(1984, 512)}
    published = report(published=True)["published"].drop_duplicates("method").set_index("method")
    assert len(published) == 15
    assert published.loc["HSACC without MMD", "published ACC"] == 73.15


@pytest.mark.slow
def test_sweeps():
    result = bench(f"sweep hsacc --grid alpha=1,10 --grid kernel=linear,median --seeds 0 {QUICK}")
    assert "chosen by the labels" in result.stdout
    cells = pd.read_csv("reports/sweep_alpha_kernel.csv")[["alpha", "kernel"]].to_numpy().tolist()
    assert cells == [[1, "linear"], [1, "median"], [10, "linear"], [10, "median"]]
    assert_figure("sweep_alpha_kernel_heatmap")
    assert_figure("sweep_alpha_kernel_bars")
    bench("sweep graph --grid n_neighbors=5,10 --seeds 0")
    assert_figure("sweep_n_neighbors")
    tables = report()
    assert "table1" not in tables and {"sweep_alpha_kernel", "sweep_n_neighbors"} <= set(tables)


def test_hsaccs_own_sweep_is_figure_2s_two_grids():
    assert "50 runs" in bench("sweep hsacc --seeds 0 --dry-run").stdout


@pytest.mark.slow
def test_views_gives_table_3_and_compares_times_on_one_machine_only():
    write_like(CATALOGUE["mfeat"], Path("data/Mfeat.mat"), columns=True)
    assert "with 1 thread." in bench(f"views hsacc --dataset mfeat --seeds 0 {QUICK}").stdout
    table = pd.read_csv("reports/table3.csv")
    assert table["Views"].tolist() == [2, 3, 4, 5] and (table["Mfeat seconds"] > 0).all()
    run_id = load_runs().query("n_views == 3")["run_id"].item()
    path = f"results/runs/{run_id}.parquet"
    pd.read_parquet(path).assign(hardware="Another").to_parquet(path)
    assert report()["table3"]["Mfeat seconds"].isna().tolist() == [False, True, False, False]
    assert "other hardware" in Path("reports/table3.md").read_text("utf-8")


@pytest.mark.slow
def test_plots_and_the_command_that_adds_snapshots_change_no_stored_row():
    bench(f"run --methods hsacc,kmeans --rates 0.3,0.5 --seeds 0,1 {QUICK} --set epochs=12")
    before = load_runs()
    message = bench("plot tsne --methods hsacc --epochs 1,12", code=2).stderr
    bench("", *shlex.split(message.splitlines()[-1])[1:])
    pd.testing.assert_frame_equal(load_runs(), before)
    (points,) = plot("tsne", methods="hsacc", epochs=[1, 12]).values()
    assert points["panel"].value_counts().to_dict() == {"Epoch 1": 120, "Epoch 12": 120}
    assert "ends at epoch 12" in bench("plot tsne --methods hsacc --epochs 13", code=2).stderr

    (curves,) = plot("convergence").values()
    own = before.query("method == 'hsacc' and rate == 0.5")
    last = curves.query("epoch == 12").set_index("name")
    assert last.loc["acc", "mean"] == pytest.approx(100 * own["acc"].mean())
    assert last.loc["mmi", "mean"] < 0 and set(last.index) >= {"rec", "inf", "mmd", "nmi", "ari"}
    (points,) = plot("rates", x="missing").values()
    assert points["x"].round(2).tolist() == [0.15, 0.25] * 2
    bench("plot time --metric nmi")
    bench("report")
    for name in (
        "tsne_hsacc_noisy_digits_0.5",
        "convergence_hsacc_noisy_digits_0.5",
        "rates_acc_noisy_digits_sample",
        "time_nmi_noisy_digits_0.5",
    ):
        assert_figure(name)
        assert name in Path("reports/index.html").read_text("utf-8")
    assert "has curves" in bench("plot convergence --methods kmeans", code=2).stderr


STUDY = """
datasets = ["noisy_digits"]
rates = [0.5]
seeds = "0"

[set]
graph.n_neighbors = 7

[[methods]]
method = "graph"
label = "Ours"
per_dataset.noisy_digits = { n_neighbors = 5 }

[[methods]]
method = "random"

[[methods]]
method = "graph"
label = "Ours, wide"
set = { n_neighbors = 20 }
"""


@pytest.mark.parametrize("text", [STUDY, "\ufeff" + STUDY.replace("\n", "\r\n")])
@pytest.mark.slow
def test_a_study_file_names_its_rows_and_no_later_run_changes_its_table(text):
    Path("paper.toml").write_bytes(text.encode())
    runs = run_study("paper.toml")
    assert runs["overrides"].tolist() == ['{"n_neighbors":5}', "{}", '{"n_neighbors":20}']
    table = Path("reports/paper/table1.csv")
    assert pd.read_csv(table)["method"].tolist() == ["Ours", "Random", "Ours, wide"]
    before = {path: path.read_bytes() for path in table.parent.glob("table1.*")}
    bench("run --methods random,kmeans --rates 0.5 --seeds 0,1")
    bench("report")
    bench("report --config paper.toml")
    bench("report --config paper")
    assert {path: path.read_bytes() for path in before} == before
    assert "bench run --config paper.toml" in (table.parent / "index.html").read_text("utf-8")


def test_flags_win_over_the_file():
    Path("paper.toml").write_text(STUDY)
    runs = list_runs(load_study("paper.toml", seeds="3", set={"n_neighbors": 9}))
    assert runs[["changes", "seed"]].to_numpy().tolist() == [["n_neighbors=9", 3], ["", 3]]


@pytest.mark.parametrize(
    ("name", "runs"),
    [
        ("table1", "42 runs"),
        ("table2", "15 runs"),
        ("figure2", "50 runs"),
        ("figures3_4", "One run"),
    ],
)
def test_shipped_studies(name, runs):
    line = f"run --config {name} --datasets noisy_digits --seeds 0 --dry-run"
    assert runs in bench(line).stdout
    assert load_study("table3").counts == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed = [0]", "Did you mean 'seeds'"),
        ("rates = [50]", "write 0.5"),
        ("mask = sample", "not valid TOML"),
        ("counts = [2]", 'kind = "views"'),
        ("[[methods]]\nlabel = 'x'", "'method' is missing"),
        ("[[methods]]\nmethod = 'graph'\nlable = 'x'", "Did you mean 'label'"),
        ("methods = [{method = 'graph', label = 'x'}, {method = 'dcp', label = 'x'}]", "Two rows"),
        ("[[methods]]\nmethod = 'graph'\nper_dataset.mfet.n_neighbors = 3", "Did you mean 'mfeat'"),
    ],
)
def test_a_faulty_study_file_is_refused(text, message):
    Path("study.toml").write_text(text)
    assert message in bench("run --config study.toml --dry-run", code=2).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ablate", "Name one method"),
        ("ablate kmeans", "nothing to ablate"),
        ("ablate hsacc --set lambda_mmd=0", "cannot be ablated"),
        ("sweep graph", "--grid"),
        ("sweep hsacc --grid alpah=1,2", "Did you mean 'alpha'"),
        ("sweep hsacc --grid alpha=1,-2", "greater than or equal to 0"),
        ("sweep hsacc --grid alpha=1 --grid epochs=1 --grid warmup=0", "one or two"),
        ("views hsacc --counts 2,3", "gives 2 views"),
        ("run --config tabel1", "Did you mean 'table1'"),
    ],
)
def test_a_faulty_study_is_refused(line, message):
    assert message in bench(f"{line} --dry-run", code=2).stderr


@pytest.mark.slow
def test_a_study_from_python():
    runs = run_study(Study(kind="sweep", methods="graph", grids=[{"n_neighbors": [5, 9]}], seeds=0))
    assert [cell["n_neighbors"] for cell in runs["cell"]] == [5, 9] and (runs["acc"] > 0.5).all()
    assert "Going by similar" in bench("run --methods graph --dry-run").stdout


def test_a_dry_run_expects_more_views_to_take_longer():
    write_like(CATALOGUE["mfeat"], Path("data/Mfeat.mat"), columns=True)
    # IMSR ships with two-view runs alone, so every estimate comes from the same times.
    seconds = list_runs(load_study("table3", methods="imsr", seeds=0))["seconds"].to_numpy()
    assert seconds / seconds[0] == pytest.approx([1, 1.5, 2, 2.5])


def test_a_dry_run_has_a_line_for_each_method_and_allows_for_a_smaller_network():
    lines = bench("run --methods hsacc,comp --rates 0.3,0.5,0.7 --dry-run").stdout.splitlines()
    assert len(lines) == 5 and lines[2].split()[:4] == ["COMP", "15", "0", "15"]
    narrow, wide = (
        list_runs(Study(methods="comp", rates=0.5, seeds=9, set={"hidden": hidden}))["seconds"][0]
        for hidden in ([64], [1024] * 3)
    )
    assert wide > 5 * narrow


def test_tsne_is_drawn_from_points_that_a_store_keeps():
    run = made_up()
    points = {"panel": ["Epoch 50", "Epoch 500"] * 3, "sample": [0, 0, 1, 1, 2, 2], "x": range(6)}
    points = pd.DataFrame(points).assign(run_id=run.row["run_id"], y=1.0, label=0)
    write_table(fill([run]).root / "tsne/kept.parquet", pa.Table.from_pandas(points, TSNE))
    (drawn,) = plot("tsne", epochs="50").values()
    assert drawn["x"].tolist() == [0, 2, 4]
