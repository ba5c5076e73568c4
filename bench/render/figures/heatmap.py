"""Heat maps whose cells show their numbers."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from imvc.bench.render.figures.style import new_figure, styled


def draw_heatmap(axes: Axes, grid: pd.DataFrame, texts: pd.DataFrame, label: str) -> None:
    """Draw an annotated heat map with a colour bar.

    Parameters
    ----------
    axes
        Where to draw it.
    grid
        The numbers that give the colours. NaN stays blank.
    texts
        The text of each cell.
    label
        The label of the colour bar.
    """
    size = min(7, 14 * axes.figure.bbox.width / axes.figure.dpi / grid.shape[1])
    sns.heatmap(
        grid.astype(float),
        annot=texts,
        fmt="",
        annot_kws={"size": size, "in_layout": False},
        cmap="viridis",
        cbar_kws={"label": label},
        linewidths=0.5,
        xticklabels=True,
        yticklabels=True,
        ax=axes,
    )
    axes.tick_params(length=0, labelrotation=0)


@styled
def board_figure(scores: pd.DataFrame, metric: str) -> Figure:
    """Draw `scores` (methods × datasets) of the metric named `metric` as a heat map.

    The colours show how far each score is below its dataset's best.
    """
    figure = new_figure(1 + 0.17 * len(scores), is_wide=True)
    axes = figure.subplots()
    texts = scores.map("{:.0f}".format, na_action="ignore")
    draw_heatmap(axes, scores - scores.max(), texts, f"{metric} less the dataset's best (points)")
    axes.set_xticklabels(scores.columns, rotation=40, ha="right", rotation_mode="anchor")
    return figure
