"""A stored run as an object. Everything that is drawn from a store starts here."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from imvc.bench.metrics import ALL_METRICS
from imvc.bench.plan.checkpoints import LAST, RULES, Rule
from imvc.bench.plan.command_lines import command_line
from imvc.bench.plan.slots import Status, TrialOutcome
from imvc.bench.plugins.file_tracking import changed_files
from imvc.bench.plugins.references import spellings
from imvc.bench.plugins.source_scanning import changed_variables
from imvc.bench.store.store import Store, as_rows


class Checkpoint(NamedTuple):
    scores: Mapping[str, float]
    """In percent, of the metrics that were measured."""
    epoch: int | None
    clusters_found: int | None
    agreement: float | None
    gap_ami: float | None


class Experiment(NamedTuple):
    """What the runs of two methods share if they can be compared."""

    dataset: str
    data_hash: str
    mask: str
    rate: float
    holdout: float = 0
    """The share of the samples that were kept from fitting, and alone are scored."""


class Machine(NamedTuple):
    """What the times of two runs share if they can be compared."""

    hardware: str | None
    threads: int | None
    compiled: bool


@dataclass(frozen=True, eq=False)
class Extra:
    method_reference: str
    dataset_reference: str
    reading: Mapping[str, Any]
    unused_views: int
    """How many of its dataset's views it left out. Runs before 0.3 do not say, and have 0."""
    loaded: Mapping[str, str | None]
    """Further files that make the run stale, with their fingerprints."""
    used: Mapping[str, str | None]
    """The same, or the files that would make it stale if it declared no revision."""
    variables: Mapping[str, str | None]
    """The environment variables that its code reads, with hashes of their values."""
    source_hash: str
    is_transient: bool
    """It failed for want of memory or time."""
    citation: str
    caveat: str

    def changed_inputs(self, home: Path) -> list[str]:
        """Return the files and variables that make the run stale. `home` is its plugin's folder."""
        return changed_files(self.loaded, home) + changed_variables(self.variables)


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    id: str
    store: Store
    is_shipped: bool

    method: str
    title: str
    revision: str
    settings_id: str
    params: Mapping[str, Any]
    overrides: Mapping[str, Any]
    preset: str

    experiment: Experiment
    views: tuple[int, ...]
    view_dims: Sequence[int]
    preparation: Sequence[str]
    n_samples: int
    n_classes: int
    incomplete_share: float
    missing_share: float
    seed: int
    mask_hash: str

    status: Status
    error: str
    remarks: Sequence[str]
    doubt: str
    checkpoints: Mapping[str, Checkpoint]
    """By rule. A run that did not succeed has none, and an older one may lack some."""

    machine: Machine
    device: str
    instruction_set: str
    versions: Mapping[str, str]
    fit_seconds: float | None
    cpu_seconds: float | None
    memory_mb: float | None
    n_parameters: int | None
    finished_at: datetime
    extra: Extra

    @property
    def is_ok(self) -> bool:
        return self.status == "ok"

    @property
    def dataset(self) -> str:
        return self.experiment.dataset

    @property
    def holdout(self) -> float:
        """Return the share of held-out samples, which is 0 for an ordinary run."""
        return self.experiment.holdout

    @property
    def epochs(self) -> int | None:
        return self.at(LAST).epoch if self.is_ok else None

    @property
    def spellings(self) -> list[str]:
        return spellings(self.method, self.title, self.extra.method_reference)

    def at(self, rule: Rule) -> Checkpoint:
        """Return a success's checkpoint under a rule, or else its last."""
        return self.checkpoints.get(rule.name) or self.checkpoints[LAST.name]

    def lacks(self, rule: Rule) -> bool:
        """Whether it was trained, and stored, before there was this rule."""
        return self.epochs is not None and rule.name not in self.checkpoints

    def outcome(self, rule: Rule) -> TrialOutcome:
        return TrialOutcome(self.status, self.at(rule).agreement if self.is_ok else None)

    def command(self, **more: Any) -> str:
        """Return the command that makes it again."""
        options = {
            "methods": self.extra.method_reference or self.method,
            "datasets": self.extra.dataset_reference or self.dataset,
            "views": self.views,
            "mask": self.experiment.mask,
            "rates": self.experiment.rate,
            "seeds": self.seed,
            "holdout": self.holdout or None,
            "set": self.overrides,
        }
        return command_line("run", {**options, **self.extra.reading, **more})


def read_runs(store: Store) -> dict[str, Run]:
    """Return the store's runs by id. What an older release did not record is left empty."""
    return {row["run_id"]: _run(row, store) for row in as_rows(store.runs())}


@cache
def _decoded(text: str | None) -> Mapping[str, Any]:
    """Many runs share one text."""
    return dict(json.loads(text or "{}"))


@cache
def _extra(text: str | None) -> Extra:
    """Return the `extra` column as an object."""
    known = _decoded(text)
    return Extra(
        method_reference=known.get("method_reference", ""),
        dataset_reference=known.get("dataset_reference", ""),
        reading=known.get("reading", {}),
        unused_views=known.get("unused_views", 0),
        loaded=known.get("loaded", {}),
        used=known.get("loaded") or known.get("opened", {}),
        variables=known.get("variables", {}),
        source_hash=known.get("source_hash", ""),
        is_transient=known.get("transient", False),
        citation=known.get("citation", ""),
        caveat=known.get("caveat", ""),
    )


def _checkpoint(row: Mapping[str, Any], rule: Rule) -> Checkpoint:
    measures = {measure: row[column] for measure, column in rule.columns.items()}
    return Checkpoint(
        {name: 100 * measures[name] for name in ALL_METRICS if measures[name] is not None},
        measures["epoch"],
        measures["clusters_found"] or row["clusters_found"],
        measures["agreement"],
        measures["gap_ami"],
    )


def _run(row: Mapping[str, Any], store: Store) -> Run:
    """Return a stored row as an object."""
    rules = [rule for rule in RULES.values() if row[rule.columns["acc"]] is not None]
    return Run(
        id=row["run_id"],
        store=store,
        is_shipped=row["reference"],
        method=row["method"],
        title=row["method_title"],
        revision=row["revision"],
        settings_id=row["settings_id"],
        params=_decoded(row["params"]),
        overrides=_decoded(row["overrides"]),
        preset=row["preset"],
        experiment=Experiment(
            row["dataset"], row["data_hash"], row["mask_protocol"], row["rate"], row["holdout"]
        ),
        views=tuple(row["views"]),
        view_dims=row["view_dims"],
        preparation=row["preparation"] or (),
        n_samples=row["n_samples"],
        n_classes=row["n_classes"],
        incomplete_share=row["incomplete_share"],
        missing_share=row["missing_share"],
        seed=row["seed"],
        mask_hash=row["mask_hash"],
        status=row["status"],
        error=row["error"] or "",
        remarks=row["notes"] or (),
        doubt=row["doubt"] or "",
        checkpoints={rule.name: _checkpoint(row, rule) for rule in rules},
        machine=Machine(row["hardware"], row["threads"], row["compiled"]),
        device=row["device"] or "",
        instruction_set=row["instruction_set"] or "",
        versions=_decoded(row["versions"]),
        fit_seconds=row["fit_seconds"],
        cpu_seconds=row["cpu_seconds"],
        memory_mb=row["run_memory_mb"],
        n_parameters=row["n_parameters"],
        finished_at=row["finished_at"],
        extra=_extra(row["extra"]),
    )
