"""The stored format. Columns may be added; none is renamed, retyped or removed."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np
import pyarrow as pa

from imvc.bench.plan.checkpoints import RULES

FIRST_VERSION = 1
HOLDOUT_VERSION = 2
"""The format of held-out runs only. Earlier releases refuse it, so cannot mix them with others."""
SCHEMA_VERSION = HOLDOUT_VERSION
"""The newest format that this release reads."""


def _checkpoint_columns() -> dict[str, pa.DataType]:
    """Return the type of each column that holds a measure under a selection rule."""
    types = {}
    for rule in RULES.values():
        for measure, column in rule.columns.items():
            is_integer = measure in ("epoch", "clusters_found")
            types[column] = pa.int64() if is_integer else pa.float64()
    return types


# Always explicit: an inferred schema fails on a failed run's null scores, and silently drops a
# column that the first file lacks.
RUNS = pa.schema(
    {
        "run_id": pa.string(),
        "schema_version": pa.int32(),
        "method": pa.string(),
        "method_title": pa.string(),
        "revision": pa.string(),
        "settings_id": pa.string(),
        "params": pa.string(),
        "overrides": pa.string(),
        "preset": pa.string(),
        "scaling": pa.string(),
        "dataset": pa.string(),
        "data_hash": pa.string(),
        "views": pa.list_(pa.int32()),
        "n_samples": pa.int64(),
        "n_views": pa.int32(),
        "view_dims": pa.list_(pa.int64()),
        "n_classes": pa.int32(),
        "mask_protocol": pa.string(),
        "rate": pa.float64(),
        "incomplete_share": pa.float64(),
        "missing_share": pa.float64(),
        "mask_hash": pa.string(),
        "seed": pa.int64(),
        "status": pa.string(),
        "error": pa.string(),
        "notes": pa.list_(pa.string()),
        **_checkpoint_columns(),
        "fit_seconds": pa.float64(),
        "peak_memory_mb": pa.float64(),
        "device": pa.string(),
        "threads": pa.int32(),
        "compiled": pa.bool_(),
        "finished_at": pa.timestamp("us", tz="UTC"),
        "hardware": pa.string(),
        "platform": pa.string(),
        "versions": pa.string(),
        "extra": pa.string(),
        "reference": pa.bool_(),
        "imported": pa.bool_(),
        "doubt": pa.string(),
        "tf32": pa.bool_(),
        "cpu_seconds": pa.float64(),
        "epoch_seconds": pa.float64(),
        "run_memory_mb": pa.float64(),
        "card_memory_mb": pa.float64(),
        "n_parameters": pa.int64(),
        "preparation": pa.list_(pa.string()),
        "instruction_set": pa.string(),
        "holdout": pa.float64(),
    }
)

HISTORY = pa.schema(
    {
        "run_id": pa.string(),
        "epoch": pa.int64(),
        "kind": pa.string(),  # loss, score or agreement
        "name": pa.string(),
        "value": pa.float64(),
    }
)


# The t-SNE points of a run whose embeddings are not kept.
TSNE = pa.schema(
    {
        "run_id": pa.string(),
        "panel": pa.string(),
        "sample": pa.int64(),
        "x": pa.float32(),
        "y": pa.float32(),
        "label": pa.int64(),
    }
)


# Classes against clusters, under each rule. A run without epochs has them under `agreement` alone.
CONTINGENCY = pa.schema(
    {
        "run_id": pa.string(),
        "select": pa.string(),
        "label": pa.int32(),
        "cluster": pa.int32(),
        "complete": pa.int32(),
        "incomplete": pa.int32(),
    }
)


class Cause(Enum):
    """Why a run failed."""

    ERROR = auto()
    """An error in the method, which would fail in the same way again."""
    TIME = auto()
    MEMORY = auto()
    WORKER = auto()
    """Its worker died, or could not start it."""

    @property
    def is_transient(self) -> bool:
        """Return whether the same run may succeed another time."""
        return self is not Cause.ERROR


@dataclass
class RunRecord:
    """Everything that one run produces: its row, curves, arrays and contingency tables."""

    row: dict[str, Any]
    history: list[dict[str, Any]] = field(default_factory=list)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    contingency: list[dict[str, Any]] = field(default_factory=list)
    cause: Cause | None = None
    """Why it failed, if it did. The store keeps only whether the cause is transient."""
