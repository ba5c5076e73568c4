"""The settings that tuning tries: the preset, then seeded draws from the search space."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sklearn.model_selection import ParameterSampler

from imvc.bench.plan.settings import checked_values, parameter_name, resolve
from imvc.bench.plan.spec import Settings, canonical
from imvc.bench.plugins.registered import Registered
from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError
from imvc.datasets.streams import Stream, random_stream

_SEED = 0
_DRAWS_PER_TRIAL = 50  # enough to find every point of a space that is smaller than asked for


class Candidate(NamedTuple):
    settings: Settings
    tried: Settings
    """As they are tried: the same, or with fewer epochs."""
    values: dict[str, Any]
    """Of the parameters that are tuned."""


def shortfall(method: Registered, found: int, count: int) -> list[str]:
    """Why a method has fewer trials than were asked for."""
    if found == count or method.fault:
        return []
    if not method.contract.search_space:
        return [f"{method.name} has no search_space, so it runs once, untuned."]
    if found == 1:
        return [f"{method.name} has nothing left to tune, so it runs once, untuned."]
    return [f"{method.name} has only {found} different settings to try."]


def _free_space(method: Registered, fixed: Mapping[str, Any]) -> list[str]:
    names = [parameter_name(key, [method]) for key in method.contract.search_space]
    return [name for name in names if name not in fixed]


def _draws(method: Registered, count: int) -> Iterator[dict[str, Any]]:
    """One at a time from one stream, so that a larger count starts with the same draws."""
    rng = random_stream(_SEED, Stream.TRIALS)
    for _ in range(count):
        space = method.contract.search_space
        try:
            (drawn,) = ParameterSampler(space, 1, random_state=rng)
        except (TypeError, ValueError):
            raise InputError("Give each parameter a list of values, or a distribution.") from None
        for name, value in drawn.items():
            if hasattr(space[name], "rvs"):
                # Two digits can be typed again, and are the same on every machine.
                drawn[name] = canonical(
                    float(f"{value:.2g}") if isinstance(value, float) else value
                )
        yield checked_values(method, drawn)


def list_candidates(
    method: Registered, dataset: Dataset, fixed: Mapping[str, Any], count: int, fraction: float = 1
) -> list[Candidate]:
    """Up to `count` that differ. Without a free parameter there is one, the preset."""
    preset = resolve(method, dataset, fixed)
    found = {preset.id: preset}
    try:
        free = _free_space(method, fixed) if count > 1 else []
        for drawn in _draws(method, _DRAWS_PER_TRIAL * count * bool(free)):
            if len(found) == count:
                break
            settings = resolve(method, dataset, {**drawn, **fixed})
            found.setdefault(settings.id, settings)
    except InputError as error:
        raise InputError(f"Correct the search_space of {method.name}. {error}") from None

    def shortened(settings: Settings) -> Settings:
        if settings.epochs is None or fraction == 1:
            return settings
        epochs = max(1, round(fraction * settings.epochs))
        return resolve(method, dataset, settings.overrides | {"epochs": epochs})

    return [
        Candidate(each, shortened(each), {name: canonical(each.params[name]) for name in free})
        for each in found.values()
    ]
