"""The table and the figure of `bench cost`."""

import pandas as pd

from imvc.bench.analysis.basis import NO_RUNS
from imvc.bench.render.folder import Report
from imvc.bench.render.footnotes import Footnotes
from imvc.bench.render.table import Cell, Row, Table
from imvc.datasets.catalogue import dataset_title


def _amount(value: float | None) -> Cell:
    """To three digits or so, and never with an exponent."""
    if value is None or pd.isna(value):
        return Cell()
    return Cell(float(value), form=",.0f" if value >= 100 else ".1f" if value >= 1 else ".3f")


def add_cost(
    report: Report, costs: pd.DataFrame, like: str, where: str, timeout: float, command: str
) -> None:
    from imvc.bench.render.figures.growth import cost_figure

    measures = {"Seconds": "seconds", "MB": "run_memory_mb", "Card MB": "card_memory_mb"}
    columns = [(f"{n:,} samples", x) for n in costs["samples"].unique() for x in measures]
    columns += [("Exponent", "Time"), ("Exponent", "Memory"), ("Parameters", "Millions")]
    rows, footnotes = [], Footnotes()
    for (views, _), own in costs.groupby(["views", "method"], sort=False):
        cells = []
        for run in own.to_dict("records"):
            cells += [_amount(run[name]) for name in measures.values()]
            if outcome := run["outcome"]:
                marks = [footnotes.mark(f"{run['error']}.")] * (outcome in ("failed", "n/a"))
                cells[-len(measures)] = Cell(outcome, marks=tuple(marks))
        cells += [Cell(own[f"{name}_exponent"].max(), form=".02f") for name in ("time", "memory")]
        cells.append(_amount(own["n_parameters"].astype(float).max() / 1e6))
        rows.append(Row((str(views), own["title"].iloc[0]), cells))
    caption = (
        f"What each method costs. The data is generated, with the widths and classes of "
        f"{dataset_title(like)}, and half its samples incomplete. Seconds are of a whole run on "
        f"{where}. MB is the peak memory that the run added to its process."
    )
    trained = costs["epochs_trained"].astype(float)
    shortened = trained[trained < costs["epochs"].astype(float)]
    if len(shortened):
        caption += (
            f" A method that reports epochs trained for {shortened.max():.0f}; each further one is "
            "counted at the mean time of those after the first."
        )
    caption += f" The time limit was {timeout:g} s." * bool(costs["outcome"].eq("timed out").any())
    slopes = " An exponent of 1 is linear in the samples, and 2 is quadratic."
    table = Table(
        caption + slopes * (costs["samples"].nunique() > 1),
        ("Views", "Method"),
        columns,
        rows,
        costs,
        in_blocks=True,
        footnotes=footnotes,
    )
    report.add_table("cost", table, command)
    report.retire_figures("cost")
    if len(done := costs[costs["outcome"] == ""]):
        missing = " A run that did not finish has no point." * (len(done) < len(costs))
        report.add_figure("cost", cost_figure(done), caption + missing, command, costs, NO_RUNS)
