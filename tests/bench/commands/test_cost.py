import re
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from stored import said
from toys import bench

from imvc.bench.commands import cost
from imvc.bench.commands.cost import with_exponents
from imvc.datasets import InputError

PLUGIN = """
import time
import numpy as np

class Greedy:
    def __init__(self, n_clusters): pass
    def fit_predict(self, views):
        if len(views) == 3:
            time.sleep(60) if len(views[0]) == 200 else np.empty(10**17)
        return np.arange(len(views[0])) % 2
"""
SLOW_TO_START = """
import numpy as np

library = []

class Silent:
    def __init__(self, n_clusters, epochs=300): pass
    def fit_predict(self, views):
        library[:] = library or [np.ones(20_000_000)]
        return np.arange(len(views[0])) % 2
"""


def test_exponents_are_slopes_over_the_runs_that_finished():
    samples = np.array([100, 1000, 10000])
    costs = {"seconds": [1, 100, np.nan], "run_memory_mb": samples / 10}
    found = with_exponents(pd.DataFrame(costs | {"method": "a", "views": 2, "samples": samples}))
    assert found.loc[2, ["time_exponent", "memory_exponent"]].tolist() == pytest.approx([2, 1])


@pytest.mark.parametrize(
    ("methods", "times"),
    [
        ("kmeans", ["0:00:50"]),  # a warm-up and a run of 10 s each, and 40 s cut to the limit
        ("my.py:Greedy", ["0:02:00"]),  # at each size, a warm-up and a run of 30 s at most
        ("my.py:Silent", ["0:03:00"]),  # and the whole run too, if it reports no epochs
        ("kmeans,my.py:Greedy", ["0:00:50", "0:02:00"]),
    ],
)
def test_cost_says_its_likely_time_before_it_trains(methods, times, tmp_path, monkeypatch):
    def estimate(spec, data):
        return data.n_samples / 10 if spec.settings.method.name == "kmeans" else np.nan

    (tmp_path / "my.py").write_text(PLUGIN + SLOW_TO_START)
    monkeypatch.setattr(cost, "shipped_runs", dict)
    monkeypatch.setattr(cost, "time_estimator", lambda runs: estimate)
    monkeypatch.setattr(cost, "Worker", Mock(side_effect=InputError("stopped before training")))
    output = bench(f"cost --methods {methods} --samples 100,400 --timeout 30", code=2).stderr
    assert "stopped before training" in output
    assert re.findall(r"\d+:\d\d:\d\d", output) == times


@pytest.mark.slow
def test_cost_extrapolates_and_shows_what_did_not_finish(tmp_path):
    (tmp_path / "my.py").write_text(PLUGIN)
    sizes = "--samples 100,200 --counts 2,3 --set hidden=4 --timeout 5"
    progress = bench(f"cost --methods comp,my.py:Greedy {sizes}").stderr
    assert "on 200 generated samples in 2 views" in progress and "landuse" not in progress
    costs = pd.read_csv("reports/cost.csv").set_index(["title", "views", "samples"]).sort_index()
    assert costs.loc["Greedy", "outcome"][3].tolist() == ["out of memory", "timed out"]
    comp = costs.loc["COMP", 2, 200]
    whole = comp["fit_seconds"] + 497 * comp["epoch_seconds"]
    assert comp["seconds"] == pytest.approx(whole, 1e-3) and comp["n_parameters"] > 1000
    assert "trained for 3" in said("cost") and (tmp_path / "reports/cost.pdf").exists()
    assert "from 84 up" in bench("cost --samples 10", code=2).stderr


@pytest.mark.slow
def test_neither_set_up_nor_start_up_is_taken_for_a_runs_cost(tmp_path):
    (tmp_path / "my.py").write_text(SLOW_TO_START)
    bench("cost --methods my.py:Silent --samples 100,200")
    costs = pd.read_csv("reports/cost.csv")
    assert costs["epochs_trained"].tolist() == [300, 300] and "trained for" not in said("cost")
    assert costs["seconds"].equals(costs["fit_seconds"]) and costs["run_memory_mb"].max() < 50
