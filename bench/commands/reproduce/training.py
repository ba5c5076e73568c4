"""Run the shipped study files for `bench reproduce --train`, on the available datasets."""

import logging
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import pandas as pd

from imvc.bench.analysis.embedding import has_panels
from imvc.bench.analysis.reproduction import (
    FIGURE3_STUDIES,
    FURTHER_ABLATION,
    RATE,
    TABLE1_STAND_INS,
)
from imvc.bench.commands.reproduce.folder import ReproductionRequest
from imvc.bench.plan.protocol import SEEDS
from imvc.bench.plan.study import Study
from imvc.bench.plan.study_files import shipped_study
from imvc.bench.run.study_runner import StudyRunner, listed_runs
from imvc.datasets.catalogue import CATALOGUE, FROM_CATALOGUE, STAND_INS, expand_names
from imvc.datasets.errors import AbsentError
from imvc.datasets.locating import Locator

log = logging.getLogger("imvc")
# Snapshots come first, since adding them to a stored run trains it again.
_STUDIES = (
    *FIGURE3_STUDIES,
    "table1",
    "table1_released",
    "table2",
    "table3",
    "table3_released",
    "figure2",
)


class Training:
    """The studies that make whatever the user's and the shipped runs lack."""

    def __init__(self, request: ReproductionRequest, run_options: Mapping[str, Any]) -> None:
        """Plan the studies. `run_options` are further fields of `Study`, such as `data_dir`."""
        said: set[str] = set()
        self._runners = [StudyRunner(study, said) for study in _studies(request, run_options)]

    def runs(self) -> pd.DataFrame:
        """Return each run once, as `list_runs` does for one study."""
        return listed_runs(*(runner.rounds() for runner in self._runners))

    def make(self) -> int:
        """Make the missing runs, and return how many failed."""
        failures = 0
        for runner in self._runners:
            log.info("Making: %s", runner.command)
            failures += runner.make().failures
        return failures


def _studies(request: ReproductionRequest, run_options: Mapping[str, Any]) -> Iterator[Study]:
    """Yield each study file on each of its datasets, or on the stand-in of an absent one."""
    reproduction = request.own_and_shipped()
    locator = Locator.create(run_options.get("data_dir"), run_options.get("offline", False))

    @cache
    def available(name: str) -> str | None:
        """Return the dataset if it can be obtained, or else its stand-in, or else None."""
        try:
            locator.obtain(CATALOGUE[name])
        except AbsentError as error:
            log.warning("Going on without %s.\n%s", name, error)
            return available(STAND_INS[name]) if name in STAND_INS else None
        return name

    for name in _STUDIES:
        study = shipped_study(name)
        further = [FURTHER_ABLATION] if study.traits.varies_terms else []
        for real in [*expand_names(study.datasets), *further]:
            methods = [row.method for row in study.methods if reproduction.shows(real, row.method)]
            if not methods or not (dataset := available(real)):
                continue
            if name.startswith("table1") and dataset not in (real, *TABLE1_STAND_INS):
                continue
            seeds = request.seeds or SEEDS
            if study.snapshots:
                drawn = reproduction.cell("hsacc", dataset, RATE)
                if not (drawn and has_panels(drawn, study.snapshots)):
                    yield _narrowed(study, dataset, methods, seeds[:1], request, run_options)
                study = study.model_copy(update={"snapshots": []})
            yield _narrowed(study, dataset, methods, seeds, request, run_options)


def _narrowed(
    study: Study,
    dataset: str,
    methods: list[str],
    seeds: list[int],
    request: ReproductionRequest,
    run_options: Mapping[str, Any],
) -> Study:
    """Return a shipped study, limited to one dataset and to these methods and seeds.

    It has no name, reuses the shipped runs, and stores new ones in the request's results folder.
    """
    fields = study.model_dump(exclude_unset=True, exclude={"name"})
    fields |= {"datasets": [FROM_CATALOGUE + dataset], "methods": methods, "seeds": seeds}
    return Study(**fields, results=request.results, reference=True, **run_options)
