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
    """Draw the loss terms, the agreement and the scores by epoch, in stacked panels.

    Each loss term has its own panel, since terms differ in size and sign.

    Parameters
    ----------
    curves
        Has the columns `run_id`, `kind`, `name`, `epoch` and `value`.
    method
        The method, whose colour the losses and the agreement take.
    chosen
        The epochs to mark with dotted lines.
    """
    colour = method_style(method)["color"]
    by_kind = [curves[curves["kind"] == kind] for kind in ("loss", "agreement")]
    upper_curves = pd.concat(by_kind).groupby(["kind", "name"], sort=False)
    heights = [0.62] * len(upper_curves) + [1.3]
    figure = new_figure(sum(heights) + 0.4)
    *panels, bottom = figure.subplots(
        len(heights), sharex=True, height_ratios=heights, squeeze=False
    )[:, 0]
    for axes, ((kind, name), points) in zip(panels, upper_curves, strict=True):
        _curve(axes, points, color=colour, marker="o" if points["epoch"].nunique() == 1 else "")
        axes.set(xlabel="", ylabel=name.upper() if kind == "loss" else "Agreement")
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.yaxis.set_major_formatter("{x:.4g}")
    scores = curves[curves["kind"] == "score"]
    handles = []
    for metric in METRICS:
        handles.append(_curve(bottom, scores[scores["name"] == metric], **metric_style(metric)))
    for axes, epoch in product([*panels[-1:], bottom], chosen):
        axes.axvline(epoch, color="0.3", linestyle=":", linewidth=0.8)
    bottom.set(xlabel="Epoch", ylabel="Score (%)")
    bottom.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    figure.align_ylabels()
    add_legend(figure, handles, [metric.upper() for metric in METRICS])
    return figure
