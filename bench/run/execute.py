"""One run: mask → shuffle rows → fit_predict → unshuffle → score. It touches no disk."""

import time
import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from imvc.bench.plan.registered import describe_error
from imvc.bench.plan.spec import RunSpec
from imvc.bench.run import machine
from imvc.bench.run.engine import Conditions, Task
from imvc.bench.run.metrics import score
from imvc.bench.run.preparation import DeclinedError, prepared
from imvc.bench.run.recorder import Recorder
from imvc.bench.run.records import describe, failure
from imvc.bench.store.schema import RunRecord
from imvc.datasets.dataset import Dataset
from imvc.datasets.streams import Stream, random_stream
from imvc.methods.base import Snapshot
from imvc.methods.compiling import compiling
from imvc.methods.contract import checked_answer, fit_predict


def execute(
    spec: RunSpec,
    dataset: Dataset,
    conditions: Conditions,
    on_epoch: Callable[[int], None] = lambda epoch: None,
) -> RunRecord:
    """The record of the run, whether it succeeds, fails or is not applicable."""
    task, method, mask = Task(spec, dataset, conditions), spec.settings.method, spec.mask(dataset)
    if method.fault:
        return failure(task, method.fault)
    record = RunRecord(describe(spec, dataset, mask, conditions))
    try:
        _train(spec, dataset, mask, conditions, on_epoch, record)
    except DeclinedError as reason:
        record.row |= {"status": "unsupported", "error": str(reason)}
    except (Exception, SystemExit) as error:
        if conditions.debug:
            raise
        return failure(task, describe_error(error, method.sources), traceback.format_exc())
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
    # Files are often sorted by class, so the row number alone would give the labels away.
    order = random_stream(spec.seed, Stream.SHUFFLE).permutation(dataset.n_samples)
    unshuffle = np.argsort(order)
    model_seed = int(random_stream(spec.seed, Stream.MODEL).randint(2**31 - 1))

    def judge(raw: Any) -> tuple[Snapshot, dict[str, float]]:
        labels, embedding = checked_answer(raw, dataset.n_samples)
        answer = Snapshot(labels[unshuffle], None if embedding is None else embedding[unshuffle])
        return answer, score(dataset.classes, answer.labels)

    settings = spec.settings
    recorder = Recorder(judge, settings.epochs, conditions.snapshots, on_epoch)
    with (
        compiling(conditions.compile) as compiler,
        machine.PeakMemory() as memory,
        prepared(settings, dataset, mask, order, dataset.n_classes, model_seed, conditions) as job,
    ):
        raw = fit_predict(job.model, job.views, recorder.callback(), overwrite=True)
        seconds = time.perf_counter() - job.started - recorder.seconds
    answer, scores = judge(raw)
    record.row |= scores | recorder.finish(answer, scores)
    record.row |= {
        "status": "ok",
        "notes": job.notes,
        "clusters_found": int(answer.labels.max()) + 1,
        "epochs": recorder.last_epoch,
        "fit_seconds": seconds,
        "compiled": compiler.is_used,
        "peak_memory_mb": memory.megabytes,
    }
    record.history = recorder.history()
    record.arrays = {"predictions": answer.labels, "labels": dataset.classes, "mask": mask}
    if answer.embedding is not None:
        record.arrays["embedding"] = answer.embedding
    record.arrays |= {f"snapshots/{epoch}": z for epoch, z in recorder.embeddings.items()}
