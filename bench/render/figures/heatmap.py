"""A grid of numbers, each on its colour."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from imvc.bench.render.figures.style import new_figure, styled


def draw_heatmap(axes: Axes, grid: pd.DataFrame, texts: pd.DataFrame, label: str) -> None:
    """`grid` gives the colours, which `label` names. NaN stays blank."""
    values = grid.to_numpy(float)
    mesh = axes.pcolormesh(values, cmap="viridis", edgecolors="white", linewidth=0.5)
    axes.figure.colorbar(mesh, label=label).outline.set_visible(False)
    size = min(7, 14 * axes.figure.bbox.width / axes.figure.dpi / grid.shape[1])
    middle = (np.nanmin(values) + np.nanmax(values)) / 2
    for row, column in np.argwhere(~np.isnan(values)):
        colour = "black" if values[row, column] > middle else "white"
        text = texts.iloc[row, column]
        axes.text(
            column + 0.5,
            row + 0.5,
            text,
            color=colour,
            size=size,
            ha="center",
            va="center",
            in_layout=False,
        )
    axes.set_xticks(np.arange(grid.shape[1]) + 0.5, grid.columns)
    axes.set_yticks(np.arange(len(grid)) + 0.5, grid.index)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


@styled
def board_figure(scores: pd.DataFrame, metric: str) -> Figure:
    """`scores` are methods × datasets. Colours show how far each is below its dataset's best."""
    figure = new_figure(1 + 0.17 * len(scores), is_wide=True)
    axes = figure.subplots()
    texts = scores.map("{:.0f}".format, na_action="ignore")
    draw_heatmap(axes, scores - scores.max(), texts, f"{metric} less the dataset's best (points)")
    axes.set_xticklabels(scores.columns, rotation=40, ha="right", rotation_mode="anchor")
    return figure
