"""Losses and scores by epoch."""

from itertools import product
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from imvc.bench.metrics import METRICS
from imvc.bench.render.figures.style import (
    add_legend,
    method_style,
    metric_style,
    new_figure,
    styled,
)


def _curve(axes: Axes, points: pd.DataFrame, **style: Any) -> Any:
    """Draw the mean over the seeds, with a band of one standard deviation."""
    band = {"errorbar": "sd", "err_kws": {"linewidth": 0}}
    spread = band if points["run_id"].nunique() > 1 else {"estimator": None}
    marks = {"markersize": 2.5, "markeredgewidth": 0}
    sns.lineplot(points, x="epoch", y="value", ax=axes, **spread, **marks, **style)
    return axes.lines[-1]


@styled
def convergence_figure(curves: pd.DataFrame, method: str, chosen: list[int]) -> Figure:
    """A panel per loss term, since terms differ in size and sign; agreement; the scores."""
    colour = method_style(method)["color"]
    by_kind = [curves[curves["kind"] == kind] for kind in ("loss", "agreement")]
    small = pd.concat(by_kind).groupby(["kind", "name"], sort=False)
    heights = [0.62] * len(small) + [1.3]
    figure = new_figure(sum(heights) + 0.4)
    *panels, bottom = figure.subplots(
        len(heights), sharex=True, height_ratios=heights, squeeze=False
    )[:, 0]
    for axes, ((kind, name), points) in zip(panels, small, strict=True):
        _curve(axes, points, color=colour, marker="o" if points["epoch"].nunique() == 1 else "")
        axes.set(xlabel="", ylabel=name.upper() if kind == "loss" else "Agreement")
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.yaxis.set_major_formatter("{x:.4g}")
    scores = curves[curves["kind"] == "score"]
    handles = [_curve(bottom, scores[scores["name"] == m], **metric_style(m)) for m in METRICS]
    for axes, epoch in product([*panels[-1:], bottom], chosen):
        axes.axvline(epoch, color="0.3", linestyle=":", linewidth=0.8)
    bottom.set(xlabel="Epoch", ylabel="Score (%)")
    bottom.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    figure.align_ylabels()
    add_legend(figure, handles, [metric.upper() for metric in METRICS])
    return figure
