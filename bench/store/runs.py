"""Stored runs as typed objects. Every table and figure starts from these."""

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
    """A run's scores and label-free measures at one epoch."""

    scores: Mapping[str, float]
    """The scores in percent, of the metrics that were measured."""
    epoch: int | None
    clusters_found: int | None
    agreement: float | None
    gap_ami: float | None


class Experiment(NamedTuple):
    """The data and masking that two methods' runs must share to be compared."""

    dataset: str
    data_hash: str
    mask: str
    rate: float
    holdout: float = 0
    """The share of the samples that were held out from fitting. Only they are scored."""


class Machine(NamedTuple):
    """The conditions that two runs must share for their times to be compared."""

    hardware: str | None
    threads: int | None
    compiled: bool


@dataclass(frozen=True, eq=False)
class Extra:
    """The contents of a run's `extra` column."""

    method_reference: str
    dataset_reference: str
    reading: Mapping[str, Any]
    unused_views: int
    """How many of its dataset's views it left out. Runs before 0.3 lack this, and have 0."""
    loaded: Mapping[str, str | None]
    """The fingerprints of further files, a change to which makes the run stale."""
    used: Mapping[str, str | None]
    """The same as `loaded`, or the files that would count if no revision were declared."""
    variables: Mapping[str, str | None]
    """The environment variables that its code reads, with hashes of their values."""
    source_hash: str
    is_transient: bool
    """Whether it failed for a reason that may not recur, such as a lack of memory or time."""
    citation: str
    caveat: str

    def changed_inputs(self, home: Path) -> list[str]:
        """Return the files and variables that make the run stale. `home` is its plugin's folder."""
        return changed_files(self.loaded, home) + changed_variables(self.variables)


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    """One stored run: its method, its data and mask, its results and its cost."""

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
    """The selected checkpoints by rule. Only a success has any; an older one may lack some."""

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
        """Return whether the run succeeded."""
        return self.status == "ok"

    @property
    def dataset(self) -> str:
        """Return the dataset's name."""
        return self.experiment.dataset

    @property
    def holdout(self) -> float:
        """Return the share of held-out samples, which is 0 for an ordinary run."""
        return self.experiment.holdout

    @property
    def epochs(self) -> int | None:
        """Return the last epoch, or None if the run has no epochs or did not succeed."""
        return self.at(LAST).epoch if self.is_ok else None

    @property
    def spellings(self) -> list[str]:
        """Return the names by which a user may refer to the run's method."""
        return spellings(self.method, self.title, self.extra.method_reference)

    def at(self, rule: Rule) -> Checkpoint:
        """Return a successful run's checkpoint under a rule, or its last if it lacks that one."""
        return self.checkpoints.get(rule.name) or self.checkpoints[LAST.name]

    def lacks(self, rule: Rule) -> bool:
        """Return whether the run has epochs, but was stored before this rule existed."""
        return self.epochs is not None and rule.name not in self.checkpoints

    def outcome(self, rule: Rule) -> TrialOutcome:
        """Return the run's status and its agreement under a rule, as a trial's outcome."""
        return TrialOutcome(self.status, self.at(rule).agreement if self.is_ok else None)

    def command(self, **more: Any) -> str:
        """Return the command that repeats the run, with `more` as further options."""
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
    return {row["run_id"]: _parse_run(row, store) for row in as_rows(store.runs())}


def _parse_run(row: Mapping[str, Any], store: Store) -> Run:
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
        params=_parse_json(row["params"]),
        overrides=_parse_json(row["overrides"]),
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
        checkpoints={rule.name: _parse_checkpoint(row, rule) for rule in rules},
        machine=Machine(row["hardware"], row["threads"], row["compiled"]),
        device=row["device"] or "",
        instruction_set=row["instruction_set"] or "",
        versions=_parse_json(row["versions"]),
        fit_seconds=row["fit_seconds"],
        cpu_seconds=row["cpu_seconds"],
        memory_mb=row["run_memory_mb"],
        n_parameters=row["n_parameters"],
        finished_at=row["finished_at"],
        extra=_parse_extra(row["extra"]),
    )


def _parse_checkpoint(row: Mapping[str, Any], rule: Rule) -> Checkpoint:
    """Return the checkpoint that a stored row holds for a rule."""
    measures = {measure: row[column] for measure, column in rule.columns.items()}
    return Checkpoint(
        scores={name: 100 * measures[name] for name in ALL_METRICS if measures[name] is not None},
        epoch=measures["epoch"],
        clusters_found=measures["clusters_found"] or row["clusters_found"],
        agreement=measures["agreement"],
        gap_ami=measures["gap_ami"],
    )


@cache
def _parse_extra(text: str | None) -> Extra:
    """Return the `extra` column as an object."""
    stored = _parse_json(text)
    return Extra(
        method_reference=stored.get("method_reference", ""),
        dataset_reference=stored.get("dataset_reference", ""),
        reading=stored.get("reading", {}),
        unused_views=stored.get("unused_views", 0),
        loaded=stored.get("loaded", {}),
        used=stored.get("loaded") or stored.get("opened", {}),
        variables=stored.get("variables", {}),
        source_hash=stored.get("source_hash", ""),
        is_transient=stored.get("transient", False),
        citation=stored.get("citation", ""),
        caveat=stored.get("caveat", ""),
    )


@cache
def _parse_json(text: str | None) -> Mapping[str, Any]:
    """Parse a JSON column, with a cache, since many runs share one text."""
    return dict(json.loads(text or "{}"))
