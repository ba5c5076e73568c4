"""A study to the list of its runs. All bad input is refused here, before any training."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from math import prod
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from imvc.bench.plan.origins import Origin, origins
from imvc.bench.plan.points import point_count, points
from imvc.bench.plan.programs import watch_remark
from imvc.bench.plan.registered import Registered
from imvc.bench.plan.registry import expand_all, find_method, named_row
from imvc.bench.plan.settings import (
    checked_values,
    distribute,
    precision_change,
    preset_remark,
    resolve,
)
from imvc.bench.plan.spec import RunSpec, Settings
from imvc.bench.plan.study import Row, Study
from imvc.bench.plan.trials import Trial, list_trials, search_record, shortfall
from imvc.bench.plan.values import format_settings
from imvc.datasets.catalogue import CATALOGUE, EMBEDDED, FROM_CATALOGUE, PAPER, expand_groups
from imvc.datasets.dataset import Dataset, hash_arrays
from imvc.datasets.errors import InputError
from imvc.datasets.info import account
from imvc.datasets.loading import dataset_name, load_dataset
from imvc.datasets.locating import Locator
from imvc.datasets.masks import GIVEN

Runs = dict[RunSpec, Dataset]


@dataclass(frozen=True)
class Plan:
    runs: Runs
    """Each once. Seeds are outermost, so an interrupted study already has a whole table."""
    trials: Runs
    candidates: Runs
    """Every trial's settings under every seed. Only the winners' are made."""
    slots: list[dict[str, Any]]
    """The places in the study's tables, each with the id of the run that fills it. A tuned one
    has a `search` and `candidates` instead."""
    searches: list[dict[str, Any]]
    origins: list[Origin]
    remarks: list[str]
    """Choices made on the user's behalf."""

    def filling(self, slots: list[dict[str, Any]]) -> Runs:
        """The runs of these slots, whose winners are known, less those that were trials."""
        known = {spec.run_id: (spec, data) for spec, data in (self.runs | self.candidates).items()}
        tried = {spec.run_id for spec in self.trials}
        wanted = [slot["run_id"] for slot in slots if slot["run_id"] not in tried]
        return dict(known[run_id] for run_id in wanted if run_id in known)


class _Cell(NamedTuple):
    dataset: Dataset
    trials: list[Trial]
    """The first has the settings that were asked for. An untuned cell has no other."""
    slot: dict[str, Any]


def plan(study: Study, name_of: Callable[[Registered], str] = attrgetter("name")) -> Plan:
    """`name_of` gives the name under which a method is stored."""
    rows = _rows(study, name_of)
    methods = list({method.name: method for _, method in rows.values()}.values())
    _check_count(study, [method for _, method in rows.values()])
    if study.against:
        named_row(study.against, {label: _spellings(method) for label, (_, method) in rows.items()})
    shared, top = distribute(_changes(study), methods), _overriding(study, methods)
    changes = {name: shared[name] | top[name] for name in shared}
    datasets, remarks = _datasets(study)
    remarks += [method.fault for method in methods if method.fault]
    remarks += [remark for method in methods for remark in watch_remark(method)]
    cells = [
        cell
        for dataset in datasets
        for label, (row, method) in rows.items()
        for cell in _cells(study, dataset, label, row, method, changes[method.name])
    ]
    for dataset, (preset, *others), _ in cells:
        remarks += preset_remark(preset.settings, dataset)
        remarks += shortfall(preset.settings.method, 1 + len(others), study.tune)
    for dataset in datasets:
        if masks_of(study, dataset)[0] == GIVEN:
            remarks.append(
                f"{dataset.name} runs under its own gaps (--mask {GIVEN}), so no rate is drawn."
            )
    return _laid_out(study, cells, list(dict.fromkeys(remarks)))


def _spellings(method: Registered) -> list[str]:
    return [method.name, method.contract.title, method.reference]


def _changes(study: Study) -> dict[str, Any]:
    return ({"scaling": study.scaling} if study.scaling else {}) | study.set


def _overriding(study: Study, methods: list[Registered]) -> dict[str, dict[str, Any]]:
    """Method name → the changes that win over all else."""
    return distribute({k: v for k, v in _changes(study).items() if k in study.overriding}, methods)


def _check_count(study: Study, methods: list[Registered]) -> None:
    factors = {
        "settings of methods": sum(point_count(study, method) for method in methods),
        "datasets": len(expand_groups(study.datasets)) or 1,
        "rates": len(study.rates),
        "seeds": len(study.seeds),
        "trials": study.tune,
    }
    if (count := prod(factors.values())) > study.max_runs:
        causes = " × ".join(f"{size:,} {name}" for name, size in factors.items() if size > 1)
        raise InputError(
            f"This study lists up to {count:,} runs ({causes}), and the limit is "
            f"{study.max_runs:,}. Make it smaller, or raise the limit with --max-runs."
        )


def _laid_out(study: Study, cells: list[_Cell], remarks: list[str]) -> Plan:
    """Each cell at each rate and seed."""
    masks = {cell.dataset: masks_of(study, cell.dataset) for cell in cells}

    @cache
    def mask_hash(data: Dataset, rate: float, seed: int) -> str:
        return hash_arrays([data.masked(masks[data][0], rate, seed)])

    def spec(settings: Settings, data: Dataset, rate: float, seed: int) -> RunSpec:
        mask = masks[data][0], rate, mask_hash(data, rate, seed)
        return RunSpec(settings, data.name, data.view_indices, data.content_hash, *mask, seed)

    made: dict[str, dict[str, tuple[RunSpec, Dataset]]] = defaultdict(dict)

    def add(kind: str, specs: list[RunSpec], data: Dataset, leader: RunSpec) -> list[str]:
        # By an id alone, so that shards agree whatever each finds stored.
        if not study.shard or int(leader.run_id, 16) % study.shard[1] == study.shard[0]:
            made[kind] |= {each.run_id: (each, data) for each in specs}
        return [each.run_id for each in specs]

    slots: list[dict[str, Any]] = []
    searches: dict[tuple[int, float], dict[str, Any]] = {}
    for seed, index, (place, (data, listed, slot)) in product(
        study.seeds, range(len(study.rates)), enumerate(cells)
    ):
        if index >= len(masks[data][1]):
            continue
        rate = masks[data][1][index]
        specs = [spec(trial.settings, data, rate, seed) for trial in listed]
        if len(listed) == 1:
            slots.append({"run_id": add("runs", specs, data, specs[0])[0]} | slot)
            continue
        # A search stays whole in one shard, which alone can then know its winner.
        tried = [spec(trial.tried, data, rate, study.seeds[0]) for trial in listed]
        if (place, rate) not in searches:
            ids = add("trials", tried, data, tried[0])
            search = search_record(listed, ids, specs[0], study.tune_fraction)
            searches[place, rate] = {"number": len(searches)} | search
        ids, number = add("candidates", specs, data, tried[0]), searches[place, rate]["number"]
        slots.append({"run_id": "", "search": number, "candidates": ids} | slot)
    runs, trials, candidates = (dict(made[k].values()) for k in ("runs", "trials", "candidates"))
    files = origins(study, {cell.trials[0].settings.method: None for cell in cells}, masks)
    return Plan(runs, trials, candidates, slots, list(searches.values()), files, remarks)


def masks_of(study: Study, dataset: Dataset) -> tuple[str, list[float]]:
    """The protocol and the rates. Given masks have one rate: their share of incomplete samples."""
    has_own = bool(dataset.masks) or not dataset.present.all()
    protocol = study.mask or (GIVEN if has_own else "sample")
    if protocol != GIVEN:
        return protocol, study.rates
    return protocol, [round(float(np.mean(~np.all(dataset.given_masks, axis=2))), 2)]


def _rows(study: Study, name_of: Callable[[Registered], str]) -> dict[str, tuple[Row, Registered]]:
    """By label."""

    @cache
    def find(reference: str) -> Registered:
        method = find_method(reference)
        return replace(method, name=name_of(method))

    rows = [(row, find(reference)) for row in study.methods for reference in expand_all(row.method)]
    if all(method.fault for _, method in rows):
        raise InputError("\n".join(str(method.fault) for _, method in rows))
    first: dict[str, Registered] = {}
    for _, method in rows:
        if (other := first.setdefault(method.name, method)).sources != method.sources or (
            other.revision != method.revision
        ):
            raise InputError(
                f"{other.reference} and {method.reference} would both be stored as {method.name}. "
                "Rename one file or class."
            )
    top = _overriding(study, list(first.values()))
    rows = [(_less(row, method, top[method.name]), method) for row, method in rows]
    if not study.names_its_rows:
        return {method.name: (row, method) for row, method in rows}
    titles = Counter(method.contract.title for row, method in rows if not row.label)
    labelled = {}
    for row, method in rows:
        label = row.label or method.contract.title
        if not row.label and row.set and titles[label] > 1:
            label += f" ({format_settings(row.set)})"
        if label in labelled:
            raise InputError(f"Two rows are called '{label}'. Give each its own label.")
        labelled[label] = row, method
    return labelled


def _less(row: Row, method: Registered, overriding: dict[str, Any]) -> Row:
    """The row without the settings that are overridden, so that its label names none of them."""

    def rest(values: dict[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in checked_values(method, values).items() if k not in overriding}

    per_dataset = {name: rest(values) for name, values in row.per_dataset.items()}
    return row.model_copy(update={"set": rest(row.set), "per_dataset": per_dataset})


def _default_datasets(study: Study) -> tuple[list[str], str]:
    """Their names, and the remark that says why."""
    locator = Locator.create(study.data_dir, study.offline)
    if names := [name for name in PAPER if locator.is_in_data_folder(CATALOGUE[name])]:
        return names, f"Using the Table 1 datasets in {locator.data_dir}: {', '.join(names)}."
    return [EMBEDDED], (
        f"No Table 1 dataset is in the data folder, so using the embedded {EMBEDDED}. "
        "Add --datasets paper for the real ones."
    )


def _datasets(study: Study) -> tuple[list[Dataset], list[str]]:
    references, remarks = expand_groups(study.datasets), []
    if not references:
        names, remark = _default_datasets(study)
        references = [FROM_CATALOGUE + name for name in names]
        remarks.append(remark)
    views: Any = study.views or ("all" if study.kind == "views" else None)
    datasets = {}
    for reference in references:
        dataset = load_dataset(reference, views=views, **study.loading())
        datasets[dataset.name, dataset.content_hash] = dataset
        remarks += filter(None, ["\n".join(account(dataset))])
    return list(datasets.values()), remarks


def _cells(
    study: Study, dataset: Dataset, label: str, row: Row, method: Registered, shared: dict[str, Any]
) -> Iterator[_Cell]:
    per_dataset = {dataset_name(key): values for key, values in row.per_dataset.items()}
    from_card = {"scaling": dataset.scaling} if dataset.scaling else {}
    changes = from_card | precision_change(method, study.precision)
    changes |= checked_values(method, shared) | row.set
    changes |= per_dataset.get(dataset.name, {})
    base = resolve(method, dataset, changes)
    if study.kind == "ablate":
        for weight in method.contract.loss_terms.values():
            if not base.params[weight]:
                raise InputError(
                    f"{weight} is 0, so its term cannot be ablated. Raise it by --set."
                )
    for point in points(study, method, dataset):
        data = dataset.select(dataset.view_indices[: point.n_views]) if point.n_views else dataset
        trials = list_trials(method, data, changes | point.changes, study.tune, study.tune_fraction)
        is_base = trials[0].settings.id == base.id and study.kind != "views"
        slot = {"label": label, "base": is_base, "varied": list(point.changes)}
        yield _Cell(data, trials, slot | point.place)
