"""The planner, which lists a study's runs, slots and searches. All bad input is refused here."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from math import prod
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from imvc.bench.plan.checkpoints import tuning_rule
from imvc.bench.plan.origins import Origin, origins
from imvc.bench.plan.parsing import format_settings
from imvc.bench.plan.run_spec import RunSpec, Settings, canonical, digest
from imvc.bench.plan.settings import (
    checked_values,
    distribute,
    precision_change,
    preset_remark,
    resolve,
)
from imvc.bench.plan.slots import SEARCH_SEED, Search, Slot, Trial
from imvc.bench.plan.study import Row, Study
from imvc.bench.plan.tuning import Candidate, list_candidates, shortfall_remark
from imvc.bench.plan.variants import variant_count, variants
from imvc.bench.plugins.programs import watch_remark
from imvc.bench.plugins.references import named_row
from imvc.bench.plugins.registered import Registered
from imvc.bench.plugins.registry import expand_all, find_method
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
    """A study's slots, searches and runs, and the user's files behind them."""

    slots: Sequence[Slot]
    searches: Sequence[Search]
    specs: Mapping[str, tuple[RunSpec, Dataset]]
    """Every possible run, by id. Of a search's candidates, only the winner's runs are made."""
    origins: list[Origin]
    remarks: list[str]
    """Messages about the choices made on the user's behalf."""

    @property
    def inputs(self) -> list[Path]:
        """Return the user's files that the study reads."""
        return [file for origin in self.origins for file in origin.files]

    @property
    def methods(self) -> list[Registered]:
        """Return the distinct methods of the planned runs."""
        return list(dict.fromkeys(spec.settings.method for spec, _ in self.specs.values()))

    @property
    def datasets(self) -> list[Dataset]:
        """Return the distinct datasets of the planned runs."""
        return list(dict.fromkeys(dataset for _, dataset in self.specs.values()))


class _Setup(NamedTuple):
    """One method with its settings on one dataset, for all rates and seeds."""

    dataset: Dataset
    candidates: list[Candidate]
    """The candidates of its search. Without tuning there is one."""
    settings: list[Settings]
    """For each candidate, the settings that are run if it wins."""
    slot: Slot


def plan(study: Study, name_of: Callable[[Registered], str] = attrgetter("name")) -> Plan:
    """Load a study's methods and datasets, validate its settings, and list its runs.

    `name_of` gives the name under which a method is stored.
    """
    rows = _labelled_rows(study, name_of)
    row_methods = [method for _, method in rows.values()]
    methods = list({method.name: method for method in row_methods}.values())
    _check_run_count(study, row_methods)
    if study.against:
        named_row(study.against, {label: method.spellings for label, (_, method) in rows.items()})
    shared = distribute(_study_changes(study), methods)
    overriding = _overriding_changes(study, methods)
    changes = {name: shared[name] | overriding[name] for name in shared}
    datasets, remarks = _load_datasets(study)
    remarks += [method.fault for method in methods if method.fault]
    for method in methods:
        remarks += watch_remark(method)
    setups: list[_Setup] = []
    for dataset in datasets:
        for label, (row, method) in rows.items():
            setups += _setups(study, dataset, label, row, method, changes[method.name])
    for setup in setups:
        requested = setup.settings[0]
        remarks += preset_remark(requested, setup.dataset)
        remarks += shortfall_remark(requested.method, len(setup.candidates), study.tune)
    for dataset in datasets:
        if masks_of(study, dataset)[0] == GIVEN:
            remarks.append(
                f"{dataset.name} lacks views already (--mask {GIVEN}), so no rate is drawn."
            )
    run_list = _RunList(study)
    run_list.add(setups)
    files = origins(study, methods, dict.fromkeys(setup.dataset for setup in setups))
    return Plan(
        run_list.slots, run_list.searches, run_list.specs, files, list(dict.fromkeys(remarks))
    )


def masks_of(study: Study, dataset: Dataset) -> tuple[str, list[float]]:
    """Return the mask protocol and the rates that a study uses on a dataset.

    Given masks have one rate: their share of incomplete samples.
    """
    has_given_masks = bool(dataset.masks) or not dataset.present.all()
    protocol = study.mask or (GIVEN if has_given_masks else "sample")
    if protocol != GIVEN:
        return protocol, study.rates
    return protocol, [round(float(np.mean(~np.all(dataset.given_masks, axis=2))), 2)]


def _study_changes(study: Study) -> dict[str, Any]:
    """Return the changes that the study makes for all rows: `scaling` and `set`."""
    return ({"scaling": study.scaling} if study.scaling else {}) | study.set


def _overriding_changes(study: Study, methods: list[Registered]) -> dict[str, dict[str, Any]]:
    """Return the changes that override all other settings, by method name."""
    changes = _study_changes(study)
    return distribute({key: changes[key] for key in changes if key in study.overriding}, methods)


def _check_run_count(study: Study, methods: list[Registered]) -> None:
    """Raise an InputError if the study may have more runs than `max_runs`."""
    factors = {
        "settings of methods": sum(variant_count(study, method) for method in methods),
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


def _labelled_rows(
    study: Study, name_of: Callable[[Registered], str]
) -> dict[str, tuple[Row, Registered]]:
    """Return the study's rows with their loaded methods, keyed by label."""

    @cache
    def find(reference: str) -> Registered:
        """Load a method, and give it the name under which it is stored."""
        method = find_method(reference)
        return replace(method, name=name_of(method))

    rows: list[tuple[Row, Registered]] = []
    for row in study.methods:
        rows += [(row, find(reference)) for reference in expand_all(row.method)]
    if all(method.fault for _, method in rows):
        raise InputError("\n".join(str(method.fault) for _, method in rows))
    first: dict[str, Registered] = {}
    for _, method in rows:
        other = first.setdefault(method.name, method)
        if other.sources != method.sources or other.revision != method.revision:
            raise InputError(
                f"{other.reference} and {method.reference} would both be stored as {method.name}. "
                "Rename one file or class."
            )
    overriding = _overriding_changes(study, list(first.values()))
    rows = [
        (_without_overridden(row, method, overriding[method.name]), method) for row, method in rows
    ]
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


def _without_overridden(row: Row, method: Registered, overriding: dict[str, Any]) -> Row:
    """Return the row without its overridden settings, so that its label names none of them."""

    def remaining(values: dict[str, Any]) -> dict[str, Any]:
        """Validate the values, and return those that are not overridden."""
        checked = checked_values(method, values)
        return {name: value for name, value in checked.items() if name not in overriding}

    per_dataset = {name: remaining(values) for name, values in row.per_dataset.items()}
    return row.model_copy(update={"set": remaining(row.set), "per_dataset": per_dataset})


def _load_datasets(study: Study) -> tuple[list[Dataset], list[str]]:
    """Load the study's distinct datasets. Return them, and remarks on how they were read."""
    references = expand_groups(study.datasets)
    remarks = []
    if not references:
        names, remark = _default_datasets(study)
        references = [FROM_CATALOGUE + name for name in names]
        remarks.append(remark)
    views = study.views or ("all" if study.traits.varies_views else None)
    datasets = {}
    for reference in references:
        dataset = load_dataset(reference, views=views, **study.loading())
        datasets[dataset.name, dataset.content_hash] = dataset
        if description := "\n".join(account(dataset)):
            remarks.append(description)
    return list(datasets.values()), remarks


def _default_datasets(study: Study) -> tuple[list[str], str]:
    """Return the names of the default datasets, and a remark that explains the choice."""
    locator = Locator.create(study.data_dir, study.offline)
    if names := [name for name in PAPER if locator.is_in_data_folder(CATALOGUE[name])]:
        return names, f"Using the Table 1 datasets in {locator.data_dir}: {', '.join(names)}."
    return [EMBEDDED], (
        f"No Table 1 dataset is in the data folder, so using the embedded {EMBEDDED}. "
        "Add --datasets paper for the real ones."
    )


def _setups(
    study: Study, dataset: Dataset, label: str, row: Row, method: Registered, shared: dict[str, Any]
) -> Iterator[_Setup]:
    """Yield a setup for each variant of one row on one dataset.

    Settings apply in this order, the later winning: the dataset's card, `--precision`, the `shared`
    changes, the row's own, and the row's for this dataset.
    """
    per_dataset = {dataset_name(key): values for key, values in row.per_dataset.items()}
    from_card = {"scaling": dataset.scaling} if dataset.scaling else {}
    changes = from_card | precision_change(method, study.precision)
    changes |= checked_values(method, shared) | row.set
    changes |= per_dataset.get(dataset.name, {})
    base = resolve(method, dataset, changes)
    if study.traits.varies_terms:
        for weight in method.contract.loss_terms.values():
            if not base.params[weight]:
                raise InputError(
                    f"{weight} is 0, so its term cannot be ablated. Raise it by --set."
                )

    @cache
    def search_on(data: Dataset) -> list[Candidate]:
        """Return the tuning candidates on the dataset, or on a subset of its views."""
        return list_candidates(method, data, changes, study.tune, study.tune_fraction)

    for variant in variants(study, method, dataset):
        data = dataset
        if variant.n_views:
            data = dataset.select(dataset.view_indices[: variant.n_views])
        # One search serves all variants, so that they vary the model of the main table.
        candidates = search_on(data)
        settings = [
            resolve(method, data, candidate.settings.overrides | variant.changes)
            for candidate in candidates
        ]
        is_base = settings[0].id == base.id and not study.traits.varies_views
        slot = Slot(label, base=is_base, varied=list(variant.changes), **variant.slot_fields)
        yield _Setup(data, candidates, settings, slot)


@dataclass
class _RunList:
    """A builder that expands setups into a study's slots, searches and runs."""

    study: Study
    slots: list[Slot] = field(default_factory=list)
    """Ordered by seed first, so that an interrupted study already has a whole table."""
    searches: list[Search] = field(default_factory=list)
    specs: dict[str, tuple[RunSpec, Dataset]] = field(default_factory=dict)
    """This shard's possible runs by id: untuned runs, trials, and each candidate's runs."""
    _search_numbers: dict[str, int] = field(default_factory=dict)
    _mask_hashes: dict[tuple[Dataset, float, int], str] = field(default_factory=dict)
    _split_hashes: dict[Dataset, str] = field(default_factory=dict)

    def add(self, setups: Sequence[_Setup]) -> None:
        """Add a slot for each setup, at each of its rates and seeds."""
        masks = {setup.dataset: masks_of(self.study, setup.dataset) for setup in setups}
        for seed, index, setup in product(self.study.seeds, range(len(self.study.rates)), setups):
            protocol, rates = masks[setup.dataset]
            if index < len(rates):
                self.slots.append(self._slot(setup, protocol, rates[index], seed))

    def _slot(self, setup: _Setup, protocol: str, rate: float, seed: int) -> Slot:
        """Return a setup's slot at one rate and seed, and record its runs and its search."""

        def spec(settings: Settings, seed: int) -> RunSpec:
            """Return the run of these settings and seed, on the slot's dataset and rate."""
            return self._spec(settings, setup.dataset, protocol, rate, seed)

        specs = [spec(settings, seed) for settings in setup.settings]
        if len(specs) == 1:
            self._add_if_in_shard(specs, setup.dataset, leader=specs[0])
            return replace(setup.slot, run_id=specs[0].run_id)
        tried = [spec(candidate.tried, SEARCH_SEED) for candidate in setup.candidates]
        # A search stays whole in one shard, which alone can then know its winner.
        self._add_if_in_shard([*tried, *specs], setup.dataset, leader=tried[0])
        search = self._search(setup.candidates, tried)
        if search.id not in self._search_numbers:
            self._search_numbers[search.id] = len(self.searches)
            self.searches.append(search)
        return replace(
            setup.slot,
            search=self._search_numbers[search.id],
            candidates=[each.run_id for each in specs],
        )

    def _spec(
        self, settings: Settings, data: Dataset, protocol: str, rate: float, seed: int
    ) -> RunSpec:
        """Return the run of these settings on one dataset, mask and seed."""
        if (data, rate, seed) not in self._mask_hashes:
            self._mask_hashes[data, rate, seed] = hash_arrays([data.masked(protocol, rate, seed)])
        mask = protocol, rate, self._mask_hashes[data, rate, seed]
        spec = RunSpec(settings, data.name, data.view_indices, data.content_hash, *mask, seed)
        if not (share := self.study.holdout):
            return spec
        if data not in self._split_hashes:
            self._split_hashes[data] = hash_arrays([_checked_split(data, share)])
        return replace(spec, holdout=share, split_hash=self._split_hashes[data])

    def _add_if_in_shard(self, specs: list[RunSpec], data: Dataset, leader: RunSpec) -> None:
        """Record the runs if `leader` belongs to this shard."""
        # Only the id decides, so that shards agree whatever each finds stored.
        shard, count = self.study.shard or (0, 1)
        if int(leader.run_id, 16) % count == shard:
            for spec in specs:
                self.specs.setdefault(spec.run_id, (spec, data))

    def _search(self, candidates: list[Candidate], tried: list[RunSpec]) -> Search:
        """Return the search among the candidates, whose trials are the runs in `tried`."""
        requested = candidates[0].settings
        first = tried[0]
        place = [first.dataset, first.views, first.data_hash, first.mask_protocol, first.rate]
        trials = [
            Trial(spec.run_id, candidate.settings.id, candidate.values)
            for candidate, spec in zip(candidates, tried, strict=True)
        ]
        return Search(
            cell=digest([requested.id, place, *first.split]),
            settings_id=requested.id,
            fixed=canonical(requested.overrides),
            seed=SEARCH_SEED,
            fraction=self.study.tune_fraction if requested.epochs else 1,
            rule=tuning_rule(self.study.select),
            trials=tuple(trials),
        )


def _checked_split(data: Dataset, share: float) -> np.ndarray:
    """Return which samples are held out. Refuse a split that leaves a part too small to score."""
    held_out = data.held_out(share)
    is_labelled = data.classes >= 0
    for part, rows, advice in (("score", held_out, "Raise"), ("fit on", ~held_out, "Lower")):
        if (count := is_labelled[rows].sum()) < data.n_classes:
            raise InputError(
                f"--holdout {share:g} leaves {count} labelled samples of {data.name} to {part}, "
                f"fewer than its {data.n_classes} classes. {advice} it."
            )
    return held_out
