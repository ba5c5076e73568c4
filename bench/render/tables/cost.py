"""The table and the figure of `bench cost`."""

from functools import partial

import pandas as pd

from imvc.bench.analysis.figure_sources import FigureSources
from imvc.bench.analysis.notes import Kind, Note, detail
from imvc.bench.render import figures
from imvc.bench.render.drawing import Drawing
from imvc.bench.render.marks import Footnotes
from imvc.bench.render.report import Report
from imvc.bench.render.table import Caption, Line, Table, Value
from imvc.datasets.catalogue import dataset_title


def _amount(value: float | None) -> Value:
    """To three digits or so, and never with an exponent."""
    if value is None or pd.isna(value):
        return Value()
    return Value(float(value), form=",.0f" if value >= 100 else ".1f" if value >= 1 else ".3f")


def add_cost(
    report: Report, costs: pd.DataFrame, like: str, where: str, timeout: float, command: str
) -> None:
    measures = {"Seconds": "seconds", "MB": "run_memory_mb", "Card MB": "card_memory_mb"}
    columns = [(f"{n:,} samples", x) for n in costs["samples"].unique() for x in measures]
    columns += [("Exponent", "Time"), ("Exponent", "Memory"), ("Parameters", "Millions")]
    rows = []
    footnotes = Footnotes()
    for (views, _), own in costs.groupby(["views", "method"], sort=False):
        cells = []
        for run in own.to_dict("records"):
            cells += [_amount(run[name]) for name in measures.values()]
            if outcome := run["outcome"]:
                has_reason = outcome in ("failed", "n/a")
                reasons = [Note(Kind.NOT_APPLICABLE, f"{run['error']}.")] if has_reason else []
                cells[-len(measures)] = Value(outcome, marks=footnotes.marks(reasons))
        cells += [Value(own[f"{name}_exponent"].max(), form=".2f") for name in ("time", "memory")]
        cells.append(_amount(own["n_parameters"].astype(float).max() / 1e6))
        rows.append(Line((str(views), own["title"].iloc[0]), cells))
    caption = Caption(
        "What each method costs",
        f"The data is generated, with the widths and classes of {dataset_title(like)}, and half "
        f"its samples incomplete. Seconds are of a whole run on {where}. MB is the peak memory "
        "that the run added to its process.",
    )
    notes = _notes(costs, timeout)
    slopes = detail("An exponent of 1 is linear in the samples, and 2 is quadratic.")
    table = Table(
        caption,
        ("Views", "Method"),
        columns,
        rows,
        costs,
        [*notes, slopes] if costs["samples"].nunique() > 1 else notes,
        in_blocks=True,
        footnotes=footnotes,
    )
    report.add_table("cost", table, command)
    report.retire_figures("cost")
    if len(done := costs[costs["outcome"] == ""]):
        if len(done) < len(costs):
            notes = [*notes, Note(Kind.FAILED, "A run that did not finish has no point.")]
        draw = partial(figures.growth.cost_figure, done)
        report.add_figure("cost", Drawing(caption, costs, draw, notes, FigureSources()), command)


def _notes(costs: pd.DataFrame, timeout: float) -> list[Note]:
    texts = []
    trained = costs["epochs_trained"].astype(float)
    if len(shortened := trained[trained < costs["epochs"].astype(float)]):
        texts.append(
            f"A method that reports epochs trained for {shortened.max():.0f}; each further one is "
            "counted at the mean time of those after the first."
        )
    if costs["outcome"].eq("timed out").any():
        texts.append(f"The time limit was {timeout:g} s.")
    return [Note(Kind.UNMEASURED, text) for text in texts]
