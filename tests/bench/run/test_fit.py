"""The one `fit`: who calls it, what it is handed, and what is kept of it."""

import gc
from types import FunctionType, ModuleType

import numpy as np
import pytest
from toys import TINY, bench, blobs, run_once

from imvc.bench import load_runs
from imvc.bench.commands import check
from imvc.bench.commands.cluster import clustering
from imvc.bench.metrics import measure
from imvc.bench.plan.checkpoints import RULES, Rule
from imvc.bench.run import execute, fit
from imvc.bench.run.recorder import shared_judge
from imvc.bench.store.store import Store
from imvc.datasets import Dataset, load_dataset
from imvc.methods import HSACC, Concur


def leads_to(labels, value):
    """Whether attributes, items or closures lead from `value` to a dataset or to the labels."""
    seen, waiting = set(), [value]
    while waiting:
        if id(item := waiting.pop()) in seen or isinstance(item, type | ModuleType):
            continue
        seen.add(id(item))
        if isinstance(item, Dataset):
            return True
        if isinstance(item, np.ndarray):
            if any(np.array_equal(x, labels) for x in np.atleast_2d(item.T)):
                return True
        elif isinstance(item, FunctionType):
            waiting += [item.__closure__, item.__defaults__]
        else:
            waiting += gc.get_referents(item)
    return False


def test_the_search_finds_planted_labels():
    data = blobs()
    planted = [data.labels, {"a": [data]}, lambda: data, np.c_[data.views[0], data.labels]]
    assert all(leads_to(data.labels, each) for each in planted)
    assert not leads_to(data.labels, data.views)


@pytest.mark.parametrize(
    ("line", "caller", "data"),
    [
        (
            "run --methods kmeans --rates 0.5 --seeds 0",
            execute,
            lambda: load_dataset("noisy_digits"),
        ),
        (
            "cluster noisy_digits -k 3 --method kmeans",
            clustering,
            lambda: load_dataset("noisy_digits"),
        ),
        ("check kmeans", check, lambda: check._easy_data(2)),
    ],
)
def test_every_command_calls_the_one_fit_and_hands_it_no_labels(line, caller, data, monkeypatch):
    labels, leaks = data().labels, []

    def watched(*arguments, **named):
        leaks.append(leads_to(labels, (arguments, named)))
        return fit.fit(*arguments, **named)

    assert caller.fit is fit.fit
    monkeypatch.setattr(caller, "fit", watched)
    bench(line)
    assert leaks and not any(leaks)


@pytest.mark.slow
def test_cluster_hands_no_labels_to_a_method_that_shares_work_between_counts(monkeypatch):
    data, leaks, fit_each = blobs(60), [], Concur.fit_each
    np.savez("d.npz", *data.views, labels=data.labels)

    def watched(*arguments):
        leaks.append(leads_to(data.labels, arguments))
        return fit_each(*arguments)

    monkeypatch.setattr(Concur, "fit_each", watched)
    bench("cluster d.npz -k 3")
    assert leaks and not any(leaks)


def test_the_stored_checkpoints_give_every_stored_score_again():
    bench("run --methods comp --rates 0.5 --seeds 0 --set epochs=20 --set hidden=8 --snapshots 3")
    (run,), store = load_runs().to_dict("records"), Store("results")
    names = ["labels", "predictions", *(f"checkpoints/{epoch}" for epoch in range(1, 21))]
    labels, last, *checkpoints = (found := store.arrays(run["run_id"], names)).values()
    assert list(found)[2:] == names[3::2]
    np.testing.assert_array_equal(checkpoints[-1], last)
    scores = [measure(labels, clusters)["acc"] for clusters in checkpoints]
    curve = store.history([run["run_id"]]).query("name == 'acc' and epoch != 3")
    assert scores == curve["value"].tolist() and max(scores) == run["best_acc"]


def test_runs_share_a_judge_only_on_the_same_data_and_mask():
    data, other = blobs(), blobs(seed=1)
    first, second = (data.masked("sample", 0.5, seed) for seed in (0, 1))
    for change in ((other.views, first, 3), (data.views, second, 3), (data.views, first, 4)):
        judge = shared_judge(data.views, first, 3)
        assert shared_judge(data.views, first.copy(), 3) is judge is not shared_judge(*change)


def test_a_new_rule_is_one_entry(monkeypatch):
    monkeypatch.setitem(RULES, "new", Rule("new", "nmi", {"nmi": "top", "epoch": "when"}, "here"))
    record = run_once(HSACC, blobs(), **TINY)
    curve = {point["epoch"]: point["value"] for point in record.history if point["name"] == "nmi"}
    assert record.row["top"] == max(curve.values()) == curve[record.row["when"]]
