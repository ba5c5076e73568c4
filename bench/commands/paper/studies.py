"""The studies behind a paper. All share the main table's searches, and so show one model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from imvc.bench.analysis.cells import distance_from_half
from imvc.bench.commands.paper.field import Field
from imvc.bench.commands.paper.request import PaperRequest
from imvc.bench.plan.planner import Plan
from imvc.bench.plan.protocol import OTHER_RATES, RATE
from imvc.bench.plan.run_spec import Settings, canonical
from imvc.bench.plan.slots import Search
from imvc.bench.plan.study import Row, Study
from imvc.datasets.catalogue import FROM_CATALOGUE, expand_groups, find_entry, is_catalogue_name
from imvc.datasets.errors import InputError
from imvc.datasets.loading import dataset_name

MOST_PANELS = 4
STAGES = {
    "main": "the main table",
    "main_rivals": "the rivals in the main table",
    "rates": "the other missing rates",
    "rates_rivals": "the rivals at the other missing rates",
    "holdout": "held-out samples",
    "holdout_rivals": "the rivals on held-out samples",
    "ablation": "the ablation",
    "sweep": "the sensitivity grid",
}
"""What each stage is called on the terminal, by the name of its study file."""
_FACTORS = (0.1, 1, 10)


class CloseUps(NamedTuple):
    """The studies that vary the method, by name, and why it cannot give the others."""

    wanted: dict[str, Study]
    left_out: dict[str, str]


def changed(study: Study, **changes: Any) -> Study:
    """Return a copy of a study with some other fields, checked again."""
    return Study(**{name: getattr(study, name) for name in study.model_fields_set} | changes)


def comparisons(request: PaperRequest, field: Field) -> dict[str, Study]:
    """Return the studies that set the method beside its rivals, by name."""
    main = request.study
    rates = sorted({RATE, *OTHER_RATES, *main.rates})
    panels = expand_groups(main.datasets)[:MOST_PANELS]
    studies = {}

    def add(name: str, study: Study, rivals: Sequence[Row]) -> None:
        studies[name] = study
        if rivals:
            theirs = changed(study, methods=rivals, set={}, overriding=[], reference=True)
            studies[f"{name}_rivals"] = theirs

    add("main", main, field.trained)
    with_curves = request.rivals if request.options.rival_curves else []
    add("rates", changed(main, datasets=panels, rates=rates), with_curves)
    if request.holdout:
        add("holdout", changed(main, holdout=request.holdout), request.rivals)
    return studies


def close_ups(request: PaperRequest, main: Plan, searches: Sequence[Search]) -> CloseUps:
    """Return the ablation and the sweep, which vary the settings that won these searches."""
    options = request.options
    first = expand_groups(request.study.datasets)[:1]
    rate = min(request.study.rates, key=distance_from_half)
    focus = changed(request.study, datasets=first, rates=[rate])
    contract = main.methods[0].contract
    found = CloseUps({}, {})

    datasets = ablation_datasets(request) or first
    winners = [_winner(main, searches, reference) for reference in datasets]
    weights = contract.loss_terms.values()
    if len(weights) < 2 and not options.variants:
        reason = "the method names fewer than two `loss_terms`, and the study file no variants"
        found.left_out["ablation"] = reason
    elif not all(winner.params[weight] for winner in winners for weight in weights):
        found.left_out["ablation"] = "one of its loss terms has a weight of 0"
    else:
        ablation = changed(focus, kind="ablate", datasets=datasets, variants=options.variants)
        found.wanted["ablation"] = ablation

    if grids := options.grids or _own_grids(_winner(main, searches, first[0])):
        found.wanted["sweep"] = changed(focus, kind="sweep", grids=grids, seeds=focus.seeds[:1])
    else:
        found.left_out["sensitivity"] = (
            "the method has no `sweeps`, no `loss_terms` and no list of values in `search_space`, "
            "and the study file no grids"
        )
    return found


def ablation_datasets(request: PaperRequest) -> list[str]:
    """Return the datasets that the author named for the ablation, as the main study names them."""

    def identity(reference: str) -> str | Path:
        is_named = is_catalogue_name(reference.removeprefix(FROM_CATALOGUE))
        return find_entry(reference).name if is_named else Path(reference).expanduser().resolve()

    known = {identity(each): each for each in expand_groups(request.study.datasets)}
    wanted = expand_groups(request.options.ablation_datasets)
    for reference in wanted:
        if identity(reference) not in known:
            raise InputError(f"The ablation is on {reference}. Add it to the paper's datasets.")
    return [known[identity(reference)] for reference in wanted]


def _winner(main: Plan, searches: Sequence[Search], dataset: str) -> Settings:
    """Return the settings that won on a dataset; until some have, the first trial's."""
    specs = [main.specs[slot.filled_by(searches) or slot.candidates[0]][0] for slot in main.slots]
    on_dataset = [spec for spec in specs if spec.dataset == dataset_name(dataset)]
    return min(on_dataset, key=lambda spec: distance_from_half(spec.rate)).settings


def _own_grids(winner: Settings) -> list[dict[str, list[Any]]]:
    """Return the method's sweeps; or its loss weights around their values; or its search space."""
    contract = winner.method.contract
    if contract.sweeps:
        return contract.sweeps
    chosen: Mapping[str, Any] = winner.params
    grid = {
        weight: [canonical(float(f"{chosen[weight] * factor:.12g}")) for factor in _FACTORS]
        for weight in contract.loss_terms.values()
        if chosen[weight]
    }
    if not grid:
        space = contract.search_space.items()
        grid = {name: list(values) for name, values in space if isinstance(values, list | tuple)}
    return [dict(list(grid.items())[:2])] if grid else []
