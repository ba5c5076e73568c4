"""The method on its first dataset: ablation, sensitivity, convergence, cost and embedding."""

import numpy as np
import pandas as pd

from imvc.bench.analysis.cells import Cell, mean_of
from imvc.bench.analysis.curves import seed_curves
from imvc.bench.analysis.effects import term_effects
from imvc.bench.analysis.embedding import peak_embedding, tsne_points
from imvc.bench.analysis.notes import Kind, Note, in_words
from imvc.bench.analysis.statistics import FEWEST_SEEDS, LEVEL, holm
from imvc.bench.analysis.variants import Variants
from imvc.bench.paper.document import Document
from imvc.bench.paper.evidence import Evidence
from imvc.bench.plan.selection import LAST, METRIC_NAMES, PEAK
from imvc.bench.render import figures, plots
from imvc.bench.render.drawing import Drawing
from imvc.bench.render.formats.safe_text import to_csv
from imvc.bench.render.marks import Footnotes
from imvc.bench.render.parameter_names import parameter_name
from imvc.bench.render.table import Caption, plain_table
from imvc.bench.render.tables.variants import ablation_table, sweep_table
from imvc.datasets.dataset import Dataset
from imvc.datasets.scaling import Scaler


def _ablation(document: Document, evidence: Evidence, variants: Variants) -> None:
    metric = evidence.study.metrics[0]
    digits = evidence.study.decimals
    name = METRIC_NAMES[metric]
    table = document.table("ablation", ablation_table(variants, evidence.study))
    means = {cell: mean for cell in variants.cells if (mean := cell.mean(metric)) is not None}
    full = next((cell for cell in means if cell.slot.base), None)
    texts = [" trains each subset of the loss terms, with the settings of the main table."]
    if full and len(means) > 1:
        best = max((cell for cell in means if cell is not full), key=means.__getitem__)
        texts.append(
            f"The full model has an {name} of {means[full]:.{digits}f}, and the best smaller one, "
            f"{best.row.label}, of {means[best]:.{digits}f}."
        )
    effects = [each for each in term_effects(variants.cells, [metric]) if each.gain.seeds]
    if effects:
        changes = ((f"{x.gain.mean:+z.{digits}f}", x.term.upper()) for x in effects)
        gains = in_words(f"{points.replace('-', '−')} for {term}" for points, term in changes)
        texts.append(
            f"Averaged over the subsets of the others, adding a term changes it by {gains}."
        )
        is_clear = holm([each.gain.p for each in effects]) < LEVEL
        clear = [x.term.upper() for x, own in zip(effects, is_clear, strict=True) if own]
        if min(each.gain.seeds for each in effects) < FEWEST_SEEDS:
            texts.append(f"With fewer than {FEWEST_SEEDS} seeds, this is not tested.")
        else:
            whose = f"only that of {in_words(clear)}" if clear else "none of these changes"
            whose = "each of these changes" if len(clear) == len(effects) else whose
            texts.append(f"By t-tests over seeds with Holm's correction, {whose} is significant.")
    document.say(table, " ".join(texts), lead="Ablation")


def _sensitivity(document: Document, evidence: Evidence, variants: Variants, name: str) -> None:
    cells = variants.cells.where(lambda cell: cell.successes)
    if not cells:
        document.left_out[name] = "none of its runs succeeded"
        return
    drawings = plots.sweeps(variants, cells)
    figure = document.figure(name, drawings.get("_heatmap") or drawings[""])
    if "_bars" in drawings:
        document.report.add_figure(f"{name}_bars", drawings["_bars"], document.command)
    document.report.output.write_text(
        f"{name}.csv", to_csv(sweep_table(variants, evidence.study).data)
    )
    means = [cell.mean(variants.study.metric) or 0 for cell in cells]
    names = in_words(parameter_name(variants.method, key) for key in variants.varied)
    document.say(
        figure,
        f" varies {names}, and keeps the other settings. Over its {len(cells)} points, "
        f"{METRIC_NAMES[variants.study.metric]} lies between {min(means):.1f} and "
        f"{max(means):.1f}. No setting of the main table was chosen from this grid.",
        lead="Sensitivity" if name == "sensitivity" else "",
    )


def _convergence(document: Document, evidence: Evidence) -> None:
    cell = evidence.focus
    curves = seed_curves([cell])
    if not curves:
        document.left_out["convergence"] = "the method reports no epochs through `callback`"
        return
    figure = document.figure(
        "convergence", plots.convergence(evidence.main.cells.only([cell]), curves[cell])
    )
    peaks = sorted(run.at(PEAK).epoch or 0 for run in cell.successes)
    when = (
        f"at epoch {peaks[0]}"
        if peaks[0] == peaks[-1]
        else f"between epochs {peaks[0]} and {peaks[-1]}"
    )
    peak, last = (
        mean_of(x.at(rule).scores["acc"] for x in cell.successes) for rule in (PEAK, LAST)
    )
    document.say(
        figure,
        f" shows the training. Agreement peaks {when} of {cell.successes[0].epochs}. ACC is "
        f"{peak:.1f} there, and {last:.1f} at the last epoch.",
        lead="Convergence",
    )


def _seconds(cell: Cell) -> float | None:
    """On a processor they are its own seconds, which other work on the machine hardly changes."""
    runs = [run for run in cell.successes if run.machine == cell.successes[0].machine]
    return mean_of(run.cpu_seconds if run.device == "cpu" else run.fit_seconds for run in runs)


def _cost(document: Document, evidence: Evidence) -> None:
    own = evidence.focus
    rivals = evidence.at_focus_rate.where(lambda x: x.column == own.column and x.successes)
    timed = rivals.where(lambda cell: _seconds(cell) is not None)
    if own not in timed.cells:
        document.left_out["cost"] = "the method has no timed run"
        return
    data = pd.DataFrame(
        {
            "Method": cell.row.name,
            "ACC": cell.mean("acc"),
            "Seconds": _seconds(cell),
            "Parameters (M)": (cell.successes[0].n_parameters or np.nan) / 1e6,
        }
        for cell in timed
    )
    hardware = own.successes[0].machine.hardware
    caption = Caption(
        f"The cost of one run on {own.column}",
        f"Seconds are of the chosen settings, without trials, on {hardware} unless marked.",
    )
    untimed = [cell.row.name for cell in rivals if cell not in timed.cells]
    notes = [Note(Kind.SEEDS, f"No time is stored for {in_words(untimed)}.")] if untimed else []
    table = plain_table(caption, data, 1, notes, {"Seconds": ".2f", "Parameters (M)": ".3f"})
    table.footnotes = footnotes = Footnotes()
    is_mixed = any(cell.successes[0].machine.hardware != hardware for cell in timed)
    for place, cell in enumerate(timed):
        theirs = cell.successes[0].machine.hardware
        elsewhere = [Note(Kind.CAVEAT, f"Timed on {theirs}.")] if theirs != hardware else []
        serious = [note for note in cell.notes if note.kind.is_serious]
        marks = footnotes.marks([*elsewhere, *serious])
        is_own = cell is own and place > 0
        table.lines[place] = table.lines[place]._replace(marks=marks, is_set_apart=is_own)
    document.say(
        document.table("cost", table),
        f" gives the cost. One run of {evidence.name} takes {_seconds(own):.2f} seconds.",
        " Times on different processors compare only roughly." if is_mixed else "",
        lead="Cost",
    )


def _embedding(document: Document, evidence: Evidence, dataset: Dataset) -> None:
    run = next(iter(evidence.focus.successes), None)
    embedding = peak_embedding(run) if run else None
    if run is None or embedding is None:
        document.left_out["tsne"] = "the method sets no `embedding_`"
        return
    arrays = run.store.arrays(run.id, ["labels", "mask"])
    views = dataset.prepared(arrays["mask"], run.n_classes)
    scaled = [Scaler.fit(view, "standard").transform(view) for view in views]
    panels = {"Raw features": np.nan_to_num(np.hstack(scaled)), evidence.name: embedding}
    points = tsne_points(panels, arrays["labels"])
    subject = f"the features and of {evidence.name}'s embedding on {evidence.focus.column}"
    caption = plots.tsne_caption(subject, run)
    document.say(
        document.figure("tsne", Drawing(caption, points, lambda: figures.tsne.tsne_figure(points))),
        " maps the samples: first by their standardised views, with the mean for a missing one, "
        f"and then by the embedding of {evidence.name}.",
        lead="Embedding",
    )


def add_close_ups(document: Document, evidence: Evidence, dataset: Dataset) -> None:
    """`dataset` is the first."""
    with document.under(f"A closer look, on {evidence.focus.column}"):
        if evidence.ablation:
            _ablation(document, evidence, evidence.ablation)
        for number, variants in enumerate(evidence.sweeps, start=1):
            name = "sensitivity" if number == 1 else f"sensitivity_{number}"
            _sensitivity(document, evidence, variants, name)
        _convergence(document, evidence)
        _cost(document, evidence)
        _embedding(document, evidence, dataset)
