"""The methods across datasets: their ranks, and which of them differ."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from imvc.bench.render.figures.style import COLOURS, add_legend, new_figure, styled

_MAX_NAME_LENGTH = 24


def _shortened(name: str) -> str:
    """Cut a long name, and end it with an ellipsis."""
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[: _MAX_NAME_LENGTH - 1]}…"


def _rank_axes(rows: pd.DataFrame) -> tuple[Figure, Axes]:
    """Return a figure and its axes, with the methods down and the ranks across."""
    figure = new_figure(0.65 + 0.14 * len(rows))
    axes = figure.subplots()
    axes.set_yticks(range(len(rows)), map(_shortened, rows["name"]))
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlim=(0.5, len(rows) + 0.5), xlabel="Rank (1 is best)")
    if len(rows) > 9:
        axes.set_xticks([1, *range(5, len(rows) + 1, 5)])
    else:
        axes.set_xticks(list(range(1, len(rows) + 1)))
    axes.grid(axis="y", color="0.92")
    axes.set_axisbelow(True)
    return figure, axes


@styled
def standing_figure(rows: pd.DataFrame, metric: str, rival: str) -> Figure:
    """Draw each method's rank, its interval of places, and its mean score.

    Parameters
    ----------
    rows
        Has the columns `name`, `rank`, `rank_low`, `rank_high`, `mean` and `differs`. A method that
        differs from the rival has a hollow marker.
    metric, rival
        Their names, as they are printed.
    """
    figure, axes = _rank_axes(rows)
    y = range(len(rows))
    axes.hlines(y, rows["rank_low"], rows["rank_high"], color=COLOURS[1])
    axes.plot(rows["rank"].mask(rows["differs"]), y, "o", color=COLOURS[1])
    if rows["differs"].any():
        apart = rows["rank"].where(rows["differs"])
        hollow = axes.plot(apart, y, "o", color=COLOURS[1], markerfacecolor="white")
        add_legend(figure, hollow, [f"told apart from {_shortened(rival)}"])
    means = axes.secondary_yaxis("right")
    means.set_ticks(y, [f"{mean:.1f}" if pd.notna(mean) else "–" for mean in rows["mean"]])
    means.tick_params(length=0)
    means.spines["right"].set_visible(False)
    means.set_ylabel(f"Mean {metric} (%)")
    return figure


@styled
def difference_figure(rows: pd.DataFrame) -> Figure:
    """Draw the ranks of `rows`, with a bar beside each whose `differs` is false."""
    figure, axes = _rank_axes(rows)
    axes.plot(rows["rank"], range(len(rows)), "o", color=COLOURS[1])
    step = max(0.5, len(rows) / 30)
    alike = np.flatnonzero(~rows["differs"])
    axes.vlines([len(rows) + step] * len(alike), alike - 0.5, alike + 0.5, COLOURS[0], linewidth=2)
    axes.set_xlim(right=len(rows) + 2 * step)
    axes.spines["bottom"].set_bounds(1, len(rows))
    return figure
