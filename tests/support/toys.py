"""Small data and helpers that the tests share."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from scipy.io import savemat

from imvc.bench.cli import main
from imvc.bench.plan.run_spec import RunSpec
from imvc.bench.plan.settings import resolve
from imvc.bench.plugins.registered import Registered
from imvc.bench.plugins.registry import BUILT_IN, find_method
from imvc.bench.run.execute import execute
from imvc.bench.run.task import Conditions, Task
from imvc.datasets import Dataset, hide, make_mask
from imvc.datasets.dataset import hash_arrays
from imvc.methods import DeepMethod
from imvc.methods.core.contract import Contract

TINY = {"hidden": (16,), "latent_dim": 6, "epochs": 4, "batch_size": 32, "learning_rate": 1e-2}
METHODS = [find_method(name).contract.factory for name in BUILT_IN]
DEEP = [method for method in METHODS if issubclass(method, DeepMethod)]


def tiny(method, negatives=2):
    settings = TINY | {"negatives": negatives}
    return {name: value for name, value in settings.items() if name in method(2).get_params()}


def blobs(n=120, dims=(6, 5), classes=3, seed=0):
    """Well-separated classes, sorted by class as the real files are."""
    rng = np.random.RandomState(seed)
    labels = np.arange(n) * classes // n
    views = [4 * rng.randn(classes, d)[labels] + rng.randn(n, d) for d in dims]
    return Dataset.from_arrays("blobs", views, labels)


def half_missing(dataset):
    return hide(dataset.views, make_mask(dataset.n_samples, len(dataset.views), rate=0.5))


def spec_for(factory, dataset, rate=0.5, seed=0, protocol="sample", **changes):
    method = Registered(factory.__name__.lower(), Contract(factory), "1")
    mask = make_mask(dataset.n_samples, len(dataset.views), rate=rate, protocol=protocol, seed=seed)
    data = dataset.name, dataset.view_indices, dataset.content_hash
    return RunSpec(
        resolve(method, dataset, changes), *data, protocol, rate, hash_arrays([mask]), seed
    )


def run_once(factory, dataset, snapshots=(), device="cpu", compile=False, **options):
    conditions = Conditions(device, snapshots=frozenset(snapshots), compile=compile)
    return execute(Task(spec_for(factory, dataset, **options), dataset, conditions))


def bench(line, *arguments, code=0):
    """Run the command in this process, and check its exit code. None lets a run fail or not."""
    result = CliRunner().invoke(main, [*line.split(), *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code in ((0, 1) if code is None else [code]), result.output
    return result


def cell(arrays):
    """A MATLAB cell array."""
    result = np.empty((1, len(arrays)), dtype=object)
    for index, array in enumerate(arrays):
        result[0, index] = array
    return result


def write_like(entry, path, columns=False):
    """A file with the layout and shapes of a catalogue entry."""
    data = blobs(entry.n_samples, entry.widths, entry.n_classes)
    labels = data.labels[:, None] + 1
    path.parent.mkdir(exist_ok=True)
    if columns:
        views = [view.T for view in data.views]
        savemat(path, {"data": cell(views), "truelabel": cell([labels] * len(views))})
    else:
        savemat(path, {"X": cell(data.views), "Y": labels})
    return data


def bench_logged(line, log):
    """The command as the whole of a process, with its output in a file."""
    with Path(log).open("w", buffering=1) as sys.stderr, redirect_stdout(sys.stderr):
        try:
            main(line.split())
        finally:
            sys.stderr = sys.__stderr__
