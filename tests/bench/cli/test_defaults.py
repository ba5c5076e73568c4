"""With no flag, a command gives the right number, on the data that was meant."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from toys import DEEP, TINY, bench, blobs, half_missing, run_once, tiny, write_like

from imvc.bench import Study, list_runs, load_runs, load_study
from imvc.bench.plugins.registry import find_method
from imvc.bench.run import hardware
from imvc.datasets import Dataset, InputError, load_dataset
from imvc.datasets.catalogue import CATALOGUE, GROUPS
from imvc.methods import COMP, agreement

THREADS = """
import os
import numpy as np
import torch

class Threads:
    def __init__(self, n_clusters): pass
    def fit_predict(self, views):
        assert os.environ["OMP_NUM_THREADS"] == str(torch.get_num_threads())
        return np.arange(len(views[0])) % (1 + torch.get_num_threads())
"""


def overlapping():
    data = blobs()
    noise = 4 * np.random.RandomState(0).randn(2, data.n_samples, 6)
    views = [view + more[:, : view.shape[1]] for view, more in zip(data.views, noise, strict=True)]
    return Dataset.from_arrays("blobs", views, data.labels)


@pytest.mark.slow
def test_an_estimator_ends_at_its_checkpoint_of_highest_agreement():
    views, went_back = half_missing(overlapping()), set()
    for method in DEEP:
        seen, settings = {}, tiny(method) | {"epochs": 5, "learning_rate": 0.1}

        def watch(epoch, losses, snapshot, seen=seen):
            seen[epoch] = snapshot()

        last = method(3, **settings).fit(views, callback=watch, select="last")
        np.testing.assert_array_equal(last.labels_, seen[5].labels)
        peak = max(reversed(seen), key=lambda epoch: agreement(views, seen[epoch].labels, 3))
        model = pickle.loads(pickle.dumps(method(3, **settings).fit(views)))
        assert model.epoch_ == peak
        np.testing.assert_array_equal(model.labels_, seen[peak].labels)
        np.testing.assert_array_equal(model.embedding_, seen[peak].embedding)
        if model.inductive:
            np.testing.assert_array_equal(model.transform(views), model.embedding_)
            np.testing.assert_array_equal(model.predict(views), model.labels_)
        went_back |= {method} if peak < 5 else set()
    assert len(went_back) > len(DEEP) / 2


def test_a_run_holds_the_true_last_epoch_even_of_a_wrapped_estimator():
    settings = TINY | {"learning_rate": 0.3}

    class Wrapper:
        scaling = "none"

        def __init__(self, n_clusters, random_state=0):
            self.model = COMP(n_clusters, random_state=random_state, **settings)

        def fit_predict(self, views):
            return self.model.fit_predict(views)

    data = overlapping()
    runs = (run_once(COMP, data, seed=seed, **settings) for seed in range(20))
    plain = next(run for run in runs if run.row["chosen_epoch"] < 4)
    wrapped = run_once(Wrapper, data, seed=plain.row["seed"])
    assert plain.row["agreement"] < plain.row["chosen_agreement"]
    np.testing.assert_array_equal(plain.arrays["predictions"], wrapped.arrays["predictions"])
    with pytest.raises(InputError, match="agreement, last"):
        COMP(3).fit(blobs().views, select="best")


@pytest.mark.slow
def test_a_stored_run_has_one_thread_unless_more_are_asked_for(monkeypatch):
    monkeypatch.setattr(hardware, "core_count", lambda: 4)
    monkeypatch.delenv("OMP_NUM_THREADS")
    Path("t.py").write_text(THREADS)
    np.savez("d.npz", *blobs().views, labels=blobs().labels)
    line = "run --methods t.py:Threads --datasets d.npz --rates 0.5"
    bench(f"{line} --seeds 0")
    bench(f"{line} --seeds 1 --threads 2")
    runs = load_runs().sort_values("seed")
    assert runs["threads"].tolist() == [1, 2] and runs["clusters_found"].tolist() == [2, 3]
    assert "2 clusters of" in bench("cluster d.npz -k 3 --method t.py:Threads").stdout


def test_a_deep_plugin_is_standardised_and_built_in_methods_keep_their_scaling(checkout):
    def scaling(name):
        return find_method(name).contract.defaults["scaling"]

    assert scaling(f"{checkout}/examples/aligned.py:Aligned") == "standard"
    standardised = {m.title for m in DEEP if scaling(m.__module__.split(".")[-1]) == "standard"}
    assert standardised == {"DIVIDE", "CAMERA", "GAVIM"}


def test_the_likely_time_is_said_once_before_training():
    line = "run --methods graph --rates 0.5 --seeds 0-1 --tune 2"
    said = bench(line).stderr
    assert said.count("training takes about") == 1
    assert said.index("training takes about") < said.index("[1/2]")
    assert "training takes" not in bench(line).stderr


def datasets_of(study):
    return list_runs(study)["dataset"].unique().tolist()


def own_folder(name):
    Path(name).mkdir(parents=True)
    for index, view in enumerate(blobs().views):
        np.save(f"{name}/view_{index}.npy", view)
    np.save(f"{name}/labels.npy", blobs().labels)


def test_a_group_means_the_catalogues_data_whatever_folders_there_are(monkeypatch):
    monkeypatch.setitem(GROUPS, "suite", ["msrc"])
    write_like(CATALOGUE["msrc"], Path("data/MSRC-v5.mat"))
    own_folder("msrc")
    own_folder("suite")
    found = datasets_of(Study(methods="random", datasets="suite,./suite,./msrc,catalogue:msrc"))
    assert found == ["msrc", "suite", "msrc (own)"]


@pytest.mark.parametrize("name", ["msrc", "cub"])
def test_a_name_that_is_also_a_folder_of_other_data_is_refused(name):
    own_folder(f"lab/{name}")
    Path("lab/s.toml").write_text(f'datasets = "{name}"')
    advice = f"Write ./{name} for your own, or catalogue:{name} for"
    assert advice in bench("run --config lab/s.toml", code=2).stderr
    Path("lab", name).rename(name)
    assert advice in bench(f"data info {name}", code=2).stderr
    Path("s.toml").write_text(f'datasets = "./{name}"\nmethods = "random"')
    assert datasets_of(load_study("s.toml")) == [f"{name} (own)"]


def test_a_folder_that_holds_the_catalogues_own_file_is_no_other_data():
    write_like(CATALOGUE["msrc"], Path("msrc/MSRC-v5.mat"))
    assert load_dataset("msrc", data_dir=".").n_samples == 210


@pytest.mark.parametrize("text", ["", "\ufeff\r\n", "# methods = ['graph']\n"])
def test_an_empty_study_file_is_refused(text):
    Path("s.toml").write_text(text, "utf-8")
    assert "s.toml is empty" in bench("run --config s.toml --dry-run", code=2).stderr
