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
    place: dict[str, Any] = field(default_factory=dict)
    """The fields of its slot that say where it stands in the study's table."""
    changes: dict[str, Any] = field(default_factory=dict)
    n_views: int | None = None


def variant_count(study: Study, method: Registered) -> int:
    """At most, and without listing them."""
    if study.traits.varies_terms:
        return int(2 ** len(method.contract.loss_terms)) - 1 + len(study.variants)
    if study.traits.varies_parameters:
        return sum(prod(map(len, grid.values())) for grid in study.grids or method.contract.sweeps)
    return len(study.counts) or _MOST_VIEWS_BY_DEFAULT - 1 if study.traits.varies_views else 1


def variants(study: Study, method: Registered, dataset: Dataset) -> list[Variant]:
    if study.traits.varies_terms:
        return _ablations(study, method)
    if study.traits.varies_parameters:
        return _cells(study.grids or method.contract.sweeps, method)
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
    subsets = [kept for size in range(len(weights)) for kept in combinations(weights, size + 1)]
    if weights.keys() == TABLE2_TERMS.keys():
        subsets = [tuple(t for t in weights if t not in without) for without in table2_subsets()]
    return [
        Variant(
            {"terms": {term: term in kept for term in weights}},
            {weight: 0 for term, weight in weights.items() if term not in kept},
        )
        for kept in subsets
    ]


def _cells(grids: list[dict[str, list[Any]]], method: Registered) -> list[Variant]:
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
    available = dataset.n_views
    counts = counts or list(range(2, min(available, _MOST_VIEWS_BY_DEFAULT) + 1))
    if not counts or max(counts) > available:
        raise InputError(f"{dataset.name} gives {available} views. Choose --counts up to that.")
    return [Variant({"n_views": count}, n_views=count) for count in counts]
