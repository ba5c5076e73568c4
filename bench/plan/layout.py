"""A study's settings at each rate and seed: its runs, its slots and its searches."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from imvc.bench.plan.search import SEARCH_SEED, Search, Trial
from imvc.bench.plan.selection import tuning_rule
from imvc.bench.plan.slots import Slot
from imvc.bench.plan.spec import RunSpec, Settings, canonical, digest
from imvc.bench.plan.study import Study
from imvc.bench.plan.trials import Candidate
from imvc.datasets.dataset import Dataset, hash_arrays
from imvc.datasets.errors import InputError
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
class Layout:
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
