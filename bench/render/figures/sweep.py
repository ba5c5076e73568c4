"""Scores over a grid: a line plot for one parameter, a heatmap and 3-D bars for two."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from imvc.bench.metrics import METRICS
from imvc.bench.render.figures.heatmap import draw_heatmap
from imvc.bench.render.figures.style import add_legend, metric_style, new_figure, styled
from imvc.bench.render.page_layout import FIGURE

_STAR_LEGEND = "★ best, chosen by labels"


def _grid(summary: pd.DataFrame, metric: str) -> tuple[pd.DataFrame, str]:
    """Return a metric as a grid of the first parameter by the second, and its axis label."""
    rows, columns = (summary.index.unique(level) for level in (0, 1))
    return summary[metric].unstack().reindex(index=rows, columns=columns), f"{metric.upper()} (%)"


def _best_cell(grid: pd.DataFrame) -> tuple[int, int]:
    """Return the row and the column of a grid's highest number."""
    return divmod(int(np.nanargmax(grid.to_numpy())), grid.shape[1])


@styled
def line_figure(summary: pd.DataFrame, chosen_by: str) -> Figure:
    """Draw the scores against one parameter, with a star at the best.

    Parameters
    ----------
    summary
        Each metric and its sd, indexed by the parameter's values.
    chosen_by
        The metric that decides the best value.
    """
    figure = new_figure(2.1)
    x = np.arange(len(summary))
    axes = figure.subplots()
    handles = [
        axes.errorbar(
            x, summary[metric], summary[f"{metric}_sd"], capsize=2, **metric_style(metric)
        )
        for metric in METRICS
    ]
    best = int(np.nanargmax(summary[chosen_by]))
    axes.plot(best, summary[chosen_by].iloc[best], "k*", markersize=9, zorder=3)
    axes.set_xticks(x, summary.index.get_level_values(0))
    axes.set(xlabel=summary.index.names[0], ylabel="Score (%)")
    axes.set_title(_STAR_LEGEND, loc="right", fontsize=7)
    add_legend(figure, handles, [metric.upper() for metric in METRICS])
    return figure


@styled
def heatmap_figure(summary: pd.DataFrame, metric: str) -> Figure:
    """Draw `metric` as a heat map. `summary` is indexed by the two parameters' values."""
    grid, label = _grid(summary, metric)
    texts = grid.map("{:.1f}".format, na_action="ignore")
    texts.iloc[_best_cell(grid)] += "★"
    figure = new_figure(min(1 + 0.3 * len(grid), FIGURE))
    axes = figure.subplots()
    draw_heatmap(axes, grid, texts, label)
    axes.set(xlabel=grid.columns.name, ylabel=grid.index.name)
    axes.set_title(_STAR_LEGEND, loc="right", fontsize=7)
    return figure


@styled
def bars_figure(summary: pd.DataFrame, metric: str) -> Figure:
    """Draw `metric` as 3-D bars. `summary` is indexed by the two parameters' values."""
    grid, label = _grid(summary, metric)
    figure = Figure(figsize=(FIGURE, 3))
    axes: Any = figure.add_axes((0, 0.07, 0.92, 0.93), projection="3d")
    x, y = np.nonzero(grid.notna().to_numpy())
    heights = grid.to_numpy()[x, y]
    colours = mpl.colormaps["viridis"](mpl.colors.Normalize()(heights))
    axes.bar3d(x - 0.3, y - 0.3, 0, 0.6, 0.6, heights, colours, edgecolor="white", linewidth=0.2)
    axes.text(*_best_cell(grid), heights.max(), "★", ha="center", va="center", zorder=100)
    axes.set_xticks(range(grid.shape[0]), grid.index)
    axes.set_yticks(range(grid.shape[1]), grid.columns)
    axes.set(xlabel=grid.index.name, ylabel=grid.columns.name, zlabel=label)
    axes.tick_params(pad=-2)
    for axis in (axes.xaxis, axes.yaxis, axes.zaxis):
        axis.labelpad = -3
    axes.view_init(elev=28, azim=-55)
    figure.text(0.98, 0.95, _STAR_LEGEND, ha="right", fontsize=7)
    return figure
