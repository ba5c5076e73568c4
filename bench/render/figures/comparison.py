"""Figures that compare methods: a score against the missing rate, time, or another score."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from imvc.bench.metrics import METRIC_NAMES
from imvc.bench.render.figures.style import add_legend, distinct_styles, new_figure, styled

_MAX_PANELS_PER_ROW = 6


def _styles(points: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Return a distinct line style for each row of the points, keyed by the row's name."""
    rows = points.drop_duplicates("row")
    return dict(zip(rows["row"], distinct_styles(list(rows["method"])), strict=True))


def _panels(titles: Sequence[str], height: float) -> tuple[Figure, list[Axes]]:
    """Return a figure and its axes: a panel for each title, in as few rows as hold them.

    A single panel has the given `height`, and no title.
    """
    rows = ceil(len(titles) / _MAX_PANELS_PER_ROW)
    columns = ceil(len(titles) / rows)
    is_wide = len(titles) > 1
    figure = new_figure(rows * 1.75 if is_wide else height, is_wide)
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))]
    if is_wide:
        for axes, title in zip(panels, titles, strict=True):
            axes.set_title(title)
    return figure, panels


def _draw_row(axes: Axes, points: pd.DataFrame, metric: str, style: dict[str, Any]) -> Any:
    """Draw one row's points with error bars, and return the line for the legend."""
    points = points.sort_values("x")
    spread = points[f"{metric}_sd"]
    return axes.errorbar(points["x"], points[metric], spread, capsize=1.5, elinewidth=0.6, **style)[
        0
    ]


@styled
def lines_figure(points: pd.DataFrame, metric: str, label: str, datasets: Sequence[str]) -> Figure:
    """Draw a score against `x`, with a line for each row and a panel for each dataset.

    Parameters
    ----------
    points
        Has the columns `dataset`, `row`, `method`, `x`, the metric and its sd, in the rows' order.
    metric
        The score to plot.
    label
        The label of the x axis.
    datasets
        The datasets, in the order of their panels.
    """
    styles = _styles(points)
    figure, panels = _panels(datasets, 2.2 if len(styles) <= 10 else 3.2)
    handles = {}
    for axes, dataset in zip(panels, datasets, strict=True):
        for row, row_points in points[points["dataset"] == dataset].groupby("row", sort=False):
            handles[row] = _draw_row(axes, row_points, metric, styles[row])
        axes.set_xlabel(label)
    panels[0].set_ylabel(f"{METRIC_NAMES[metric]} (%)")
    add_legend(figure, [handles[row] for row in styles], list(styles))
    return figure


@styled
def cost_figure(points: pd.DataFrame, metric: str, label: str) -> Figure:
    """Draw a score against time on one dataset, with one point for each row.

    The arguments are those of `lines_figure`. `x` is in seconds, on a logarithmic axis.
    """
    styles = _styles(points)
    figure = new_figure(2.2)
    axes = figure.subplots()
    handles = [
        _draw_row(axes, points[points["row"] == row], metric, style | {"linestyle": ""})
        for row, style in styles.items()
    ]
    axes.set(xlabel=label, ylabel=f"{METRIC_NAMES[metric]} (%)", xscale="log")
    is_narrow = points["x"].max() < 100 * points["x"].min()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_narrow else (1,)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    add_legend(figure, handles, list(styles))
    return figure


@styled
def completeness_figure(points: pd.DataFrame, datasets: Sequence[str]) -> Figure:
    """Draw ACC on the incomplete samples against ACC on the complete ones.

    Parameters
    ----------
    points
        Has the columns `dataset`, `row`, `method`, `acc_complete` and `acc_incomplete`.
    datasets
        The datasets, in the order of their panels.
    """
    styles = _styles(points)
    figure, panels = _panels(datasets, 2.2)
    handles = {}
    for axes, dataset in zip(panels, datasets, strict=True):
        dataset_points = points[points["dataset"] == dataset]
        for point in dataset_points.itertuples():
            (handles[point.row],) = axes.plot(
                point.acc_complete, point.acc_incomplete, **styles[point.row]
            )
        for handle in handles.values():
            handle.set_linestyle("")
        scores = dataset_points[["acc_complete", "acc_incomplete"]].to_numpy()
        ends = [scores.min() - 2, scores.max() + 2]
        axes.plot(ends, ends, color="0.7", linewidth=0.6, zorder=0)
        axes.set_xlabel("ACC, complete (%)")
    panels[0].set_ylabel("ACC, incomplete (%)")
    add_legend(figure, [handles[row] for row in styles], list(styles))
    return figure
