import re
import shutil
import subprocess
from pathlib import Path

import pytest
from toys import bench


@pytest.mark.slow
def test_the_tutorial_works_as_written(checkout):
    page = (checkout / "docs/tutorial.md").read_text("utf-8")
    (method,) = re.findall(r"```python\n(.*?)```", page, re.S)
    *commands, compiling = re.findall(r"```sh\n(.*?)```", page, re.S)
    Path("mine.py").write_text(method)
    for command in commands:
        bench(command.removeprefix("bench "))
    assert "Mine" in Path("paper/experiments.md").read_text("utf-8")
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    subprocess.run(compiling, shell=True, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    assert not re.search("Overfull|undefined", Path("paper/main.log").read_text("latin-1"))
    assert Path("paper/main.pdf").read_bytes().startswith(b"%PDF")
