"""The settings that tuning tries: the preset, the preset under each scaling, and seeded draws."""

import sys
from collections.abc import Iterator, Mapping
from math import prod
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import ParameterSampler

from imvc.bench.plan.run_spec import Settings, canonical
from imvc.bench.plan.settings import checked_values, parameter_name, resolve
from imvc.bench.plugins.registered import Registered
from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError
from imvc.datasets.streams import Stream, random_stream

_SEED = 0
_DRAWS_PER_TRIAL = 50  # enough to find every point of a space that is smaller than asked for


class Candidate(NamedTuple):
    """One choice of settings in a search."""

    settings: Settings
    tried: Settings
    """The settings of its trial: the same, or with fewer epochs."""
    values: dict[str, Any]
    """The values of the tuned parameters."""


def list_candidates(
    method: Registered, dataset: Dataset, fixed: Mapping[str, Any], count: int, fraction: float = 1
) -> list[Candidate]:
    """Return up to `count` distinct candidates, the preset first.

    All have the `fixed` values. If that leaves nothing to tune, the preset is the only one. Their
    trials run for `fraction` of the epochs.
    """
    preset = resolve(method, dataset, fixed)
    found = {preset.id: preset}
    try:
        free = _free_parameters(method, fixed) if count > 1 else []
        proposals = _proposals(method, _DRAWS_PER_TRIAL * count) if free else ()
        for changes in proposals:
            if len(found) == count:
                break
            settings = resolve(method, dataset, {**checked_values(method, changes), **fixed})
            found.setdefault(settings.id, settings)
    except InputError as error:
        raise InputError(f"Correct the search_space of {method.name}. {error}") from None

    def shortened(settings: Settings) -> Settings:
        """Return the settings with `fraction` of their epochs, and at least one."""
        if settings.epochs is None or fraction == 1:
            return settings
        epochs = max(1, round(fraction * settings.epochs))
        return resolve(method, dataset, settings.overrides | {"epochs": epochs})

    candidates = []
    for settings in found.values():
        tried = shortened(settings)
        values = {name: canonical(settings.params[name]) for name in free}
        candidates.append(Candidate(settings, tried, values))
    return candidates


def shortfall_remark(method: Registered, found: int, count: int) -> list[str]:
    """Return a remark on why a method has `found` trials and not `count`, or else []."""
    if found == count or method.fault:
        return []
    if not method.contract.search_space:
        return [f"{method.name} has no search_space, so it runs once, untuned."]
    if found == 1:
        return [f"{method.name} has nothing left to tune, so it runs once, untuned."]
    return [f"{method.name} has only {found} different settings to try."]


def _free_parameters(method: Registered, fixed: Mapping[str, Any]) -> list[str]:
    """Return the names of the search space's parameters that the user has not fixed."""
    names = [parameter_name(key, [method]) for key in method.contract.search_space]
    return [name for name in names if name not in fixed]


def _proposals(method: Registered, draws: int) -> Iterator[dict[str, Any]]:
    """Yield changes to the preset: each scaling of the search space, and then random points.

    The scalings come first because they can move a score by tens of points, and a few draws can
    miss one. The draws come from one stream, so that a larger search starts with the same ones.
    """
    space = method.contract.search_space
    rng = random_stream(_SEED, Stream.TRIALS)
    try:
        ParameterSampler(space, 1)  # validates the space
        for key, values in space.items():
            if parameter_name(key, [method]) == "scaling":
                yield from ({key: scaling} for scaling in values)
        for _ in range(draws):
            yield _draw(space, rng)
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError("Give each parameter a list of values, or a distribution.") from None


def _draw(space: Mapping[str, Any], rng: np.random.RandomState) -> dict[str, Any]:
    """Return one random point of the space."""
    sizes = [0 if hasattr(values, "rvs") else len(values) for values in space.values()]
    # scikit-learn numbers the points of a grid, so a huge one is drawn a parameter at a time.
    parts = [{name: space[name]} for name in space] if prod(sizes) > sys.maxsize else [space]
    point: dict[str, Any] = {}
    for part in parts:
        (drawn,) = ParameterSampler(part, 1, random_state=rng)
        point |= drawn
    for name, value in point.items():
        if hasattr(space[name], "rvs"):
            # Two significant digits are easy to retype, and the same on every machine.
            point[name] = canonical(float(f"{value:.2g}") if isinstance(value, float) else value)
    return point
