"""The layers, the public surface, and what it takes to add a method."""

import ast
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import imvc.datasets
import imvc.methods
from imvc.methods import nn
from imvc.methods.core.shipped import BUILT_IN

SOURCE = ("bench", "datasets", "methods")


@pytest.fixture
def in_a_copy(checkout):
    """Runs Python on a copy of the source, in site/imvc."""
    for folder in SOURCE:
        shutil.copytree(checkout / folder, f"site/imvc/{folder}")
    path = filter(None, [str(Path("site").resolve()), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path)}

    def run(script, *arguments):
        command = [sys.executable, "-c", script, *arguments]
        return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")

    return run


@pytest.mark.parametrize(
    ("file", "planted"),
    [
        ("bench/store/files.py", ""),
        ("bench/store/files.py", "imvc.bench.render.table"),
        ("bench/run/fit.py", "imvc.bench.metrics"),
        ("bench/run/fit.py", "imvc.datasets.dataset"),
        ("datasets/masks.py", "torch"),
    ],
)
def test_imports_keep_to_the_layers(in_a_copy, checkout, file, planted):
    with Path("site/imvc", file).open("a") as source:
        source.write(f"import {planted}\n" * bool(planted))
    lint = "from importlinter.cli import lint_imports_command; lint_imports_command()"
    ended = in_a_copy(lint, "--no-cache", "--config", checkout / "pyproject.toml")
    assert ended.returncode == bool(planted), ended.stdout + ended.stderr
    assert (f"-> {planted}" if planted else "0 broken") in " ".join(ended.stdout.split())


def test_the_methods_folder_holds_methods_alone(checkout):
    names = {path.stem for path in (checkout / "methods").glob("*.py")}
    assert names == {"__init__", *BUILT_IN} - {"concur"}  # which is a folder


@pytest.mark.parametrize("method", ["examples/aligned", *(f"methods/{x}" for x in BUILT_IN)])
def test_a_method_uses_public_names_only(checkout, method):
    files = [*checkout.glob(f"{method}.py"), *checkout.glob(f"{method}/*.py")]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8")))]
    assert nodes
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own |= {x.attr for x in nodes if isinstance(x, ast.Attribute) and type(x.ctx) is ast.Store}
    for node in nodes:
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("imvc") for alias in node.names)
        if isinstance(node, ast.ImportFrom) and node.level:
            assert node.level == 1 and len(files) > 1  # within its own folder
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("imvc"):
            public = {"imvc.methods": imvc.methods, "imvc.datasets": imvc.datasets}[node.module]
            assert {alias.name for alias in node.names} <= set(public.__all__)
        if isinstance(node, ast.Attribute):
            assert getattr(node.value, "id", "") != "nn" or node.attr in nn.__all__
            assert not re.match("_[a-z]", node.attr) or node.attr in own


def test_every_public_name_is_documented(checkout):
    page = (checkout / "docs/write-a-method.md").read_text("utf-8")
    names = {*imvc.methods.__all__, *nn.__all__} - set(BUILT_IN.values())
    assert {name for name in names if not re.search(rf"`[^`\n]*\b{name}\b[^`\n]*`", page)} == set()


@pytest.mark.slow
def test_a_new_method_is_its_module_its_presets_and_two_lines(in_a_copy):
    folder = Path("site/imvc/methods")
    for name in ("comp.py", "presets/comp.toml"):
        text = (folder / name).read_text("utf-8").replace("COMP", "Novel")
        text = text.replace('"comp"', '"novel"').replace("lin2021completer", "new2027")
        (folder / name.replace("comp", "novel")).write_text(text, "utf-8")
    with (folder / "__init__.pyi").open("a") as exports:
        exports.write("from .novel import Novel as Novel\n")
    with (folder / "registry.toml").open("a") as registry:
        registry.write('novel = { class = "Novel", revision = 1, family = "Deep" }\n')
    script = """
from imvc.bench import Study, list_runs, report, run_study
from imvc.bench.render.figures.style import method_style
from imvc.methods import Novel

names = list_runs(Study(methods="all", rates=0.5, seeds=0))["method"].tolist()
styles = [method_style(name) for name in names]
assert names[-1] == "novel" and styles.count(styles[-1]) == 1 and styles[-1]["color"] != "black"
run_study(Study(methods="novel", rates=0.5, seeds=0, set={"epochs": 1}))
assert report()["table1"]["method"].tolist() == [Novel.title]
"""
    ended = in_a_copy(script)
    assert ended.returncode == 0, ended.stderr
    assert "new2027" in Path("reports/references.bib").read_text("utf-8")


@pytest.mark.slow
def test_a_new_metric_is_one_entry(in_a_copy):
    file = Path("site/imvc/bench/metrics.py")
    entry = '    "largest": Metric("Largest", lambda found: found.counts.max() / 1000),\n'
    start = "    # Both under"
    file.write_text(file.read_text("utf-8").replace(start, entry + start), "utf-8")
    script = """
from imvc.bench import Study, load_contingency, report, run_study

(run,) = run_study(Study(methods="kmeans", rates=0.5, seeds=0)).to_dict("records")
counts = load_contingency(run["run_id"])
assert run["chosen_largest"] == (counts["complete"] + counts["incomplete"]).max() / 1000
shown = report(metrics="largest")["table1"].filter(regex="Largest$")
assert shown.to_numpy().item() == 100 * run["largest"]
"""
    ended = in_a_copy(script)
    assert ended.returncode == 0, ended.stderr


def test_the_tests_mirror_the_source(checkout):
    def folders(path):
        return {x.name for x in (checkout / path).iterdir() if any(x.glob("[!_]*.py"))}

    assert folders("tests/bench") == folders("bench")
