"""A project that release 0.2 (a14988b) made goes on working.

`release_0_2/project.tar.xz` holds generated data, a plugin, the store of `commands.txt` and of
`bench paper duet.py:Duet --datasets a.npz,b.npz --rivals kmeans --tune 2 --seeds 0-1`, that paper's
`reproduce/` folder, the CSV files of `bench report`, and fitted methods with their answers. Their
widest weights were thinned, so that they compress. Never make it again with a later release.
"""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from toys import bench

from imvc.bench import list_runs, load_runs, load_study
from imvc.bench.analysis.notes import Kind, Note
from imvc.bench.plan.origins import Origin
from imvc.bench.render.footnotes import flags
from imvc.bench.store.store import Store
from imvc.bench.store.studies import read_studies, source_record, write_study
from imvc.datasets import hide, make_mask

RELEASED = Path(__file__).parent / "release_0_2"


@pytest.fixture
def project(sandbox, unpacked):
    shutil.copytree(unpacked, ".", dirs_exist_ok=True)


def test_the_store_opens_whole(unpacked):
    written = pd.read_parquet(unpacked / "results/runs").set_index("run_id").sort_index()
    runs = load_runs(unpacked / "results").set_index("run_id")
    assert len(runs) == 82 and (runs["holdout"] == 0).all()
    columns = written.columns.drop(["compiled", "reference", "imported"])  # null reads as false
    pd.testing.assert_frame_equal(runs[columns], written[columns])
    assert set(runs["kind"]) == {"run", "tuned", "trial", "ablate", "sweep", "views"}


def test_its_studies_are_written_again_byte_for_byte(unpacked):
    def records(folder):
        return {path.name: path.read_bytes() for path in Path(folder, "studies").iterdir()}

    for study in read_studies(Store(unpacked / "results"), {}):
        write_study(Store("copy"), study)
    assert records("copy") == records(unpacked / "results")


def test_a_source_keeps_its_keys(unpacked):
    files = (unpacked / "results/studies").iterdir()
    sources = [source for file in files for source in json.loads(file.read_bytes())["sources"]]
    old = next(source for source in sources if source["name"] == "a.npz")
    origin = Origin("dataset", "a.npz", old["version"], [unpacked / "a.npz"])
    new = source_record(origin, Store(unpacked / "results"))
    for source in (old, new):
        del source["files"][0]["path"], source["files"][0]["stamp"]
    assert new == old


def test_the_flags_of_csv_files_keep_their_words():
    words = flags(Note(kind, "A sentence.") for kind in Kind).split("; ")
    assert set(words) == {
        *("collapsed", "scattered", "decayed", "follows_gaps", "in_warm_up"),
        *("last_epoch_only", "failed", "A sentence."),
    }


@pytest.mark.slow
def test_its_report_gives_the_same_numbers(project, monkeypatch):
    monkeypatch.setattr("imvc.bench.render.report.Report.add_figure", lambda *_: None)
    bench("report")
    for path in Path("tables").iterdir():
        old = pd.read_csv(path)
        if path.stem == "summary":  # the changelog tells of the new verdict
            old = old.drop(columns=["rank_low", "rank_high", "p", "p_holm"])
        pd.testing.assert_frame_equal(pd.read_csv(Path("reports", path.name))[old.columns], old)


def test_its_commands_train_only_the_wider_search_again(project):
    for line in (RELEASED / "commands.txt").read_text().splitlines():
        # The changelog says why: a search now tries the scalings first.
        expected = "4 stored, 3 to do." if "--tune" in line else " 0 to do."
        assert expected in bench(f"{line} --dry-run").stdout, line


@pytest.mark.slow
def test_its_papers_study_files_name_the_stored_runs(project):
    for name in ("a.npz", "b.npz"):
        shutil.copy(name, "reproduce")
    files = [Path("reproduce/paper.toml"), *Path("reproduce/studies").iterdir()]
    assert len(files) == 7
    for file in files:
        runs = list_runs(load_study(file, results="results"))
        assert len(runs) and runs["stored"].all(), file
    said = bench("paper --config reproduce/paper.toml --dry-run").stdout
    assert "DUET_2" in said and " 0 to do." in said


@pytest.mark.parametrize("name", ["hsacc", "dcp", "proimp", "sure", "graph"])
def test_a_pickled_method_answers_the_same(name, unpacked):
    model = pickle.loads((unpacked / f"pickles/{name}.pkl").read_bytes())
    expected = np.load(unpacked / f"pickles/{name}.npz")
    np.testing.assert_array_equal(model.labels_, expected["labels"])
    if "predict" in expected:
        data = np.load(unpacked / "a.npz")
        views = hide([data["arr_0"], data["arr_1"]], make_mask(60, 2, rate=0.5))
        np.testing.assert_allclose(model.transform(views), expected["transform"], atol=1e-5)
        np.testing.assert_array_equal(model.predict(views), expected["predict"])
