"""Stores made up for the tests of reports. Their rows have the columns of a real run."""

from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

from imvc.bench.analysis.cells import arrange
from imvc.bench.analysis.results import Results
from imvc.bench.metrics import ALL_METRICS
from imvc.bench.plan.checkpoints import PEAK, RULES
from imvc.bench.plan.run_spec import digest, to_json
from imvc.bench.store.schema import RunRecord
from imvc.bench.store.store import Store
from imvc.datasets.catalogue import CATALOGUE
from imvc.methods.core.shipped import BUILT_IN, shipped_revision

_ticks = count()


def made_up(method="hsacc", acc=0.5, seed=0, dataset="landuse_21", overrides=None, **columns):
    params = {"epochs": 500} | (overrides or {})
    views = CATALOGUE[dataset].views if dataset in CATALOGUE else [0, 1]
    row = {
        "schema_version": 1,
        "method": method,
        "method_title": method.upper(),
        "revision": str(shipped_revision(method) if method in BUILT_IN else 1),
        "params": to_json(params),
        "overrides": to_json(overrides or {}),
        "preset": "authors",
        "scaling": "none",
        "dataset": dataset,
        "data_hash": "d" * 16,
        "views": views,
        "n_views": len(views),
        "n_classes": 21,
        "n_samples": 2100,
        "view_dims": [59, 40],
        "device": "cpu",
        "mask_protocol": "sample",
        "rate": 0.5,
        "incomplete_share": 0.5,
        "mask_hash": f"mask{seed}",
        "seed": seed,
        "status": "ok",
        "notes": [],
        "hardware": "CPU",
        "threads": 1,
        "extra": "{}",
        "finished_at": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=next(_ticks)),
    }
    if columns.get("status", "ok") == "ok":
        scores = dict.fromkeys(ALL_METRICS, acc) | {"nmi": acc / 2, "ari": acc / 4}
        found = columns.pop("clusters_found", 21)
        last = scores | {"epoch": 500, "clusters_found": found, "agreement": 0.5, "gap_ami": 0}
        earlier = last | {"epoch": 50, "acc": acc + 0.1, "agreement": 0.4}
        for rule in RULES.values():
            row |= rule.stored([earlier, last])
        row |= {"fit_seconds": 10.0, "cpu_seconds": 10.0}
    row |= columns
    row["settings_id"] = digest([row[key] for key in ("method", "revision", "params")])
    keys = ("settings_id", "dataset", "data_hash", "views", "mask_protocol", "rate", "seed")
    keys += ("holdout",) if row.get("holdout") else ()
    return RunRecord(row | {"run_id": digest([row[key] for key in keys])})


def over_seeds(method, scores, **columns):
    return [made_up(method, acc, seed, **columns) for seed, acc in enumerate(scores)]


def fill(records, folder="results"):
    store = Store(folder)
    for record in records:
        store.write(record)
    return store


def cells_of(records):
    return arrange(Results.read(fill(records)).main(PEAK), PEAK)


def said(name, folder="reports"):
    """A table in Markdown, with its notes file."""
    paths = Path(folder, f"{name}.md"), Path(folder, f"{name}_notes.md")
    return "".join(path.read_text("utf-8") for path in paths if path.exists())
