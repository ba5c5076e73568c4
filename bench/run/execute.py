"""One run: mask → shuffle rows → fit_predict → unshuffle → score. It touches no disk."""

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from imvc.bench.plan.registered import describe_error
from imvc.bench.plan.spec import RunSpec, to_json
from imvc.bench.run import machine
from imvc.bench.run.isolation import isolated
from imvc.bench.run.metrics import score
from imvc.bench.run.recorder import Recorder
from imvc.bench.store.schema import SCHEMA_VERSION, RunRecord
from imvc.datasets.dataset import Dataset
from imvc.datasets.masks import hide, make_mask
from imvc.datasets.streams import Stream, random_stream
from imvc.methods.base import Snapshot
from imvc.methods.contract import checked_answer, fit_predict, unsupported_reason
from imvc.methods.deferred import import_libraries


@dataclass(frozen=True)
class Conditions:
    """How a run is carried out. None of this is part of its id."""

    device: str = "cpu"
    threads: int = 1
    snapshots: frozenset[int] = frozenset()
    """The epochs whose embeddings are kept."""
    debug: bool = False
    """Let a method's exception through."""


def execute(
    spec: RunSpec,
    dataset: Dataset,
    conditions: Conditions,
    on_epoch: Callable[[int], None] = lambda epoch: None,
) -> RunRecord:
    """The record of the run, whether it succeeds, fails or is not applicable."""
    shape = dataset.n_samples, len(dataset.views)
    mask = make_mask(*shape, rate=spec.rate, protocol=spec.mask_protocol, seed=spec.seed)
    record = RunRecord(describe(spec, dataset, mask, conditions))
    method = spec.settings.method
    try:
        if method.fault:
            record.row |= {"status": "failed", "error": method.fault}
        else:
            with method.neighbourhood.entered():
                _train(spec, dataset, mask, conditions, on_epoch, record)
    except (Exception, SystemExit) as error:
        if conditions.debug:
            raise
        record.row |= {
            "status": "failed",
            "error": describe_error(error, method.sources),
            "extra": to_json(_extra(spec) | {"traceback": traceback.format_exc()}),
        }
    record.row["finished_at"] = datetime.now(UTC)
    return record


def _train(
    spec: RunSpec,
    dataset: Dataset,
    mask: np.ndarray,
    conditions: Conditions,
    on_epoch: Callable[[int], None],
    record: RunRecord,
) -> None:
    settings, contract = spec.settings, spec.settings.method.contract
    # Files are often sorted by class, so the row number alone would give the labels away.
    order = random_stream(spec.seed, Stream.SHUFFLE).permutation(dataset.n_samples)
    unshuffle = np.argsort(order)
    model_seed = int(random_stream(spec.seed, Stream.MODEL).randint(2**31 - 1))

    def judge(raw: Any) -> tuple[Snapshot, dict[str, float]]:
        labels, embedding = checked_answer(raw, dataset.n_samples)
        answer = Snapshot(labels[unshuffle], None if embedding is None else embedding[unshuffle])
        return answer, score(dataset.labels, answer.labels)

    recorder = Recorder(judge, settings.epochs, conditions.snapshots, on_epoch)
    import_libraries(contract.factory)
    with isolated(model_seed, conditions.threads) as notes, machine.PeakMemory() as memory:
        start = time.perf_counter()
        model = contract.create(settings.params, dataset.n_classes, model_seed, conditions.device)
        if reason := unsupported_reason(model, dataset.view_dims, mask[order]):
            record.row |= {"status": "unsupported", "error": reason}
            return
        views = hide([view[order] for view in dataset.views], mask[order])
        views = contract.scaled(views, settings.params)
        raw = fit_predict(model, views, recorder.callback())
        seconds = time.perf_counter() - start - recorder.seconds
    answer, scores = judge(raw)
    record.row |= scores | recorder.finish(answer, scores)
    record.row |= {
        "status": "ok",
        "notes": notes,
        "clusters_found": int(answer.labels.max()) + 1,
        "epochs": recorder.last_epoch,
        "fit_seconds": seconds,
        "peak_memory_mb": memory.megabytes,
    }
    record.history = recorder.history()
    record.arrays = {"predictions": answer.labels, "labels": dataset.labels, "mask": mask}
    if answer.embedding is not None:
        record.arrays["embedding"] = answer.embedding
    record.arrays |= {f"snapshots/{epoch}": z for epoch, z in recorder.embeddings.items()}


def describe(
    spec: RunSpec, dataset: Dataset, mask: np.ndarray, conditions: Conditions
) -> dict[str, Any]:
    """The columns that are known before the run."""
    settings, method = spec.settings, spec.settings.method
    device = conditions.device if method.contract.takes("device") else "cpu"
    return {
        "run_id": spec.run_id,
        "schema_version": SCHEMA_VERSION,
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
        "n_views": len(dataset.views),
        "view_dims": list(dataset.view_dims),
        "n_classes": dataset.n_classes,
        "mask_protocol": spec.mask_protocol,
        "rate": spec.rate,
        "incomplete_share": float((~mask).any(axis=1).mean()),
        "missing_share": float((~mask).mean()),
        "mask_hash": spec.mask_hash,
        "seed": spec.seed,
        "notes": [],
        "device": device,
        "threads": conditions.threads,
        "hardware": machine.hardware(device),
        "platform": machine.system(),
        "versions": to_json(machine.versions()),
        "extra": to_json(_extra(spec)),
    }


def _extra(spec: RunSpec) -> dict[str, str]:
    method = spec.settings.method
    known = {
        "method_reference": method.reference,
        "citation": method.contract.citation,
        "caveat": method.contract.caveat,
    }
    return {key: value for key, value in known.items() if value}
