"""A study to the list of its runs, slots and searches. All bad input is refused here."""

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


class Setup(NamedTuple):
    """One method with its settings on one dataset, for all rates and seeds."""

    dataset: Dataset
    candidates: list[Candidate]
    """Those of its search. Without tuning there is one."""
    settings: list[Settings]
    """For each candidate, what is run if it wins."""
    slot: Slot


def masks_of(study: Study, dataset: Dataset) -> tuple[str, list[float]]:
    """The protocol and the rates. Given masks have one rate: their share of incomplete samples."""
    has_own = bool(dataset.masks) or not dataset.present.all()
    protocol = study.mask or (GIVEN if has_own else "sample")
    if protocol != GIVEN:
        return protocol, study.rates
    return protocol, [round(float(np.mean(~np.all(dataset.given_masks, axis=2))), 2)]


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


@dataclass
class RunList:
    study: Study
    slots: list[Slot] = field(default_factory=list)
    """Seeds are outermost, so an interrupted study already has a whole table."""
    searches: list[Search] = field(default_factory=list)
    specs: dict[str, tuple[RunSpec, Dataset]] = field(default_factory=dict)
    """By id, every run of this shard that may be made: trials, and what their winners bring."""
    _search_numbers: dict[str, int] = field(default_factory=dict)
    _mask_hashes: dict[tuple[Dataset, float, int], str] = field(default_factory=dict)
    _split_hashes: dict[Dataset, str] = field(default_factory=dict)

    def add(self, setups: Sequence[Setup]) -> None:
        masks = {setup.dataset: masks_of(self.study, setup.dataset) for setup in setups}
        for seed, index, setup in product(self.study.seeds, range(len(self.study.rates)), setups):
            protocol, rates = masks[setup.dataset]
            if index < len(rates):
                self.slots.append(self._slot(setup, protocol, rates[index], seed))

    def _slot(self, setup: Setup, protocol: str, rate: float, seed: int) -> Slot:
        def spec(settings: Settings, seed: int) -> RunSpec:
            return self._spec(settings, setup.dataset, protocol, rate, seed)

        specs = [spec(settings, seed) for settings in setup.settings]
        if len(specs) == 1:
            self._keep(specs, setup.dataset, leader=specs[0])
            return replace(setup.slot, run_id=specs[0].run_id)
        tried = [spec(candidate.tried, SEARCH_SEED) for candidate in setup.candidates]
        # A search stays whole in one shard, which alone can then know its winner.
        self._keep([*tried, *specs], setup.dataset, leader=tried[0])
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

    def _keep(self, specs: list[RunSpec], data: Dataset, leader: RunSpec) -> None:
        # By an id alone, so that shards agree whatever each finds stored.
        shard, count = self.study.shard or (0, 1)
        if int(leader.run_id, 16) % count == shard:
            for spec in specs:
                self.specs.setdefault(spec.run_id, (spec, data))

    def _search(self, candidates: list[Candidate], tried: list[RunSpec]) -> Search:
        """Return the search among the candidates, whose trials are the runs in `tried`."""
        asked = candidates[0].settings
        first = tried[0]
        place = [first.dataset, first.views, first.data_hash, first.mask_protocol, first.rate]
        trials = [
            Trial(spec.run_id, candidate.settings.id, candidate.values)
            for candidate, spec in zip(candidates, tried, strict=True)
        ]
        return Search(
            cell=digest([asked.id, place, *first.split]),
            settings_id=asked.id,
            fixed=canonical(asked.overrides),
            seed=SEARCH_SEED,
            fraction=self.study.tune_fraction if asked.epochs else 1,
            rule=tuning_rule(self.study.select),
            trials=tuple(trials),
        )


@dataclass(frozen=True)
class Plan:
    slots: Sequence[Slot]
    searches: Sequence[Search]
    specs: Mapping[str, tuple[RunSpec, Dataset]]
    """By id, every run that may be made. Of a search's candidates, only the winner's are."""
    origins: list[Origin]
    remarks: list[str]
    """Choices made on the user's behalf."""

    @property
    def inputs(self) -> list[Path]:
        return [file for origin in self.origins for file in origin.files]

    @property
    def methods(self) -> list[Registered]:
        return list({spec.settings.method: None for spec, _ in self.specs.values()})

    @property
    def datasets(self) -> list[Dataset]:
        return list({dataset: None for _, dataset in self.specs.values()})


def plan(study: Study, name_of: Callable[[Registered], str] = attrgetter("name")) -> Plan:
    """`name_of` gives the name under which a method is stored."""
    rows = _rows(study, name_of)
    methods = list({method.name: method for _, method in rows.values()}.values())
    _check_count(study, [method for _, method in rows.values()])
    if study.against:
        named_row(study.against, {label: method.spellings for label, (_, method) in rows.items()})
    shared, top = distribute(_changes(study), methods), _overriding(study, methods)
    changes = {name: shared[name] | top[name] for name in shared}
    datasets, remarks = _datasets(study)
    remarks += [method.fault for method in methods if method.fault]
    remarks += [remark for method in methods for remark in watch_remark(method)]
    setups = [
        setup
        for dataset in datasets
        for label, (row, method) in rows.items()
        for setup in _setups(study, dataset, label, row, method, changes[method.name])
    ]
    for setup in setups:
        asked = setup.settings[0]
        remarks += preset_remark(asked, setup.dataset)
        remarks += shortfall_remark(asked.method, len(setup.candidates), study.tune)
    for dataset in datasets:
        if masks_of(study, dataset)[0] == GIVEN:
            remarks.append(
                f"{dataset.name} lacks views already (--mask {GIVEN}), so no rate is drawn."
            )
    layout = RunList(study)
    layout.add(setups)
    files = origins(study, methods, dict.fromkeys(setup.dataset for setup in setups))
    return Plan(layout.slots, layout.searches, layout.specs, files, list(dict.fromkeys(remarks)))


def _changes(study: Study) -> dict[str, Any]:
    return ({"scaling": study.scaling} if study.scaling else {}) | study.set


def _overriding(study: Study, methods: list[Registered]) -> dict[str, dict[str, Any]]:
    """Method name → the changes that win over all else."""
    return distribute({k: v for k, v in _changes(study).items() if k in study.overriding}, methods)


def _check_count(study: Study, methods: list[Registered]) -> None:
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
        remarks += filter(None, ["\n".join(account(dataset))])
    return list(datasets.values()), remarks


def _setups(
    study: Study, dataset: Dataset, label: str, row: Row, method: Registered, shared: dict[str, Any]
) -> Iterator[Setup]:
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
        slot = Slot(label, base=is_base, varied=list(variant.changes), **variant.place)
        yield Setup(data, candidates, settings, slot)
