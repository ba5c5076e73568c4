"""The layers and the public surface."""

import ast
import re

import pytest
from source_copy import COPY, copy_source, run_on_copy

import imvc.datasets
import imvc.methods
from imvc.methods import nn
from imvc.methods.core.shipped import BUILT_IN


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
def test_imports_keep_to_the_layers(checkout, file, planted):
    copy_source(checkout)
    with (COPY / file).open("a") as source:
        source.write(f"import {planted}\n" * bool(planted))
    lint = "from importlinter.cli import lint_imports_command; lint_imports_command()"
    ended = run_on_copy(lint, "--no-cache", "--config", checkout / "pyproject.toml")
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


def test_the_tests_mirror_the_source(checkout):
    def folders(path):
        return {x.name for x in (checkout / path).iterdir() if any(x.glob("[!_]*.py"))}

    assert folders("tests/bench") == folders("bench")
