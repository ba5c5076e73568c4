"""The studies behind a paper. All share the main table's searches, and so show one model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from imvc.bench.paper.request import PaperRequest
from imvc.bench.plan.protocol import OTHER_RATES, RATE
from imvc.bench.plan.spec import canonical
from imvc.bench.plan.study import Study
from imvc.datasets.catalogue import expand_groups
from imvc.methods.core.contract import Contract

MOST_PANELS = 4
_FACTORS = (0.1, 1, 10)


class Studies(NamedTuple):
    """By the name of their files. A part that the method cannot give has a reason instead."""

    wanted: dict[str, Study]
    left_out: dict[str, str]


def changed(study: Study, **changes: Any) -> Study:
    return Study(**{name: getattr(study, name) for name in study.model_fields_set} | changes)


def focus_rate(study: Study) -> float:
    return min(study.rates, key=lambda rate: abs(rate - RATE))


def comparisons(request: PaperRequest) -> dict[str, Study]:
    """Return the main table's studies and those of the other rates, the rivals' too."""
    main = request.study
    rates = sorted({RATE, *OTHER_RATES, *main.rates})
    panels = expand_groups(main.datasets)[:MOST_PANELS]
    found = {"main": main, "rates": changed(main, datasets=panels, rates=rates)}
    if request.rivals:
        theirs = {"methods": request.rivals, "set": {}, "overriding": [], "reference": True}
        found |= {f"{name}_rivals": changed(study, **theirs) for name, study in found.items()}
    return found


def close_ups(request: PaperRequest, contract: Contract, chosen: Mapping[str, Any]) -> Studies:
    """Return the ablation and the sweep, on the first dataset. `chosen` are its settings."""
    main = request.study
    focus = changed(main, datasets=expand_groups(main.datasets)[:1], rates=[focus_rate(main)])
    studies = Studies({}, {})
    weights = contract.loss_terms.values()
    if len(weights) < 2:
        studies.left_out["ablation"] = "the method names fewer than two `loss_terms`"
    elif not all(chosen[weight] for weight in weights):
        studies.left_out["ablation"] = "one of its loss terms has a weight of 0"
    else:
        studies.wanted["ablation"] = changed(focus, kind="ablate")
    if grids := _grids(contract, chosen):
        studies.wanted["sweep"] = changed(focus, kind="sweep", grids=grids, seeds=main.seeds[:1])
    else:
        studies.left_out["sensitivity"] = (
            "the method has no `sweeps`, no `loss_terms`, and no list of values in `search_space`"
        )
    return studies


def _grids(contract: Contract, chosen: Mapping[str, Any]) -> list[dict[str, list[Any]]]:
    """The method's own; or its first loss weights around their values; or its search space."""
    if contract.sweeps:
        return contract.sweeps
    weights = [weight for weight in contract.loss_terms.values() if chosen[weight]]
    grid = {x: [canonical(float(f"{chosen[x] * by:.12g}")) for by in _FACTORS] for x in weights}
    if not grid:
        space = contract.search_space.items()
        grid = {name: list(values) for name, values in space if isinstance(values, list | tuple)}
    return [dict(list(grid.items())[:2])] if grid else []
