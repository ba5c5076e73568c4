import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

SOURCE = ("bench", "datasets", "methods", "results/reference")


@pytest.mark.slow
def test_the_wheel_holds_every_source_file_under_imvc_and_runs(checkout):
    for folder in SOURCE:
        shutil.copytree(
            checkout / folder, f"source/{folder}", ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(checkout / file, "source")
    expected = {
        f"imvc/{path.relative_to('source').as_posix().removeprefix('results/')}"
        for path in Path("source").glob("*/**/*")
        if path.is_file()
    }
    build = "from setuptools.build_meta import build_wheel; build_wheel('../dist')"
    subprocess.run([sys.executable, "-c", build], cwd="source", check=True, capture_output=True)
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall("site")

    script = "import imvc.bench.cli as cli; print(cli.__file__); cli.main()"
    path = filter(None, [str(Path("site").resolve()), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path)}
    output = subprocess.check_output(
        [sys.executable, "-c", script, "run", "--methods", "all", "--dry-run"],
        env=environment,
        text=True,
    )
    assert output.startswith(str(Path("site").resolve())) and "HSACC" in output

    command = [sys.executable, "-c", script, "report", "--reference", "--methods", "hsacc"]
    ended = subprocess.run(command, env=environment, capture_output=True)
    assert ended.returncode == 0 and "HSACC" in Path("reports/table1.md").read_text("utf-8")
