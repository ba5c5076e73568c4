"""One run, and the ids that say when two runs are the same."""

import hashlib
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from imvc.bench.plugins.registered import Registered
from imvc.datasets.dataset import Dataset


def canonical(value: Any) -> Any:
    """`value` as plain JSON data, in which 1 equals 1.0 and a tuple equals a list."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() else value
    if isinstance(value, list | tuple):
        return [canonical(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((canonical(item) for item in value), key=repr)
    if isinstance(value, Mapping):
        return {str(key): canonical(item) for key, item in value.items()}
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))


def to_json(value: Any) -> str:
    return json.dumps(canonical(value), sort_keys=True, separators=(",", ":"))


def digest(value: Any) -> str:
    return hashlib.sha256(to_json(value).encode()).hexdigest()[:20]


@dataclass(frozen=True, eq=False)
class Settings:
    """A method with its parameters resolved for one dataset."""

    method: Registered
    params: dict[str, Any]
    """All of them, `scaling` included."""
    overrides: dict[str, Any]
    """Those that differ from the method's defaults for the dataset."""
    preset: str

    @cached_property
    def id(self) -> str:
        old = self.method.contract.added_parameters
        params = {
            name: value
            for name, value in self.params.items()
            if name not in old or canonical(value) != canonical(old[name])
        }
        return digest([self.method.name, self.method.revision, params])

    @property
    def epochs(self) -> int | None:
        epochs = self.params.get("epochs")
        return epochs if isinstance(epochs, int) and epochs > 0 else None


@dataclass(frozen=True, eq=False)
class RunSpec:
    settings: Settings
    dataset: str
    views: tuple[int, ...]
    data_hash: str
    mask_protocol: str
    rate: float
    mask_hash: str
    seed: int
    holdout: float = 0
    """The share of the samples that it is not fitted on, and is scored on."""
    split_hash: str = ""
    """Of which samples those are."""

    def mask(self, dataset: Dataset) -> np.ndarray:
        return dataset.masked(self.mask_protocol, self.rate, self.seed)

    @cached_property
    def run_id(self) -> str:
        """Return a hash of all that can move the run's scores."""
        # The dataset's name, the protocol and the rate count although the hashes cover what is
        # trained on: a stored row is filed under them, and can stand in only one cell.
        data = [self.dataset, self.views, self.data_hash]
        mask = [self.mask_protocol, self.rate, self.mask_hash]
        return digest([self.settings.id, data, mask, self.seed, *self.split])

    @property
    def split(self) -> list[Any]:
        """Return what holding samples out adds to an id, which is nothing for an ordinary run."""
        return [self.holdout, self.split_hash] if self.holdout else []
