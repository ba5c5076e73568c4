"""t-SNE maps, a panel per epoch."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from imvc.bench.render.figures.style import COLOURS, MARKERS, add_legend, new_figure, styled
from imvc.bench.render.page_layout import FIGURE


@styled
def tsne_figure(points: pd.DataFrame) -> Figure:
    """`points` has `panel`, `x`, `y` and `label`. Beyond ten classes, markers change too."""
    labels = sorted(set(points["label"]))
    colours = {x: COLOURS[x % len(COLOURS)] if x >= 0 else "0.75" for x in labels}
    markers = {x: MARKERS[max(x, 0) // len(COLOURS) % len(MARKERS)] for x in labels}
    panels = points.groupby("panel", sort=False)
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    figure = new_figure(rows * (FIGURE / columns + 0.1))
    for position, (title, own) in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, position)
        sns.scatterplot(
            own,
            x="x",
            y="y",
            hue="label",
            style="label",
            palette=colours,
            markers=markers,
            s=max(6, min(25, 3000 / len(own))) / columns,
            linewidth=0,
            legend=False,
            rasterized=True,  # thousands of points make a PDF large and slow
            ax=axes,
        )
        axes.set_title(title)
        axes.set_axis_off()
    handles = [Line2D([], [], linestyle="", color=colours[x], marker=markers[x]) for x in labels]
    add_legend(figure, handles, [str(label) if label >= 0 else "no label" for label in labels])
    return figure
