"""A dataset with its masks, as a file that others can run the same benchmark from."""

from glob import escape
from pathlib import Path
from typing import Any

import numpy as np

from imvc.bench.plan.layout import masks_of
from imvc.bench.plan.study import Study
from imvc.bench.render.output import OutputFolder
from imvc.datasets.dataset import Dataset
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
    names = [escape(path.name) for path in paths.values()]
    output = OutputFolder(out.parent, "name", names, dataset.files)
    for path in paths.values():
        if path.exists() and not study.force:
            raise InputError(f"{path} exists. Choose another name, or replace it with --force.")
    masks = {r: [dataset.masked(protocol, r, seed) for seed in study.seeds] for r in rates}
    known = _known_of_samples(dataset, out.suffix)
    views = list(map(np.asarray, dataset.matrices))  # neither prepared nor filled
    with output:
        for rate, path in paths.items():
            gaps = {"masks": np.array(masks[rate], np.uint8), "seeds": study.seeds, "rate": rate}
            with output.writing(path.name) as temporary:
                write_views(temporary, out.suffix, views, **gaps, **known)
    return list(paths.values())


def _known_of_samples(dataset: Dataset, suffix: str) -> dict[str, Any]:
    known: dict[str, Any] = {}
    if dataset.labels is not None:
        known["labels"] = dataset.labels + (suffix == ".mat")  # MATLAB counts from 1
        if (dataset.labels < 0).any():
            known["labels"] = np.where(dataset.labels < 0, np.nan, known["labels"])
    if dataset.ids:
        known["ids"] = np.array(dataset.ids)
    return known
