"""A study to the list of its runs. All bad input is refused here, before any training."""

from dataclasses import dataclass
from functools import cache

from imvc.bench.plan.registry import BUILT_IN, Registered, find_method
from imvc.bench.plan.settings import distribute, resolve
from imvc.bench.plan.spec import RunSpec
from imvc.bench.plan.study import Study
from imvc.datasets.catalogue import CATALOGUE, EMBEDDED, PAPER, expand_names, find_entry
from imvc.datasets.dataset import Dataset, hash_arrays
from imvc.datasets.loading import load_dataset
from imvc.datasets.locating import Locator
from imvc.datasets.masks import make_mask


@dataclass(frozen=True)
class Plan:
    runs: dict[RunSpec, Dataset]
    """Seeds are the outermost loop, so an interrupted study already has a whole table."""
    remarks: list[str]
    """Choices made on the user's behalf."""


def plan(study: Study) -> Plan:
    methods = _methods(study.methods)
    scaling = {"scaling": study.scaling} if study.scaling else {}
    changes = distribute(scaling | study.set, methods)
    names, remarks = _dataset_names(study)
    datasets = [
        load_dataset(name, views=study.views, data_dir=study.data_dir, offline=study.offline)
        for name in names
    ]
    cells = [
        (dataset, resolve(method, dataset, changes[method.name]))
        for dataset in datasets
        for method in methods
    ]
    remarks += [
        f"{settings.method.name} has no preset for {dataset.name}: it takes its defaults, "
        f"with scaling={settings.params['scaling']}."
        for dataset, settings in cells
        if settings.preset == "default" and settings.method.contract.presets
    ]

    @cache
    def mask_hash(data: Dataset, rate: float, seed: int) -> str:
        mask = make_mask(data.n_samples, len(data.views), rate=rate, protocol=study.mask, seed=seed)
        return hash_arrays([mask])

    runs = {
        RunSpec(
            settings,
            dataset.name,
            dataset.view_indices,
            dataset.content_hash,
            study.mask,
            rate,
            mask_hash(dataset, rate, seed),
            seed,
        ): dataset
        for seed in study.seeds
        for rate in study.rates
        for dataset, settings in cells
    }
    return Plan(runs, remarks)


def _methods(references: list[str]) -> list[Registered]:
    expanded = [
        each for ref in references for each in (BUILT_IN if ref.lower() == "all" else [ref])
    ]
    return list({method.name: method for method in map(find_method, expanded)}.values())


def _dataset_names(study: Study) -> tuple[list[str], list[str]]:
    if study.datasets:
        return list({find_entry(name).name: None for name in expand_names(study.datasets)}), []
    locator = Locator.create(study.data_dir, study.offline)
    if found := [name for name in PAPER if locator.has(CATALOGUE[name])]:
        return found, [f"Using the Table 1 datasets found on disk: {', '.join(found)}."]
    return [EMBEDDED], [
        f"No Table 1 dataset is on disk, so using the embedded {EMBEDDED}. "
        "Add --datasets paper for the real ones."
    ]
