"""Complete a run's record with the columns that do not come from training, or with its failure."""

import platform
import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from imvc.bench.plan.run_spec import RunSpec, to_json
from imvc.bench.plugins.source_scanning import variable_hash
from imvc.bench.run import hardware
from imvc.bench.run.hardware import device_of
from imvc.bench.run.task import Task
from imvc.bench.store.schema import FIRST_VERSION, HOLDOUT_VERSION, Cause, RunRecord
from imvc.datasets.dataset import Dataset
from imvc.methods.adapters.outside import ProgramError

# torch (on the host or a GPU) and outside programs report a lack of memory only in their messages.
_OUT_OF_MEMORY = re.compile(
    "out of memory|allocate memory|not enough memory|ALLOC_FAILED|MemoryError"
)


class Failure(NamedTuple):
    """A run's failure, before it is recorded."""

    error: str
    cause: Cause = Cause.ERROR
    traceback: str = ""


def cause_of(error: BaseException, otherwise: Cause = Cause.ERROR) -> Cause:
    """Return the cause that an exception shows: lack of time, of memory, or else `otherwise`."""
    if isinstance(error, TimeoutError):
        return Cause.TIME
    mentions_memory = isinstance(error, RuntimeError | ProgramError) and _OUT_OF_MEMORY.search(
        str(error)
    )
    return Cause.MEMORY if mentions_memory or isinstance(error, MemoryError) else otherwise


def failed(task: Task, failure: Failure) -> RunRecord:
    """Return a failed run's record."""
    details = {"traceback": failure.traceback, "transient": failure.cause.is_transient}
    extra = _extra(task.spec, task.dataset) | {key: x for key, x in details.items() if x}
    row = {"status": "failed", "error": failure.error, "extra": to_json(extra)}
    return finished(task, RunRecord(row, cause=failure.cause))


def finished(task: Task, outcome: RunRecord) -> RunRecord:
    """Return the record with the run's descriptive columns and its finishing time added."""
    return replace(outcome, row=_describe(task) | outcome.row | {"finished_at": datetime.now(UTC)})


def _describe(task: Task) -> dict[str, Any]:
    """Return the columns that are known before the run is made."""
    spec, dataset, conditions = task
    settings = spec.settings
    method = settings.method
    mask = spec.mask(dataset)
    device = device_of(method, conditions.device)
    return {
        "run_id": spec.run_id,
        "schema_version": HOLDOUT_VERSION if spec.holdout else FIRST_VERSION,
        "method": method.name,
        "method_title": method.contract.title,
        "revision": method.revision,
        "settings_id": settings.id,
        "params": to_json(settings.params),
        "overrides": to_json(settings.overrides),
        "preset": settings.preset,
        "scaling": str(settings.params["scaling"]),
        "dataset": spec.dataset,
        "data_hash": spec.data_hash,
        "views": list(spec.views),
        "n_samples": dataset.n_samples,
        "n_views": dataset.n_views,
        "view_dims": list(dataset.view_dims),
        "preparation": dataset.preparation or None,
        "n_classes": dataset.n_classes,
        "mask_protocol": spec.mask_protocol,
        "rate": spec.rate,
        "incomplete_share": float((~mask).any(axis=1).mean()),
        "missing_share": float((~mask).mean()),
        "mask_hash": spec.mask_hash,
        "seed": spec.seed,
        "holdout": spec.holdout,
        "notes": [],
        "device": device,
        "threads": conditions.threads,
        "hardware": hardware.hardware(device),
        "instruction_set": hardware.instruction_set(),
        "platform": f"{platform.system()} {platform.machine()}",
        "versions": to_json(hardware.versions()),
        "extra": to_json(_extra(spec, dataset)),
    }


def _extra(spec: RunSpec, dataset: Dataset) -> dict[str, Any]:
    """Return what the `extra` column holds of a run, without the empty values."""
    method = spec.settings.method
    origin = dict(dataset.origin)
    variables = () if method.declares_revision else method.variables
    known = {
        "method_reference": method.reference,
        "dataset_reference": origin.pop("datasets", None),
        "reading": origin,
        "unused_views": dataset.n_unused_views,
        # Only those under `loaded` make a run stale.
        "opened" if method.declares_revision else "loaded": method.unhashed_files(),
        "variables": {name: variable_hash(name) for name in variables},
        "source_hash": method.source_hash,
        "citation": method.contract.citation,
        "caveat": method.contract.caveat,
    }
    return {key: value for key, value in known.items() if value}
