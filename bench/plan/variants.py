"""The variants in which each kind of study runs its method."""

import re
from dataclasses import dataclass, field
from itertools import combinations, product
from math import prod
from typing import Any

from imvc.bench.plan.run_spec import canonical, to_json
from imvc.bench.plan.settings import checked_values, parameter_name
from imvc.bench.plan.study import Study
from imvc.bench.plugins.registered import Registered
from imvc.bench.published import TABLE2_TERMS, table2_subsets
from imvc.datasets.dataset import Dataset
from imvc.datasets.errors import InputError

_MOST_VIEWS_BY_DEFAULT = 5
_FULL_MODEL = "Full model"


@dataclass(frozen=True)
class Variant:
    """One version of a method in a study: some changed parameters, or a number of views."""

    slot_fields: dict[str, Any] = field(default_factory=dict)
    """The fields of its `Slot` that locate it in the study's table."""
    changes: dict[str, Any] = field(default_factory=dict)
    n_views: int | None = None


def variant_count(study: Study, method: Registered) -> int:
    """Return an upper bound on the number of a method's variants, without listing them."""
    if study.traits.varies_terms:
        return int(2 ** len(method.contract.loss_terms)) - 1 + len(study.variants)
    if study.traits.varies_parameters:
        grids = study.grids or method.contract.sweeps
        return sum(prod(map(len, grid.values())) for grid in grids)
    if study.traits.varies_views:
        return len(study.counts) or _MOST_VIEWS_BY_DEFAULT - 1
    return 1


def variants(study: Study, method: Registered, dataset: Dataset) -> list[Variant]:
    """Return the variants that a study runs. A comparison of methods has one, unchanged."""
    if study.traits.varies_terms:
        return _ablations(study, method)
    if study.traits.varies_parameters:
        return _grid_points(study.grids or method.contract.sweeps, method)
    if study.traits.varies_views:
        return _view_counts(study.counts, dataset)
    return [Variant()]


def _ablations(study: Study, method: Registered) -> list[Variant]:
    """Return the subsets of the loss terms and the named variants, with the full model last."""
    weights = method.contract.loss_terms
    if not weights and not study.variants:
        raise InputError(
            f"{method.name} has nothing to ablate. A method names its terms and their weights in "
            'loss_terms = {"rec": "lambda_rec", ...}, and a study file names [variants].'
        )
    named = []
    for name, values in study.variants.items():
        if re.fullmatch(rf"M-\d+|{_FULL_MODEL}", name):
            raise InputError(f"The ablation has a row {name} already. Rename that variant.")
        changes = checked_values(method, values)
        terms = {term: bool(changes.get(weight, True)) for term, weight in weights.items()}
        named.append(Variant({"terms": terms, "cell": {"Model": name}}, changes))
    subsets = _subsets(method) or [Variant({"terms": {}, "cell": {"Model": _FULL_MODEL}})]
    return [*subsets[:-1], *named, subsets[-1]]


def _subsets(method: Registered) -> list[Variant]:
    """Return a variant for each non-empty subset of the loss terms."""
    weights = method.contract.loss_terms
    subsets: list[tuple[str, ...]] = []
    if weights.keys() == TABLE2_TERMS.keys():  # keep the order of the HSACC paper's rows
        for without in table2_subsets():
            subsets.append(tuple(term for term in weights if term not in without))
    else:
        for size in range(1, len(weights) + 1):
            subsets += combinations(weights, size)
    found = []
    for kept in subsets:
        terms = {term: term in kept for term in weights}
        changes = {weight: 0 for term, weight in weights.items() if term not in kept}
        found.append(Variant({"terms": terms}, changes))
    return found


def _grid_points(grids: list[dict[str, list[Any]]], method: Registered) -> list[Variant]:
    """Return a variant for each distinct point of the grids."""
    if not grids:
        raise InputError(f"Say what to vary in {method.name}, as in --grid KEY=0.01,0.1,1.")
    cells = {}
    for grid in grids:
        names = [parameter_name(key, [method]) for key in grid]
        if len(set(names)) < len(names):
            raise InputError(f"The grid names {names[0]} twice. Give its values in one list.")
        for values in product(*grid.values()):
            changes = checked_values(method, dict(zip(names, values, strict=True)))
            cells[to_json(changes)] = Variant({"cell": canonical(changes)}, changes)
    return list(cells.values())


def _view_counts(counts: list[int], dataset: Dataset) -> list[Variant]:
    """Return a variant for each number of views: by default from 2 to 5, as far as available."""
    available = dataset.n_views
    counts = counts or list(range(2, min(available, _MOST_VIEWS_BY_DEFAULT) + 1))
    if not counts or max(counts) > available:
        raise InputError(f"{dataset.name} gives {available} views. Choose --counts up to that.")
    return [Variant({"n_views": count}, n_views=count) for count in counts]
