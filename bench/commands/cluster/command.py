"""`bench cluster`: from files to a folder of results."""

import logging
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field
from threadpoolctl import threadpool_limits

from imvc.bench.commands.cluster.clustering import SUBSAMPLES, Clusterer, suggested_count
from imvc.bench.commands.cluster.findings import how_many, how_stable, how_sure
from imvc.bench.commands.cluster.page import add_comparison, add_profile
from imvc.bench.commands.cluster.structure import Answer, Sample
from imvc.bench.plan.checkpoints import RULES
from imvc.bench.plan.command_lines import command_line
from imvc.bench.plan.run_spec import digest
from imvc.bench.plan.settings import distribute, preset_remark
from imvc.bench.plan.study import Changes, Count, Folder, Index, SelectionOptions, Views, integers
from imvc.bench.plan.tuning import list_candidates, shortfall_remark
from imvc.bench.plugins.registry import find_method
from imvc.bench.render.html import Finding, write_cluster_page
from imvc.bench.render.output_folder import OutputFolder
from imvc.bench.render.report import Report
from imvc.bench.render.safe_text import file_name, starts_like_formula
from imvc.bench.render.table import Caption, Table, plain_table
from imvc.bench.render.tables.trials import trials_table
from imvc.bench.run.hardware import place_one
from imvc.datasets.dataset import hash_arrays
from imvc.datasets.errors import InputError
from imvc.datasets.info import log_account
from imvc.datasets.loading import load_dataset

log = logging.getLogger("imvc")
_QUICK_METHODS = ("concur", "graph", "kmeans")
_TABLES = ("clusters", "embedding", "counts", "tuning", "views", "markers", "descriptions")


class ClusterRequest(SelectionOptions):
    """The arguments and options of `bench cluster`."""

    paths: list[str]
    clusters: Annotated[list[Count], Field(min_length=1), integers("cluster counts")]
    method: str = "concur"
    set: Changes = {}
    scaling: str | None = None
    views: Views | None = None
    seed: Index = 0
    device: str = "auto"
    out: Folder | None = None


def cluster(request: ClusterRequest) -> list[Table]:
    """Cluster the data of `request`, write the results, and return the tables to show."""
    # The many small products outside the fits are slower on several threads, by far on busy cores.
    with threadpool_limits(1):
        return _cluster(request)


def _cluster(request: ClusterRequest) -> list[Table]:
    """Check the request, cluster, judge the clusters and write the folder."""
    if RULES[request.select].reads_labels:
        raise InputError(
            f"--select {request.select} reads the labels, and bench cluster uses none. Use "
            "--select agreement."
        )
    method = find_method(request.method)
    if method.fault:
        raise InputError(method.fault)
    dataset = load_dataset(request.paths, views=request.views, **request.loading())
    counts = sorted({*request.clusters})
    if counts[0] < 2 or counts[-1] > dataset.n_samples:
        raise InputError(
            f"{dataset.n_samples} samples cannot form {counts[0] if counts[0] < 2 else counts[-1]} "
            "clusters. Give --clusters from 2 up to the number of samples."
        )
    scaling = request.scaling or dataset.scaling
    changes = distribute(({"scaling": scaling} if scaling else {}) | request.set, [method])
    trials = list_candidates(
        method, dataset, changes[method.name], request.tune, request.tune_fraction
    )
    device = place_one(request.device, method)
    out = request.out or Path("reports", "clusters", file_name(dataset.name))
    names = ["clusters.xlsx", *(f"{table}.csv" for table in _TABLES)]
    # No store holds these results, so those of other data or settings must not be replaced.
    data = hash_arrays([*dataset.hashed_views(), *dataset.masks, np.array(dataset.ids or ())])
    settings = [(trial.settings.id, trial.tried.id) for trial in trials]
    subject = digest([data, settings, counts, request.select, request.seed])
    output = OutputFolder(out, "--out", names, dataset.files, subject)
    output.refuse_data_folders(dataset.files)
    remarks = preset_remark(trials[0].settings, dataset)
    remarks += shortfall_remark(method, len(trials), request.tune)
    account = log_account(dataset)
    for line in remarks:
        log.info(line)

    several = len(counts) > 1
    # Stability takes more fits, which one count of clusters is worth only if they are quick.
    refits = SUBSAMPLES if several or method.name in _QUICK_METHODS else 0
    clusterer = Clusterer(dataset, trials, counts, refits, request.select, request.seed, device)
    answers, stability = clusterer.run()
    weights = clusterer.view_weights[counts[-1]] if method.name == "concur" else None
    sample = Sample(dataset, clusterer.views(counts[-1]), clusterer.mask, counts[-1], weights)
    structure = sample.against_copies(counts)
    chosen = counts[0]
    comparison = None
    if several and stability is not None:
        clusterings = [answer.labels for answer in answers.values()]
        silhouettes = sample.silhouettes(clusterings)
        comparison = stability.assign(Silhouette=silhouettes).join(structure, "Clusters")
        chosen = suggested_count(comparison)
    labels, embedding = answers[chosen]
    ids = pd.DataFrame({"id": dataset.ids or np.arange(1, dataset.n_samples + 1)})
    by_count = {}
    if several:
        by_count = {f"cluster_of_{count}": answers[count].labels for count in counts}
    sizes = pd.DataFrame({"Cluster": range(labels.max() + 1), "Samples": np.bincount(labels)})
    caption = f"{len(sizes)} clusters of {dataset.name}, by {method.name}"
    if clusterer.has_checkpoints:
        caption += f", {RULES[request.select].place}"
    tables = [plain_table(Caption(caption), sizes, 1)]
    options = request.model_dump(exclude_unset=True, exclude={"paths", "out"})
    command = command_line("cluster", options, *request.paths)
    has_groups = structure["Structure"][chosen] == Answer.GROUPS
    has_counts = any(recipe.kind != "none" for recipe in dataset.view_recipes)
    stable = None if stability is None else stability["Stability"][counts.index(chosen)]
    findings = [
        how_many(sizes["Samples"].tolist(), counts, has_groups),
        how_sure(structure, chosen, has_counts),
        how_stable(stable, clusterer.subsample_size, has_groups),
        *(Finding("Warning", text, is_warning=True) for text in clusterer.troubles[chosen]),
        *(Finding("Note", text) for text in clusterer.notes),
    ]

    with Report(output) as report:
        if output.has_written("embedding.csv") or (out / "clusters.csv").exists():
            output.retire(["embedding.csv", "clusters.xlsx"])
        report.retire_table("tuning")
        report.retire_table("counts")
        report.retire_figures("counts")
        _write_samples(
            ids.assign(cluster=labels, **by_count), output, "clusters", with_workbook=True
        )
        if embedding is not None:
            _write_samples(ids.join(pd.DataFrame(embedding).add_prefix("z")), output, "embedding")
        if clusterer.tried:
            tables.insert(0, trials_table(pd.DataFrame(clusterer.tried), {RULES[request.select]}))
            report.add_table("tuning", tables[0], command)
        first, others = add_profile(report, clusterer, chosen, sample, answers[chosen], command)
        findings = [*first, *findings, *others]
        if comparison is not None:
            tables.insert(-1, add_comparison(report, clusterer, comparison, chosen, command))
        write_cluster_page(report, tables[-1], findings, account, command)
    for finding in findings:
        log.warning("%s: %s", finding.topic, finding.text)
    return tables


def _write_samples(
    table: pd.DataFrame, output: OutputFolder, name: str, with_workbook: bool = False
) -> None:
    """Write a CSV file with a row for each sample, and the ids exactly as they came.

    A spreadsheet would reinterpret such ids, so `with_workbook` adds an .xlsx file that stores them
    as text.
    """
    output.write_text(f"{name}.csv", table.to_csv(index=False, lineterminator="\n"))
    log.info("Wrote %s.csv", output.path / name)
    if not with_workbook or len(table) >= 2**20:  # the row limit of a sheet
        return
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("clusters")
    sheet.append(list(table.columns))
    for sample, *clusters in table.itertuples(index=False):
        cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", str(sample)))
        cell.data_type = "s"
        sheet.append([cell, *clusters])
    with output.writing(f"{name}.xlsx") as temporary:
        workbook.save(temporary)
    log.info("Wrote %s.xlsx", output.path / name)
    if any(map(starts_like_formula, table["id"])):
        log.warning(
            "Some ids start like formulas: in a spreadsheet, open the .xlsx and not the .csv."
        )
