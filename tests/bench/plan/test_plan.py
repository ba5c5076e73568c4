from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from toys import blobs, spec_for, write_like

from imvc.bench.plan.parsing import parse_value
from imvc.bench.plan.planner import plan
from imvc.bench.plan.study import Study
from imvc.datasets import Dataset
from imvc.datasets.catalogue import CATALOGUE
from imvc.methods import HSACC, Graph


def specs_of(planned):
    return [spec for spec, _ in planned.specs.values()]


def settings(**fields):
    return [spec.settings for spec in specs_of(plan(Study(rates=0.5, seeds=0, **fields)))]


def test_ids_are_pinned_since_stores_depend_on_them():
    data = Dataset.from_arrays("pinned", [np.eye(8), np.ones((8, 2))], np.arange(8) % 2)
    assert [spec_for(method, data).run_id for method in (HSACC, Graph)] == [
        "e6e33edce29ba03b00c9",
        "fbac1378f9df9a2b001a",
    ]


def test_the_id_covers_what_changes_a_result_and_nothing_else():
    data = blobs()
    plain = spec_for(HSACC, data).run_id
    assert spec_for(HSACC, data, lambda_mmi=10, epochs=500.0, hidden=[1024] * 3).run_id == plain
    others = [
        spec_for(HSACC, data, **change)
        for change in (
            {"seed": 1},
            {"rate": 0.3},
            {"protocol": "anchor"},
            {"alpha": 1},
            {"scaling": "none"},
        )
    ]
    for other in (blobs(seed=1), replace(data, labels=data.labels[::-1]), data.select([1, 0])):
        others.append(spec_for(HSACC, other))
    assert len({plain, *(spec.run_id for spec in others)}) == 9


def test_a_parameter_added_later_stays_out_of_the_id_at_its_old_value():
    before = type("Toy", (Graph,), {})
    members = {"__annotations__": {"power": int}, "power": 1, "added_parameters": {"power": 1}}
    after = type("Toy", (Graph,), members)
    assert spec_for(after, blobs()).run_id == spec_for(before, blobs()).run_id
    assert spec_for(after, blobs(), power=2).run_id != spec_for(before, blobs()).run_id


def test_seeds_are_the_outermost_loop_and_methods_meet_the_same_masks():
    specs = specs_of(plan(Study(methods="HSACC, Completer", rates="0.3,0.5")))
    assert [spec.seed for spec in specs] == [seed for seed in range(5) for _ in range(4)]
    assert [s.mask_hash for s in specs[::2]] == [s.mask_hash for s in specs[1::2]]


def test_set_reaches_the_methods_that_have_the_key_and_a_named_method_wins():
    found = settings(methods="hsacc,comp,kmeans", set={"COMP.epochs": 3, "Epochs": 7})
    assert [each.overrides for each in found] == [{"epochs": 7}, {"epochs": 3}, {}]


def test_presets_go_by_dataset_and_views():
    write_like(CATALOGUE["scene_15"], Path("data/Scene-15.mat"))
    found = [
        settings(methods="dcp", datasets="scene_15", views=views)[0]
        for views in (None, "0,1,2", "1,2")
    ]
    assert [(each.params["epochs"], each.preset) for each in found] == [
        (500, "authors"),
        (300, "authors"),
        (500, "fallback"),
    ]


def test_default_datasets_are_those_of_table_1_on_disk_or_else_the_embedded_one():
    assert "embedded noisy_digits" in plan(Study()).remarks[0]
    write_like(CATALOGUE["landuse_21"], Path("data/LandUse-21.mat"))
    write_like(CATALOGUE["scene_15"], Path("data/Scene-15.mat"))
    planned = plan(Study())
    assert {spec.dataset for spec in specs_of(planned)} == {"landuse_21"}
    assert "in data: landuse_21" in planned.remarks[0]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("True", True),
        ("None", None),
        ("linear", "linear"),
        ('"007"', "007"),
        ("256, 128", [256, 128]),
        ("[256]", [256]),
        ("(1,2)", [1, 2]),
        ("[1,2],[3]", [[1, 2], [3]]),
    ],
)
def test_values(text, value):
    assert parse_value(text) == value
