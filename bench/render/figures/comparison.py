"""The methods side by side: a score against the missing rate, against time, or against another."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from imvc.bench.metrics import METRIC_NAMES
from imvc.bench.render.figures.style import add_legend, distinct_styles, new_figure, styled

_MOST_IN_A_ROW = 6


def _styles(points: pd.DataFrame) -> dict[str, dict[str, Any]]:
    rows = points.drop_duplicates("row")
    return dict(zip(rows["row"], distinct_styles(list(rows["method"])), strict=True))


def _panels(titles: Sequence[str], height: float) -> tuple[Figure, list[Axes]]:
    """One row of them, or as few rows as hold them."""
    rows = -(-len(titles) // _MOST_IN_A_ROW)
    columns = -(-len(titles) // rows)
    is_wide = len(titles) > 1
    figure = new_figure(rows * 1.75 if is_wide else height, is_wide)
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))]
    for axes, title in zip(panels, titles if is_wide else [], strict=False):
        axes.set_title(title)
    return figure, panels


def _draw(axes: Axes, own: pd.DataFrame, metric: str, style: dict[str, Any]) -> Any:
    own = own.sort_values("x")
    spread = own[f"{metric}_sd"]
    return axes.errorbar(own["x"], own[metric], spread, capsize=1.5, elinewidth=0.6, **style)[0]


@styled
def lines_figure(points: pd.DataFrame, metric: str, label: str, datasets: Sequence[str]) -> Figure:
    """`points` have `dataset`, `row`, `method`, `x`, the metric and its sd, in the rows' order."""
    styles = _styles(points)
    figure, panels = _panels(datasets, 2.2 if len(styles) <= 10 else 3.2)
    handles = {}
    for axes, dataset in zip(panels, datasets, strict=True):
        for row, own in points[points["dataset"] == dataset].groupby("row", sort=False):
            handles[row] = _draw(axes, own, metric, styles[row])
        axes.set_xlabel(label)
    panels[0].set_ylabel(f"{METRIC_NAMES[metric]} (%)")
    add_legend(figure, [handles[row] for row in styles], list(styles))
    return figure


@styled
def cost_figure(points: pd.DataFrame, metric: str, label: str) -> Figure:
    """As `lines_figure` for one dataset, with one point for each row and seconds as `x`."""
    styles = _styles(points)
    figure = new_figure(2.2)
    axes = figure.subplots()
    handles = [
        _draw(axes, points[points["row"] == row], metric, style | {"linestyle": ""})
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
    """`points` have `dataset`, `row`, `method`, `acc_complete` and `acc_incomplete`."""
    styles = _styles(points)
    figure, panels = _panels(datasets, 2.2)
    handles = {}
    for axes, dataset in zip(panels, datasets, strict=True):
        own = points[points["dataset"] == dataset]
        for each in own.itertuples():
            (handles[each.row],) = axes.plot(
                each.acc_complete, each.acc_incomplete, **styles[each.row]
            )
        for handle in handles.values():
            handle.set_linestyle("")
        scores = own[["acc_complete", "acc_incomplete"]].to_numpy()
        ends = [scores.min() - 2, scores.max() + 2]
        axes.plot(ends, ends, color="0.7", linewidth=0.6, zorder=0)
        axes.set_xlabel("ACC, complete (%)")
    panels[0].set_ylabel("ACC, incomplete (%)")
    add_legend(figure, [handles[row] for row in styles], list(styles))
    return figure
