"""Time and memory against the samples and the views, on logarithmic axes."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from imvc.bench.render.figures.style import add_legend, distinct_styles, new_figure, styled


@styled
def cost_figure(costs: pd.DataFrame) -> Figure:
    """Draw each method's time and memory against the samples, and the views if those vary.

    `costs` has the columns `method`, `title`, `samples`, `views`, `seconds` and `run_memory_mb`.
    """
    fewest_views = costs["views"].min()
    most_samples = costs["samples"].max()
    panels = {
        "samples": (costs[costs["views"] == fewest_views], f"Samples\n({fewest_views} views)")
    }
    if costs["views"].nunique() > 1:
        panels["views"] = (
            costs[costs["samples"] == most_samples],
            f"Views\n({most_samples:,} samples)",
        )
    figure = new_figure(3)
    methods = costs.drop_duplicates("method")
    grid = figure.subplots(2, len(panels), sharex="col", sharey="row", squeeze=False)
    styles = dict(zip(methods["method"], distinct_styles(list(methods["method"])), strict=True))
    measures = {"seconds": "Seconds", "run_memory_mb": "Memory (MB)"}
    for row, (y, name) in zip(grid, measures.items(), strict=True):
        for axes, (x, (points, label)) in zip(row, panels.items(), strict=True):
            for method, style in styles.items():
                measured = points[points["method"] == method]
                axes.loglog(measured[x], measured[y].clip(1e-3 if y == "seconds" else 1), **style)
            axes.yaxis.set_major_formatter("{x:,g}")
            axes.yaxis.set_minor_formatter("")
            ticks = sorted(set(points[x]))
            axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
            axes.set_xticks([], minor=True)
            axes.set(xlabel=label, ylabel=name)
            axes.margins(0.1)
            axes.label_outer()
        low, high = np.log10(row[0].get_ylim())  # whole decades, so that two ticks have a label
        row[0].set_ylim(10 ** np.floor(low), 10 ** np.ceil(high))
    add_legend(figure, grid[0, 0].get_lines(), list(methods["title"]))
    return figure
