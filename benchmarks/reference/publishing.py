"""From the working store to the committed store and report."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pyarrow as pa

from imvc.bench import plot, report
from imvc.bench.analysis.embedding import tsne_points
from imvc.bench.analysis.tuning import searched_ids
from imvc.bench.store.files import write_text
from imvc.bench.store.parquet import write_table
from imvc.bench.store.schema import HISTORY, RUNS, TSNE
from imvc.bench.store.store import SEAL, Store
from imvc.bench.store.studies import StudyRecord, write_study

_PACK = "reference.parquet"
_SEAL_TEXT = "The reference runs of imvc-bench. While this file is here, bench adds no run.\n"


def _listed_ids(record: StudyRecord) -> set[str]:
    return {slot["run_id"] for slot in record.slots} | searched_ids(record)


def publish_store(records: Sequence[StudyRecord], work: Store, reference: Store) -> None:
    """The listed runs alone: one file of rows, one of curves and one of points, and no arrays."""
    listed, runs = set[str]().union(*map(_listed_ids, records)), work.runs()
    runs = runs[runs["run_id"].isin(listed)].assign(reference=True)
    # A search needs its failed trials to have a winner. Their tracebacks hold local paths.
    runs["extra"] = runs["extra"].mask(runs["status"] == "failed", "{}")
    shared_a_core = (runs["device"] == "cpu") & (runs["cpu_seconds"] < 0.9 * runs["fit_seconds"])
    runs.loc[shared_a_core, ["fit_seconds", "epoch_seconds"]] = None
    parts = {
        "runs": (runs, RUNS),
        "history": (work.history(runs["run_id"]), HISTORY),
        "tsne": (_points(work, runs), TSNE),
    }
    for part, (rows, schema) in parts.items():
        rows = rows.sort_values("run_id", kind="stable")
        table = pa.Table.from_pandas(rows, schema, preserve_index=False).replace_schema_metadata()
        write_table(reference.root / part / _PACK, table)
    shutil.rmtree(reference.root / "studies", ignore_errors=True)
    # Reports take the newest study first. These times only keep the listed order.
    first = runs["finished_at"].min()
    for index, record in enumerate(records):
        started_at = (first - timedelta(seconds=index)).isoformat()
        write_study(reference, replace(record, started_at=started_at))
    write_text(reference.root / SEAL, _SEAL_TEXT)


def _points(work: Store, runs: pd.DataFrame) -> pd.DataFrame:
    """t-SNE of each run with snapshots. Points that were published before stay."""
    parts = [kept := work.tsne(runs["run_id"])]
    for run in runs[~runs["run_id"].isin(kept["run_id"])].itertuples():
        if epochs := work.snapshot_epochs(run.run_id):
            paths = {f"Epoch {epoch}": f"snapshots/{epoch}" for epoch in epochs}
            paths[f"Epoch {run.epochs:.0f}"] = "embedding"
            arrays = work.arrays(run.run_id, [*paths.values(), "labels"])
            embeddings = {panel: arrays[path] for panel, path in paths.items()}
            parts.append(tsne_points(embeddings, arrays["labels"]).assign(run_id=run.run_id))
    return pd.concat(parts, ignore_index=True)


def publish_report(reference: Store, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    where = {"results": reference.root, "reports": folder, "select": "last"}
    landuse = {"datasets": "landuse_21", "mask": "sample", **where}
    plot("rates", methods="random,kmeans,graph,nemo,comp,hsacc", **landuse)
    plot("convergence", methods="hsacc", **landuse)
    if len(reference.tsne(reference.runs()["run_id"])):
        plot("tsne", methods="hsacc", **landuse)
    report(published=True, **where)  # type: ignore[arg-type]
