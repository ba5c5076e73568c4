"""A dataset with its masks, as a file that others can run the same benchmark from."""

from pathlib import Path
from typing import Any

import numpy as np

from imvc.bench.plan.planner import masks_of
from imvc.bench.plan.study import Study
from imvc.bench.store.files import atomic, ensure_writable
from imvc.datasets.errors import InputError
from imvc.datasets.info import log_account
from imvc.datasets.loading import load_dataset
from imvc.datasets.writers import write_views


def export(reference: str, out: Path, study: Study) -> list[Path]:
    """One file per rate. Its `masks` are M×N×V, one for each of its `seeds`."""
    if out.suffix not in (".mat", ".npz"):
        raise InputError(f"Cannot tell a format from the name {out}. End it in .mat or .npz.")
    dataset = load_dataset(reference, views=study.views, **study.loading())
    log_account(dataset)
    protocol, rates = masks_of(study, dataset)
    paths = {r: out.with_stem(f"{out.stem}_{r:g}") if len(rates) > 1 else out for r in rates}
    for path in paths.values():
        if path.exists() and not study.force:
            raise InputError(f"{path} exists. Choose another name, or replace it with --force.")
    ensure_writable(out.parent, "the file's name")
    masks = {r: [dataset.masked(protocol, r, seed) for seed in study.seeds] for r in rates}
    for rate, path in paths.items():
        more: dict[str, Any] = {
            "masks": np.array(masks[rate], np.uint8),
            "seeds": study.seeds,
            "rate": rate,
        }
        if dataset.labels is not None:
            more["labels"] = dataset.labels + (out.suffix == ".mat")  # MATLAB counts from 1
            if (dataset.labels < 0).any():
                more["labels"] = np.where(dataset.labels < 0, np.nan, more["labels"])
        if dataset.ids:
            more["ids"] = np.array(dataset.ids)
        with atomic(path) as temporary:
            write_views(temporary, out.suffix, dataset.views, **more)
    return list(paths.values())
