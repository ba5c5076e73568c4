"""`bench reproduce --train`: the shipped study files, on the datasets that can be had."""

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


def _studies(request: ReproductionRequest, where: Mapping[str, Any]) -> Iterator[Study]:
    """Yield each study file on each of its datasets, or on the stand-in of an absent one."""
    found = request.own_and_shipped()
    locator = Locator.create(where.get("data_dir"), where.get("offline", False))

    @cache
    def at_hand(name: str) -> str | None:
        try:
            locator.obtain(CATALOGUE[name])
        except AbsentError as error:
            log.warning("Going on without %s.\n%s", name, error)
            return at_hand(STAND_INS[name]) if name in STAND_INS else None
        return name

    for name in _STUDIES:
        study = shipped_study(name)
        further = [FURTHER_ABLATION] if study.traits.varies_terms else []
        for real in [*expand_names(study.datasets), *further]:
            methods = [row.method for row in study.methods if found.shows(real, row.method)]
            if not methods or not (dataset := at_hand(real)):
                continue
            if name.startswith("table1") and dataset not in (real, *TABLE1_STAND_INS):
                continue
            seeds = request.seeds or SEEDS
            if study.snapshots:
                drawn = found.cell("hsacc", dataset, RATE)
                if not (drawn and has_panels(drawn, study.snapshots)):
                    yield _narrowed(study, dataset, methods, seeds[:1], request, where)
                study = study.model_copy(update={"snapshots": []})
            yield _narrowed(study, dataset, methods, seeds, request, where)


def _narrowed(
    study: Study,
    dataset: str,
    methods: list[str],
    seeds: list[int],
    request: ReproductionRequest,
    where: Mapping[str, Any],
) -> Study:
    fields = study.model_dump(exclude_unset=True, exclude={"name"})
    fields |= {"datasets": [FROM_CATALOGUE + dataset], "methods": methods, "seeds": seeds}
    return Study(**fields, results=request.results, reference=True, **where)


class Training:
    """The studies that make whatever the user's and the shipped runs lack."""

    def __init__(self, request: ReproductionRequest, where: Mapping[str, Any]) -> None:
        said: set[str] = set()
        self._runners = [StudyRunner(study, said) for study in _studies(request, where)]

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
