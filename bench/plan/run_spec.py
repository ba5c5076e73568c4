"""The specification of one run, and the ids that say when two runs are the same."""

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
    """Convert a value to plain JSON data, in which 1 equals 1.0 and a tuple equals a list.

    Any other object becomes its repr, without memory addresses.
    """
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
    """Return a value's canonical form as compact JSON with sorted keys."""
    return json.dumps(canonical(value), sort_keys=True, separators=(",", ":"))


def digest(value: Any) -> str:
    """Return a 20-digit hexadecimal hash of a value's canonical form."""
    return hashlib.sha256(to_json(value).encode()).hexdigest()[:20]


@dataclass(frozen=True, eq=False)
class Settings:
    """A method with its parameters resolved for one dataset."""

    method: Registered
    params: dict[str, Any]
    """All parameters, `scaling` included."""
    overrides: dict[str, Any]
    """The parameters that differ from the method's defaults for the dataset."""
    preset: str
    """The preset's source, as in the store's `preset` column."""

    @cached_property
    def id(self) -> str:
        """Return a hash of the method's name, revision and parameters.

        A parameter that was added later is left out while it has the value that gives the old
        behaviour, so that existing ids stay the same.
        """
        old_behaviour = self.method.contract.added_parameters
        params = {}
        for name, value in self.params.items():
            if name not in old_behaviour or canonical(value) != canonical(old_behaviour[name]):
                params[name] = value
        return digest([self.method.name, self.method.revision, params])

    @property
    def epochs(self) -> int | None:
        """Return the number of epochs, or None if `epochs` is not a positive integer."""
        epochs = self.params.get("epochs")
        return epochs if isinstance(epochs, int) and epochs > 0 else None


@dataclass(frozen=True, eq=False)
class RunSpec:
    """One run: a method's settings, a dataset, a mask and a seed."""

    settings: Settings
    dataset: str
    views: tuple[int, ...]
    data_hash: str
    mask_protocol: str
    rate: float
    mask_hash: str
    seed: int
    holdout: float = 0
    """The share of the samples that are held out from fitting, and scored."""
    split_hash: str = ""
    """A hash of which samples are held out."""

    def mask(self, dataset: Dataset) -> np.ndarray:
        """Return the run's N×V mask on the dataset."""
        return dataset.masked(self.mask_protocol, self.rate, self.seed)

    @cached_property
    def run_id(self) -> str:
        """Return a hash of everything that can change the run's scores, the hardware aside."""
        # The hashes already cover the training input. The dataset's name, the protocol and the
        # rate count too, as a stored row is filed under them and can belong to only one cell.
        data = [self.dataset, self.views, self.data_hash]
        mask = [self.mask_protocol, self.rate, self.mask_hash]
        return digest([self.settings.id, data, mask, self.seed, *self.split])

    @property
    def split(self) -> list[Any]:
        """Return the held-out share and the split's hash for an id, or [] if none is held out."""
        return [self.holdout, self.split_hash] if self.holdout else []
