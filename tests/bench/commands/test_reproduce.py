"""`bench reproduce`: its tables, its stand-ins and its verdicts."""

import runpy
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image
from stored import fill, made_up, said
from toys import bench, write_like

from imvc.bench import load_runs, report
from imvc.bench.analysis.claims import Support, claims
from imvc.bench.analysis.reproduction import Reproduction, published_table
from imvc.bench.analysis.results import Results
from imvc.bench.plan.checkpoints import PEAK
from imvc.bench.plan.slots import Slot
from imvc.bench.plan.study_files import shipped_study
from imvc.bench.published import TABLE2_TERMS
from imvc.bench.render.tables.reproduction import table1, table2
from imvc.bench.store.studies import StudyRecord, write_study
from imvc.datasets.catalogue import CATALOGUE

WOBBLE = (-0.003, 0.0, 0.002)
RELEASED = {"lambda_rec": 0.1, "lambda_inf": 0.1, "lambda_mmi": 10, "lambda_mmd": 1}


def seeds_of(acc, method="hsacc", seeds=3, wobbles=False, **columns):
    return [made_up(method, acc + wobbles * WOBBLE[seed], seed, **columns) for seed in range(seeds)]


def found(runs=(), kind=None, slots=()):
    store = fill(runs)
    if kind:
        listed = [
            replace(slot, run_id=run.row["run_id"]) for slot, run in zip(slots, runs, strict=True)
        ]
        write_study(store, StudyRecord(kind, None, "", listed))
    return Reproduction([Results.read(store)], PEAK)


def support(reproduction, words):
    (claim,) = (claim for claim in claims(reproduction) if words in claim.text)
    return claim.support


@pytest.mark.slow
@pytest.mark.parametrize(
    ("one_rival", "expected"),
    [
        (0.5, Support.HOLDS),
        (0.9, Support.FAILS),
        (0.7, Support.UNDECIDED),
        (None, Support.POINTS_TO),
    ],
)
def test_hsacc_is_ahead_of_all(one_rival, expected):
    runs = []
    for place, row in enumerate(published_table(1)):
        acc = 0.7 if row.method == "hsacc" else 0.5 if place else one_rival
        if acc:
            runs += seeds_of(acc, row.method, wobbles=not place, dataset=row.dataset, rate=row.rate)
    assert support(found(runs), "ahead of all nine") is expected


@pytest.mark.parametrize(
    ("icmvc_at_last", "dataset", "seeds", "expected"),
    [
        (0.5, "noisy_mnist", 3, Support.HOLDS),
        (0.89, "noisy_mnist", 3, Support.FAILS),
        (0.5, "noisy_mnist", 2, Support.POINTS_TO),
        (0.89, "noisy_mnist_10k", 3, Support.POINTS_AWAY),
    ],
)
def test_hsacc_is_robust(icmvc_at_last, dataset, seeds, expected):
    scores = {("hsacc", 0.3): 0.9, ("hsacc", 0.7): 0.8, ("icmvc", 0.3): 0.9}
    runs = []
    for (method, rate), acc in (scores | {("icmvc", 0.7): icmvc_at_last}).items():
        runs += seeds_of(acc, method, seeds, acc == 0.8, dataset=dataset, rate=rate)
    assert support(found(runs), "loses less") is expected


def ablation(changed, dataset="caltech101_20", overrides=None):
    runs, slots = [], []
    for row in published_table(2):
        zeros = {TABLE2_TERMS[term]: 0 for term in row.without}
        acc = changed.get(row.without, 0.5) if zeros else 0.7
        runs += seeds_of(
            acc, wobbles=not zeros, dataset=dataset, overrides=zeros | (overrides or {})
        )
        terms = {term: term not in row.without for term in TABLE2_TERMS}
        slots += 3 * [Slot("hsacc", base=not zeros, varied=list(zeros), terms=terms)]
    return found(runs, "ablate", slots)


@pytest.mark.parametrize(
    ("changed", "options", "terms", "full"),
    [
        ({}, {}, Support.HOLDS, Support.HOLDS),
        ({("mmd",): 0.9}, {}, Support.FAILS, Support.FAILS),
        ({("mmd", "inf"): 0.9}, {}, Support.HOLDS, Support.FAILS),
        ({("mmd",): 0.7}, {}, Support.UNDECIDED, Support.UNDECIDED),
        ({}, {"dataset": "caltech101_20_rebuilt"}, Support.POINTS_TO, Support.POINTS_TO),
        ({("mmd",): 0.9}, {"overrides": {"epochs": 2}}, Support.POINTS_AWAY, Support.POINTS_AWAY),
    ],
)
def test_the_ablations_claims(changed, options, terms, full):
    reproduction = ablation(changed, **options)
    assert support(reproduction, "loss terms matters") is terms
    assert support(reproduction, "best of the 15") is full


@pytest.mark.parametrize(
    ("corner", "best", "little"),
    [
        (0.68, Support.HOLDS, Support.HOLDS),
        (0.9, Support.FAILS, Support.FAILS),
        (0.5, Support.HOLDS, Support.FAILS),
    ],
)
def test_the_sweeps_claims(corner, best, little):
    runs, slots = [], []
    for grid in shipped_study("figure2").grids:
        for values in product(*grid.values()):
            cell = dict(zip(grid, values, strict=True))
            changes = {name: x for name, x in cell.items() if x != RELEASED[name]}
            acc = 0.7 if not changes else corner if values == (100, 100) else 0.68
            runs += seeds_of(acc, wobbles=not changes, dataset="caltech101_20", overrides=changes)
            slots += 3 * [Slot("hsacc", base=not changes, varied=list(cell), cell=cell)]
    reproduction = found(runs, "sweep", slots)
    assert support(reproduction, "best weights") is best
    assert support(reproduction, "move little") is little


@pytest.mark.parametrize(
    ("losses", "scores", "expected"),
    [
        ((3, 2, 1), (0.3, 0.4, 0.5), Support.HOLDS),
        ((1, 2, 3), (0.3, 0.4, 0.5), Support.FAILS),
        ((3, 2, 1), (0.3, 0.6, 0.5), Support.FAILS),
        ((3, 2, 1), (0.51, 0.5, 0.5), Support.FAILS),
    ],
)
def test_training_is_steady(losses, scores, expected):
    runs = [
        x
        for name in ("caltech101_20", "noisy_mnist", "landuse_21")
        for x in seeds_of(0.5, dataset=name)
    ]
    for run in runs:
        run.history = [
            {"epoch": epoch, "kind": kind, "name": name, "value": value}
            for kind, name, values in (("loss", "rec", losses), ("score", "acc", scores))
            for epoch, value in enumerate(values, start=1)
        ]
    assert support(found(runs), "rise steadily") is expected


@pytest.mark.parametrize(
    ("fifth", "seconds", "scores", "times"),
    [(0.6, 50, Support.HOLDS, Support.HOLDS), (0.2, 30, Support.FAILS, Support.FAILS)],
)
def test_the_views_claims(fifth, seconds, scores, times):
    runs, slots = [], []
    for count, acc, time in ((2, 0.3, 20), (3, 0.4, 30), (4, 0.5, 40), (5, fifth, seconds)):
        columns = {"views": list(range(count)), "cpu_seconds": time, "data_hash": str(count)}
        runs += seeds_of(acc, wobbles=count % 2, dataset="mfeat", **columns)
        slots += 3 * [Slot("hsacc", n_views=count)]
    reproduction = found(runs, "views", slots)
    assert support(reproduction, "scores rise with each view") is scores
    assert support(reproduction, "training time") is times


def test_without_runs_every_claim_and_cell_says_not_run():
    assert {claim.support for claim in claims(found())} == {Support.NOT_RUN}
    table = table1(found())
    assert set(table.data["flags"]) == {"not run"} and table.data["ACC paper"].count() == 165
    assert [value.text for value in table.lines[0].values[:2]] == ["not run", "21.29"]


def test_a_stand_in_has_its_own_column_and_no_published_figure_until_the_real_data_has_runs():
    def hsacc(runs):
        data = table1(found(runs)).data.query("Method == 'HSACC' and Rate == '0.5'")
        return data.set_index("Dataset")[["ACC", "ACC paper"]].fillna(0).T.to_dict("list")

    stand_ins = [made_up(acc=0.4, dataset=x) for x in ("noisy_mnist_10k", "caltech101_20_rebuilt")]
    before = hsacc(stand_ins)
    assert before["Noisy MNIST 10k (rebuilt)"] == [40, 0] and before["Noisy MNIST"][0] == 0
    assert before["Caltech101-20"] == [0, 76.81] and "Caltech101-20 (rebuilt)" not in before
    after = hsacc([made_up(acc=0.9, dataset="noisy_mnist")])
    assert after["Noisy MNIST"][0] == 90 and "Noisy MNIST 10k (rebuilt)" not in after


def test_a_changed_run_never_displaces_or_joins_the_presets():
    runs = [made_up(acc=0.2, seed=1, overrides={"epochs": 2}), made_up(acc=0.6)]
    assert found(runs).cell("hsacc", "landuse_21", 0.5).mean("acc") == pytest.approx(60)


def test_each_subset_stands_beside_its_published_row():
    data = table2(ablation({("mmd",): 0.25})).data.set_index("Model")
    assert data.loc["M-14", ["MMD", "INF", "ACC", "ACC paper"]].tolist() == ["", "✓", 25, 73.15]


@pytest.mark.slow
def test_a_short_ablation_on_the_real_file_takes_the_stand_ins_place_and_is_marked():
    write_like(CATALOGUE["caltech101_20"], Path("data/Caltech101-20.mat"))
    small = "--set epochs=1 --set hidden=4 --set latent_dim=2 --set batch_size=1024"
    bench(f"ablate hsacc --dataset caltech101_20 --seeds 0 {small}")
    printed = bench("reproduce --datasets caltech101_20 --methods hsacc").stdout
    table = pd.read_csv("reports/reproduction/table2.csv")
    assert set(table["Dataset"]) == {"Caltech101-20"} and table["ACC paper"].count() == 15
    assert sorted(table["ACC"]) == pytest.approx(sorted(100 * load_runs()["chosen_acc"]), abs=1e-4)
    assert "Shortened" in said("table2", "reports/reproduction") and "holds" not in printed
    assert "published_table2" in report(published=True)


@pytest.mark.slow
def test_train_makes_what_is_missing_names_an_absent_dataset_and_resumes():
    write_like(CATALOGUE["100leaves"], Path("data/100leaves.mat"))
    line = "reproduce --train --datasets 100leaves,hdigit --methods kmeans --seeds 7"
    assert "3 to do" in bench(f"{line} --dry-run").stdout and not Path("results").exists()
    first = bench(line)
    assert "Going on without hdigit" in first.stderr and len(load_runs()) == 3
    assert first.output.index("training takes") < first.output.index("[1/3]")
    table = pd.read_csv("reports/reproduction/table1.csv").groupby("Dataset")["seeds"].sum()
    assert table.to_dict() == {"100leaves": 3, "Hdigit": 0}
    assert "[1/" not in bench(line).stderr


def test_bad_names_and_empty_hands_lead_the_way():
    assert "Unknown method of Table 1" in bench("reproduce --methods nemo", code=2).stderr
    assert "Unknown dataset of the HSACC" in bench("reproduce --datasets cub", code=2).stderr
    for line in ("ablate hsacc --dataset caltech101_20", "report"):
        assert "bench reproduce" in bench(line, code=2).stderr


def test_the_stand_ins_script_gives_each_image_the_catalogues_widths(checkout):
    script = runpy.run_path(checkout / "benchmarks/caltech_features.py")
    for place, name in enumerate(script["CLASSES"]):
        Path("images", name).mkdir(parents=True)
        pixels = np.random.RandomState(place).randint(256, size=(40, 50), dtype=np.uint8)
        Image.fromarray(pixels).save(f"images/{name}/1.jpg")
    assert CliRunner().invoke(script["main"], ["images", "d.npz"]).exit_code == 0
    with np.load("d.npz") as built:
        widths = [built[f"view_{view}"].shape[1] for view in (0, 1)]
        assert widths == CATALOGUE["caltech101_20_rebuilt"].widths
        assert list(built["labels"]) == list(range(20))
    assert "exists" in CliRunner().invoke(script["main"], ["images", "d.npz"]).output
