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
    """Return the exact name of the parameter that `key` means, in any of the methods.

    Raise an InputError if none has it, or if the harness sets it.
    """
    for name, source in FILLED_BY_HARNESS.items():
        if fold(key) == fold(name):
            raise InputError(f"{name} cannot be set: it comes from {source}.")
    known: dict[str, Any] = {}
    for method in methods:
        known.update(method.contract.defaults)
    owners = " or ".join(dict.fromkeys(method.name for method in methods))
    return match_name(key, list(known), f"{owners} parameter")


def distribute(
    changes: Mapping[str, Any], methods: Sequence[Registered]
) -> dict[str, dict[str, Any]]:
    """Assign the changes to the methods, and return each method's changes by its name.

    A bare key goes to every method that has that parameter. `method.key` takes precedence.
    """
    names = {method: method.spellings for method in methods}
    result: dict[str, dict[str, Any]] = {method.name: {} for method in methods}
    for key, value in sorted(changes.items(), key=lambda change: "." in change[0]):
        owner, _, key = key.rpartition(".")
        targets = best_matches(owner, names, "method in --set") if owner else methods
        try:
            key = parameter_name(key, targets)
        except InputError:
            if not any(method.fault for method in targets):  # a broken plugin may have this key
                raise
        for method in targets:
            if key in method.contract.defaults:
                result[method.name][key] = value
    return result


def resolve(method: Registered, dataset: Dataset, changes: Mapping[str, Any]) -> Settings:
    """Return a method's settings on a dataset: its defaults, its preset, and then `changes`."""
    contract = method.contract
    views = dataset.view_indices
    usual_views = CATALOGUE[dataset.name].views if dataset.name in CATALOGUE else views
    preset = contract.preset(dataset.name, views, usual_views)
    defaults = contract.defaults | checked_values(method, preset.params)
    params = defaults | checked_values(method, changes)
    for name, value in params.items():
        if value is inspect.Parameter.empty:
            raise InputError(f"{method.name} has no default for {name}. Add --set {name}=VALUE.")
    overrides = {}
    for name, value in params.items():
        if canonical(value) != canonical(defaults[name]):
            overrides[name] = value
    return Settings(method, params, overrides, preset.source)


def precision_change(method: Registered, precision: str) -> dict[str, Any]:
    """Return the change that `--precision` makes. Methods without networks get none."""
    applies = precision != "float32" and "matmul_precision" in method.contract.defaults
    return {"matmul_precision": precision} if applies else {}


def preset_remark(settings: Settings, dataset: Dataset) -> list[str]:
    """Return a remark if the method has presets but none for this dataset, or else []."""
    if settings.preset != "default" or not settings.method.contract.presets:
        return []
    return [
        f"{settings.method.name} has no preset for {dataset.name}: it takes its defaults, "
        f"with scaling={settings.params['scaling']}."
    ]


def checked_values(method: Registered, values: Mapping[str, Any]) -> dict[str, Any]:
    """Validate parameter values, and return them under the parameters' exact names.

    Return {} for a plugin that failed to load, whose parameters are unknown.
    """
    if method.fault:
        return {}
    checked = {}
    for key, value in values.items():
        name = parameter_name(key, [method])
        if name == "scaling":  # typed as `none`, it arrives as None
            value = scaling_name(str(value))
        checked[name] = check_parameter(method.contract.factory, name, value)
    return checked
