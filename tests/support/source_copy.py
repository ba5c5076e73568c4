"""A copy of the source in a test's folder, which the test may edit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

COPY = Path("site/imvc")


def copy_source(checkout):
    """Copy the three packages to `COPY`."""
    for folder in ("bench", "datasets", "methods"):
        shutil.copytree(checkout / folder, COPY / folder)


def run_on_copy(script, *arguments):
    """Run a Python script that imports `imvc` from the copy, and return the ended process."""
    path = filter(None, [str(COPY.parent.resolve()), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(path), "PYTHONUTF8": "1"}
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
