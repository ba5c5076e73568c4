"""Stability and silhouette against the number of clusters."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from imvc.bench.render.figures.style import COLOURS, new_figure, styled


@styled
def counts_figure(comparison: pd.DataFrame, chosen: int | None) -> Figure:
    """Draw the stability and the silhouette against the number of clusters.

    Parameters
    ----------
    comparison
        Has the columns `Clusters`, `Stability`, `Stability sd` and `Silhouette`.
    chosen
        The number of clusters to mark with a dotted line, if any.
    """
    figure = new_figure(2.8)
    counts = comparison["Clusters"]
    top, bottom = figure.subplots(2, sharex=True)
    top.errorbar(
        counts,
        comparison["Stability"],
        comparison["Stability sd"],
        fmt="o-",
        color=COLOURS[1],
        capsize=2,
    )
    bottom.plot(counts, comparison["Silhouette"], "s-", color=COLOURS[0])
    for axes, label in ((top, "Stability (ARI)"), (bottom, "Silhouette")):
        if chosen:
            axes.axvline(chosen, color="black", linewidth=0.6, linestyle=":")
        axes.set_ylabel(label)
    bottom.set_xlabel("Clusters")
    bottom.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.align_ylabels()
    return figure
