"""t-SNE maps, a panel per epoch."""

from math import ceil

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from imvc.bench.render.figures.style import COLOURS, MARKERS, add_legend, new_figure, styled
from imvc.bench.render.page_layout import FIGURE


@styled
def tsne_figure(points: pd.DataFrame) -> Figure:
    """Draw a scatter plot for each panel, coloured by class.

    `points` has the columns `panel`, `x`, `y` and `label`. A negative label means none. Beyond ten
    classes, the markers change too.
    """
    labels = sorted(set(points["label"]))
    colours = {
        class_id: COLOURS[class_id % len(COLOURS)] if class_id >= 0 else "0.75"
        for class_id in labels
    }
    markers = {
        class_id: MARKERS[max(class_id, 0) // len(COLOURS) % len(MARKERS)] for class_id in labels
    }
    panels = points.groupby("panel", sort=False)
    columns = min(len(panels), 2)
    rows = ceil(len(panels) / columns)
    figure = new_figure(rows * (FIGURE / columns + 0.1))
    for position, (title, panel_points) in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, position)
        sns.scatterplot(
            panel_points,
            x="x",
            y="y",
            hue="label",
            style="label",
            palette=colours,
            markers=markers,
            s=max(6, min(25, 3000 / len(panel_points))) / columns,
            linewidth=0,
            legend=False,
            rasterized=True,  # thousands of points make a PDF large and slow
            ax=axes,
        )
        axes.set_title(title)
        axes.set_axis_off()
    handles = [
        Line2D([], [], linestyle="", color=colours[class_id], marker=markers[class_id])
        for class_id in labels
    ]
    add_legend(figure, handles, [str(label) if label >= 0 else "no label" for label in labels])
    return figure
