"""t-SNE maps, a panel per epoch."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from imvc.bench.render.figures.style import COLOURS, MARKERS, add_legend, new_figure, styled
from imvc.bench.render.formats.page_layout import FIGURE


def _class_style(label: int) -> dict[str, Any]:
    if label < 0:
        return {"color": "0.75", "marker": "o"}
    turn, colour = divmod(label, len(COLOURS))
    return {"color": COLOURS[colour], "marker": MARKERS[turn % len(MARKERS)]}


@styled
def tsne_figure(points: pd.DataFrame) -> Figure:
    """`points` has `panel`, `x`, `y` and `label`. Beyond ten classes, markers change too."""
    panels = points.groupby("panel", sort=False)
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    figure = new_figure(rows * (FIGURE / columns + 0.1))
    for position, (title, own) in enumerate(panels, start=1):
        axes = figure.add_subplot(rows, columns, position)
        for label, members in own.groupby("label"):
            style = _class_style(label)
            axes.scatter(
                members["x"],
                members["y"],
                s=max(6, min(25, 3000 / len(own))) / columns,
                linewidths=0,
                **style,
            )
        axes.set_title(title)
        axes.set_axis_off()
    labels = sorted(set(points["label"]))
    handles = [Line2D([], [], linestyle="", **_class_style(label)) for label in labels]
    add_legend(figure, handles, [str(label) if label >= 0 else "no label" for label in labels])
    return figure
