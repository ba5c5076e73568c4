"""`bench data export` and `bench score`: export data for a run elsewhere, and score its answers.

Blind export and scoring each go through `fit`, as a method. So they get the same shuffle, mask and
scaling as an outside program.
"""

import json
from glob import escape
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, StringConstraints

from imvc.bench.metrics import METRICS
from imvc.bench.plan.command_lines import command_line
from imvc.bench.plan.origins import data_origins
from imvc.bench.plan.planner import masks_of
from imvc.bench.plan.run_spec import RunSpec, Settings
from imvc.bench.plan.settings import resolve
from imvc.bench.plan.slots import Slot
from imvc.bench.plan.study import Folder, Study
from imvc.bench.plugins.registered import Registered
from imvc.bench.render.output_folder import OutputFolder
from imvc.bench.render.safe_text import file_name
from imvc.bench.run.execute import execute
from imvc.bench.run.fit import fit
from imvc.bench.run.task import Conditions, Task
from imvc.bench.store.schema import RunRecord
from imvc.bench.store.store import Store
from imvc.bench.store.studies import StudyRecord, source_record, write_study
from imvc.datasets.catalogue import CATALOGUE, FROM_CATALOGUE
from imvc.datasets.checked import Checked
from imvc.datasets.dataset import Dataset, hash_arrays
from imvc.datasets.errors import InputError
from imvc.datasets.info import log_account
from imvc.datasets.loading import load_dataset
from imvc.datasets.writers import write_views
from imvc.methods.adapters.estimator import Adapter, estimator_class
from imvc.methods.adapters.outside import read_labels, write_input
from imvc.methods.core.contract import Contract, ContractError, checked_answer

_MANIFEST = "manifest.json"
_CAVEAT = "Imported: these labels were made elsewhere, from files without labels, by unseen code."
_UNKNOWN_COLUMNS = (
    "fit_seconds",
    "cpu_seconds",
    "peak_memory_mb",
    "run_memory_mb",
    "device",
    "threads",
    "hardware",
    "platform",
    "versions",
)
"""The columns that are left empty for an answer that was made elsewhere."""


class _ExportedFile(Checked):
    """The manifest's entry for one file: all that recreates its data, mask and row order."""

    dataset: str
    reading: dict[str, Any]
    views: list[int]
    data_hash: str
    scaling: str
    mask: str
    rate: float
    seed: int
    mask_hash: str
    prepare: str = "none"


class ScoreRequest(Checked):
    """The options of `bench score`."""

    folder: Folder
    name: Annotated[str, StringConstraints(strip_whitespace=True), Field(min_length=1)]
    dataset: str | None = None
    data_dir: Folder | None = None
    offline: bool = False
    results: Folder = Path("results")
    force: bool = False


def export(reference: str, out: Path, study: Study) -> list[Path]:
    """Write a dataset with its masks, one file per rate, and return the paths.

    A file's `masks` are M×N×V, one for each of its `seeds`.

    Parameters
    ----------
    reference
        The dataset's name or path.
    out
        A .mat or .npz file. With several rates, each is added to the name.
    study
        Gives the views, the mask, the rates, the seeds and the reading options.
    """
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
    known = _labels_and_ids(dataset, out.suffix)
    views = list(map(np.asarray, dataset.matrices))  # neither prepared nor filled
    with output:
        for rate, path in paths.items():
            masking = {"masks": np.array(masks[rate], np.uint8), "seeds": study.seeds, "rate": rate}
            with output.writing(path.name) as temporary:
                write_views(temporary, out.suffix, views, **masking, **known)
    return list(paths.values())


def _labels_and_ids(dataset: Dataset, suffix: str) -> dict[str, Any]:
    """Return the labels and ids to export, if there are any. An unlabelled sample gets NaN."""
    known: dict[str, Any] = {}
    if dataset.labels is not None:
        known["labels"] = dataset.labels + (suffix == ".mat")  # MATLAB counts from 1
        if (dataset.labels < 0).any():
            known["labels"] = np.where(dataset.labels < 0, np.nan, known["labels"])
    if dataset.ids:
        known["ids"] = np.array(dataset.ids)
    return known


def export_blind(
    reference: str, folder: Path, study: Study, kind: Literal["mat", "npz"]
) -> list[Path]:
    """Write one file per rate and seed, and a manifest. Return the data files' paths.

    Each file is shuffled, masked, prepared and scaled, and has no labels.

    Parameters
    ----------
    reference
        The dataset's name or path.
    folder
        Where the files go.
    study
        Gives the views, the mask, the rates, the seeds, the scaling and the reading options.
    kind
        The files' format.
    """
    if folder.suffix in (".mat", ".npz") and not folder.is_dir():
        raise InputError("--blind writes a folder of files. Name one, and choose with --format.")
    data = load_dataset(reference, views=study.views, **study.loading())
    log_account(data)
    protocol, rates = masks_of(study, data)
    reading = dict(data.origin)
    source = str(Path(reading.pop("datasets")).resolve()) if "datasets" in reading else data.name
    if study.mask_file:
        reading["mask_file"] = str(study.mask_file.resolve())
    shared: dict[str, Any] = {
        "dataset": source,
        "reading": reading,
        "views": list(data.view_indices),
        "data_hash": data.content_hash,
        "prepare": study.prepare if any(x.kind != "none" for x in data.view_recipes) else "none",
        "scaling": study.scaling or data.scaling or "standard",
    }
    entries = {}
    for rate, seed in product(rates, study.seeds):
        stem = f"{file_name(data.name)}_{protocol}_rate{rate:.12g}_seed{seed}"
        mask_hash = hash_arrays([data.masked(protocol, rate, seed)])
        entries[stem] = _ExportedFile(
            **shared, mask=protocol, rate=rate, seed=seed, mask_hash=mask_hash
        )
    output = OutputFolder(folder, "folder", [f"{stem}.{kind}" for stem in entries], data.files)
    output.refuse_data_folders(data.files)
    with output:
        known = _read_manifest(folder)
        _refuse_conflicts(folder, entries, known, kind, study.force)
        listed = {stem: entry.model_dump() for stem, entry in (known | entries).items()}
        output.write_text(_MANIFEST, json.dumps(listed, indent=1) + "\n")
        return [
            _write_blind_file(output, f"{stem}.{kind}", entry, data)
            for stem, entry in entries.items()
        ]


def _read_manifest(folder: Path) -> dict[str, _ExportedFile]:
    """Return the manifest's entries by file stem, or none if the folder has no manifest."""
    try:
        listed = json.loads((folder / _MANIFEST).read_bytes())
        return {stem: _ExportedFile(**entry) for stem, entry in listed.items()}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, AttributeError, InputError):
        raise InputError(
            f"{folder / _MANIFEST} is damaged, or is another program's. Move it away, and export "
            "again with --force; the answers stay."
        ) from None


def _refuse_conflicts(
    folder: Path,
    entries: dict[str, _ExportedFile],
    known: dict[str, _ExportedFile],
    kind: str,
    force: bool,
) -> None:
    """Raise an InputError if the export would overwrite a file, or mix with another export.

    `force` allows only the overwriting.
    """
    for stem, entry in entries.items():
        if (path := folder / f"{stem}.{kind}").exists() and not force:
            raise InputError(f"{path} exists. Choose another folder, or replace it with --force.")
        has_files = _answer_files(folder, stem) or len({*folder.glob(f"{stem}.*")} - {path})
        if known.get(stem, entry) != entry and has_files:
            raise InputError(
                f"{folder} holds files for {stem} that belong to other data, views or scaling. "
                "Choose another folder."
            )


def _answer_files(folder: Path, stem: str) -> list[Path]:
    """Return the answer files that exist for an exported file."""
    names = (f"{stem}{ending}.txt" for ending in ("", ".mat", ".npz"))
    return [folder / name for name in names if (folder / name).is_file()]


def _write_blind_file(output: OutputFolder, name: str, entry: _ExportedFile, data: Dataset) -> Path:
    """Write one blind file, by fitting a method that saves its input. Return the path."""
    path = output.path / name

    def write(self: Adapter, views: list[np.ndarray]) -> np.ndarray:
        """Save the views as the method receives them, and return dummy labels."""
        with output.writing(name) as temporary:
            write_input(temporary, path.suffix, views, self.n_clusters, self.random_state)
        return np.zeros(data.n_samples)

    settings = _imported_settings("export", write, data, entry.scaling)
    mask = data.masked(entry.mask, entry.rate, entry.seed)
    views = data.prepared(mask, data.n_classes)
    fit(settings, views, mask, data.n_classes, entry.seed, Conditions())
    return path


def _imported_settings(name: str, answer: Any, data: Dataset, scaling: str) -> Settings:
    """Return the settings of an imported method whose `fit_predict` is `answer`."""
    factory = estimator_class(
        "Imported", Adapter, {}, fit_predict=answer, title=name, caveat=_CAVEAT
    )
    return resolve(
        Registered(f"{name}:imported", Contract(factory), "1"), data, {"scaling": scaling}
    )


def score_answers(request: ScoreRequest) -> tuple[list[str], list[str]]:
    """Score each answer in the folder, and store it as a run.

    Return two lists of lines: one for the answers that are stored, and one for those that are not.
    """
    if not (entries := _read_manifest(request.folder)):
        raise InputError(
            f"{request.folder} has no {_MANIFEST}. Name the folder that bench data export --blind "
            "wrote, and save the answers there."
        )
    store = Store(request.results)
    store.ensure_writable()
    stored = store.runs().set_index("run_id")
    loaded: dict[str, Dataset] = {}
    lines = []
    faults = []
    slots = []
    for stem, entry in entries.items():
        try:
            if entry.data_hash not in loaded:
                loaded[entry.data_hash] = _load_exported(entry, request)
            record = _score_answer(stem, entry, loaded[entry.data_hash], request)
        except InputError as error:
            faults.append(f"{stem}: {error}")
            continue
        row = record.row
        if row["run_id"] in stored.index and not request.force:
            if any(stored.loc[row["run_id"], metric] != row[metric] for metric in METRICS):
                faults.append(
                    f"{stem}: {request.name} has another answer stored. Replace it with --force, "
                    "or choose another --name."
                )
                continue
        else:
            store.write(record)
        lines.append(f"{stem}: ACC {100 * row['acc']:.2f}")
        slots.append(Slot(row["method"], row["run_id"]))
    if slots:  # the record holds the data's fingerprint, by which a report sees an edit
        command = command_line("score", {"name": request.name}, str(request.folder))
        sources = [source_record(origin, store) for origin in data_origins(loaded.values())]
        write_study(store, StudyRecord("run", None, command, slots, sources=sources))
    return lines, faults


def _load_exported(entry: _ExportedFile, request: ScoreRequest) -> Dataset:
    """Load the dataset that was exported. Raise an InputError if it is missing or has changed."""
    where: dict[str, Any] = {"data_dir": request.data_dir, "offline": request.offline}
    advice = "Name the data that was exported with --dataset or --data-dir."
    reading: dict[str, Any] = entry.reading | {"prepare": entry.prepare}
    exported = FROM_CATALOGUE + entry.dataset if entry.dataset in CATALOGUE else entry.dataset
    try:
        data = load_dataset(request.dataset or exported, views=entry.views, **reading | where)
    except InputError as error:
        raise InputError(f"{error} {advice}") from None
    if data.content_hash != entry.data_hash:
        raise InputError(f"{data.name} differs from what was exported. {advice}")
    log_account(data)
    return data


def _score_answer(
    stem: str, entry: _ExportedFile, data: Dataset, request: ScoreRequest
) -> RunRecord:
    """Read the answer to one exported file, and return its scored record."""
    if not (paths := _answer_files(request.folder, stem)):
        raise InputError(f"there is no answer. Save it as {request.folder / stem}.txt.")
    if len(paths) > 1:
        raise InputError(f"both {paths[0].name} and {paths[1].name} answer it. Remove one.")
    try:
        labels = checked_answer(read_labels(paths[0]), data.n_samples).labels
    except (ValueError, OSError, ContractError) as error:
        raise InputError(
            f"{paths[0].name} is no answer: {error}. It should hold {data.n_samples} whole "
            "numbers, one per row of the exported file, and nothing else."
        ) from None
    settings = _imported_settings(request.name, lambda self, views: labels, data, entry.scaling)
    place = data.name, data.view_indices, data.content_hash, entry.mask, entry.rate
    spec = RunSpec(settings, *place, entry.mask_hash, entry.seed)
    if hash_arrays([spec.mask(data)]) != entry.mask_hash:
        raise InputError("its mask cannot be made again here. Score it where it was exported.")
    record = execute(Task(spec, data, Conditions(debug=True)))
    record.row |= dict.fromkeys(_UNKNOWN_COLUMNS) | {"imported": True}
    return record
