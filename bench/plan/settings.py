"""A method's parameters on a dataset: its defaults, then its preset, then the user's changes."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from imvc.bench.plan.run_spec import Settings, canonical
from imvc.bench.plugins.references import best_matches
from imvc.bench.plugins.registered import Registered
from imvc.datasets.catalogue import CATALOGUE
from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError, fold, match_name
from imvc.datasets.scaling import scaling_name
from imvc.methods.core.contract import FILLED_BY_HARNESS
from imvc.methods.core.parameters import check_parameter


def parameter_name(key: str, methods: Sequence[Registered]) -> str:
    """The parameter that `key` spells, in at least one of the methods."""
    for name, source in FILLED_BY_HARNESS.items():
        if fold(key) == fold(name):
            raise InputError(f"{name} cannot be set: it comes from {source}.")
    known = {name: None for method in methods for name in method.contract.defaults}
    owners = " or ".join(dict.fromkeys(method.name for method in methods))
    return match_name(key, known, f"{owners} parameter")


def distribute(
    changes: Mapping[str, Any], methods: Sequence[Registered]
) -> dict[str, dict[str, Any]]:
    """Method name → its changes. A bare key goes to every method that has it; `method.key` wins."""
    names = {method: method.spellings for method in methods}
    result: dict[str, dict[str, Any]] = {method.name: {} for method in methods}
    for key, value in sorted(changes.items(), key=lambda change: "." in change[0]):
        owner, _, key = key.rpartition(".")
        targets = best_matches(owner, names, "method in --set") if owner else methods
        try:
            key = parameter_name(key, targets)
        except InputError:
            if not any(method.fault for method in targets):  # it may be a broken plugin's
                raise
        for method in targets:
            if key in method.contract.defaults:
                result[method.name][key] = value
    return result


def resolve(method: Registered, dataset: Dataset, changes: Mapping[str, Any]) -> Settings:
    contract, views = method.contract, dataset.view_indices
    usual_views = CATALOGUE[dataset.name].views if dataset.name in CATALOGUE else views
    preset = contract.preset(dataset.name, views, usual_views)
    defaults = contract.defaults | checked_values(method, preset.params)
    params = defaults | checked_values(method, changes)
    for name, value in params.items():
        if value is inspect.Parameter.empty:
            raise InputError(f"{method.name} has no default for {name}. Add --set {name}=VALUE.")
    overrides = {k: v for k, v in params.items() if canonical(v) != canonical(defaults[k])}
    return Settings(method, params, overrides, preset.source)


def precision_change(method: Registered, precision: str) -> dict[str, Any]:
    """--precision leaves the methods without networks as they are."""
    applies = precision != "float32" and "matmul_precision" in method.contract.defaults
    return {"matmul_precision": precision} if applies else {}


def preset_remark(settings: Settings, dataset: Dataset) -> list[str]:
    if settings.preset != "default" or not settings.method.contract.presets:
        return []
    return [
        f"{settings.method.name} has no preset for {dataset.name}: it takes its defaults, "
        f"with scaling={settings.params['scaling']}."
    ]


def checked_values(method: Registered, values: Mapping[str, Any]) -> dict[str, Any]:
    checked = {}
    for key, value in () if method.fault else values.items():
        name = parameter_name(key, [method])
        if name == "scaling":  # typed as `none`, it arrives as None
            value = scaling_name(str(value))
        checked[name] = check_parameter(method.contract.factory, name, value)
    return checked
