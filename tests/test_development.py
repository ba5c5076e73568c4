"""The recipes of docs/development.md, each followed as it is written, on a copy of the source."""

import re
from pathlib import Path

import h5py
import pandas as pd
import pytest
from scipy.io import savemat
from source_copy import COPY, copy_source, run_on_copy
from toys import blobs, cell

# One process runs all of a recipe's commands, since starting it is most of the cost.
RUN_COMMANDS = """
import sys
from imvc.bench.cli import main

for line in sys.argv[1:]:
    try:
        main(line.split()[1:])
    except SystemExit as end:
        assert not end.code, line
"""


def apply_example(example):
    """Put an example's text where its first line says."""
    first_line, text = example.split("\n", 1)
    pattern, _, place = first_line[2:].partition(", ")
    files = list(COPY.glob(pattern)) if "*" in pattern else [COPY / pattern]
    for file in files:
        old = file.read_text("utf-8") if file.exists() else ""
        position = len(old)
        if place:
            relation, _, name = place.rpartition(" ")
            start = old.index(f"\n{name} = {{")
            end = old.index("\n}\n", start)
            position = {"above": start, "as the last entry of": end}[relation] + 1
        file.write_text(old[:position] + text + old[position:], "utf-8")


@pytest.fixture
def follow(checkout):
    """Return a function that follows the recipe under a heading, and returns the run it stores.

    Its `then` is Python code to run afterwards, on the edited copy.
    """
    copy_source(checkout)

    def follow_recipe(heading, then=""):
        """Apply the recipe's examples, and run its commands."""
        page = (checkout / "docs/development.md").read_text("utf-8")
        section = page.split(f"\n### {heading}\n")[1].split("\n### ")[0]
        commands = []
        for language, block in re.findall(r"```(\w+)\n(.*?)```", section, re.S):
            if language == "sh":
                commands += block.splitlines()
            else:
                apply_example(block)
        ended = run_on_copy(RUN_COMMANDS + then, *commands)
        assert ended.returncode == 0, ended.stdout + ended.stderr
        (run,) = pd.read_parquet("results/runs").to_dict("records")
        assert run["status"] == "ok"
        return run

    return follow_recipe


def stored_array(run, name):
    """Return one of a stored run's arrays."""
    with h5py.File(f"results/artefacts/{run['run_id']}.h5") as file:
        return file[name][()]


def report_text(name):
    """Return the text of a file in the reports folder."""
    return Path("reports", name).read_text("utf-8")


@pytest.mark.slow
def test_adding_a_metric(follow):
    run = follow("A metric")
    counts = pd.crosstab(stored_array(run, "labels"), stored_array(run, "predictions"))
    expected = counts.max(axis=1).sum() / 1797
    assert run["inverse_purity"] == run["chosen_inverse_purity"] == expected != run["purity"]
    shown = pd.read_csv("reports/table1.csv").filter(regex="Inverse purity$")
    assert shown.to_numpy().item() == pytest.approx(100 * expected)
    assert f"{100 * expected:.2f}" in report_text("table1.md")


@pytest.mark.slow
def test_adding_a_dataset(follow):
    data = blobs(n=120, dims=(6, 5, 4), classes=3)
    Path("data").mkdir()
    savemat("data/Birds.mat", {"X": cell(data.views), "Y": data.labels[:, None] + 1})
    check_presets = """
from imvc.bench.plan.protocol import DEEP
from imvc.datasets.catalogue import CATALOGUE
from imvc.methods import load_presets

assert all(load_presets(method).keys() >= CATALOGUE.keys() for method in DEEP)
"""
    run = follow("A dataset", then=check_presets)
    assert (run["dataset"], run["views"].tolist()) == ("birds", [0, 2])
    assert run["view_dims"].tolist() == [6, 4]
    assert stored_array(run, "labels").tolist() == data.labels.tolist()
    assert "Birds" in report_text("table1.md")
    assert "@misc{doe2027birds," in report_text("references.bib")


@pytest.mark.slow
def test_adding_a_mask(follow):
    run = follow("A mask")
    assert run["mask_protocol"] == "last"
    n_hidden = (stored_array(run, "mask") == 0).sum(axis=0)
    assert n_hidden.tolist() == [0, round(0.3 * 1797)]
    assert "the share of samples that lack the last view" in report_text("table1.md")


@pytest.mark.slow
def test_adding_a_method(follow):
    with (COPY / "methods/registry.toml").open("a") as registry:  # a deep one, without a colour
        registry.write('novel = { class = "Novel", revision = 1, family = "Deep" }\n')
    check_names_and_styles = """
from imvc.bench.plugins.registry import expand_all
from imvc.bench.render.figures.style import method_style
from imvc.methods import PCAKMeans

names = expand_all("all")
styles = [method_style(name) for name in names]
assert names[-2:] == ["novel", "pca"]
assert all(styles.count(style) == 1 and style["color"] != "black" for style in styles[-2:])
"""
    run = follow("A method", then=check_names_and_styles)
    assert (run["method"], run["revision"], run["preset"]) == ("pca", "1", "fallback")
    assert stored_array(run, "embedding").shape == (1797, 8)  # the preset's width
    assert pd.read_csv("reports/table1.csv")["method"].tolist() == ["PCA k-means"]
    assert "@misc{doe2027pca," in report_text("references.bib")


def test_every_path_that_the_page_names_exists(checkout):
    page = (checkout / "docs/development.md").read_text("utf-8")
    paths = re.findall(r"`((?:bench|benchmarks|datasets|methods|tests|\.ci)/[\w./]*)`", page)
    assert len(paths) > 30
    assert [path for path in paths if not (checkout / path).exists()] == []
