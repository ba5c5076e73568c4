"""The methods side by side: a score against the missing rate, or against training time."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from imvc.bench.render.figures.style import add_legend, distinct_styles, new_figure, styled


@styled
def comparison_figure(points: pd.DataFrame, metric: str, x_label: str, is_time: bool) -> Figure:
    """`points` has `row`, `method`, `x`, the metric and its sd, in the order of the rows."""
    figure = new_figure(2.2 if points["row"].nunique() <= 10 else 3.2)
    axes = figure.subplots()
    handles, rows = {}, points.groupby("row", observed=True)
    styles = distinct_styles(list(rows["method"].first()))
    for (row, own), style in zip(rows, styles, strict=True):
        style |= {"linestyle": ""} if is_time else {}
        own = own.sort_values("x")
        handles[row] = axes.errorbar(
            own["x"], own[metric], own[f"{metric}_sd"], capsize=1.5, elinewidth=0.6, **style
        )[0]
    axes.set(xlabel=x_label, ylabel=f"{metric.upper()} (%)")
    if is_time:
        axes.set_xscale("log")
        narrow = points["x"].max() < 100 * points["x"].min()
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if narrow else (1,)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    add_legend(figure, list(handles.values()), list(handles))
    return figure
