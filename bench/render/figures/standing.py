"""The methods across datasets: their mean scores, and Demšar's critical-difference diagram."""

import pandas as pd
from matplotlib.figure import Figure

from imvc.bench.render.figures.style import COLOURS, add_legend, new_figure, styled


def _short(name: str) -> str:
    return name if len(name) <= 24 else f"{name[:23]}…"


@styled
def standing_figure(rows: pd.DataFrame, metric: str) -> Figure:
    """`rows` are indexed by name, and have `mean`, `low`, `high`, `rank` and `record`."""
    figure, y = new_figure(0.65 + 0.15 * len(rows)), range(len(rows))
    axes = figure.subplots()
    axes.hlines(y, rows["low"], rows["high"], color=COLOURS[1])
    # A narrow interval hides behind its dot, so a mean that has none must look different.
    bare = rows["low"].isna()
    axes.plot(rows["mean"].mask(bare), y, "o", color=COLOURS[1], markersize=3)
    if bare.any():
        hollow = axes.plot(rows["mean"].where(bare), y, "o", color=COLOURS[1], fillstyle="none")
        add_legend(figure, hollow, ["too few seeds for an interval"])
    axes.set_yticks(y, map(_short, rows.index))
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=f"Mean {metric.upper()} (%)")
    axes.grid(axis="y", color="0.92")
    columns = {"Rank": rows["rank"].map("{:.1f}".format), "W/T/L": rows["record"]}
    for offset, (heading, texts) in zip((16, 44), columns.items(), strict=True):
        for place, text in enumerate([heading, *texts], start=-1):
            axes.annotate(
                text,
                (1, place),
                (offset, 0),
                axes.get_yaxis_transform(),
                "offset points",
                annotation_clip=False,
                ha="center",
                va="center",
                size=7,
            )
    return figure


@styled
def difference_figure(ranks: pd.Series, p_values: pd.DataFrame, critical: float) -> Figure:
    from scikit_posthocs import critical_difference_diagram

    figure = new_figure(1)
    axes = figure.subplots()
    critical_difference_diagram(
        ranks,
        p_values,
        ax=axes,
        label_fmt_left="{label} ({rank:.1f}) ",
        label_fmt_right=" ({rank:.1f}) {label}",
        label_props={"size": 7},
        marker_props={"s": 8},
        elbow_props={"linewidth": 0.6},
        crossbar_props={"color": COLOURS[0], "linewidth": 1.6},
        color_palette=dict.fromkeys(ranks.index, "black"),
    )
    axes.spines["top"].set_visible(True)
    axes.set_title(f"Mean rank (critical difference {critical:.2f})")
    figure.set_figheight(0.55 + 0.125 * abs(axes.get_ylim()[0]))
    return figure
