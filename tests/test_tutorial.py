import re
from pathlib import Path

import pytest
from stored import said
from toys import bench


@pytest.mark.slow
def test_the_tutorial_works_as_written(checkout):
    page = (checkout / "docs/tutorial.md").read_text("utf-8")
    for language, text in re.findall(r"```(\w+)\n(.*?)```", page, re.S):
        if language == "sh":
            last = bench(text.removeprefix("bench "))
        elif name := {"python": "mine.py", "toml": "paper.toml"}.get(language):
            Path(name).write_text(text)
    assert set(re.findall(r"(\d+) to do", last.stderr)) == {"0"}
    assert "Ours" in said("table1", "reports/paper")
    assert Path("reports/paper/references.bib").exists()
