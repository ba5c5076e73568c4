"""`--views all`, in each command that takes `--views`."""

from pathlib import Path

import pytest
from scipy.io import loadmat, savemat
from stored import fill, made_up, said
from toys import bench, blobs, cell, write_like

from imvc.bench import Study, list_runs, load_runs, load_study
from imvc.bench.analysis.filters import Filter
from imvc.bench.analysis.results import Results
from imvc.datasets.catalogue import CATALOGUE
from imvc.datasets.errors import InputError


@pytest.fixture
def three_views():
    data = blobs(30, (4, 3, 2))
    savemat("three.mat", {"X": cell(data.views), "Y": data.labels[:, None]})


def ids(**fields):
    return list(list_runs(Study(methods="kmeans", rates=0.5, seeds=0, **fields))["run_id"])


def test_all_views_have_the_ids_of_the_listed_ones():
    entry = CATALOGUE["msrc"]
    write_like(entry, Path("data", entry.files[0].names[0]))
    listed = ids(datasets="msrc", views=list(range(len(entry.widths))))
    assert listed != ids(datasets="msrc")
    assert ids(datasets="msrc,noisy_digits", views="all") == listed + ids(datasets="noisy_digits")


def test_a_study_file_takes_all_and_bad_views_are_refused():
    Path("wide.toml").write_text('views = "all"')
    assert load_study("wide.toml").views == "all"
    with pytest.raises(InputError, match="all by itself"):
        Study(views="0,all")


def test_a_method_for_two_views_is_not_applicable(three_views):
    bench("run --methods kmeans,comp --datasets three.mat --views all --rates 0.5 --seeds 0")
    runs = load_runs().set_index("method")
    assert runs["status"].to_dict() == {"kmeans": "ok", "comp": "unsupported"}
    assert list(runs.loc["kmeans", "views"]) == [0, 1, 2]
    assert "n/a" in said("table1")
    assert "exactly two views" in said("table1")


def test_the_data_commands_take_all():
    entry = CATALOGUE["msrc"]
    write_like(entry, Path("data", entry.files[0].names[0]))
    listed = bench(f"data info msrc --views 0-{len(entry.widths) - 1}").output
    assert bench("data info msrc --views all").output == listed != bench("data info msrc").output
    bench("data export msrc out.mat --views all --seeds 0")
    assert loadmat("out.mat")["X"].size == len(entry.widths)


def test_the_filter_keeps_the_runs_on_every_view():
    wide = [made_up(views=[0, 1, 2]), made_up(dataset="two.mat")]
    narrow = [made_up(), made_up(dataset="three.mat", extra='{"unused_views": 1}')]
    results = Results.read(fill(wide + narrow)).where(Filter(views="all"))
    assert set(results.runs) == {record.row["run_id"] for record in wide}


def test_a_run_on_some_views_of_a_file_does_not_pass_for_all(three_views):
    bench("run --methods kmeans --datasets three.mat --views 0,1 --rates 0.5 --seeds 0")
    assert "No stored run matches" in bench("report --views all", code=2).output
