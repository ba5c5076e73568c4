"""A class in place of a method's name, also from a notebook."""

import logging
import sys
from pathlib import Path

import numpy as np
import pytest
from toys import bench, blobs

from imvc.bench import Study, list_runs, run_study
from imvc.datasets import InputError
from imvc.methods import Graph

CELL = """
import numpy as np

def count():
    return COUNT

class Mine:
    def __init__(self, n_clusters):
        pass

    def fit_predict(self, views):
        return np.argsort(np.argsort(np.nan_to_num(views[0][:, 0]))) * count() // len(views[0])

COUNT = 2
"""
WHERE = {"datasets": "d.npz", "rates": 0.3, "seeds": 0}


@pytest.fixture(autouse=True)
def data(sandbox):
    np.savez("d.npz", *blobs().views, labels=blobs().labels)


def from_cell(text):
    exec(text, space := {"__name__": "__main__"})
    return space["Mine"]


def test_a_notebooks_class_runs_again_only_after_an_edit_to_what_it_uses(caplog, monkeypatch):
    first = run_study(Study(methods=[from_cell(CELL)], **WHERE))
    assert list_runs(Study(methods=from_cell(f"\n\n{CELL}# moved"), **WHERE))["stored"].all()
    monkeypatch.setattr(logging.getLogger("imvc"), "propagate", True)
    with caplog.at_level(logging.INFO, "imvc"):
        second = run_study(Study(methods=[from_cell(CELL.replace("= 2", "= 3"))], **WHERE))
    assert [first["clusters_found"].item(), second["clusters_found"].item()] == [2, 3]
    before, after = (100 * runs["acc"].item() for runs in (first, second))
    assert f"ACC {before:.2f} before the edit, and {after:.2f} now" in caplog.text
    with pytest.raises(InputError, match="Save it in a file"):
        Study(methods=[from_cell(CELL)], jobs=2)


def test_a_class_with_a_home_is_the_method_that_the_command_line_names(monkeypatch):
    Path("mine.py").write_text(CELL)
    monkeypatch.syspath_prepend(".")
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    from mine import Mine

    run_study(Study(methods=[Mine, Graph], **WHERE))
    line = "run --methods mine.py:Mine,graph --datasets d.npz --rates 0.3 --seeds 0"
    assert "0 to do" in (said := bench(line).stderr) and "before the edit" not in said
    Path("mine.py").write_text(CELL.replace("= 2", "= 3"))
    assert bench(line).stderr.count("before the edit") == 1
