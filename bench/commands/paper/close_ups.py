"""The method alone: its ablation, sensitivity, convergence, cost and embedding."""

import numpy as np
import pandas as pd

from imvc.bench.analysis.curves import seed_curves
from imvc.bench.analysis.embedding import peak_embedding, tsne_points
from imvc.bench.analysis.notes import Kind, Note, in_words
from imvc.bench.analysis.timing import cost_of
from imvc.bench.analysis.variants import Variants
from imvc.bench.commands.paper import findings
from imvc.bench.commands.paper.document import Document
from imvc.bench.commands.paper.evidence import Evidence
from imvc.bench.plan.parsing import format_value
from imvc.bench.render import captions, drawings, figures
from imvc.bench.render.drawings import Drawing
from imvc.bench.render.footnotes import Footnotes
from imvc.bench.render.parameter_names import parameter_name
from imvc.bench.render.safe_text import to_csv
from imvc.bench.render.table import Caption, plain_table
from imvc.bench.render.tables.variants import ablation_table, sweep_table
from imvc.datasets.dataset import Dataset
from imvc.datasets.scaling import Scaler

_FROM_A_TRIAL = Note(Kind.UNMEASURED, "Estimated from the time per epoch of the likest stored run.")


def _ablation(document: Document, evidence: Evidence, variants: Variants) -> None:
    """Add the table of the loss terms' subsets and the named variants."""
    document.say(
        document.table("ablation", ablation_table(variants, evidence.study)),
        captions.sentences(
            " trains variants of the model, with the other settings as in the main table.",
            *findings.ablation(variants.cells, evidence.study),
        ),
        lead="Ablation",
    )


def _settings_in_use(evidence: Evidence, variants: Variants) -> str:
    """Say which of a grid's values the main table uses, and which of those the tuning chose."""
    cell = evidence.focus
    search = cell.search
    tuned = search.trials[0].values if search and search.is_final else {}
    settings = []
    for key in variants.varied:
        name = parameter_name(variants.method, key)
        how = " (chosen by the tuning)" if key in tuned else ""
        settings.append(f"{name} = {format_value(cell.first.params[key])}{how}")
    return f"The main table has {in_words(settings)}."


def _sensitivity(document: Document, evidence: Evidence, variants: Variants, name: str) -> None:
    """Add the figure of one grid of settings."""
    cells = variants.cells.where(lambda cell: cell.successes)
    if not cells:
        document.left_out[name] = "none of its runs succeeded"
        return
    by_name = drawings.sweeps(variants, cells)
    figure = document.figure(name, by_name.get("_heatmap") or by_name[""])
    if "_bars" in by_name:
        document.report.add_figure(f"{name}_bars", by_name["_bars"], document.command)
    scores = sweep_table(variants, evidence.study).data
    document.report.output.write_text(f"{name}.csv", to_csv(scores))
    names = in_words(parameter_name(variants.method, key) for key in variants.varied)
    document.say(
        figure,
        captions.sentences(
            f" varies {names} on {evidence.focus.column}, and keeps the other settings.",
            *findings.sensitivity(variants.cells, variants.study.metric),
            _settings_in_use(evidence, variants),
        ),
        lead="Sensitivity" if name == "sensitivity" else "",
    )


def _convergence(document: Document, evidence: Evidence) -> None:
    """Add the figure of the losses and scores by epoch."""
    cell = evidence.focus
    curves = seed_curves([cell])
    if not curves:
        document.left_out["convergence"] = "the method reports no epochs through `callback`"
        return
    drawing = drawings.convergence(evidence.main.cells.only([cell]), curves[cell])
    document.say(
        document.figure("convergence", drawing),
        f" shows the training on {cell.column}. {findings.convergence(cell)}",
        lead="Convergence",
    )


def _cost(document: Document, evidence: Evidence) -> None:
    """Add the table of each method's time, memory and parameters on the first dataset."""
    own = evidence.focus
    cells = [*evidence.main.rivals_of(own), own]
    costs = {cell: cost for cell in cells if (cost := cost_of(cell))}
    if own not in costs:
        document.left_out["cost"] = "the method has no timed run"
        return
    data = pd.DataFrame(
        {
            "Method": cell.row.name,
            "ACC": cell.mean("acc"),
            "Seconds": cost.seconds,
            "MB": cost.memory_mb,
            "Weights": max(run.n_parameters or 0 for run in cell.successes) / 1e6 or np.nan,
        }
        for cell, cost in costs.items()
    )
    hardware = costs[own].hardware
    caption = Caption(
        f"The cost of one run on {own.column}",
        f"Seconds are of the chosen settings, without trials, on {hardware} unless marked. MB is "
        "the peak memory that a run added to its process. Weights are in millions.",
    )
    notes = findings.absences(evidence.main, evidence.main.cells.only([own]))
    if untimed := [cell.row.name for cell in cells if cell not in costs]:
        notes.append(Note(Kind.UNMEASURED, f"No timed run succeeded: {in_words(untimed)}."))
    formats = {"Seconds": ".2f", "MB": ".0f", "Weights": ".2f"}
    table = plain_table(caption, data, 1, notes, formats)
    table.footnotes = footnotes = Footnotes()
    for place, (cell, cost) in enumerate(costs.items()):
        notes = [note for note in cell.notes if note.kind.is_serious]
        if cost.hardware != hardware:
            notes.append(Note(Kind.CAVEAT, f"Timed on {cost.hardware}."))
        if cost.is_estimate:
            notes.append(_FROM_A_TRIAL)
        line = table.lines[place]
        table.lines[place] = line._replace(
            marks=footnotes.marks(notes), is_set_apart=cell is own and len(costs) > 1
        )
    is_mixed = len({cost.hardware for cost in costs.values()}) > 1
    document.say(
        document.table("cost", table),
        f" gives the cost. One run of {evidence.name} takes {costs[own].seconds:.2f} seconds.",
        " Times on different processors compare only roughly." if is_mixed else "",
        lead="Cost",
    )


def _embedding(document: Document, evidence: Evidence, dataset: Dataset) -> None:
    """Add the t-SNE of the raw features beside that of the method's embedding."""
    run = evidence.focus.successes[0]
    embedding = peak_embedding(run)
    if embedding is None:
        document.left_out["tsne"] = "the method sets no `embedding_`"
        return
    arrays = run.store.arrays(run.id, ["labels", "mask"])
    views = dataset.prepared(arrays["mask"], run.n_classes)
    scaled = [Scaler.fit(view, "standard").transform(view) for view in views]
    panels = {"Raw features": np.nan_to_num(np.hstack(scaled)), evidence.name: embedding}
    points = tsne_points(panels, arrays["labels"])
    subject = f"the features and of {evidence.name}'s embedding on {evidence.focus.column}"
    caption = drawings.tsne_caption(subject, run)
    document.say(
        document.figure("tsne", Drawing(caption, points, lambda: figures.tsne.tsne_figure(points))),
        " maps the samples: first by their standardised views, with the mean for a missing one, "
        f"and then by the embedding of {evidence.name}.",
        lead="Embedding",
    )


def add_close_ups(document: Document, evidence: Evidence, first_dataset: Dataset) -> None:
    """Add the subsection on the method alone."""
    focus = evidence.focus
    with document.under(f"Analysis at rate {focus.block}"):
        if evidence.ablation:
            _ablation(document, evidence, evidence.ablation)
        for number, variants in enumerate(evidence.sweeps, start=1):
            name = "sensitivity" if number == 1 else f"sensitivity_{number}"
            _sensitivity(document, evidence, variants, name)
        if focus.successes:
            _convergence(document, evidence)
            _cost(document, evidence)
            _embedding(document, evidence, first_dataset)
        else:
            reason = f"the method has no score on {focus.column}"
            document.left_out |= dict.fromkeys(("convergence", "cost", "tsne"), reason)
