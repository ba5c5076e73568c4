"""From settings and a dataset to a model that is ready to fit, and the data that it may see."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from imvc.bench.plan.spec import Settings
from imvc.bench.run.engine import Conditions
from imvc.bench.run.isolation import isolated
from imvc.datasets.dataset import Dataset
from imvc.methods.contract import unsupported_reason
from imvc.methods.deferred import import_libraries


class DeclinedError(Exception):
    """The method's reason why it cannot take the data."""


class Prepared(NamedTuple):
    model: Any
    views: list[np.ndarray]
    notes: list[str]
    """Fills while the method runs."""
    started: float
    """By `time.perf_counter`, after the imports."""


@contextmanager
def prepared(
    settings: Settings,
    dataset: Dataset,
    mask: np.ndarray,
    rows: np.ndarray,
    n_clusters: int,
    seed: int,
    conditions: Conditions,
) -> Iterator[Prepared]:
    """For these rows of the dataset and its mask, in their order. Fit within the block."""
    method, contract, mask = settings.method, settings.method.contract, mask[rows]
    with method.neighbourhood.entered():
        import_libraries(contract.factory)
        with isolated(seed, conditions.threads) as notes:
            started = time.perf_counter()
            model = contract.create(settings.params, n_clusters, seed, conditions.device)
            if reason := unsupported_reason(model, dataset.view_dims, mask):
                raise DeclinedError(reason)
            views = contract.scaled(_hidden_rows(dataset, rows, mask), settings.params)
            yield Prepared(model, views, notes, started)


def _hidden_rows(dataset: Dataset, rows: np.ndarray, mask: np.ndarray) -> list[np.ndarray]:
    """The method's own copy of the data. `masks.hide` would make a second one."""
    views = [np.asarray(view)[rows] for view in dataset.views]
    for view, observed in zip(views, mask.T, strict=True):
        view[~observed] = np.nan
    return views
